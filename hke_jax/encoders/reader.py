"""From a text to the tokens that a sentence model reads, as its files for `sentence-transformers` say."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from tokenizers import Tokenizer

from hke_jax.config import AUTO
from hke_jax.core.geometry import unit_rows
from hke_jax.encoders.hub import ModelFiles
from hke_jax.errors import InputError


def prompt_of(files: ModelFiles, prompt: str = AUTO) -> str:
    """The model's default prompt, or else its prompt for clustering, unless `prompt` is another.

    `prompt` may also be the name of one of the model's own.
    """
    if not prompt:
        return ""
    settings = files.settings("config_sentence_transformers.json")
    prompts = {name.lower(): text or "" for name, text in (settings.get("prompts") or {}).items()}
    if prompt == AUTO:
        return prompts.get((settings.get("default_prompt_name") or "clustering").lower(), "")
    return prompts.get(prompt.lower(), prompt)


def joined(
    vectors: Float[np.ndarray, "pieces width"], lengths: Sequence[Sequence[int]]
) -> Float[np.ndarray, "texts width"]:
    """For each text, the direction of the mean of its pieces' directions, weighted by their `lengths`."""
    weighted = unit_rows(vectors) * np.concatenate(lengths).clip(min=1)[:, None]
    starts = np.cumsum([0, *map(len, lengths)])[:-1]
    return unit_rows(np.add.reduceat(weighted, starts)).astype(np.float32)


class Reader:
    """With `first_tokens`, a text is cut there, and `sentence_bert_config.json` is passed over."""

    def __init__(self, files: ModelFiles, prompt: str = AUTO, first_tokens: int = 0) -> None:
        settings = {} if first_tokens else files.settings("sentence_bert_config.json")
        wanted = first_tokens or settings.get("max_seq_length")
        wanted = wanted or files.settings("tokenizer_config.json").get("model_max_length")
        # The most tokens that the network reads at once.
        self.window = int(min(wanted or np.inf, files.settings("config.json")["max_position_embeddings"]))
        self._is_cut, self._is_lowered = bool(first_tokens), settings.get("do_lower_case", False)
        self._prompt = prompt_of(files, prompt)
        path = files.file("tokenizer.json")
        try:
            # Set up through its JSON, which `tokenizers` reads alike before and after its release 1.0.
            plain = json.loads(path.read_bytes()) | {"padding": None, "truncation": None}
            tokenizer = Tokenizer.from_str(json.dumps(plain))
            self._tokenizer: Any = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        except Exception as error:  # Before 1.0 the library raises no narrower type.
            raise InputError(f"Cannot read {path} ({error}); {files.remedy}.") from error
        # How many tokens, the special ones and the prompt's, stand before and after any text.
        bare, shown = self._ids(self._prompt.strip()), self._ids(f"{self._prompt} a")
        self._head = next((n for n, token in enumerate(bare) if token != shown[n]), len(bare))
        self._tail = len(bare) - self._head
        if len(bare) >= self.window:
            raise InputError(f"{files.model} has no room for a text after its prompt; shorten the prompt.")

    def pieces(self, text: str) -> list[list[int]]:
        """The fewest pieces, of like length, that each fit the window and together hold the whole text."""
        ids, room = self._ids(self._prompt + text), self.window - self._head - self._tail
        if len(ids) <= self.window:
            return [ids]
        head, body, tail = np.split(ids, [self._head, len(ids) - self._tail])
        parts = [body[:room]] if self._is_cut else np.array_split(body, -(-len(body) // room))
        return [np.concatenate([head, part, tail]).tolist() for part in parts]

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text.lower() if self._is_lowered else text).ids)
