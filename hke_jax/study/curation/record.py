"""Statements, sorts and checks in the order in which they were made."""

import bisect
import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from hke_jax.hierarchy.labels import Label
from hke_jax.screens.transcript import Transcript
from hke_jax.storage.log import Position
from hke_jax.storage.statements import Statement, standing
from hke_jax.study.curation.playing import Event, HeadedCheck, Infer, Inference, Player, Sort, Weigh
from hke_jax.study.curation.stated_groups import Check, StatedGroups
from hke_jax.study.curation.tree_statements import TreeStatements, number_of, numbered

_when: Callable[[Any], int] = operator.attrgetter("after_answer")


@dataclasses.dataclass(frozen=True, eq=False)
class Record:
    """All that was said of one tree.

    Attributes:
        headings: by answer, the label that the page showed over a check; empty if it showed none.
        player: shared among records, it plays only what is new in each.
    """

    size: int
    told: Transcript
    statements: TreeStatements = dataclasses.field(default_factory=TreeStatements)
    headings: Mapping[int, Label] = dataclasses.field(default_factory=dict)
    player: Player = dataclasses.field(default_factory=Player)

    def played(self) -> StatedGroups:
        return self.player.played(self.size, self._events())

    def inferred(self, learned: Position, infer: Infer, basis: object, reliability: Weigh) -> StatedGroups:
        """`infer` places the other items once all that was `learned` is in. The rest moves what it names.

        It may not be called again for an equal `basis`, which is kept, and so should refer to nothing large.
        """
        events, statements = self._events(), self.statements.standing
        later = statements[bisect.bisect(statements, learned.statement, key=number_of) :]
        statement = next((each for each in later if each.action != "reaffirm"), None)
        after = itertools.islice(events, bisect.bisect(events, learned.answer, key=_when), None)
        answer = next((each for each in after if not isinstance(each, Statement)), None)
        unlearned = min((events.index(each) for each in (statement, answer) if each), default=len(events))
        events.insert(unlearned, Inference(basis))
        stated = self.player.played(self.size, events, infer, reliability)
        stated.follow_loose_checks()
        return stated

    def _events(self) -> list[Event]:
        statements, sorts = self.statements.standing, self._sorts_as_meant()
        first = min(map(_when, [*statements[:1], *sorts[:1]]), default=np.inf)
        return sorted([*sorts, *self._checks(first), *statements], key=_when)

    def _sorts_as_meant(self) -> list[Sort]:
        """A label means the group that it meant when it was given, whatever is taken back later."""
        sorts, rows, meant = self._sorts(), self.statements.rows, 0
        for edit, row in self._taken_back if sorts else ():
            start, end = (bisect.bisect(sorts, each.after_answer, key=_when) for each in (edit, row))
            if "groups" in edit.detail and end > max(start, meant):
                events: list[Event] = sorted([*sorts[:end], *standing(rows, row.id - 1)], key=_when)
                earlier, meant = self.player.meanings(self.size, row.id, events), end
                sorts[:end] = [each._replace(earlier=earlier[each.after_answer]) for each in sorts[:end]]
        return sorts

    @functools.cached_property
    def _taken_back(self) -> list[tuple[Statement, Statement]]:
        """Each edit, and the row that withdrew it."""
        rows = (each for each in self.statements.undoing if each.action == "withdraw")
        return [
            (edit, row) for row in rows if (edit := numbered(self.statements.rows, row.detail["statement"]))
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
            for edit, row in self._taken_back
            if edit.action == "merge" and (groups := edit.detail["groups"])
        ]

    def _sorts(self) -> list[Sort]:
        told = self.told
        table = told.labels[told.labels["item"] < self.size]
        rows = table[["item", "label", "first_offer", "was_offered"]].tolist()
        answers, starts = np.unique(table["answer"], return_index=True)
        people, by_program = told.participant[told.rows_of(answers)], told.by_program[told.rows_of(answers)]
        columns = (
            answers.tolist(),
            people.tolist(),
            by_program.tolist(),
            itertools.pairwise([*starts, len(rows)]),
        )
        return [
            Sort(answer, told.names[person], is_program, rows[start:end], {})
            for answer, person, is_program, (start, end) in zip(*columns, strict=True)
        ]

    def _checks(self, after: float) -> Iterator[HeadedCheck]:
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
                check = Check(told.names[person], shown, kept, marked)
                heading = None if self._rests_on_a_merge_undone(answer, check) else self.headings.get(answer)
                yield HeadedCheck(answer, check, heading)
