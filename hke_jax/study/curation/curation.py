"""Keeping the trees that people are shown, with all that they have said laid over them."""

import dataclasses
import functools
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from jaxtyping import Bool

from hke_jax.bars import progress_bar
from hke_jax.hierarchy.identities import identified
from hke_jax.hierarchy.tree import Tree
from hke_jax.storage.database import Database
from hke_jax.storage.log import Log, Position
from hke_jax.storage.statements import FIRST_DERIVED_ID, ShownTree, Statement, Statements
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.curation.laying import over_model, over_shown
from hke_jax.study.curation.playing import Player
from hke_jax.study.curation.record import Record
from hke_jax.study.curation.shown_trees import ShownTrees
from hke_jax.study.curation.stated_groups import Mask, Said, StatedGroups
from hke_jax.study.curation.tree_statements import SortedStatements, TreeStatements, numbered
from hke_jax.study.learning.model import Model


class Curation:
    """Each participant's tree has its own statements and identities, and so has the common one.

    `lock` is held while a statement is made, and is taken before the database's.

    Args:
        present: gives the items that can be read now.
        reliability: gives each person's, by a model.
        strategy: tells the way of learning from others, whose stored trees are not this one's.
    """

    def __init__(
        self,
        database: Database,
        log: Log,
        shown: ShownTrees,
        present: Callable[[], Bool[np.ndarray, " items"]],
        reliability: Callable[[Model], Mapping[str, float]],
        strategy: str,
    ) -> None:
        self.statements, self.shown, self.lock = Statements(database), shown, threading.RLock()
        self._log, self._present, self._reliability, self._strategy = log, present, reliability, strategy
        self._player, self._sorted = Player(), SortedStatements()
        self._latest: dict[str, tuple[object, CuratedTree]] = {}
        self._shown_for = weakref.WeakKeyDictionary[Model, dict[str, Tree]]()

    def size(self) -> int:
        return len(self._present())

    def stamp(self, participant: str) -> tuple[Position, int]:
        """With a model, it decides the tree."""
        last = self._log.last_answer(participant), self.statements.last(), self._log.people.last()
        return Position(*last), self.size()

    def current(self, participant: str, learn: Callable[[], Model]) -> CuratedTree:
        """It calls `learn` only if the labels that were stored no longer hold."""
        stamp = self.stamp(participant)
        if (kept := self._kept(participant, stamp[0])) and kept.strategy:
            return self._made(participant, stamp, None, functools.partial(over_shown, kept, learn))
        return self.apply(participant, learn())

    def apply(self, participant: str, model: Model) -> CuratedTree:
        now, _ = stamp = self.stamp(participant)
        if (kept := self._kept(participant, now)) and kept.strategy:
            return self._made(participant, stamp, model, functools.partial(over_shown, kept, lambda: model))
        _ = model.tree  # It may take long, and needs no lock.

        def lay(participant: str, record: Record, left_out: Mask) -> CuratedTree:
            return over_model(
                participant, record, left_out, model.for_items(record.size), self._reliability, kept
            )

        learned = model.position
        is_behind = (learned.answer, learned.people) != (now.answer, now.people)
        is_behind = is_behind or self._must_be_learned(participant, learned.statement)
        return self._made(participant, stamp, model, lay, is_current=bool(kept) or not is_behind)

    def of_tree(self, participant: str) -> TreeStatements:
        return self._read().of(participant)

    def has_stored(self, participant: str) -> bool:
        shown = self.shown.at_opening(participant)
        return bool(
            shown
            and shown.position
            and shown.strategy is not None
            and len(shown.tree.node_of_item) == self.size()
        )

    def stored(self, participant: str, learn: Callable[[], Model]) -> CuratedTree:
        """The labels that the study was opened with, whether or not they still hold, and all said since."""
        shown, (now, _) = self.shown.at_opening(participant), self.stamp(participant)
        assert shown is not None
        size, is_outdated = len(shown.tree.node_of_item), not self._kept(participant, now)
        with self.lock:
            record = dataclasses.replace(self.record(participant, now), size=size)
            curated = over_shown(
                shown, learn, participant, record, self.left_out(size, now.statement), is_outdated
            )
            tree, last_id = self._with_identities(curated, shown.tree)
            if (last := self.shown.last(participant)) and last.last_id < last_id:
                self.shown.show(participant, last._replace(last_id=last_id))
        return dataclasses.replace(curated, tree=tree, is_stand_in=True)

    def standing(self, participant: str) -> Sequence[Statement]:
        return self.of_tree(participant).standing

    def stands(self, statement: Statement) -> bool:
        read = self._read()
        return any(
            numbered(each.standing, statement.id) for each in (read.of(statement.participant), read.leaving)
        )

    def record(self, participant: str, at: Position | None = None) -> Record:
        rows, told = self.of_tree(participant).until(at and at.statement), self._log.counted(participant, at)
        return Record(self.size(), told, rows, self._log.headings(), self._player)

    def stated(self, participant: str) -> StatedGroups:
        return self.record(participant).played()

    def left_out(self, size: int | None = None, last: int | None = None) -> Mask:
        rows = self._read().leaving.until(last).standing
        items = [each.detail["item"] for each in rows if each.action == "leave_out"]
        return np.isin(np.arange(size or self.size()), items)

    def last_id(self, participant: str) -> int:
        """The greatest identity that was ever given out in this tree."""
        shown = self.shown.last(participant)
        return max(shown.last_id if shown else 0, self.of_tree(participant).last_id)

    def store_identities(self) -> None:
        """For writes to call. It takes no lock but the database's."""
        self.shown.store()

    def _read(self) -> SortedStatements:
        self._sorted = read = self._sorted.updated(self.statements.all())
        return read

    def _kept(self, participant: str, now: Position) -> ShownTree | None:
        """The tree that the study was opened with, until anything happens that a model must learn."""
        kept, present = self.shown.at_opening(participant), self._present()
        if not kept or not kept.position or kept.strategy not in (None, self._strategy):
            return None
        answer, statement, people = kept.position
        if kept.strategy and (len(kept.tree.node_of_item) != len(present) or present[[*kept.unknown]].any()):
            return None
        was_out = self.left_out(last=statement)
        is_current = now.answer <= answer and now.people == people and self.left_out()[was_out].all()
        return kept if is_current and not self._must_be_learned(participant, statement) else None

    def _must_be_learned(self, participant: str, after: int) -> bool:
        """Whether known labels came after this statement, or anything up to it was taken back since."""
        rows = self.of_tree(participant)
        return rows.last_labels > after or any(
            each.detail["statement"] <= after < each.id for each in rows.undoing
        )

    def _made(
        self,
        participant: str,
        stamp: tuple[Position, int],
        model: Model | None,
        lay: Callable[[str, Record, Mask], CuratedTree],
        is_current: bool = True,
    ) -> CuratedTree:
        """Only a tree that `is_current` still holds when the study is next opened."""
        (now, size), key = stamp, (model, stamp)
        with self.lock:
            if self._latest.get(participant, (None,))[0] != key:
                record = dataclasses.replace(self.record(participant, now), size=size)
                with progress_bar(desc="Building the tree"):
                    curated = lay(participant, record, self.left_out(size, now.statement))
                self._latest[participant] = key, self._identified(curated, model, now, is_current)
            return self._latest[participant][1]

    def _identified(
        self, curated: CuratedTree, model: Model | None, position: Position, is_current: bool
    ) -> CuratedTree:
        # An older model's tree may still be edited, which must not set the newer one's identities back.
        participant = curated.participant
        shown, of_model = self.shown.last(participant), self._shown_for.setdefault(model, {}) if model else {}
        earlier = of_model.get(participant, shown and shown.tree)
        tree, last_id = self._with_identities(curated, earlier)
        of_model[participant] = tree
        if shown is None or earlier is shown.tree:
            unknown, strategy = np.flatnonzero(~curated.known).tolist(), self._strategy if is_current else ""
            shown = ShownTree(tree, last_id, (*position,), strategy, unknown, curated.reliability)
        self.shown.show(participant, shown._replace(last_id=last_id))
        return dataclasses.replace(curated, tree=tree)

    def _with_identities(self, curated: CuratedTree, earlier: Tree | None) -> tuple[Tree, int]:
        """The tree, and the greatest identity that is then given out."""
        last_id, stated = self.last_id(curated.participant), curated.stated
        counted = curated.placed & (stated.said != Said.MOVED)
        tree = identified(curated.tree, earlier, last_id, counted, stated.groups.retired)
        return tree, int(tree.id[tree.id < FIRST_DERIVED_ID].max(initial=last_id))
