"""Keeping the trees that people are shown, with their statements laid over them. Nothing here learns."""

import dataclasses
import threading
import weakref
from collections.abc import Callable

import numpy as np

from hke_jax.hierarchy.identities import identified
from hke_jax.hierarchy.tree import Tree
from hke_jax.storage.database import Database
from hke_jax.storage.statements import ShownTree, Statement, Statements
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.curation.inferring import Mask
from hke_jax.study.curation.shown_trees import ShownTrees
from hke_jax.study.curation.stated_groups import StatedGroups
from hke_jax.study.learning.model import Model


class Curation:
    """Each participant's tree has its own statements and identities, and so has the common one.

    `lock` is held while a statement is made, and is taken before the database's.
    """

    def __init__(self, database: Database, shown: ShownTrees, size: Callable[[], int]) -> None:
        self.statements, self.shown, self.size = Statements(database), shown, size
        self.lock = threading.RLock()
        self._latest: dict[str, tuple[tuple[Model, int, int], CuratedTree]] = {}
        self._shown_for = weakref.WeakKeyDictionary[Model, dict[str, Tree]]()

    def apply(self, participant: str, model: Model) -> CuratedTree:
        _ = model.tree  # It may take long, and needs no lock.
        with self.lock:
            key = model, self.statements.last(), self.size()
            if participant not in self._latest or self._latest[participant][0] != key:
                curated = CuratedTree.of(
                    participant, model.for_items(key[2]), self.standing(participant), self.left_out(key[2])
                )
                tree = self._identified(participant, model, curated)
                self._latest[participant] = key, dataclasses.replace(curated, tree=tree)
            return self._latest[participant][1]

    def standing(self, participant: str, last: int | None = None) -> list[Statement]:
        """Those about this tree that stood after row `last`."""
        rows = self.statements.standing(last)
        return [each for each in rows if each.participant == participant and each.action != "leave_out"]

    def stated(self, participant: str, last: int | None = None) -> StatedGroups:
        return StatedGroups.of(self.size(), self.standing(participant, last))

    def left_out(self, size: int | None = None, last: int | None = None) -> Mask:
        items = [each.detail["item"] for each in self.statements.standing(last) if each.action == "leave_out"]
        return np.isin(np.arange(size or self.size()), items)

    def last_id(self, participant: str) -> int:
        """The greatest identity that a node of this tree has ever had."""
        statements = (each for each in self.statements.all() if each.participant == participant)
        stated = max(
            (group["id"] for each in statements for group in each.detail.get("groups", ())), default=0
        )
        return max(stated, shown.last_id if (shown := self.shown.last(participant)) else 0)

    def store_identities(self) -> None:
        """For writes to call. It takes no lock but the database's."""
        self.shown.store()

    def _identified(self, participant: str, model: Model, curated: CuratedTree) -> Tree:
        # An older model's tree may still be edited, which must not set the newer one's identities back.
        shown, of_model = self.shown.last(participant), self._shown_for.setdefault(model, {})
        earlier, last_id = of_model.get(participant, shown and shown.tree), self.last_id(participant)
        tree = identified(curated.tree, earlier, last_id, curated.placed & ~curated.stated.is_fixed)
        newest = tree if shown is None or earlier is shown.tree else shown.tree
        self.shown.show(participant, ShownTree(newest, max(last_id, int(tree.id.max()))))
        of_model[participant] = tree
        return tree
