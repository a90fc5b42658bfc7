"""Naming, correcting and leaving out. Edits are stored by items, because node numbers do not last."""

import itertools
import numbers
from collections.abc import Collection, Sequence

import numpy as np

from hke_jax.data.answers import Triplets, has_three_items
from hke_jax.errors import InputError
from hke_jax.hierarchy.draft import Mask
from hke_jax.storage.database import Database
from hke_jax.storage.edits import Edit, Edits
from hke_jax.storage.rows import EVERYONE
from hke_jax.study.curated import CuratedTree, Members, curate
from hke_jax.study.model import Model

MAX_NAME_LENGTH = 200
# Enough for a learner to notice a move; each rests on other typical items, in case one is misplaced.
_ROWS_PER_MOVE = 3


class Curation:
    """Each participant's tree has its own names and moves, and so has the common one. Nothing here learns."""

    def __init__(self, database: Database, size: int) -> None:
        self.edits = Edits(database)
        self._database, self._size = database, size
        self._latest: dict[str, tuple[int, CuratedTree]] = {}

    def apply(self, participant: str, model: Model) -> CuratedTree:
        last, latest = self.edits.last(), self._latest.get(participant)
        if latest is None or latest[0] != last or latest[1].model is not model:
            own = [
                edit
                for edit in self.edits.standing(last)
                if edit.participant == participant and edit.action != "leave_out"
            ]
            latest = self._latest[participant] = last, curate(participant, model, own, self.left_out())
        return latest[1]

    def name(self, seen: CuratedTree, node: int, text: str) -> None:
        node, text = _node(seen, node), checked_name(text)
        group, above = (
            seen.remember(seen.members(node)),
            _names_above(seen, seen.tree.parent[node]) if node else [],
        )
        shown = {name.edit.id: name for name in seen.names}

        def is_replaced(edit: Edit) -> bool:
            if edit.id not in shown:  # Given meanwhile, by another person or by a request sent twice.
                return edit.detail["group"] == group
            # Giving a scattered name again says where it now belongs.
            name = shown[edit.id]
            return name.node == node or (name.node is None and name.text == text)

        with self._database.transaction():
            for edit in self.edits.standing():
                if (edit.action, edit.participant) == ("name", seen.participant) and is_replaced(edit):
                    self.edits.withdraw(edit)
            if text:
                self.edits.add("name", seen.participant, name=text, group=group, joins=above)

    def move_items(self, seen: CuratedTree, items: Sequence[int], node: int) -> list[int]:
        """The edits' numbers; none for an item that is there already."""
        movers, node = self._items(items), _node(seen, node)
        for item in movers[~seen.placed[movers]]:
            raise InputError(f"Item {item} is left out or cannot be read; bring it back first.")
        with self._database.transaction():
            return [
                self._move(seen, np.array([item]), source, node, whole_node=False, leaving=movers)
                for item, source in zip(movers, seen.tree.node_of_item[movers], strict=True)
                if source != node
            ]

    def move_node(self, seen: CuratedTree, node: int, parent: int) -> list[int]:
        """The edit's number; none if the node is there already."""
        node, parent = _node(seen, node), _node(seen, parent)
        if seen.tree.common_node(node, parent) == node:
            raise InputError("A node cannot go inside itself; choose a parent outside it.")
        items, source = seen.members(node), seen.tree.parent[node]
        return (
            []
            if source == parent
            else [self._move(seen, items, source, parent, whole_node=True, leaving=items)]
        )

    def withdraw(self, numbers: Collection[int]) -> None:
        """Takes back those of these edits that still stand."""
        with self._database.transaction():
            for edit in self.edits.standing():
                if edit.id in numbers:
                    self.edits.withdraw(edit)

    def left_out(self) -> Mask:
        items = [edit.detail["item"] for edit in self.edits.standing() if edit.action == "leave_out"]
        return np.isin(np.arange(self._size), items)

    def leave_out(self, items: Sequence[int]) -> list[int]:
        """The edits' numbers; none for an item that is left out already."""
        new = np.setdiff1d(self._items(items), np.flatnonzero(self.left_out()))
        with self._database.transaction():
            return [self.edits.add("leave_out", EVERYONE, item=item) for item in new.tolist()]

    def bring_back(self, items: Sequence[int]) -> None:
        wanted, left = (
            self._items(items),
            (edit for edit in self.edits.standing() if edit.action == "leave_out"),
        )
        self.withdraw([edit.id for edit in left if edit.detail["item"] in wanted])

    def implied(self, participant: str, last: int) -> Triplets:
        """Rows of `a, b, odd` that teach the moves up to edit `last`, less those that a later move upsets."""
        rows = np.zeros((0, 3), int)
        for edit in self.edits.standing(last):
            if edit.action == "move" and edit.participant == participant:
                taken = np.isin(rows, edit.detail["group"]["items"]).sum(axis=1)
                rows = np.r_[rows[taken % 3 == 0], np.array(edit.detail["implied"], int).reshape(-1, 3)]
        return rows

    def _items(self, items: Sequence[int]) -> Members:
        return np.array([checked_index(item, self._size, "item") for item in items], int)

    def _move(
        self, seen: CuratedTree, items: Members, source: int, target: int, whole_node: bool, leaving: Members
    ) -> int:
        joins = _names_above(seen, target)
        return self.edits.add(
            "move",
            seen.participant,
            group=seen.remember(items),
            target=seen.remember(seen.members(target)),
            whole_node=whole_node,
            lifted=bool(seen.tree.common_node(source, target) == target),
            joins=joins,
            leaves=[name for name in _names_above(seen, source) if name not in joins],
            implied=_implied_rows(seen, items, source, target, leaving).tolist(),
        )


def _implied_rows(seen: CuratedTree, items: Members, source: int, target: int, leaving: Members) -> Triplets:
    """Answers that hold after the move, and did not before."""

    def typical(members: Members) -> list[int]:
        return seen.typical_first(members)[: 2 * _ROWS_PER_MOVE].tolist()

    movers, old = itertools.cycle(typical(items)), np.setdiff1d(seen.members(source), leaving)
    if seen.tree.common_node(source, target) == target:
        stayers = typical(old)
        rows = zip(stayers[::2], stayers[1::2], movers, strict=False)
    else:
        new = seen.members(target)
        rows = zip(movers, typical(new), itertools.cycle(typical(np.setdiff1d(old, new))), strict=False)
    triplets = np.array(list(itertools.islice(rows, _ROWS_PER_MOVE)), int).reshape(-1, 3)
    return triplets[has_three_items(triplets)]


def _names_above(seen: CuratedTree, node: int) -> list[int]:
    """The edits that name this node and its ancestors."""
    named = [name for name in seen.names if name.node is not None]
    return [name.edit.id for name in named if seen.tree.common_node(name.node or 0, node) == name.node]


def _node(seen: CuratedTree, node: object) -> int:
    return checked_index(node, len(seen.tree.parent), "node")


def checked_index(value: object, count: int, what: str) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not 0 <= int(value) < count:
        raise InputError(f"There is no {what} {value!r}; give a number from 0 to {count - 1}.")
    return int(value)


def checked_name(text: object) -> str:
    """One line of text, without stray spaces."""
    if not isinstance(text, str) or len(text) > MAX_NAME_LENGTH:
        raise InputError(f"A name must be text of at most {MAX_NAME_LENGTH} characters; shorten it.")
    return " ".join(text.encode(errors="replace").decode().replace("\0", "").split())
