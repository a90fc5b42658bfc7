"""Items as the page shows them. Nothing but an item's number ever chooses a file."""

import io
import mimetypes
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import IO, Any, NamedTuple

from hke_jax.errors import InputError
from hke_jax.study.arguments import checked_index
from hke_jax.study.catalogue import Catalogue

SIDES = {"tile": 192, "card": 768, "zoom": 2048}


class Media(NamedTuple):
    file: IO[bytes]
    mimetype: str
    length: int


def describe(catalogue: Catalogue, items: Iterable[int]) -> list[dict[str, Any]]:
    own = catalogue.items
    return [{"id": item, "name": own.names[item], "text": own.text(item)} for item in map(int, items)]


def open_media(catalogue: Catalogue, item: int, size: str) -> Media:
    """A picture at one of the `SIDES`, or a clip's own file."""
    item, items = checked_index(item, len(catalogue), "item"), catalogue.items
    if size not in SIDES:
        raise InputError(f"There is no size {size!r}; choose one of {', '.join(SIDES)}.")
    if items.kind == "picture":
        data = catalogue.thumbnail(item, SIDES[size])
        return Media(
            io.BytesIO(data), "image/png" if data.startswith(b"\x89PNG") else "image/jpeg", len(data)
        )
    name = items.names[item]
    if items.files is None or not catalogue.present[item]:
        raise InputError(f"There is no file for {name}; put it back, or leave the item out.")
    mimetype = mimetypes.guess_type(f"clip{PurePosixPath(name).suffix}")[0] or "application/octet-stream"
    return Media(items.open(item), mimetype, items.files.entry(name).size)
