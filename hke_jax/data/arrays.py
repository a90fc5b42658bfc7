"""Images, features and texts given as arrays, in memory or in NumPy's files."""

import math
import numbers
import os
import reprlib
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

from hke_jax.data import mapped
from hke_jax.data.tones import Scale
from hke_jax.errors import InputError

MAX_ARRAY_BYTES = 32 << 30
# Sums of the squares of larger ones overflow float32.
MAX_FEATURE = 1e15
_LARGEST = float(np.finfo(np.float32).max)


def read_arrays(path: Path, *names: str, lone: str = "") -> dict[str, np.ndarray]:
    """The arrays of an .npz file that have these names, or else a file's only array under the name `lone`."""
    try:
        loaded = np.load(path, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            check_size(path, loaded.nbytes)
            return {lone: np.array(loaded) if loaded.nbytes < mapped.LEAST_BYTES else np.asarray(loaded)}
        with loaded:
            check_size(path, sum(member.file_size for member in loaded.zip.infolist()))
            found = {key.lower(): loaded[key] for key in loaded if key.lower() in names}
            if not found and len(loaded) == 1:
                return {lone: loaded[loaded.files[0]]}
            return found
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror or error}); check the path.") from error
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is damaged, or holds something other than arrays of numbers or strings; "
            "save it again with numpy.save or numpy.savez."
        ) from error


def check_size(path: Path, size: int) -> None:
    if size > MAX_ARRAY_BYTES:
        raise InputError(f"{path} holds more than {MAX_ARRAY_BYTES >> 30} GB of arrays; give a sample of it.")


def as_array(values: Any) -> np.ndarray:
    try:
        array = np.asarray(values)
        # pandas gives objects for columns of mixed types, and for a column of vectors.
        return np.asarray(array.tolist()) if array.dtype == object else array
    except ValueError as error:
        raise InputError("The rows differ in shape; bring them to one shape, or give a folder.") from error


def as_strings(values: Any) -> list[str] | None:
    """The texts or paths in a list, an array or a pandas column; None if it holds something else."""
    if not isinstance(values, list | tuple):
        array = np.asarray(values)
        if array.dtype.kind not in "OUT" or array.ndim == 0 or array.shape[1:] not in ((), (1,)):
            return None
        values = array.ravel().tolist()
    if values and not any(isinstance(each, str | os.PathLike) for each in values):
        return None
    strings = [_as_string(each) for each in values]
    if missing := [row for row, string in enumerate(strings) if string is None]:
        raise InputError(
            f"Row {missing[0]}, counting from 0, holds {reprlib.repr(values[missing[0]])} and no text "
            f"({len(missing):,} of {len(values):,} rows in all); fill in or remove such rows."
        )
    return [string or "" for string in strings]


def _as_string(value: Any) -> str | None:
    """None for what is no text, such as None, NaN or pandas' NA. A spreadsheet makes '1984' a number."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    is_number = isinstance(value, numbers.Real) and math.isfinite(value)
    return str(value) if is_number or isinstance(value, str) else None


def as_images(
    array: np.ndarray, scale: Scale | None = None
) -> UInt8[np.ndarray, "items height width channels"]:
    """Bytes from images of any type, by default on the array's own scale."""
    images = array[..., None] if array.ndim == 3 else array
    if images.ndim != 4 or images.shape[3] not in (1, 3, 4) or 0 in images.shape[1:]:
        raise InputError(
            f"Images of shape {array.shape} are not [items, height, width] with 1, 3 or 4 channels last; "
            "transpose or reshape them."
        )
    if images.dtype == np.uint8:
        return images
    _check_numbers(images, "images")
    if images.min(initial=0) < 0:
        raise InputError("The images have negative values; scale them to run from 0 to 1, or from 0 to 255.")
    black, white = scale or scale_of(images)
    shifted = images.astype(np.float32) - np.float32(black)
    return np.rint((shifted * (255 / (white - black))).clip(0, 255)).astype(np.uint8)


def scale_of(images: np.ndarray) -> Scale:
    """Floats run to 1 or 255, and integers to 255 or their largest."""
    brightest = float(images.max(initial=0))
    # Resampling leaves unit floats a little above 1.
    return Scale(0.0, 1.0 if brightest < 2 else max(brightest, 255.0))


def as_features(source: Any, count: int | None = None) -> Float[np.ndarray, "items features"]:
    """Finite float32 rows, `count` of them if given, from an array or the path of an .npy or .npz file."""
    if isinstance(source, str | Path):
        arrays = read_arrays(Path(source).expanduser(), "features", lone="features")
        if not arrays:
            raise InputError(f"{source} has no array named 'features'; save them under that name.")
        source = arrays["features"]
    features = as_array(source)
    if features.ndim != 2 or features.shape[1] == 0:
        raise InputError(f"Features of shape {features.shape} are not [items, features]; reshape them.")
    if count is not None and len(features) != count:
        raise InputError(
            f"There are {len(features)} rows of features for {count} items; "
            "give one row an item, in the items' order."
        )
    _check_numbers(features, "features", MAX_FEATURE)
    return features.astype(np.float32, copy=False)


def _check_numbers(array: np.ndarray, what: str, limit: float = _LARGEST) -> None:
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise InputError(f"The {what} are of type {array.dtype}; convert them to real numbers.")
    within_rows = tuple(range(1, array.ndim))
    lowest, highest = (end(array, within_rows).astype(float) for end in (np.min, np.max))
    sizes = np.maximum(-lowest, highest)
    for is_bad, problem, remedy in (
        (~(sizes <= _LARGEST), "NaN or infinity", "fill in or remove such rows"),
        (sizes > limit, f"a value of a size over {limit:.0e}", "scale them down, or mend such rows"),
    ):
        if is_bad.any():
            raise InputError(
                f"The {what} have {problem} in row {is_bad.argmax()}, counting from 0 "
                f"({is_bad.sum()} of {len(array)} rows in all); {remedy}."
            )
