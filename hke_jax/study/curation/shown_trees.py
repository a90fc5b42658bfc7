"""Each tree as it was last shown. It is shown again on opening, and passes its identities on to the next."""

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
        self._at_opening: dict[str, ShownTree | None] = {}
        self._shown: dict[str, ShownTree] = {}
        self._stored: dict[str, ShownTree | None] = {}

    def at_opening(self, participant: str) -> ShownTree | None:
        participant = Names(self._database).first(participant)
        if participant not in self._at_opening:
            stored = self._stored[participant] = read_tree(self._database, participant)
            self._at_opening[participant] = self._checkpointed(participant) or stored
        return self._at_opening[participant]

    def last(self, participant: str) -> ShownTree | None:
        return self._shown.get(Names(self._database).first(participant)) or self.at_opening(participant)

    def show(self, participant: str, shown: ShownTree) -> None:
        self._shown[Names(self._database).first(participant)] = shown

    def outdate(self, participant: str) -> None:
        """The tree that the study was opened with is not shown again, though it passes on identities."""
        if shown := self.at_opening(participant):
            self._at_opening[Names(self._database).first(participant)] = shown._replace(position=())

    def store(self) -> None:
        for participant, shown in self._unstored():
            write_tree(self._database, participant, shown)
            self._stored[participant] = shown

    def close(self) -> None:
        if self._database.changes():
            with contextlib.suppress(InputError):  # The disk may be full.
                self.store()
        for participant, shown in self._unstored():
            stored = self._stored[participant]
            if stored is None or stored.as_json() != shown.as_json():
                note = [_digest(stored), shown.last_id, shown.as_json()]
                self._checkpoints.save(_name(participant), note, _arrays(shown.tree))

    def _unstored(self) -> list[tuple[str, ShownTree]]:
        return [(name, shown) for name, shown in list(self._shown.items()) if shown is not self._stored[name]]

    def _checkpointed(self, participant: str) -> ShownTree | None:
        found = self._checkpoints.restore(_name(participant), _arrays(Tree.of([-1], [])))
        if not found or found[0][0] != _digest(stored := self._stored[participant]):
            return None
        (_, last_id, *whole), (parent, node_of_item, ids) = found
        if whole:
            shown = ShownTree.from_json(*whole)
        else:  # Formats 3 and 4 kept no more than this.
            shown = ShownTree(
                Tree.of(parent, node_of_item, id=ids), last_id, stored.position if stored else ()
            )
        return (
            None
            if stored and (shown.position < stored.position or (stored.strategy and not whole))
            else shown
        )


def _arrays(tree: Tree) -> tuple[np.ndarray, ...]:
    return tree.parent, tree.node_of_item, tree.id


def _digest(shown: ShownTree | None) -> str:
    return digest(b"/".join(array.tobytes() for array in _arrays(shown.tree))) if shown else ""


def _name(participant: str) -> str:
    return "shown-" + digest(repr(participant).encode())[:16]
