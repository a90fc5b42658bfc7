"""Finding a study's items again after their folder, zip or text file has changed."""

import collections
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from hke_jax.data.files import Kind, files_at
from hke_jax.data.items import Items, load_items, readable_files
from hke_jax.storage.items import ItemRecord

# An unchanged file first. Content then comes before the name, or renumbering files would swap their answers.
_LIKENESSES: tuple[Callable[[ItemRecord], Hashable], ...] = (
    lambda record: (record.name, record.digest),
    lambda record: record.digest,
    lambda record: record.name,
)


def records_of(items: Items) -> list[ItemRecord]:
    stamps = [items.files.entry(name).stamp if items.files else "" for name in items.names]
    texts = items.texts or [None] * len(items)
    return [ItemRecord(*row) for row in zip(items.names, items.digests(), stamps, texts, strict=True)]


def scan(place: Path, kind: Kind, known: Sequence[ItemRecord]) -> list[ItemRecord]:
    """What is at `place` now. Only the files that differ from the known ones are read."""
    if kind == "text":
        items = load_items(place)
        return records_of(items) if items.kind == kind else []
    files = files_at(place)
    _, entries, _ = files.scan(kind)
    unchanged = {
        record.name: record
        for record in known
        if record.present and record.name in entries and record.stamp == entries[record.name].stamp
    }
    changed = {name: entry for name, entry in entries.items() if name not in unchanged}
    fresh = records_of(Items(kind, readable_files(files, kind, changed), files=files))
    return [*unchanged.values(), *fresh]


def reconcile(
    known: Sequence[ItemRecord], found: Sequence[ItemRecord]
) -> tuple[list[ItemRecord], list[ItemRecord]]:
    """The known items as they are now, each under its old number, and the new ones."""
    matches: dict[int, ItemRecord] = {}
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
    current = [matches.get(number) or record._replace(present=False) for number, record in enumerate(known)]
    return current, list(found)
