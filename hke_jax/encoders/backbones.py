"""Fixed ways to turn an item into an array: a pretrained network, or its pixels."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from hke_jax.data.items import Items


class Backbone(NamedTuple):
    # Names the computation in caches, so it must change whenever the results would.
    recipe: str
    prepare: Callable[[Items, int], Any]
    # Takes up to `batch_size` prepared items. A network is loaded only when this is first called.
    encode: Callable[[Sequence[Any]], np.ndarray]
    batch_size: int


def pixel_backbone(height: int, width: int, channels: int) -> Backbone:
    return Backbone(
        f"pixels/1/{height}x{width}x{channels}",
        lambda items, item: _pixels(items, item, height, width, channels),
        np.stack,
        32,
    )


def picture_backbone(model: str) -> Backbone:
    from hke_jax.encoders import dinov2

    return Backbone(
        f"dinov2/1/{_identity(model)}",
        lambda items, item: _pixels(items, item, dinov2.SIDE, dinov2.SIDE, 3),
        lambda images: dinov2.encode(model, np.stack(images)),
        dinov2.batch_size(),
    )


def text_backbone(model: str) -> Backbone:
    from hke_jax.encoders import sentence

    return Backbone(
        f"sentence/1/{_identity(model)}",
        Items.text,
        lambda texts: sentence.encode(model, texts),
        sentence.batch_size(),
    )


def _pixels(items: Items, item: int, height: int, width: int, channels: int) -> np.ndarray:
    """The whole picture, stretched rather than cropped, since a person sees all of it."""
    picture = items.picture(item, 2 * max(height, width)).resize((width, height), Image.Resampling.BICUBIC)
    return np.atleast_3d(np.asarray(picture.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels])))


def _identity(model: str) -> str:
    """A hub name, or for a folder what changes when its weights are trained further."""
    weights = Path(model).expanduser() / "model.safetensors"
    return f"{weights.resolve()}:{weights.stat().st_mtime_ns}" if weights.is_file() else model
