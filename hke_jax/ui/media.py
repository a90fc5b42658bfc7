"""Items as the page shows them. Nothing but an item's number ever chooses a file."""

import io
import mimetypes
from collections.abc import Iterable
from pathlib import PurePosixPath

from hke_jax.errors import InputError
from hke_jax.study.arguments import checked_index
from hke_jax.study.catalogue import Catalogue
from hke_jax.ui.protocol import File, Json

SIDES = {"tile": 192, "card": 768, "zoom": 2048}


def describe(catalogue: Catalogue, items: Iterable[int]) -> list[Json]:
    """The page puts the `digest` in a picture's address, so that a changed file has a new one."""
    collection = catalogue.items
    return [
        {
            "id": item,
            "name": collection.names[item],
            "text": collection.text(item),
            "digest": catalogue.digest(item),
        }
        for item in map(int, items)
    ]


def open_media(catalogue: Catalogue, item: int, size: str) -> File:
    """A picture at one of the `SIDES`, or a clip's own file."""
    item, items = checked_index(item, len(catalogue), "item"), catalogue.items
    if size not in SIDES:
        raise InputError(f"There is no size {size!r}; choose one of {', '.join(SIDES)}.")
    if items.kind == "picture":
        data = catalogue.thumbnail(item, SIDES[size])
        return File(io.BytesIO(data), "image/png" if data.startswith(b"\x89PNG") else "image/jpeg", len(data))
    name = items.names[item]
    if items.files is None or not catalogue.present[item]:
        raise InputError(f"There is no file for {name}; put it back, or leave the item out.")
    mimetype = mimetypes.guess_type(f"clip{PurePosixPath(name).suffix}")[0] or "application/octet-stream"
    return File(items.open(item), mimetype, items.files.entry(name).size)
