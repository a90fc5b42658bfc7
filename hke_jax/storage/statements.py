"""The record of what people have said about the tree, and of the trees that they were shown."""

import json
import time
from typing import Any, Literal, NamedTuple

from hke_jax.hierarchy.tree import Tree
from hke_jax.storage.database import Database
from hke_jax.storage.names import last_renaming

Action = Literal[
    "name", "move_items", "move_node", "new_group", "split", "merge", "labels", "release",
    "leave_out", "reaffirm", "withdraw",
]  # fmt: skip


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
        """Those that stood after row `last`."""
        rows = [row for row in self.all() if last is None or row.id <= last]
        withdrawn = {row.detail["statement"] for row in rows if row.action == "withdraw"}
        return [row for row in rows if row.action != "withdraw" and row.id not in withdrawn]

    def last(self) -> int:
        return rows[-1].id if (rows := self.all()) else 0


class ShownTree(NamedTuple):
    """`last_id` is the greatest identity that any node has had, so that none is used twice."""

    tree: Tree
    last_id: int


def read_tree(database: Database, participant: str) -> ShownTree | None:
    for (text,) in database.query("SELECT tree FROM trees WHERE participant = ?", [participant]):
        stored = json.loads(text)
        return ShownTree(
            Tree.of(stored["parent"], stored["node_of_item"], id=stored["id"]), stored["last_id"]
        )
    return None


def write_tree(database: Database, participant: str, shown: ShownTree) -> None:
    arrays = {name: getattr(shown.tree, name).tolist() for name in ("parent", "node_of_item", "id")}
    with database.transaction() as connection:
        connection.execute(
            "REPLACE INTO trees VALUES (?, ?)", [participant, _compact(arrays | {"last_id": shown.last_id})]
        )


def _compact(content: dict[str, Any]) -> str:
    return json.dumps(content, separators=(",", ":"))
