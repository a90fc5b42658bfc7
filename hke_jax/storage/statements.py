"""The record of what people have said about the tree, and of the trees that they were shown."""

import json
import time
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

import msgspec
import numpy as np

from hke_jax.hierarchy.tree import Tree
from hke_jax.storage.database import Database
from hke_jax.storage.names import last_renaming

Action = Literal[
    "name", "move_items", "move_node", "new_group", "split", "merge", "labels", "confirm", "delete",
    "release", "leave_out", "reaffirm", "withdraw",
]  # fmt: skip

# Identities from here on follow from a label on a sort. Those below are given out in turn.
FIRST_DERIVED_ID = 10**9
_TREE = "parent", "node_of_item", "support", "confidence", "suggested", "id"


class Statement(NamedTuple):
    """`participant` says whose tree it is about, and `after_answer` is the last answer before it."""

    id: int
    action: Action
    detail: dict[str, Any]
    participant: str
    author: str
    after_answer: int
    time: float


class Statements:
    """Rows are only ever appended: a `withdraw` row takes back an earlier one."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._kept: tuple[int, list[Statement]] = 0, []

    def add(self, action: Action, participant: str, author: str, **detail: Any) -> int:
        with self._database.transaction() as connection:
            [(number,)] = connection.execute(
                "INSERT INTO statements VALUES (NULL, ?, ?, ?, ?, (SELECT coalesce(max(id), 0) FROM answers),"
                " ?) RETURNING id",
                [action, _compact(detail), participant, author, time.time()],
            )
        return int(number)

    def all(self) -> list[Statement]:
        """Oldest first."""
        renaming, (read_at, rows) = last_renaming(self._database), self._kept
        rows = rows if read_at == renaming else []
        query = "SELECT * FROM statements WHERE id > ? ORDER BY id"
        newer = self._database.query(query, [rows[-1].id if rows else 0])
        if newer:
            rows = rows + [Statement(row[0], row[1], json.loads(row[2]), *row[3:]) for row in newer]
            if not self._database.is_writing():
                self._kept = renaming, rows
        return rows

    def standing(self, last: int | None = None) -> list[Statement]:
        return standing(self.all(), last)

    def last(self) -> int:
        return rows[-1].id if (rows := self.all()) else 0


def standing(rows: Sequence[Statement], last: int | None = None) -> list[Statement]:
    """Those that stood after row `last`."""
    rows = [row for row in rows if last is None or row.id <= last]
    withdrawn = {row.detail["statement"] for row in rows if row.action == "withdraw"}
    return [row for row in rows if row.action != "withdraw" and row.id not in withdrawn]


class ShownTree(NamedTuple):
    """A tree as it was shown.

    Attributes:
        last_id: the greatest identity that was given out, so that none is used twice.
        position: the last answer, statement and change to people that it knew of.
        strategy: what learned it; empty if that had not learned all up to `position`. None in a tree of an
            earlier format, which has only nodes and identities.
        unknown: the items that it has no place for.
        reliability: by which people's labels were weighed.
    """

    tree: Tree
    last_id: int
    position: tuple[int, ...] = ()
    strategy: str | None = None
    unknown: Sequence[int] = ()
    reliability: Mapping[str, float] = {}

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = msgspec.json.decode(text)
        arrays = {name: stored.pop(name) for name in _TREE if name in stored}
        arrays |= {
            name: np.array(arrays[name], float) for name in ("support", "confidence") if name in arrays
        }
        return cls(Tree.of(**arrays), **stored | {"position": tuple(stored.get("position", ()))})

    def as_json(self) -> str:
        content = self._asdict() | {name: getattr(self.tree, name).tolist() for name in _TREE}
        return msgspec.json.encode({key: value for key, value in content.items() if key != "tree"}).decode()


def read_tree(database: Database, participant: str) -> ShownTree | None:
    rows = database.query("SELECT tree FROM trees WHERE participant = ?", [participant])
    return ShownTree.from_json(rows[0][0]) if rows else None


def write_tree(database: Database, participant: str, shown: ShownTree) -> None:
    with database.transaction() as connection:
        connection.execute("REPLACE INTO trees VALUES (?, ?)", [participant, shown.as_json()])


def _compact(content: dict[str, Any]) -> str:
    return json.dumps(content, separators=(",", ":"))
