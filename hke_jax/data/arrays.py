"""Images and features given as arrays, in memory or in NumPy's files."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

from hke_jax.errors import InputError

MAX_ARRAY_BYTES = 32 << 30


def read_arrays(path: Path, *names: str, lone: str = "") -> dict[str, np.ndarray]:
    """The arrays of an .npz file that have these names, or else a file's only array under the name `lone`."""
    try:
        loaded = np.load(path, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            _check_size(path, loaded.nbytes)
            return {lone: np.array(loaded)}
        with loaded:
            _check_size(path, sum(member.file_size for member in loaded.zip.infolist()))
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


def _check_size(path: Path, size: int) -> None:
    if size > MAX_ARRAY_BYTES:
        raise InputError(f"{path} holds more than {MAX_ARRAY_BYTES >> 30} GB of arrays; give a sample of it.")


def as_array(values: Any) -> np.ndarray:
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError("The rows differ in shape; bring them to one shape, or give a folder.") from error


def as_images(array: np.ndarray) -> UInt8[np.ndarray, "items height width channels"]:
    """Bytes from images of any type: floats run to 1 or 255, and integers to 255 or their largest."""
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
    brightest = float(images.max(initial=0))
    # Resampling leaves unit floats a little above 1.
    white = 1 if brightest < 2 else max(brightest, 255)
    return np.rint(np.minimum(images.astype(np.float32) * (255 / white), 255)).astype(np.uint8)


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
    _check_numbers(features, "features")
    return features.astype(np.float32, copy=False)


def _check_numbers(array: np.ndarray, what: str) -> None:
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise InputError(f"The {what} are of type {array.dtype}; convert them to real numbers.")
    with np.errstate(over="ignore"):
        finite = np.isfinite(array.astype(np.float32, copy=False)).all(axis=tuple(range(1, array.ndim)))
    if not finite.all():
        raise InputError(
            f"The {what} have NaN or infinity in row {finite.argmin()}, counting from 0 "
            f"({(~finite).sum()} of {len(array)} rows in all); fill in or remove such rows."
        )
