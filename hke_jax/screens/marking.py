"""The kinds of screen whose answer marks the positions that do not belong, also as arrays.

There an answer is a row of flags, `odd`. Simulated answers take NumPy's arrays or JAX's, so that one rule
serves on the host and under `jit`.
"""

import abc
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from hke_jax.errors import InputError
from hke_jax.screens.checking import checked_numbers
from hke_jax.screens.kind import Kind, Marks, Mind
from hke_jax.screens.screen import Screen, plain

MOST_EXAMPLES = 3
MOST_OTHERS = 8
WIDTH = MOST_EXAMPLES + MOST_OTHERS

# NumPy's or JAX's, whichever the caller gives.
AnyArray = Any


class Chance(Protocol):
    """The draws that a simulated answer needs, as `numpy.random.Generator` names them."""

    def random(self, *, size: tuple[int, ...]) -> AnyArray: ...
    def gumbel(self, *, size: tuple[int, ...]) -> AnyArray: ...
    def integers(self, count: int, /, *, size: tuple[int, ...]) -> AnyArray: ...


class Seen(NamedTuple):
    """What a virtual participant makes of screens. The last three fields bear on triplets only.

    Attributes:
        classes: the class that each item is taken for.
        examples: how many of the first items show the concept.
        depths: for each position, the depth of the other two items' lowest common concept.
        oddness: how odd each position seems.
        manner: one who goes by "appearance" picks an item even where no pair is deepest.
    """

    classes: Int[AnyArray, "*screens width"]
    examples: Int[AnyArray, " *screens"] = 0
    depths: Float[AnyArray, "*screens 3"] = np.zeros(3)
    oddness: Float[AnyArray, "*screens 3"] = np.zeros(3)
    manner: str = "exact"


class Believed(NamedTuple):
    """What a learner believes of screens' items, which it takes to be independent.

    Attributes:
        membership: the probability that an item is of each concept; zero on padding.
        under: that it is of the concept, or of one inside it.
        beside: that it is not, but is under the concept's parent.
        shown: false on padding.
        examples: how many of the first items show the concept.
    """

    membership: Float[Array, "*screens width concepts"]
    under: Float[Array, "*screens 3 concepts"]
    beside: Float[Array, "*screens 3 concepts"]
    shown: Bool[Array, "*screens width"]
    examples: Int[Array, " *screens"]


class MarkingKind(Kind):
    """`number` is how an array says that a screen is of this kind."""

    number: int

    def checked(self, screen: Screen) -> Screen:
        if screen.offers != ((),) * len(screen.items):
            raise InputError(f"has offers; a {self.name} has none.")
        return super().checked(screen)

    def checked_answer(self, screen: Screen, given: Any) -> list[int]:
        return sorted(checked_numbers(plain(given), len(screen.items), "position", "[2] or []"))

    def evidence(self, screen: Screen, answer: list[int]) -> Iterable[Marks]:
        return [Marks(self.number, screen.items, screen.examples, answer)]

    def simulated(self, screen: Screen, mind: Mind, rng: np.random.Generator) -> list[int]:
        items = np.array([screen.items])
        classes = mind.read(items, rng)
        if mind.lapses(rng):
            return np.flatnonzero(self.guess(rng, items.shape)).tolist()
        return np.flatnonzero(self.answer(self.seen(items, screen.examples, classes, mind, rng))).tolist()

    def cells(self, screen: Screen, answer: list[int], shown: Sequence[int]) -> dict[str, Any]:
        return {"marked": " ".join(str(shown.index(screen.items[position]) + 1) for position in answer)}

    def seen(
        self,
        items: Int[np.ndarray, "screens width"],
        examples: int,
        classes: Int[np.ndarray, "screens width"],
        mind: Mind,
        rng: np.random.Generator,
    ) -> Seen:
        """What a virtual participant on the host makes of items that it takes for these classes."""
        return Seen(classes, examples)

    @abc.abstractmethod
    def likelihood(
        self, believed: Believed, odd: Bool[Array, "*screens width"], lapse: Float[ArrayLike, "..."]
    ) -> Float[Array, " *screens"]:
        """The probability of each answer. With no lapses, it is the probability that `answer` gives it."""

    @abc.abstractmethod
    def answer(self, seen: Seen) -> Bool[AnyArray, "*screens positions"]:
        """What a participant who attends would mark."""

    @abc.abstractmethod
    def guess(self, chance: Chance, shape: tuple[int, ...]) -> Bool[AnyArray, "*screens positions"]:
        """One of the allowed answers, uniformly, for screens whose items have this shape."""
