"""The ways in which a table may write an item's name."""

import re
import urllib.parse
from collections.abc import Callable
from pathlib import PurePosixPath

from hke_jax.data.files import kind_of

# Label Studio puts a random id before an uploaded file's name, and Roboflow one after it.
_UPLOAD_ID = re.compile(
    r"(?<![^/])[0-9a-f]{8,}((-[0-9a-f]{4}){3}-[0-9a-f]{12})?[-_](?=[^/]+$)|_\w{3,4}\.rf\.[0-9a-f]+(?=\.\w+$)"
)


def _without_folder(name: str) -> str:
    return PurePosixPath(name).name if kind_of(name) else name


def stem(name: str) -> str:
    return PurePosixPath(name).stem if kind_of(name) else name


def _with_one_folder(name: str) -> str:
    return "/".join(name.split("/")[-2:])


def unpadded(name: str) -> str:
    """A spreadsheet saves 007 as 7."""
    return name.lstrip("0") or "0" if name.isdecimal() else name


def before_upload(path: str) -> str:
    """A file's path, from the address that a labelling tool gave it."""
    plain = urllib.parse.unquote(path.replace("?d=", "").partition("?")[0])
    return _UPLOAD_ID.sub("", plain) if kind_of(plain) else path


# The strictest first. Tools keep or drop a file's folders and its ending, and put _ for its spaces.
SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    _with_one_folder,
    _without_folder,
    stem,
    lambda name: unpadded(stem(name).casefold().replace(" ", "_")),
)
