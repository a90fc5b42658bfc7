"""The statements sorted by tree, so that nothing need go through them all for each new one."""

import bisect
import collections
import dataclasses
import operator
from collections.abc import Mapping, Sequence
from typing import Self

from hke_jax.storage.statements import FIRST_DERIVED_ID, Statement

number_of = operator.attrgetter("id")


def begins_with(whole: Sequence[object], start: Sequence[object]) -> bool:
    return whole[: len(start)] == start


def numbered(rows: Sequence[Statement], number: int) -> Statement | None:
    place = bisect.bisect_left(rows, number, key=number_of)
    return rows[place] if place < len(rows) and rows[place].id == number else None


@dataclasses.dataclass(frozen=True, eq=False)
class TreeStatements:
    """Each tuple is oldest first.

    Attributes:
        rows: also those that were taken back, and the rows that did so.
        learnable: the rows that bear on what a model learns.
        undoing: those of them that take back another, or a part of it.
        last_labels: the last row of known labels, or 0.
        last_id: the greatest identity that was given out in any.
    """

    rows: tuple[Statement, ...] = ()
    standing: tuple[Statement, ...] = ()
    learnable: tuple[Statement, ...] = ()
    undoing: tuple[Statement, ...] = ()
    last_labels: int = 0
    last_id: int = 0

    def extended(self, new: Sequence[Statement]) -> Self:
        rows, stands = (*self.rows, *new), list(self.standing)
        learnable, undoing = list(self.learnable), list(self.undoing)
        for each in new:
            if each.action != "withdraw":
                stands.append(each)
            elif withdrawn := numbered(stands, each.detail["statement"]):
                stands.remove(withdrawn)
            if each.action == "reaffirm" or (
                each.action == "withdraw" and not numbered(learnable, each.detail["statement"])
            ):
                continue
            learnable.append(each)
            undoing += [each] * (each.action in ("withdraw", "release"))
        labels = (each.id for each in new if each.action == "labels")
        ids = (group["id"] for each in new for group in each.detail.get("groups", ()))
        last_id = max([self.last_id, *(each for each in ids if each < FIRST_DERIVED_ID)])
        last_labels = max(labels, default=self.last_labels)
        return type(self)(rows, tuple(stands), tuple(learnable), tuple(undoing), last_labels, last_id)

    def until(self, last: int | None) -> Self:
        """As they were after this row."""
        count = len(self.rows) if last is None else bisect.bisect(self.rows, last, key=number_of)
        return self if count == len(self.rows) else type(self)().extended(self.rows[:count])


@dataclasses.dataclass(frozen=True, eq=False)
class SortedStatements:
    """`leaving` are the rows about items that are left out, which is for every tree."""

    rows: Sequence[Statement] = ()
    trees: Mapping[str, TreeStatements] = dataclasses.field(default_factory=dict)
    leaving: TreeStatements = TreeStatements()

    def of(self, participant: str) -> TreeStatements:
        return self.trees.get(participant) or TreeStatements()

    def updated(self, rows: Sequence[Statement]) -> Self:
        """From nothing only if an earlier row has changed, as when people are renamed."""
        if rows is self.rows:
            return self
        if self.rows and not begins_with(rows, self.rows):
            return type(self)().updated(rows)
        by_tree, leaving = collections.defaultdict[str, list[Statement]](list), list[Statement]()
        for each in rows[len(self.rows) :]:
            about = numbered(rows, each.detail.get("statement", each.id)) or each
            (leaving if about.action == "leave_out" else by_tree[each.participant]).append(each)
        trees = {name: self.of(name).extended(new) for name, new in by_tree.items()}
        return type(self)(rows, {**self.trees, **trees}, self.leaving.extended(leaving))
