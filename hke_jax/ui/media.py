"""Items as the page shows them. Nothing but an item's number ever chooses a file."""

import io
import mimetypes
from collections.abc import Iterable
from pathlib import PurePosixPath

from hke_jax.errors import InputError
from hke_jax.study.arguments import checked_index
from hke_jax.study.catalogue import Catalogue
from hke_jax.ui.protocol import File, Json

SIDES = {"tile": 192, "grid": 320, "card": 768, "zoom": 2048}
_MOST_CARDS = 11


def side_for(count: int) -> int:
    """At which the page fetches the pictures of a screen of so many."""
    return SIDES["grid" if count > _MOST_CARDS else "card"]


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


def open_media(catalogue: Catalogue, item: int, size: str, with_tags: bool = True) -> File:
    """A picture at one of the `SIDES`, which has no tags, or a clip."""
    item, items = checked_index(item, len(catalogue), "item"), catalogue.items
    if size not in SIDES:
        raise InputError(f"There is no size {size!r}; choose one of {', '.join(SIDES)}.")
    if items.kind == "picture":
        data = catalogue.thumbnail(item, SIDES[size])
        return File(io.BytesIO(data), "image/png" if data.startswith(b"\x89PNG") else "image/jpeg", len(data))
    name = items.names[item]
    mimetype = mimetypes.guess_type(f"clip{PurePosixPath(name).suffix}")[0] or "application/octet-stream"
    if with_tags and items.files:
        catalogue.check_unchanged(item)
        return File(items.open(item), mimetype, items.files.entry(name).size)
    path = catalogue.untagged_clip(item)
    return File(path.open("rb"), mimetype, path.stat().st_size)
