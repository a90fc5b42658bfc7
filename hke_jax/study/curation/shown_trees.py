"""Each tree as it was last shown, from which the nodes of the next one take their identities."""

import contextlib

import numpy as np

from hke_jax.data.files import digest
from hke_jax.errors import InputError
from hke_jax.hierarchy.tree import Tree
from hke_jax.storage.checkpoints import Checkpoints
from hke_jax.storage.database import Database
from hke_jax.storage.names import Names
from hke_jax.storage.statements import ShownTree, read_tree, write_tree


class ShownTrees:
    """A read keeps its tree in memory, and the next write stores it.

    A study that is closed after reads alone leaves its file as it was, so its trees go to `checkpoints`.
    They are kept under people's first names, so that a rename leaves the identities alone.
    """

    def __init__(self, database: Database, checkpoints: Checkpoints) -> None:
        self._database, self._checkpoints = database, checkpoints
        self._shown: dict[str, ShownTree | None] = {}
        self._stored: dict[str, ShownTree | None] = {}

    def last(self, participant: str) -> ShownTree | None:
        participant = Names(self._database).first(participant)
        if participant not in self._shown:
            stored = self._stored[participant] = read_tree(self._database, participant)
            self._shown[participant] = self._checkpointed(participant) or stored
        return self._shown[participant]

    def show(self, participant: str, shown: ShownTree) -> None:
        self._shown[Names(self._database).first(participant)] = shown

    def store(self) -> None:
        for participant, shown in self._unstored():
            write_tree(self._database, participant, shown)
            self._stored[participant] = shown

    def store_if_written(self) -> None:
        if self._database.changes():
            with contextlib.suppress(InputError):  # A full disk must not keep a study from being copied.
                self.store()

    def close(self) -> None:
        self.store_if_written()
        for participant, shown in self._unstored():
            if (stored := _digest(self._stored[participant])) != _digest(shown):
                self._checkpoints.save(_name(participant), [stored, shown.last_id], _arrays(shown.tree))

    def _unstored(self) -> list[tuple[str, ShownTree]]:
        trees = list(self._shown.items())
        return [(name, shown) for name, shown in trees if shown and shown is not self._stored[name]]

    def _checkpointed(self, participant: str) -> ShownTree | None:
        if not (found := self._checkpoints.restore(_name(participant), _arrays(Tree.of([-1], [])))):
            return None
        (origin, last_id), (parent, node_of_item, ids) = found
        is_next = origin == _digest(self._stored[participant])
        return ShownTree(Tree.of(parent, node_of_item, id=ids), last_id) if is_next else None


def _arrays(tree: Tree) -> tuple[np.ndarray, ...]:
    return tree.parent, tree.node_of_item, tree.id


def _digest(shown: ShownTree | None) -> str:
    return digest(b"/".join(array.tobytes() for array in _arrays(shown.tree))) if shown else ""


def _name(participant: str) -> str:
    return "shown-" + digest(repr(participant).encode())[:16]
