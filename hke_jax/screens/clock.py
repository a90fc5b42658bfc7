"""The reading clock: a screen costs what it shows, and what it makes a person do."""

import operator
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

# People's medians are 3.06 s on three photographs and 8.93 s on nine (Roads and Mozer).
GLANCE_SECONDS = 1.0
# 240 words a minute, a usual rate of silent reading.
_WORD_SECONDS = 0.25


class Clock(NamedTuple):
    """The seconds that each act takes.

    Attributes:
        reading: to look at, read or hear each item, and to mark it.
        label: to read a label.
        pick: to pick an offer other than the first.
        typing: to type a label, old or new.
    """

    reading: Float[np.ndarray, " items"]
    label: float = 0.5
    pick: float = 0.5
    typing: float = 8.0

    @classmethod
    def of_pictures(cls, count: int) -> Self:
        return cls(np.full(count, GLANCE_SECONDS))

    @classmethod
    def of_texts(cls, texts: Iterable[str]) -> Self:
        words = np.array([len(text.split()) for text in texts])
        return cls(np.maximum(_WORD_SECONDS * words, GLANCE_SECONDS))

    def scaled(self, factors: Iterable[float]) -> Self:
        """With a factor for each act."""
        return type(self)(*map(operator.mul, self, factors))
