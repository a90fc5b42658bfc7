"""The record of people's names for nodes, their corrections and the items they leave out."""

import json
import time
from typing import Any, Literal, NamedTuple

from hke_jax.storage.database import Database

Action = Literal["name", "move", "leave_out", "withdraw"]


class Edit(NamedTuple):
    """`participant` says whose tree was edited."""

    id: int
    action: Action
    detail: dict[str, Any]
    participant: str


class Edits:
    """Rows are only ever appended: a `withdraw` row takes back an earlier one."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._rows: dict[int, Edit] = {}

    def add(self, action: Action, participant: str, **detail: Any) -> int:
        with self._database.transaction() as connection:
            [(number,)] = connection.execute(
                "INSERT INTO edits (action, detail, participant, time) VALUES (?, ?, ?, ?) RETURNING id",
                [action, json.dumps(detail, separators=(",", ":")), participant, time.time()],
            )
        return int(number)

    def withdraw(self, edit: Edit) -> None:
        self.add("withdraw", edit.participant, edit=edit.id)

    def standing(self, last: int | None = None) -> list[Edit]:
        """The edits that stood after row `last`, oldest first."""
        rows = [edit for edit in self._read().values() if last is None or edit.id <= last]
        withdrawn = {edit.detail["edit"] for edit in rows if edit.action == "withdraw"}
        return [edit for edit in rows if edit.action != "withdraw" and edit.id not in withdrawn]

    def last(self) -> int:
        return max(self._read(), default=0)

    def last_move(self, participant: str) -> int:
        """The last row that made or took back a move in this participant's tree."""
        rows = self._read()
        own = [edit for edit in rows.values() if edit.participant == participant]
        moves = [edit.id for edit in own if rows[edit.detail.get("edit", edit.id)].action == "move"]
        return max(moves, default=0)

    def _read(self) -> dict[int, Edit]:
        rows = self._rows
        newer = self._database.query(
            "SELECT id, action, detail, participant FROM edits WHERE id > ? ORDER BY id",
            [max(rows, default=0)],
        )
        if newer:
            self._rows = rows = rows | {
                number: Edit(number, action, json.loads(detail), participant)
                for number, action, detail, participant in newer
            }
        return rows
