"""Finding a study's items again after their folder, zip or text file has changed."""

import collections
import contextlib
import itertools
import logging
import os
import re
import time
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any

from hke_jax.bars import progress_bar
from hke_jax.data.files import Files, files_at, report_left_out
from hke_jax.data.items import Items, file_items, load_items
from hke_jax.data.pictures import measure_tones
from hke_jax.data.tables import is_table
from hke_jax.data.tones import Tones
from hke_jax.errors import InputError
from hke_jax.storage.database import Database
from hke_jax.storage.items import (
    ItemRecord,
    ItemRecords,
    ItemSource,
    read_items,
    read_source,
    read_tones,
    write_items,
    write_source,
    write_tones,
)

_FIRST_NEWCOMER = "first_newcomer"
_QUICK_SECONDS, _SHARE_OF_TIME = 0.1, 0.05

# An item is its content. The name only tells identical files apart.
_LIKENESSES: tuple[Callable[[ItemRecord], Hashable], ...] = (
    lambda record: (record.name, record.digest),
    lambda record: record.digest,
)
# What is added to the name of an item whose file or row now holds other content.
_REPLACED = re.compile(r" \(replaced(?: \d+)?\)$")


def records_of(items: Items) -> ItemRecords:
    stamps = [items.files.entry(name).stamp for name in items.names] if items.files else [""] * len(items)
    texts: Sequence[str | None] = items.texts or [None] * len(items)
    return ItemRecords(items.names, items.digests(), stamps, texts, [True] * len(items))


def refresh(
    database: Database, given: Any, has_features: bool, columns: str = ""
) -> tuple[ItemSource, ItemRecords, Tones]:
    """The items as their source has them now, or the one `given` in its stead. Changes are stored."""
    source, stored = read_source(database), read_items(database)
    stored_tones = read_tones(database)
    tones = stored_tones or Tones()
    if source.place is None:
        if given is not None and not set(stored.digests) <= set(load_items(given, columns).digests()):
            raise InputError("This study holds other items than those given; leave them out, or start anew.")
        return source, stored, tones
    if given is not None and source.kind != "text" and is_table(given):
        given = load_items(given, columns)  # It lists the files.
    place = _place_of(given) or source.place
    is_moved = place != source.place
    try:
        with progress_bar(desc="Looking for changed items"):
            found, found_tones = _scan(source._replace(place=place), stored, bool(stored_tones), columns)
        if found == stored and stored_tones and not is_moved:
            return source, stored, tones
        current, new = _reconcile(known := stored.rows(), found.rows())
        # Elsewhere, names alone prove nothing: many folders have a 1.jpg.
        has_names = not is_moved and not set(stored.names).isdisjoint(found.names)
        if not (has_names or any(record.present for record in current)):
            raise InputError(f"{place} holds none of this study's items; give --items where they are now.")
    except InputError as error:
        if is_moved:
            raise
        logging.getLogger("hke_jax").warning("The items stay as they were last seen. %s", error)
        return source, stored, tones
    if has_features:
        report_left_out([record.name for record in new], "as new and without features")
        new = []
    changes = {number: record for number, record in enumerate(current) if record != known[number]}
    report_left_out([record.name for record in changes.values() if not record.present], "as no longer there")
    source = source._replace(place=place)
    tones = tones.joined_by(found_tones)
    if source.kind == "picture" and tones != stored_tones:
        with contextlib.suppress(InputError):  # A study that cannot be written measures them each time.
            write_tones(database, tones)
    if changes or new or is_moved:
        try:
            _store(database, source, changes | dict(enumerate(new, start=len(known))), len(known))
        except InputError:
            # A study that cannot be written can still be read, but a new item would have no lasting number.
            report_left_out([record.name for record in new], "as new to a study that cannot be written")
            new = []
    return source, ItemRecords.of(current + new), tones


def first_newcomer(database: Database) -> int | None:
    """The number of the first item that joined after the study was made."""
    return database.setting(_FIRST_NEWCOMER)


class Watch:
    """Tells whether a source has changed, and spends little of the study's time on finding out."""

    def __init__(self, source: ItemSource, files: Files | None) -> None:
        """`files` that have been scanned already need no second look."""
        self._source = source
        self._stamp: Hashable = files.stamp if files else None
        self._due = 0.0
        if self._stamp is None:
            self.has_changed()

    def has_changed(self) -> bool:
        """Since the last call that said so."""
        if not self._source.whole or (started := time.monotonic()) < self._due:
            return False
        before, self._stamp = self._stamp, self._stamp_now()
        if (seconds := time.monotonic() - started) > _QUICK_SECONDS:
            self._due = started + seconds / _SHARE_OF_TIME
        return self._stamp != before

    def _stamp_now(self) -> Hashable:
        kind, place, _ = self._source
        assert place is not None
        try:
            if kind == "text":
                return place.stat().st_size, place.stat().st_mtime_ns
            files = files_at(place)
            files.scan(kind)
            return files.stamp
        except (OSError, InputError):
            return self._stamp


def _store(database: Database, source: ItemSource, records: dict[int, ItemRecord], known: int) -> None:
    with database.transaction():
        write_items(database, list(records), ItemRecords.of(records.values()))
        write_source(database, source)
        if known in records and first_newcomer(database) is None:
            database.store_setting(_FIRST_NEWCOMER, known)


def _place_of(given: Any) -> Path | None:
    if isinstance(given, Items):
        return given.place
    return Path(given).expanduser().resolve() if isinstance(given, str | os.PathLike) else None


def _scan(source: ItemSource, known: ItemRecords, has_tones: bool, columns: str) -> tuple[ItemRecords, Tones]:
    """What the source holds now, and the tones not yet measured. Known files are not read again."""
    assert source.place is not None
    if source.kind == "text":
        items = load_items(source.place, columns)
        return records_of(items) if items.kind == "text" else ItemRecords.of([]), Tones()
    files = files_at(source.place)
    if source.whole:
        _, names, _ = files.scan(source.kind)
    else:
        listed = dict.fromkeys(_REPLACED.sub("", name) for name in known.names)
        names = [name for name in listed if files.entry(name).size]
    last_seen = {(record.name, record.stamp): record for record in known.rows() if record.present}
    records = {name: last_seen.get((name, files.entry(name).stamp)) for name in names}
    changed = file_items(files, source.kind, [name for name in names if records[name] is None])
    tones = changed.tones if has_tones else measure_tones(files, names)
    return ItemRecords.of([*filter(None, records.values()), *records_of(changed).rows()]), tones


def _reconcile(
    known: Sequence[ItemRecord], found: Sequence[ItemRecord]
) -> tuple[list[ItemRecord], list[ItemRecord]]:
    """The known items as they are now, each under its old number, and the new ones."""
    matches: dict[int, ItemRecord] = {}
    found_names = {record.name for record in found}
    # Of a removed item and its twin that is still there, the twin has the better claim to a file.
    claimants = sorted(range(len(known)), key=lambda number: not known[number].present)
    for likeness in _LIKENESSES:
        waiting = collections.defaultdict[Hashable, collections.deque[int]](collections.deque)
        for number in claimants:
            if number not in matches:
                waiting[likeness(known[number])].append(number)
        unmatched = []
        for record in found:
            if numbers := waiting.get(likeness(record)):
                matches[numbers.popleft()] = record
            else:
                unmatched.append(record)
        found = unmatched
    taken = found_names | {record.name for number, record in enumerate(known) if number not in matches}

    def absent(record: ItemRecord) -> ItemRecord:
        """It gives up a name that other content has now, or that would seem to have its label."""
        if record.name in found_names:
            suffixes = itertools.chain([" (replaced)"], map(" (replaced {})".format, itertools.count(2)))
            record = record._replace(
                name=next(record.name + s for s in suffixes if record.name + s not in taken)
            )
            taken.add(record.name)
        return record._replace(present=False)

    return [matches.get(number) or absent(record) for number, record in enumerate(known)], list(found)
