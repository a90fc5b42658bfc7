"""Which text model suits a collection's language."""

from collections.abc import Sequence

import numpy as np

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_SAMPLED_TEXTS, _READ_LETTERS = 1000, 500
# Names and single English words are often a little likelier in some other language.
_LEAST_LOG_ODDS = 10
# The English model is the better one on English, so a few other texts do not displace it.
_MOST_FOREIGN = 0.15
# Numbers and code, and the Latin of species and drugs, are at home in English.
_NEUTRAL = {"zxx", "la"}


def model_for(texts: Sequence[str]) -> str:
    sample = np.random.default_rng(0).permutation(len(texts))[:_SAMPLED_TEXTS]
    share = np.mean([_is_foreign(texts[row][:_READ_LETTERS]) for row in sample])
    return MULTILINGUAL if share > _MOST_FOREIGN else ENGLISH


def _is_foreign(text: str) -> bool:
    import py3langid

    scores = dict(py3langid.rank(text))
    return max(scores[each] for each in scores.keys() - _NEUTRAL) - scores["en"] > _LEAST_LOG_ODDS
