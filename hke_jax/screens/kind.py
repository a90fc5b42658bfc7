"""What a kind of screen must say about itself. The rest of the package knows kinds only through this."""

import abc
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from jaxtyping import Bool, Float, Int

from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label
from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.clock import Clock
from hke_jax.screens.screen import Answer, Screen


class Marks(NamedTuple):
    """Evidence that some items do not belong with others, as a triplet or a check of this `kind` says."""

    kind: int
    items: Sequence[int]
    examples: int
    positions: Sequence[int]


class Labelling(NamedTuple):
    """Evidence that an item has a label. That is None if the person was unsure, as is a lack of offers."""

    item: int
    label: Label | None
    first_offer: Label | None
    was_offered: bool = False


class Mind(Protocol):
    """What a simulated answer is made from.

    Attributes:
        tree: the participant's concepts.
        class_names: what they call each of its leaves.
        overlook: the probability of leaving a wrongly placed item where it stands.
    """

    tree: Tree
    class_names: dict[int, str]
    manner: str
    overlook: float

    def read(self, items: Int[np.ndarray, "..."], rng: np.random.Generator) -> Int[np.ndarray, "..."]:
        """The node that each item is taken for, this time."""

    def lapses(self, rng: np.random.Generator) -> bool:
        """Whether this answer is given at random."""

    def appearance(self, items: Int[np.ndarray, "..."]) -> Float[np.ndarray, "... features"] | None:
        """The features by which ties are broken, if any."""


class Kind(abc.ABC):
    """One kind of screen. A subclass gives the first four attributes and the abstract methods.

    Attributes:
        name: as in `Screen.kind`.
        examples, sizes: the allowed numbers of examples, and of items in all.
        script: the page's script that draws it: a name in `ui/static/kinds`, or a whole path.
        is_forced: whether an answer must be given even where none is true.
    """

    name: str
    examples: range
    sizes: range
    script: str | Path
    is_forced = False

    def checked(self, screen: Screen) -> Screen:
        """The screen as it is stored. An `InputError` says what it has that this kind cannot."""
        if type(screen.examples) is not int or screen.examples not in self.examples:
            raise InputError(f"has {screen.examples!r} examples; a {self.name} has {span(self.examples)}.")
        if len(screen.items) not in self.sizes:
            raise InputError(f"shows {len(screen.items)} items; a {self.name} shows {span(self.sizes)}.")
        return screen

    @abc.abstractmethod
    def checked_answer(self, screen: Screen, given: Any) -> Answer:
        """The answer as it is stored. An `InputError` says why it is none."""

    @abc.abstractmethod
    def evidence(self, screen: Screen, answer: Answer) -> Iterable[Marks | Labelling]:
        """What the answer says, in the two forms whose likelihoods the models know."""

    @abc.abstractmethod
    def simulated(self, screen: Screen, mind: Mind, rng: np.random.Generator) -> Answer:
        """A virtual participant's answer."""

    @abc.abstractmethod
    def drawn(
        self,
        rng: np.random.Generator,
        tree: Tree,
        labels: Sequence[Label],
        askable: Bool[np.ndarray, " items"],
    ) -> Iterator[Screen]:
        """Screens for a strategy that proposes none of this kind, lazily. `labels` are the tree's nodes'."""

    def key(self, items: Sequence[int], examples: int) -> int:
        """The same in whatever order the examples, and the other items, are shown. It is never stored."""
        return hash((self.name, frozenset(items[:examples]), frozenset(items[examples:])))

    def seconds(self, screen: Screen, clock: Clock, answer: Answer = None) -> float:
        """What the screen costs with this answer; without one, the least that it can cost."""
        return float(clock.reading[list(screen.items)].sum())

    def forecast(self, screen: Screen, tree: Tree) -> Float[np.ndarray, " shown"]:
        """For a strategy that makes none: each item's probability of being found out of place."""
        return 1 - np.nan_to_num(tree.confidence[list(screen.items)], nan=0.5)

    def shuffled(self, screen: Screen, rng: np.random.Generator) -> Screen:
        """In an order that gives nothing away."""
        others = rng.permutation(range(screen.examples, len(screen.items)))
        return screen.at([*range(screen.examples), *others])

    def without(
        self, screen: Screen, answer: Answer, positions: Collection[int]
    ) -> tuple[Screen, Answer] | None:
        """What is left of an answer without the items at these positions; None if that says nothing."""
        return None if positions else (screen, answer)

    def cells(self, screen: Screen, answer: Answer, shown: Sequence[int]) -> dict[str, Any]:
        """The answer in `answers.csv`, by column. Positions there count from 1, among the items `shown`."""
        return {self.name: answer}

    def restored(self, stored: Any) -> Answer:
        """The answer from its JSON, which has lists for tuples."""
        return stored


KINDS: dict[str, Kind] = {}
_Kind = TypeVar("_Kind", bound=Kind)


def register(kind: _Kind) -> _Kind:
    KINDS[kind.name] = kind
    return kind


def key_of(screen: Screen) -> int:
    """Screens with one key are one question, which nobody is asked twice."""
    return KINDS[screen.kind].key(screen.items, screen.examples)


def seconds_of(screen: Screen, clock: Clock, answer: Answer = None) -> float:
    return KINDS[screen.kind].seconds(screen, clock, answer)


def verdicts(screen: Screen, answer: Answer) -> dict[int, object]:
    """What an answer says of each item that it judges, by which two answers can be compared."""
    found: dict[int, object] = {}
    for said in KINDS[screen.kind].evidence(screen, answer):
        if isinstance(said, Marks):
            found |= {item: position in said.positions for position, item in enumerate(said.items)}
        elif said.label is not None:
            found[said.item] = said.label
    return found


def span(allowed: range) -> str:
    return f"{allowed[0]} to {allowed[-1]}" if len(allowed) > 1 else str(allowed[0])
