"""What answered screens say, as the arrays that a strategy gets."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from hke_jax.screens.answers import Answers, in_answer_order
from hke_jax.screens.marking import WIDTH
from hke_jax.screens.screen import Screen

# A check's judgements share their examples, so more rows would overstate them.
_ROWS_PER_CHECK = 4


class Labelled(NamedTuple):
    """The labels given on sorts, one row an item, oldest first.

    Attributes:
        group: the label, as a group of `Stated`; -1 where the person was unsure.
        first_offer: the group under which the item stood; -1 if it had no offer, or that group is gone.
        participant: a number for each row's person.
        forecast: the probability, stored before the answer, that the first offer is not kept; or NaN.
        answer: the same number for the rows of one screen. It rises with time, as in `ScreenAnswers`.
    """

    item: Int[np.ndarray, " rows"]
    group: Int[np.ndarray, " rows"]
    first_offer: Int[np.ndarray, " rows"]
    participant: Int[np.ndarray, " rows"]
    forecast: Float[np.ndarray, " rows"]
    answer: Int[np.ndarray, " rows"]

    @classmethod
    def none(cls) -> Self:
        return cls._make(np.zeros(0, float if field == "forecast" else int) for field in cls._fields)

    @property
    def size(self) -> int:
        return len(self.item)

    def take(self, rows: Any) -> Self:
        return type(self)(*(column[rows] for column in self))


class ScreenAnswers(NamedTuple):
    """Answered triplets and checks, oldest first. Forced triplets are not among them.

    Attributes:
        items: in the order shown, so examples first; padded with -1.
        examples: 0 for a triplet.
        marked: true for the items that do not belong.
        participant: a number for each row's person.
        forecast: the probability, stored before the answer, that each item is marked; or NaN.
        answer: the answer's number in its study, which rises with time.
    """

    items: Int[np.ndarray, "rows 11"]
    examples: Int[np.ndarray, " rows"]
    marked: Bool[np.ndarray, "rows 11"]
    participant: Int[np.ndarray, " rows"]
    forecast: Float[np.ndarray, "rows 11"]
    answer: Int[np.ndarray, " rows"]

    @classmethod
    def of(cls, screens: Sequence[Screen], odd: Iterable[Iterable[int]], participant: Any = 0) -> Self:
        items, marked = np.full((len(screens), WIDTH), -1), np.zeros((len(screens), WIDTH), bool)
        for row, (screen, positions) in enumerate(zip(screens, odd, strict=True)):
            items[row, : len(screen.items)] = screen.items
            marked[row, list(positions)] = True
        examples, people = (
            np.array([each.examples for each in screens], int),
            np.full(len(items), participant),
        )
        return cls(items, examples, marked, people, np.full(items.shape, np.nan), np.arange(len(items)) + 1)

    @classmethod
    def none(cls) -> Self:
        return cls.of([], [])

    @property
    def size(self) -> int:
        return len(self.items)

    def take(self, rows: Any) -> Self:
        return type(self)(*(column[rows] for column in self))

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
