"""Fixed ways to turn an item into an array: a pretrained network, or its pixels."""

import json
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from hke_jax.data.items import Items

_CHECKED_TEXTS, _CHECKED_LETTERS = 500, 500


class Backbone(NamedTuple):
    # Names the computation in caches, so it must change whenever the results would.
    recipe: str
    prepare: Callable[[Items, int], Any]
    # Takes up to `batch_size` prepared items. A network is loaded only when this is first called.
    encode: Callable[[Sequence[Any]], np.ndarray]
    batch_size: int
    # Gives a notice, once, if the backbone does not suit these items.
    check: Callable[[Items, Sequence[int]], None] = lambda items, rows: None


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
    from hke_jax.encoders.pooling import Pooling

    # Features that are cached need no model, so a hub that cannot be reached is no error yet.
    declared = sentence.pooling_of(model)
    pooling = declared or Pooling()

    has_warned = False

    def check(items: Items, rows: Sequence[int]) -> None:
        nonlocal has_warned
        if has_warned:
            return
        texts = [items.text(row)[:_CHECKED_LETTERS] for row in rows[:_CHECKED_TEXTS]]
        unknown = f"The hub cannot be reached to say how {model} pools its tokens, so their mean is taken."
        for notice in filter(None, [sentence.language_notice(model, texts), declared is None and unknown]):
            logging.getLogger("hke_jax").warning(notice)
            has_warned = True

    return Backbone(
        f"sentence/1/{_identity(model)}" + ("" if pooling == Pooling() else f"/{json.dumps(pooling)}"),
        Items.text,
        lambda texts: sentence.encode(model, texts, pooling),
        sentence.batch_size(),
        check,
    )


def _pixels(items: Items, item: int, height: int, width: int, channels: int) -> np.ndarray:
    """The whole picture, stretched rather than cropped, since a person sees all of it."""
    picture = items.picture(item, 2 * max(height, width)).resize((width, height), Image.Resampling.BICUBIC)
    return np.atleast_3d(np.asarray(picture.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels])))


def _identity(model: str) -> str:
    """A hub name, or for a folder what changes when its weights are trained further."""
    weights = Path(model).expanduser() / "model.safetensors"
    return f"{weights.resolve()}:{weights.stat().st_mtime_ns}" if weights.is_file() else model
