"""Image sets known by name: `digits`, `shapes` and `tfds:NAME`."""

import importlib
import importlib.util
from typing import Any

import numpy as np
from jaxtyping import Shaped, UInt8

from hke_jax.bars import progress_bar
from hke_jax.data import archives
from hke_jax.data.arrays import as_images
from hke_jax.data.pictures import picture_from_array
from hke_jax.data.shapes import draw_shapes
from hke_jax.errors import InputError

MAX_TFDS_ITEMS = 200_000
_MAX_SIDE = 128

Dataset = tuple[UInt8[np.ndarray, "items height width channels"], Shaped[np.ndarray, " items"] | None]


def is_dataset(source: Any) -> bool:
    return isinstance(source, str) and (source in ("digits", "shapes") or source.startswith("tfds:"))


def load_dataset(name: str) -> Dataset:
    """The images, and the name of each one's class."""
    if name == "shapes":
        return draw_shapes()
    if name == "digits":
        return _digits()
    name = name.removeprefix("tfds:")
    # TFDS cannot prepare these two without TensorFlow.
    read_archive = {"cifar10": archives.cifar10, "fashion_mnist": archives.fashion_mnist}.get(name)
    return read_archive() if read_archive else _tfds(name)


def _digits() -> Dataset:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return np.rint(digits.images[..., None] * (255 / 16)).astype(np.uint8), digits.target.astype(str)


def _import_tfds() -> Any:
    # TFDS would print this one's traceback, and go on with nothing in its own module.
    try:
        importlib.import_module("tensorflow_metadata.proto.v0.schema_pb2")
    except Exception as error:  # protobuf refuses code that a later release of it generated, as on Colab.
        cause = str(error).partition(". ")[0]
        raise InputError(
            f"TFDS cannot start, since tensorflow-metadata fails to import ({cause});"
            " run `pip install 'tensorflow-metadata<1.18'`, and restart any notebook's kernel."
        ) from error
    return importlib.import_module("tensorflow_datasets")


def _tfds(name: str) -> Dataset:
    """The training split, or else the first. Images that are large or differ in size become small squares."""
    tfds = _import_tfds()
    # array_record is not built for every system.
    file_format = "array_record" if importlib.util.find_spec("array_record") else "parquet"
    try:
        splits = tfds.data_source(name, builder_kwargs={"file_format": file_format})
    except Exception as error:  # Each data set's own code prepares it, and may fail in any way.
        cause = (str(error).strip() or type(error).__name__).splitlines()[
            -1 if isinstance(error, ImportError) else 0
        ]
        raise InputError(
            f"TFDS cannot load '{name}' ({cause}); check the name and the network, or, if the set needs "
            f"TensorFlow, prepare it once with `tfds build {name} --file_format={file_format}`."
        ) from error
    examples = splits["train" if "train" in splits else next(iter(splits))]
    features = examples.dataset_info.features
    if "image" not in features:
        raise InputError(f"The data set '{name}' has no feature 'image'; choose a set of images.")
    if len(examples) > MAX_TFDS_ITEMS:
        raise InputError(f"'{name}' has more than {MAX_TFDS_ITEMS:,} images; save a sample of it as an .npz.")
    is_small = all(side and side <= _MAX_SIDE for side in features["image"].shape[:2])
    images, labels = [], []
    for example in progress_bar(examples, f"Reading {name}", unit="item"):
        images.append(example["image"] if is_small else _shrunk(example["image"]))
        labels.append(example.get("label"))
    is_labelled = "label" in features and isinstance(features["label"], tfds.features.ClassLabel)
    classes = np.array(features["label"].names)[labels] if is_labelled and min(labels) >= 0 else None
    return as_images(np.stack(images)), classes


def _shrunk(image: np.ndarray) -> np.ndarray:
    picture = picture_from_array(as_images(image[None])[0], 2 * _MAX_SIDE)
    return np.asarray(picture.resize((_MAX_SIDE, _MAX_SIDE)))
