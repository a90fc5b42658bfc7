"""Tables that are only appended to, kept in memory so that each row is parsed once."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from hke_jax.storage.database import Database

Source = Literal["person", "simulated", "imported", "model"]

# As a participant's name: nobody in particular when writing, and everyone when reading.
EVERYONE = ""

# The rows of `people_changes` that rewrote names in other tables.
RENAMINGS = "action IN ('rename', 'merge', 'separate')"


def last_renaming(database: Database) -> int:
    """Rows that were read before it are out of date. Read it first, and a race only reads them twice."""
    return int(database.query(f"SELECT coalesce(max(id), 0) FROM people_changes WHERE {RENAMINGS}")[0][0])


class Rows:
    """`query` selects the rows after an id, and `parse` makes each a record with `id` and `participant`."""

    def __init__(
        self,
        database: Database,
        query: str,
        record: np.dtype,
        parse: Callable[[tuple[Any, ...]], tuple[Any, ...]] = tuple,
    ) -> None:
        self._database, self._query, self._parse = database, query, parse
        self._kept = 0, np.zeros(0, record)

    def of(self, participant: str) -> np.ndarray:
        # No lock, which a caller inside a transaction would take in the other order; a race only reads twice.
        renaming, (read_at, rows) = last_renaming(self._database), self._kept
        if is_renamed := read_at != renaming:
            names = self._database.query(f"SELECT participant FROM ({self._query}) ORDER BY id", [0])
            rows = rows.copy()
            rows["participant"] = [name for (name,) in names[: len(rows)]]
        newer, may_keep = self._database.query_to_keep(self._query, [last_id(rows)])
        if newer:
            rows = np.concatenate([rows, np.array(list(map(self._parse, newer)), rows.dtype)])
        if may_keep and (newer or is_renamed):
            self._kept = renaming, rows
        return rows if participant == EVERYONE else rows[rows["participant"] == participant]

    def standing(self, participant: str, last: int | None) -> np.ndarray:
        """Of a table of answers, those that were given up to row `last` and not taken back by then."""
        rows = self.of(participant)
        if last is not None:
            rows = rows[: np.searchsorted(rows["id"], last, "right")]
        return rows[rows["given"] & ~np.isin(rows["id"], rows["undoes"])]


def last_id(rows: np.ndarray) -> int:
    return int(rows["id"][-1]) if len(rows) else 0
