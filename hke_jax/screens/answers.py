"""Triplets and their answers as rows of item numbers, as `ask`, `tell` and most learners see them."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Int
from numpy.typing import ArrayLike

from hke_jax.errors import InputError
from hke_jax.screens.kinds.triplet import ANCHORED_TRIPLET, ODD_ONE_OUT, TripletKind

ForcedKind = Literal["odd_one_out", "anchored"]
Triplets = Int[np.ndarray, "rows 3"]

# Both are indexed by the number of anchors.
_FORCED_KINDS = (ODD_ONE_OUT, ANCHORED_TRIPLET)
# For each position chosen, the positions with the marked one last.
_ORDERS = np.stack([kind.marks[np.arange(3) - kind.anchors].argsort(kind="stable") for kind in _FORCED_KINDS])


class Answers(NamedTuple):
    """What a learner is told, oldest first.

    Attributes:
        triplets: `a, b, odd`, or `anchor, near, far` where `anchored`.
        participant: a number for each row's person.
        implied: true for rows that stand for a correction or a check, and were not answered as questions.
        forced: false for rows that come from screens, where *all alike* and *no two alike* were answers too.
    """

    triplets: Triplets
    anchored: Bool[np.ndarray, " rows"]
    participant: Int[np.ndarray, " rows"]
    implied: Bool[np.ndarray, " rows"]
    forced: Bool[np.ndarray, " rows"]

    @classmethod
    def of(
        cls,
        triplets: ArrayLike,
        anchored: ArrayLike = False,
        participant: ArrayLike = 0,
        implied: ArrayLike = False,
        forced: ArrayLike = True,
    ) -> Self:
        rows = np.asarray(triplets, int).reshape(-1, 3)
        size = len(rows)
        return cls(
            rows,
            np.full(size, anchored, bool),
            np.full(size, participant, int),
            np.full(size, implied, bool),
            np.full(size, forced, bool),
        )

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.triplets)

    @property
    def question_keys(self) -> Int[np.ndarray, " rows"]:
        """The same for answers to one question, and different for its two kinds."""
        return np.where(self.anchored, *(question_keys(self.triplets, each) for each in (True, False)))

    def take(self, rows: Any) -> Self:
        return type(self)(*(column[rows] for column in self))


def forced_kind(kind: ForcedKind) -> TripletKind:
    for record in _FORCED_KINDS:
        if kind == record.name:
            return record
    raise InputError(f"`kind` must be 'odd_one_out' or 'anchored', not {kind!r}.")


def is_anchored(kind: ForcedKind) -> bool:
    return forced_kind(kind) is ANCHORED_TRIPLET


def in_answer_order(questions: Triplets, choices: Int[np.ndarray, " rows"], anchored: ArrayLike) -> Triplets:
    """Rows of `a, b, odd` or `anchor, near, far`, from the items as shown and the position chosen."""
    return np.take_along_axis(questions, _ORDERS[np.asarray(anchored, int), choices], axis=1)


def question_keys(questions: Triplets, anchored: bool) -> Int[np.ndarray, " rows"]:
    """One number for each question, the same in whatever order its options are shown."""
    return _FORCED_KINDS[int(anchored)].keys(questions)


def has_three_items(questions: Triplets) -> Bool[np.ndarray, " rows"]:
    return np.all(questions != np.roll(questions, 1, axis=1), axis=1)


def _whole_numbers(values: ArrayLike, name: str) -> np.ndarray:
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be an array of whole numbers ({error}).") from error
    broken = ~np.isfinite(numbers) | (numbers != np.round(numbers))
    if broken.any():
        raise InputError(f"`{name}` must hold whole numbers, not {numbers[broken][0]}.")
    return numbers


def checked_questions(questions: ArrayLike, size: int) -> Triplets:
    """Validates item numbers on the host, because JAX would clamp a wrong one silently."""
    rows = _whole_numbers(questions, "questions")
    if rows.shape in ((0,), (3,)):
        rows = rows.reshape(-1, 3)
    if rows.ndim != 2 or rows.shape[1] != 3:
        raise InputError(f"`questions` must have the shape [n, 3], not {list(rows.shape)}.")
    for row, column in np.argwhere((rows < 0) | (rows >= size))[:1]:
        raise InputError(
            f"Question {row} names item {rows[row, column]:.0f}; items are numbered from 0 to {size - 1}."
        )
    for row in np.flatnonzero(~has_three_items(rows))[:1]:
        raise InputError(
            f"Question {row}, {rows[row].astype(int).tolist()}, must name three different items."
        )
    return rows.astype(int)


def checked_choices(choices: ArrayLike, count: int, anchored: bool) -> Int[np.ndarray, " rows"]:
    positions = np.atleast_1d(_whole_numbers(choices, "odd"))
    if positions.shape != (count,):
        raise InputError(f"{count} questions need {count} answers, not the shape {list(positions.shape)}.")
    meaning = "the nearer item's position, 1 or 2" if anchored else "the odd item's position, 0, 1 or 2"
    for row in np.flatnonzero((positions < anchored) | (positions > 2))[:1]:
        raise InputError(f"Answer {row} is {positions[row]:.0f}; give {meaning}.")
    return positions.astype(int)
