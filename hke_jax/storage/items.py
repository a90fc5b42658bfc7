"""The numbered items of a study, and the arrays that came with them."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hke_jax.data.files import ItemKind
from hke_jax.data.item_tables import ItemTable
from hke_jax.data.tones import Scale, Tones
from hke_jax.storage.database import Database

_PART_BYTES = 16 << 20  # SQLite refuses a value of a gigabyte.


class ItemSource(NamedTuple):
    kind: ItemKind
    place: Path | None  # The folder, zip or text file; None where the database holds the items themselves.
    whole: bool  # Whether whatever is added there joins the study.


class ItemRecord(NamedTuple):
    name: str
    digest: str
    stamp: str = ""
    text: str | None = None
    present: bool = True


def read_source(database: Database) -> ItemSource:
    source = database.setting("item_source")
    return ItemSource(source["kind"], source["place"] and Path(source["place"]), source["whole"])


def write_source(database: Database, source: ItemSource) -> None:
    database.store_setting("item_source", source._asdict())


def read_tones(database: Database) -> Tones | None:
    """None for a study of a release that kept none."""
    stored = database.setting("tones")
    if stored is None:
        return None
    return Tones({depth: Scale(*ends) for depth, ends in stored["scales"].items()}, stored["depths"])


def write_tones(database: Database, tones: Tones) -> None:
    database.store_setting("tones", {"scales": tones.scales, "depths": tones.depths})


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


def has_array(database: Database, name: str) -> bool:
    return bool(database.query("SELECT 1 FROM arrays WHERE name = ? LIMIT 1", [name]))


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


def read_table(database: Database) -> ItemTable | None:
    packed = read_array(database, "table")
    return None if packed is None else ItemTable.unpacked(packed)


def write_table(database: Database, table: ItemTable) -> None:
    write_array(database, "table", table.packed())
