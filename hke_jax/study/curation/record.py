"""Statements, sorts and checks in the order in which they were made, and playing them through."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from hke_jax.hierarchy.labels import Label
from hke_jax.screens.transcript import Transcript
from hke_jax.storage.log import Position
from hke_jax.storage.statements import Statement, standing
from hke_jax.study.curation.groups import ROOT
from hke_jax.study.curation.stated_groups import Check, Members, Said, StatedGroups

_RELABELLING = ("name", "move_node", "merge")


class _Sort(NamedTuple):
    """Each row has an item, its label, its first offer, and whether the label was offered."""

    person: str
    is_program: bool
    rows: list[tuple[int, Label | None, Label | None, bool]]


@dataclasses.dataclass(frozen=True, eq=False)
class Record:
    """All that was said of one tree.

    Attributes:
        statements: also those that were taken back, and the rows that did so.
        headings: by answer, the label that the page showed over a check; empty if it showed none.
        meant: by answer, the group that each label stood for then. `played` fills it.
    """

    size: int
    told: Transcript
    statements: Sequence[Statement] = ()
    headings: Mapping[int, Label] = dataclasses.field(default_factory=dict)
    meant: dict[int, dict[Label | None, int | None]] = dataclasses.field(default_factory=dict)

    def played(
        self,
        learned: Position | None = None,
        infer: Callable[[StatedGroups], None] = lambda stated: None,
        reliability: Callable[[], Mapping[str, float]] = dict,
    ) -> StatedGroups:
        """`infer` places the other items once all that was `learned` is in. The rest moves what it names."""
        # A label means the group that it meant when it was given, whatever is taken back later.
        for edit, row in self._taken_back():
            between = (each for each in self._sorts if edit.after_answer < each <= row.after_answer)
            if "groups" in edit.detail and any(each not in self.meant for each in between):
                self._play(StatedGroups(self.size), self._events(Position(row.after_answer, row.id - 1)))
        stated, events = StatedGroups(self.size, reliability), self._events()
        first_unlearned = next(
            (turn for turn, event in enumerate(events) if learned and _is_after(event, learned)), len(events)
        )
        self._play(stated, events[:first_unlearned])
        infer(stated)
        self._play(stated, events[first_unlearned:])
        if learned:
            stated.follow_loose_checks()
        return stated

    def groups_meant(
        self, stated: StatedGroups, ids: Members, labels: np.ndarray, column: str
    ) -> Int[np.ndarray, " rows"]:
        """For a column of the transcript's `labels`, where each one's group is now among `ids`; or -1."""
        place: dict[int | None, int] = {group: row for row, group in enumerate(ids.tolist())}
        place |= {gone: place.get(stated.groups.heir(gone), -1) or -1 for gone in stated.groups.retired}
        rows = labels[["answer", column]].tolist()
        return np.array([place.get(self.meant[answer].get(label), -1) for answer, label in rows], int)

    def _taken_back(self) -> Iterator[tuple[Statement, Statement]]:
        by_id = {each.id: each for each in self.statements}
        rows = (each for each in self.statements if each.action == "withdraw")
        return ((by_id[row.detail["statement"]], row) for row in rows if row.detail["statement"] in by_id)

    def _events(self, until: Position | None = None) -> list["_Event"]:
        statements = standing(self.statements, None if until is None else until.statement)
        first = min([each.after_answer for each in statements[:1]] + list(self._sorts)[:1], default=np.inf)
        events: list[_Event] = [(each.after_answer, each) for each in statements]
        answers: list[_Event] = [*self._sorts.items(), *self._checks(first)]
        events[:0] = [each for each in answers if until is None or each[0] <= until.answer]
        return sorted(events, key=lambda event: event[0])

    def _play(self, stated: StatedGroups, events: Sequence["_Event"]) -> None:
        for answer, event in events:
            if isinstance(event, Statement):
                if event.action in _RELABELLING:
                    stated.groups.remember_labels()
                stated.apply(event)
            elif isinstance(event, _Sort):
                stated.sort(event.person, self._labels(stated, answer, event))
            else:
                heading = None if self._rests_on_a_merge_undone(answer, event) else self.headings.get(answer)
                named = stated.groups.find(heading, was_offered=True) if heading else None
                stated.check(event, named, has_heading=heading == () or named is not None)

    def _labels(self, stated: StatedGroups, answer: int, sort: _Sort) -> list[tuple[int, int, int]]:
        groups, earlier = stated.groups, self.meant.get(answer, {})
        meant: dict[Label | None, int | None] = {}
        for _, label, _, was_offered in sort.rows:
            if label and label not in meant:
                group = before = groups.heir(earlier.get(label) or ROOT)
                if not (group and group in groups and groups[group].name):
                    found = groups.find(label, was_offered)
                    group = groups.found(label, stated.now, before) if found is None else found
                meant[label] = group
                groups[group].is_used = True
        offers = {offer for _, _, offer, _ in sort.rows if offer and offer not in meant}
        self.meant[answer] = meant = meant | {each: groups.find(each, was_offered=True) for each in offers}

        def kind(is_left: bool) -> int:
            return Said.BY_PROGRAM if sort.is_program else Said.LEFT if is_left else Said.PICKED

        return [
            (item, given, kind(label == offer))
            for item, label, offer, _ in sort.rows
            if (given := meant.get(label)) is not None
        ]

    def _rests_on_a_merge_undone(self, answer: int, check: Check) -> bool:
        """Then its heading was the merge's doing, and says nothing of its own."""
        return any(
            first < answer <= last and items.issuperset(check.examples) for first, last, items in self._undone
        )

    @functools.cached_property
    def _undone(self) -> list[tuple[int, int, set[int]]]:
        """For each merge that was taken back: the answers before it and before that, and the items merged."""
        return [
            (
                edit.after_answer,
                row.after_answer,
                {*itertools.chain(*(each.get("items", ()) for each in groups))},
            )
            for edit, row in self._taken_back()
            if edit.action == "merge" and (groups := edit.detail["groups"])
        ]

    @functools.cached_property
    def _sorts(self) -> dict[int, _Sort]:
        told, sorts = self.told, {}
        table = told.labels[told.labels["item"] < self.size]
        rows = table[["item", "label", "first_offer", "was_offered"]].tolist()
        answers, starts = np.unique(table["answer"], return_index=True)
        people, by_program = told.participant[told.rows_of(answers)], told.by_program[told.rows_of(answers)]
        for turn, (start, end) in enumerate(itertools.pairwise([*starts, len(rows)])):
            sorts[int(answers[turn])] = _Sort(told.names[people[turn]], by_program[turn], rows[start:end])
        return sorts

    def _checks(self, after: float) -> Iterator[tuple[int, Check]]:
        """People's checks, and their triplets that were all alike."""
        told, screens = self.told, self.told.screens
        is_check = (screens.examples > 0) | ~screens.marked.any(axis=1)
        is_usable = ~told.by_program[told.rows_of(screens.answer)] & (screens.items < self.size).all(axis=1)
        screens = screens.take(is_check & is_usable & (screens.answer > after))
        columns = screens.answer, screens.participant, screens.examples, screens.items, screens.marked
        for answer, person, examples, items, marks in zip(*(each.tolist() for each in columns), strict=True):
            marked = list(itertools.compress(items, marks))
            kept = [item for item in items if item >= 0 and item not in marked]
            if shown := [item for item in items[: examples or 3] if item not in marked]:
                yield answer, Check(told.names[person], shown, kept, marked)


_Event = tuple[int, Statement | _Sort | Check]


def _is_after(event: _Event, learned: Position) -> bool:
    answer, what = event
    if isinstance(what, Statement):
        return what.id > learned.statement and what.action != "reaffirm"
    return answer > learned.answer
