"""A sentence model's tokenizer, and whether it suits a collection's language."""

import collections
import json
import unicodedata
from collections.abc import Iterable
from typing import Any

from tokenizers import Tokenizer

from hke_jax.encoders.hub import ModelFiles
from hke_jax.errors import InputError

# A larger vocabulary serves many languages, and is meant to spell their words in pieces.
_ONE_LANGUAGE = 100_000
# Shares of the letters. The English default splits words with 5% of English sentences, and 67% of French.
_MOST_SPLIT, _MOST_UNKNOWN = 0.5, 0.1
# A name or a query is too short to tell its language by.
_LEAST_LETTERS = 40


class Vocabulary:
    def __init__(self, files: ModelFiles, max_tokens: int) -> None:
        """Set up through its JSON, which `tokenizers` reads alike before and after its release 1.0."""
        path = files.file("tokenizer.json")
        truncation = {"direction": "Right", "max_length": max_tokens, "strategy": "LongestFirst", "stride": 0}
        try:
            settings = json.loads(path.read_bytes()) | {"padding": None, "truncation": truncation}
            tokenizer = Tokenizer.from_str(json.dumps(settings))
            self._tokenizer: Any = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
            model = settings["model"]
            self._size = len(model["vocab"])
            self._unknown = model["unk_id"] if "unk_id" in model else model["vocab"].get(model["unk_token"])
        except Exception as error:  # Before 1.0 the library raises no narrower type.
            raise InputError(f"Cannot read {path} ({error}); {files.remedy}.") from error

    def ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)

    def foreign_share(self, texts: Iterable[str]) -> float | None:
        """The share of the letters that lie in words outside the vocabulary, if it is too large.

        Unknown tokens alone would miss most languages: an English model spells French or Russian in pieces.
        """
        letters = (each if unicodedata.category(each)[0] in "LM" else " " for each in " ".join(texts))
        whole_length = len(self.ids("")) + 1
        total = unknown = split = 0
        for word, count in collections.Counter("".join(letters).split()).items():
            ids, size = self.ids(word), count * len(word)
            total += size
            if self._unknown in ids:
                unknown += size
            elif len(ids) > whole_length and self._size < _ONE_LANGUAGE:
                split += size
        is_split = total >= _LEAST_LETTERS and unknown + split > _MOST_SPLIT * total
        return (unknown + split) / total if is_split or unknown > _MOST_UNKNOWN * total else None
