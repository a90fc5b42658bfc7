"""The ways in which a table may write an item's name."""

from collections.abc import Callable
from pathlib import PurePosixPath

from hke_jax.data.files import kind_of


def _without_folder(name: str) -> str:
    return PurePosixPath(name).name if kind_of(name) else name


def _stem(name: str) -> str:
    return PurePosixPath(name).stem if kind_of(name) else name


def _with_one_folder(name: str) -> str:
    return "/".join(name.split("/")[-2:])


# The strictest first. Tools keep or drop a file's folders and its ending.
SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    _with_one_folder,
    _without_folder,
    _stem,
    lambda name: _stem(name).casefold(),
)
