"""What every kind of screen has: its checks, its key, its likelihood and its simulated answer.

An answer is a row of flags, `odd`, which is true for the items that do not belong. Simulated answers take
NumPy's arrays or JAX's, so that one rule serves on the host and under `jit`.
"""

import abc
import dataclasses
from collections.abc import Collection, Hashable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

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


@dataclasses.dataclass(frozen=True)
class ScreenKind(abc.ABC):
    """One kind of screen.

    Attributes:
        name, number: how a `Screen`, and an array, say that they are of this kind.
        seconds: what a simulated study charges, however full the screen is. These are people's medians on
            three and on nine photographs (Roads and Mozer).
        examples: the allowed numbers of examples.
        others: the allowed numbers of items after the examples.
    """

    name: str
    number: int
    seconds: float
    examples: range
    others: range

    def fault(self, count: int, examples: Any) -> str | None:
        """Why a screen of this kind cannot have this many items and examples, if it cannot."""
        if type(examples) is not int or examples not in self.examples:
            return f"has {examples!r} examples; a {self.name} has {_span(self.examples)}"
        if count - examples not in self.others or count < 2:
            allowed = _span(range(max(examples + self.others.start, 2), examples + self.others.stop))
            return f"shows {count} items; a {self.name} with {examples} examples shows {allowed}"
        return None

    def key(self, items: Sequence[int], examples: int) -> Hashable:
        """The same in whatever order the examples, and the other items, are shown."""
        return frozenset(items[:examples]), frozenset(items[examples:])

    @abc.abstractmethod
    def allows(self, positions: Collection[int]) -> bool:
        """Whether to mark these positions is an answer."""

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


def _span(allowed: range) -> str:
    return f"{allowed[0]} to {allowed[-1]}" if len(allowed) > 1 else str(allowed[0])
