"""Screens and their answers. Every screen asks which of its items do not belong."""

import dataclasses
import numbers
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from hke_jax.errors import InputError
from hke_jax.screens.answers import Answers, in_answer_order
from hke_jax.screens.batch import ALL_KINDS
from hke_jax.screens.kind import MOST_EXAMPLES as MOST_EXAMPLES
from hke_jax.screens.kind import MOST_OTHERS as MOST_OTHERS
from hke_jax.screens.kind import WIDTH, ScreenKind
from hke_jax.screens.kinds.check import CHECK
from hke_jax.screens.kinds.triplet import TRIPLET

# A check's judgements share their examples, so more rows would overstate them.
_ROWS_PER_CHECK = 4

KINDS: dict[str, ScreenKind] = {kind.name: kind for kind in (TRIPLET, CHECK)}
SECONDS = {name: kind.seconds for name, kind in KINDS.items()}


def _is_whole(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _plain(value: Any) -> Any:
    """Python's own numbers and tuples for NumPy's and JAX's. What is wrong stays, for the checks to name."""
    if type(value) is int:
        return value
    value = value.tolist() if hasattr(value, "tolist") else value
    is_listing = isinstance(value, Iterable) and not isinstance(value, str | bytes | dict)
    return tuple(map(_plain, value)) if is_listing else value


@dataclasses.dataclass(frozen=True, init=False)
class Screen:
    """A question that shows several items, and asks which of them do not belong.

    Attributes:
        kind: a "triplet" shows three items; its answer is one position, none for *all alike*, or all three
            for *no two alike*. A "check" shows examples of a concept and then up to eight more items; its
            answer is the positions that are not of that concept.
        items: item numbers, in the order shown.
        examples: how many of the first items show the concept: 0 in a triplet, 1 to 3 in a check.
    """

    kind: str
    items: tuple[int, ...]
    examples: int

    def __init__(self, kind: str, items: Iterable[int], examples: int = 0) -> None:
        for field, value in (("kind", kind), ("items", items), ("examples", examples)):
            object.__setattr__(self, field, _plain(value))

    @property
    def seconds(self) -> float:
        """What a simulated study charges for it."""
        return KINDS[self.kind].seconds

    @property
    def key(self) -> Hashable:
        """The same in whatever order the examples, and the other items, are shown."""
        return ALL_KINDS[self.kind].key(self.items, self.examples)

    def fault(self, size: int) -> str | None:
        """Why this is no screen for a study of `size` items, if it is none."""
        if not isinstance(self.kind, str) or self.kind not in KINDS:
            return f"has the kind {self.kind!r}; give {' or '.join(map(repr, KINDS))}"
        if not isinstance(self.items, tuple) or not all(map(_is_whole, self.items)):
            return f"has the items {self.items!r}; give a list of item numbers"
        return KINDS[self.kind].fault(len(self.items), self.examples) or _index_fault(
            self.items, size, "item"
        )

    def answer_fault(self, odd: Any) -> str | None:
        """Why these positions are no answer to this screen, if they are none."""
        if not isinstance(odd, tuple) or not all(map(_is_whole, odd)):
            return f"is {odd!r}; give a list of the positions that do not belong, such as [2] or []"
        if fault := _index_fault(odd, len(self.items), "position"):
            return fault
        if not KINDS[self.kind].allows(odd):
            return f"marks two of the three items of a {self.kind}, {list(odd)}; mark one, none or all three"
        return None


def _index_fault(indices: tuple[int, ...], count: int, what: str) -> str | None:
    for rank, index in enumerate(indices):
        if not 0 <= index < count:
            return f"names {what} {index}; {what}s are numbered from 0 to {count - 1}"
        if index in indices[:rank]:
            return f"names {what} {index} twice; give each {what} once"
    return None


def _listed(values: Any, name: str, content: str) -> list[Any]:
    if isinstance(values, str | bytes | dict | set | frozenset) or not np.iterable(values):
        raise InputError(f"`{name}` must be a list of {content}, not {values!r}.")
    return list(values)


def checked_screens(screens: Iterable[Screen], size: int) -> list[Screen]:
    """Validates item numbers on the host, because JAX would clamp a wrong one silently."""
    listed = _listed(screens, "screens", "hke_jax.Screen")
    for row, screen in enumerate(listed):
        if not isinstance(screen, Screen):
            raise InputError(f"Screen {row} is {screen!r}; give a hke_jax.Screen(kind, items, examples).")
        if fault := screen.fault(size):
            raise InputError(f"Screen {row} {fault}.")
    return listed


def checked_positions(screens: Sequence[Screen], odd: Iterable[Iterable[int]]) -> list[list[int]]:
    """For each screen, the positions marked, ascending."""
    answers = [_plain(answer) for answer in _listed(odd, "odd", "answers, one for each screen")]
    if len(answers) != len(screens):
        raise InputError(f"{len(screens)} screens need {len(screens)} answers, not {len(answers)}.")
    for row, (screen, answer) in enumerate(zip(screens, answers, strict=True)):
        if fault := screen.answer_fault(answer):
            raise InputError(f"The answer to screen {row} {fault}.")
    return [sorted(answer) for answer in answers]


def checked_kinds(kinds: str | Iterable[str]) -> tuple[str, ...]:
    wanted = [kinds] if isinstance(kinds, str) or not np.iterable(kinds) else list(kinds)
    if not wanted or not all(isinstance(kind, str) and kind in KINDS for kind in wanted):
        raise InputError(f"`kinds` must hold {' or '.join(map(repr, KINDS))} or both, not {kinds!r}.")
    return tuple(kind for kind in KINDS if kind in wanted)


class ScreenAnswers(NamedTuple):
    """Answered screens as arrays, oldest first.

    Attributes:
        items: in the order shown, so examples first; padded with -1.
        examples: 0 for a triplet.
        marked: true for the items that do not belong.
        participant: a number for each row's person.
    """

    items: Int[np.ndarray, "rows 11"]
    examples: Int[np.ndarray, " rows"]
    marked: Bool[np.ndarray, "rows 11"]
    participant: Int[np.ndarray, " rows"]

    @classmethod
    def of(cls, screens: Sequence[Screen], odd: Iterable[Iterable[int]], participant: Any = 0) -> Self:
        items, marked = np.full((len(screens), WIDTH), -1), np.zeros((len(screens), WIDTH), bool)
        for row, (screen, positions) in enumerate(zip(screens, odd, strict=True)):
            items[row, : len(screen.items)] = screen.items
            marked[row, list(positions)] = True
        examples = np.array([screen.examples for screen in screens], int)
        return cls(items, examples, marked, np.full(len(screens), participant, int))

    @classmethod
    def none(cls) -> Self:
        return cls.of([], [])

    @property
    def size(self) -> int:
        return len(self.items)

    def take(self, rows: Any) -> Self:
        return type(self)(*(column[rows] for column in self))

    @property
    def seconds(self) -> Float[np.ndarray, " rows"]:
        """What a simulated study charges for each screen."""
        return np.where(self.examples > 0, SECONDS["check"], SECONDS["triplet"])

    def listed(self) -> tuple[list[Screen], list[list[int]]]:
        """The inverse of `of`."""
        screens = [
            Screen("check" if examples else "triplet", items[items >= 0], examples)
            for items, examples in zip(self.items, self.examples.tolist(), strict=True)
        ]
        return screens, [np.flatnonzero(marked).tolist() for marked in self.marked]

    def renumbered(self, row_of_item: Int[np.ndarray, " items"]) -> tuple[Self, Bool[np.ndarray, " rows"]]:
        """In other item numbers, without any item numbered -1; and which screens still say something."""
        items = np.where(self.items >= 0, row_of_item[self.items], -1)
        kept = items >= 0
        examples, shown = (kept & self.is_example).sum(axis=1), kept.sum(axis=1)
        order = np.argsort(~kept, axis=1, kind="stable")
        items, marked = (np.take_along_axis(each, order, axis=1) for each in (items, self.marked & kept))
        stands = np.where(self.examples > 0, (examples > 0) & (shown > 1), shown == 3)
        return self._replace(items=items, examples=examples, marked=marked), stands

    def odd_ones(self) -> tuple[Answers, Int[np.ndarray, " answers"]]:
        """`a, b, odd` for each triplet with one position marked, and the screen that each row comes from."""
        rows = np.flatnonzero((self.examples == 0) & (self.marked.sum(axis=1) == 1))
        triplets = in_answer_order(self.items[rows, :3], self.marked[rows].argmax(axis=1), False)
        return Answers.of(triplets, participant=self.participant[rows], forced=False), rows

    def implied_by_checks(self) -> tuple[Answers, Int[np.ndarray, " answers"]]:
        """A few rows of `example, kept, marked` for each check, and the screen that each row comes from."""
        belongs = (self.items >= 0) & ~self.marked
        examples, members = (belongs & self.is_example).sum(axis=1), belongs.sum(axis=1)
        marks = self.marked.sum(axis=1)
        counts = np.minimum(marks * np.maximum(members - 1, 0), _ROWS_PER_CHECK) * (examples > 0)
        rows, turn = np.nonzero(np.arange(_ROWS_PER_CHECK) < counts[:, None])
        # In this order a row holds its examples that belong, its other items that do, and then those marked.
        order = np.argsort(2 * (self.items[rows] < 0) + self.marked[rows], axis=1, kind="stable")
        examples, members, marks = examples[rows], members[rows], marks[rows]
        example = turn % np.minimum(examples, members - 1)
        kept = members - 1 - turn % (members - 1 - example)
        ranks = np.stack([example, kept, members + turn % marks], axis=1)
        triplets = np.take_along_axis(self.items[rows], np.take_along_axis(order, ranks, axis=1), axis=1)
        first = np.sort(np.unique(np.c_[rows, ranks] @ WIDTH ** np.arange(3, -1, -1), return_index=True)[1])
        rows = rows[first]
        return Answers.of(triplets[first], False, self.participant[rows], implied=True, forced=False), rows

    @property
    def is_example(self) -> Bool[np.ndarray, "rows 11"]:
        return np.arange(WIDTH) < self.examples[:, None]
