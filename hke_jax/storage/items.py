"""The numbered items of a study, and the arrays that came with them."""

import io
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hke_jax.storage.database import Database

_PART_BYTES = 16 << 20  # SQLite refuses a value of a gigabyte.


class ItemRecord(NamedTuple):
    name: str
    digest: str
    stamp: str = ""
    text: str | None = None
    present: bool = True


def read_items(database: Database) -> list[ItemRecord]:
    rows = database.query("SELECT name, digest, stamp, text, present FROM items ORDER BY id")
    return [
        ItemRecord(name, digest, stamp, text, bool(present)) for name, digest, stamp, text, present in rows
    ]


def write_items(database: Database, records: Mapping[int, ItemRecord]) -> None:
    """Adds or updates items by number."""
    with database.transaction() as connection:
        connection.executemany(
            "REPLACE INTO items (id, name, digest, stamp, text, present) VALUES (?, ?, ?, ?, ?, ?)",
            [(number, *record) for number, record in records.items()],
        )


def read_array(database: Database, name: str) -> np.ndarray | None:
    parts = database.query("SELECT data FROM arrays WHERE name = ? ORDER BY part", [name])
    return np.concatenate([np.load(io.BytesIO(data)) for (data,) in parts]) if parts else None


def write_array(database: Database, name: str, array: np.ndarray) -> None:
    rows = max(1, _PART_BYTES // array[0].nbytes)
    with database.transaction() as connection:
        for part, start in enumerate(range(0, len(array), rows)):
            buffer = io.BytesIO()
            np.save(buffer, array[start : start + rows])
            connection.execute("INSERT INTO arrays VALUES (?, ?, ?)", [name, part, buffer.getvalue()])
