"""Large arrays as files that are mapped into memory. They are a cache: a lost or broken one costs only time.

A file is in the .npy format, followed by the CRC-32 of all that. Its name ends in a digest of its recipe.
"""

import contextlib
import io
import logging
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from hke_jax.bars import progress_bar
from hke_jax.data import drafts
from hke_jax.data.files import digest
from hke_jax.data.writing import replacing
from hke_jax.errors import InputError

_VERSION = 1
# A smaller array is simply held in memory.
LEAST_BYTES = 32 << 20
_CHUNK_BYTES, _CHECK_BYTES = 1 << 20, 4


def read_mapped(stem: Path, recipe: str) -> np.ndarray | None:
    """The array of this recipe, if its file is whole. The check leaves none of it in memory."""
    path, check = _path(stem, recipe), 0
    with contextlib.suppress(OSError, ValueError, EOFError), path.open("rb") as file:
        size = path.stat().st_size - _CHECK_BYTES
        for start in progress_bar(range(0, size, _CHUNK_BYTES), f"Checking the {stem.name}", unit="MB"):
            check = zlib.crc32(file.read(min(_CHUNK_BYTES, size - start)), check)
        if file.read() == check.to_bytes(_CHECK_BYTES):
            return np.asarray(np.load(path, mmap_mode="r"))
    return None


def mapped(
    stem: Path | None, recipe: str, rows: int, parts: Callable[[], Iterable[np.ndarray]]
) -> np.ndarray:
    """The `parts`, joined. Its file replaces any other recipe's. If none can be written, it is in memory.

    Args:
        stem: how the file's path begins; None for no file.
        rows: of all the parts together.
    """
    if stem and (found := read_mapped(stem, recipe)) is not None:
        return found
    first = next(iter(parts()))
    shape = (rows, *first.shape[1:])
    if stem and rows * first[0].nbytes >= LEAST_BYTES:
        try:
            return _written(stem, recipe, shape, first.dtype, parts())
        except (InputError, OSError) as error:
            logging.getLogger("hke_jax").warning("The %s are held in memory. %s", stem.name, error)
    array, start = np.empty(shape, first.dtype), 0
    for part in parts():
        array[start : (start := start + len(part))] = part
    return array


def _written(
    stem: Path, recipe: str, shape: tuple[int, ...], dtype: np.dtype, parts: Iterable[np.ndarray]
) -> np.ndarray:
    """Not through a mapping, with which a full disk would kill the process."""
    path, header = _path(stem, recipe), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": dtype.str, "fortran_order": False, "shape": shape})
    for other in stem.parent.glob(f"{stem.name}-*.npy"):
        if other != path:
            drafts.discard(other)
    with (
        replacing(path) as draft,
        draft.open("wb") as file,
        progress_bar(desc=f"Caching the {stem.name}", total=shape[0], unit="item") as bar,
    ):
        file.write(header.getvalue())
        check = zlib.crc32(header.getvalue())
        for part in map(np.ascontiguousarray, parts):
            file.write(part.data)
            check = zlib.crc32(part.data, check)
            bar.update(len(part))
        file.write(check.to_bytes(_CHECK_BYTES))
    return np.asarray(np.load(path, mmap_mode="r"))


def _path(stem: Path, recipe: str) -> Path:
    return stem.with_name(f"{stem.name}-{digest(f'{_VERSION}/{recipe}'.encode())}.npy")
