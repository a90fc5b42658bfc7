"""The training splits of CIFAR-10 and Fashion-MNIST, from their authors' own archives."""

import gzip
import hashlib
import http.client
import tarfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Shaped, UInt8

from hke_jax.bars import progress_bar
from hke_jax.data.cache import user_cache_folder
from hke_jax.data.writing import replacing
from hke_jax.errors import InputError


class Archive(NamedTuple):
    url: str
    sha256: str


_FASHION_SITE = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
ARCHIVES = {
    "cifar10": Archive(
        "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
        "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
    ),
    "fashion_images": Archive(
        f"{_FASHION_SITE}/train-images-idx3-ubyte.gz",
        "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
    ),
    "fashion_labels": Archive(
        f"{_FASHION_SITE}/train-labels-idx1-ubyte.gz",
        "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
    ),
}
CIFAR_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
FASHION_CLASSES = (
    "tshirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "boot",
)


def cifar10() -> tuple[UInt8[np.ndarray, "items 32 32 3"], Shaped[np.ndarray, " items"]]:
    batches = {}
    with tarfile.open(_fetched(ARCHIVES["cifar10"])) as archive:
        for member in archive:
            if "data_batch" in member.name and (file := archive.extractfile(member)):
                batches[member.name] = np.frombuffer(file.read(), np.uint8)
    # A record is a label, then the red, green and blue planes.
    records = np.concatenate([batches[name] for name in sorted(batches)]).reshape(-1, 1 + 3 * 32 * 32)
    images = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return np.ascontiguousarray(images), np.array(CIFAR_CLASSES)[records[:, 0]]


def fashion_mnist() -> tuple[UInt8[np.ndarray, "items 28 28 1"], Shaped[np.ndarray, " items"]]:
    def read_idx(name: str, header_bytes: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress(_fetched(ARCHIVES[name]).read_bytes()), np.uint8)[header_bytes:]

    images = read_idx("fashion_images", 16).reshape(-1, 28, 28, 1)
    return images, np.array(FASHION_CLASSES)[read_idx("fashion_labels", 8)]


def _fetched(archive: Archive) -> Path:
    path = user_cache_folder() / "downloads" / archive.url.rpartition("/")[2]
    if not _is_intact(path, archive):
        _download(archive.url, path)
        if not _is_intact(path, archive):
            raise InputError(f"{archive.url} arrived damaged; try again, or save the original as {path}.")
    return path


def _is_intact(path: Path, archive: Archive) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == archive.sha256


def _download(url: str, path: Path) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        for chunk in _chunks(url, path):
            file.write(chunk)


def _chunks(url: str, path: Path) -> Iterator[bytes]:
    try:
        with (
            urllib.request.urlopen(url, timeout=60) as response,
            progress_bar(total=response.length, desc=path.name, unit="B", unit_scale=True) as bar,
        ):
            while chunk := response.read(1 << 16):
                bar.update(len(chunk))
                yield chunk
    except (OSError, http.client.HTTPException) as error:
        raise InputError(f"Cannot download {url} ({error}); connect, or save it as {path}.") from error
