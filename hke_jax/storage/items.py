"""The numbered items of a study, and the arrays that came with them."""

import io
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from hke_jax.bars import progress_bar
from hke_jax.data.files import ItemKind
from hke_jax.data.item_tables import ItemTable
from hke_jax.data.mapped import mapped
from hke_jax.data.tones import Scale, Tones
from hke_jax.storage.database import Database

_PART_BYTES = 16 << 20  # SQLite refuses a value of a gigabyte.
_PART_ITEMS = 10_000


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


class ItemRecords(NamedTuple):
    """By column, since a million records take seconds to make."""

    names: Sequence[str]
    digests: Sequence[str]
    stamps: Sequence[str]
    texts: Sequence[str | None]
    present: Sequence[bool]

    @classmethod
    def of(cls, records: Iterable[ItemRecord]) -> Self:
        rows = list(records)
        return cls._make([row[at] for row in rows] for at in range(len(cls._fields)))

    def rows(self) -> list[ItemRecord]:
        return list(map(ItemRecord, *self))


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


def read_items(database: Database) -> ItemRecords:
    records = ItemRecords([], [], [], [], [])
    [(count,)] = database.query("SELECT max(id) + 1 FROM items")
    with progress_bar(desc="Reading the items", total=count, unit="item") as bar:
        query = "SELECT id, name, digest, stamp, text, present FROM items WHERE id > ? ORDER BY id"
        for rows in database.pages(query, after=-1):
            for at, column in enumerate(records, start=1):
                column.extend(map(operator.itemgetter(at), rows))  # type: ignore[attr-defined]
            bar.update(len(rows))
    return records


def write_items(database: Database, numbers: Sequence[int], records: ItemRecords) -> None:
    """Adds or updates the items of these numbers."""
    rows = zip(numbers, *records, strict=True)
    with database.transaction() as connection:
        for _ in progress_bar(range(0, len(numbers), _PART_ITEMS), "Storing the items", unit="part"):
            connection.executemany(
                "REPLACE INTO items (id, name, digest, stamp, text, present) VALUES (?, ?, ?, ?, ?, ?)",
                itertools.islice(rows, _PART_ITEMS),
            )


def has_array(database: Database, name: str) -> bool:
    return bool(database.query("SELECT 1 FROM arrays WHERE name = ? LIMIT 1", [name]))


def read_array(database: Database, name: str) -> np.ndarray | None:
    return np.concatenate(list(_parts(database, name))) if has_array(database, name) else None


def mapped_array(database: Database, name: str, rows: int, cache: Path) -> np.ndarray | None:
    """A large one comes from its copy in the folder `cache`. A study's arrays never change."""
    if not has_array(database, name):
        return None
    return mapped(cache / name, f"given/{database.setting('identity')}", rows, lambda: _parts(database, name))


def _parts(database: Database, name: str) -> Iterator[np.ndarray]:
    for part in itertools.count():
        if not (found := database.query("SELECT data FROM arrays WHERE name = ? AND part = ?", [name, part])):
            return
        yield np.load(io.BytesIO(found[0][0]))


def write_array(database: Database, name: str, array: np.ndarray) -> None:
    rows = max(1, _PART_BYTES // array[0].nbytes)
    starts = progress_bar(range(0, len(array), rows), f"Storing the {name}", unit="part")
    with database.transaction() as connection:
        for part, start in enumerate(starts):
            buffer = io.BytesIO()
            np.save(buffer, array[start : start + rows])
            connection.execute("INSERT INTO arrays VALUES (?, ?, ?)", [name, part, buffer.getvalue()])


def read_table(database: Database) -> ItemTable | None:
    packed = read_array(database, "table")
    return None if packed is None else ItemTable.unpacked(packed)


def write_table(database: Database, table: ItemTable) -> None:
    write_array(database, "table", table.packed())
