"""Answers of every kind in the order told, with what they say as tables."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np
from jaxtyping import Bool, Int
from numpy.typing import ArrayLike

from hke_jax.hierarchy.labels import Label
from hke_jax.screens.answers import Answers, Triplets, in_answer_order
from hke_jax.screens.evidence import ScreenAnswers
from hke_jax.screens.kind import KINDS, Marks, key_of
from hke_jax.screens.kinds.check import CHECK
from hke_jax.screens.kinds.triplet import ANCHORED, FORCED
from hke_jax.screens.marking import WIDTH
from hke_jax.screens.screen import Answer, Screen

Source = Literal["person", "simulated", "imported", "model"]
SOURCES: tuple[Source, ...] = get_args(Source)

_ANSWER = np.dtype([("id", int), ("participant", np.int32), ("source", np.int8), ("key", int)])
_MARKS = np.dtype(
    [
        ("answer", int),
        ("kind", np.int8),
        ("examples", np.int8),
        ("items", np.int32, WIDTH),
        ("marked", bool, WIDTH),
        ("forecast", np.float32, WIDTH),
    ]
)
_LABELS = np.dtype(
    [
        ("answer", int),
        ("item", int),
        ("label", object),
        ("first_offer", object),
        ("was_offered", bool),
        ("forecast", float),
    ]
)


class Told(NamedTuple):
    """One answer. It is None for a skip, and `forecast` is by item."""

    id: int
    participant: int
    source: Source
    screen: Screen
    answer: Answer
    forecast: Mapping[int, float] | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Transcript:
    """Three structured arrays, each oldest first.

    Attributes:
        answers: each one's `id`, `participant`, `source` (an index of `SOURCES`) and its screen's `key`.
        marks, labels: their `Marks` and their `Labelling`s, each with its `answer`'s id and its `forecast`.
        names: the people that the participant numbers index.
        programs: the numbers of those whose answers are all model-labelled.
    """

    answers: np.ndarray
    marks: np.ndarray
    labels: np.ndarray
    names: Sequence[str] = ()
    programs: tuple[int, ...] = ()

    @classmethod
    def of(cls, told: Iterable[Told] = (), names: Sequence[str] = ()) -> Self:
        answers, marks, labels = [], list[tuple[int, Marks, Any]](), []
        for number, participant, source, screen, answer, forecast in told:
            answers.append((number, participant, SOURCES.index(source), key_of(screen)))
            for said in () if answer is None else KINDS[screen.kind].evidence(screen, answer):
                if isinstance(said, Marks):
                    marks.append((number, said, forecast))
                else:
                    labels.append((number, *said, (forecast or {}).get(said.item, np.nan)))
        return cls(np.array(answers, _ANSWER), _marks_table(marks), np.array(labels, _LABELS), names)

    @classmethod
    def of_forced(
        cls,
        answers: tuple[ArrayLike, ArrayLike, ArrayLike],
        anchored: Bool[np.ndarray, " rows"],
        items: Triplets,
        marked: Int[np.ndarray, " rows"],
    ) -> Self:
        """As `of`, for forced triplets with no forecasts. `answers` are ids, participants and sources."""
        table, marks = np.zeros(len(items), _ANSWER), np.zeros(len(items), _MARKS)
        table["id"], table["participant"], table["source"] = answers
        table["key"] = Answers.of(items, anchored).question_keys
        marks["answer"], marks["kind"], marks["examples"] = (
            table["id"],
            np.where(anchored, ANCHORED, FORCED),
            anchored,
        )
        marks["items"] = np.pad(items, [(0, 0), (0, WIDTH - 3)], constant_values=-1)
        marks["marked"], marks["forecast"] = np.arange(WIDTH) == marked[:, None], np.nan
        return cls(table, marks, np.zeros(0, _LABELS))

    @classmethod
    def joined(cls, parts: Sequence[Self], names: Sequence[str]) -> Self:
        tables = zip(*((part.answers, part.marks, part.labels) for part in parts), strict=True)
        answers, marks, labels = map(np.concatenate, tables)
        return cls(answers, marks, labels, names)

    @property
    def size(self) -> int:
        return len(self.answers)

    @property
    def ids(self) -> Int[np.ndarray, " answers"]:
        return self.answers["id"]

    @property
    def participant(self) -> Int[np.ndarray, " answers"]:
        return self.answers["participant"]

    @property
    def by_program(self) -> Bool[np.ndarray, " answers"]:
        return self.answers["source"] == SOURCES.index("model")

    def rows_of(self, ids: Int[np.ndarray, " rows"]) -> Int[np.ndarray, " rows"]:
        """Where the answers of these ids stand in `answers`."""
        return np.searchsorted(self.ids, ids)

    def is_by(self, names: Collection[str]) -> Bool[np.ndarray, " answers"]:
        return np.array([name in names for name in self.names], bool)[self.participant]

    def where(self, kept: Bool[np.ndarray, " answers"]) -> Self:
        if kept.all():
            return self
        marks, labels = (table[kept[self.rows_of(table["answer"])]] for table in (self.marks, self.labels))
        return dataclasses.replace(self, answers=self.answers[kept], marks=marks, labels=labels)

    def with_own_people(self) -> Self:
        """Only those who have answered have a number, in the order of their first answers."""
        people, firsts, number = np.unique(self.participant, return_index=True, return_inverse=True)
        order, answers = np.argsort(firsts), self.answers.copy()
        answers["participant"] = np.argsort(order)[number]
        programs = np.flatnonzero(np.bincount(answers["participant"], ~self.by_program) == 0)
        names = [self.names[person] for person in people[order]]
        return dataclasses.replace(self, answers=answers, names=names, programs=tuple(programs.tolist()))

    def without_superseded(self) -> Self:
        """Less a program's answer to any question that a person has answered too."""
        by_program, keys = np.isin(self.participant, self.programs), self.answers["key"]
        return self.where(~by_program | ~np.isin(keys, keys[~by_program])) if self.programs else self

    def relabelled(self, change: Callable[[Label], Label]) -> Self:
        labels = self.labels.copy()
        for column in ("label", "first_offer"):
            labels[column] = np.fromiter((each and change(each) for each in labels[column]), object)
        return dataclasses.replace(self, labels=labels)

    def renumbered(self, row_of_item: Int[np.ndarray, " items"]) -> Self:
        """In other item numbers. An item numbered -1 drops out, and so does an answer that needed it."""
        if np.array_equal(row_of_item, np.arange(len(row_of_item))):
            return self
        marks, labels = self.marks.copy(), self.labels.copy()
        marks["items"] = np.where(marks["items"] >= 0, row_of_item[marks["items"]], -1)
        labels["item"], kept = row_of_item[labels["item"]], marks["items"] >= 0
        marks["examples"] = np.sum(kept & (np.arange(WIDTH) < marks["examples"][:, None]), axis=1)
        marks["marked"] &= kept
        order, shown = np.argsort(~kept, axis=1, kind="stable"), kept.sum(axis=1)
        for column in ("items", "marked", "forecast"):
            marks[column] = np.take_along_axis(marks[column], order, axis=1)
        stands = np.where(marks["kind"] == CHECK.number, (marks["examples"] > 0) & (shown > 1), shown == 3)
        marks, labels = marks[stands], labels[labels["item"] >= 0]
        answers = self.answers[np.isin(self.ids, np.r_[marks["answer"], labels["answer"]])]
        return dataclasses.replace(self, answers=answers, marks=marks, labels=labels)

    @functools.cached_property
    def is_forced(self) -> Bool[np.ndarray, " marks"]:
        return np.isin(self.marks["kind"], [FORCED, ANCHORED])

    @functools.cached_property
    def forced(self) -> Answers:
        """The forced triplets."""
        items, marked, kinds, ids = (self.marks[name] for name in ("items", "marked", "kind", "answer"))
        rows = self.is_forced
        triplets = in_answer_order(items[rows, :3], marked[rows, :3].argmax(axis=1), False)
        return Answers.of(triplets, kinds[rows] == ANCHORED, self.participant[self.rows_of(ids[rows])])

    @property
    def forced_ids(self) -> Int[np.ndarray, " forced"]:
        return self.marks["answer"][self.is_forced]

    @functools.cached_property
    def screens(self) -> ScreenAnswers:
        """The other triplets, and the checks."""
        rows = self.marks[~self.is_forced]
        people = self.participant[self.rows_of(rows["answer"])]
        columns = rows["items"], rows["examples"], rows["marked"], people, rows["forecast"], rows["answer"]
        return ScreenAnswers._make(map(np.array, columns, (int, int, bool, int, float, int)))

    def triplets(self, from_checks: bool = False) -> Answers:
        """Every triplet with one item marked; also, if asked, what checks imply."""
        if not (screens := self.screens).size:
            return self.forced
        parts = [screens.odd_ones(), *([screens.implied_by_checks()] if from_checks else [])]
        ids = np.concatenate([self.forced_ids, *(screens.answer[rows] for _, rows in parts)])
        joined = Answers.joined([self.forced, *(answers for answers, _ in parts)])
        return joined.take(np.argsort(ids, kind="stable"))


def _marks_table(marks: Sequence[tuple[int, Marks, Mapping[int, float] | None]]) -> np.ndarray:
    """By columns, since a file may bring millions of rows."""
    table = np.zeros(len(marks), _MARKS)
    table["items"], table["forecast"] = -1, np.nan
    if not marks:
        return table
    table["answer"], said, forecasts = zip(*marks, strict=True)
    table["kind"], items, table["examples"], positions = zip(*said, strict=True)
    table["items"][np.arange(WIDTH) < np.c_[list(map(len, items))]] = list(itertools.chain(*items))
    marked_rows = np.repeat(np.arange(len(table)), list(map(len, positions)))
    table["marked"][marked_rows, list(itertools.chain(*positions))] = True
    for row, forecast in enumerate(forecasts):
        if forecast:
            table["forecast"][row, : len(items[row])] = [forecast.get(item, np.nan) for item in items[row]]
    return table
