"""Fixed ways to turn an item into an array: a pretrained network, or its pixels."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from PIL import Image

from hke_jax.data.items import Items
from hke_jax.encoders.hub import ModelFiles
from hke_jax.encoders.spec import BackboneSpec

_SHORT_TEXT_LETTERS = 100


class Backbone(NamedTuple):
    # Names the computation in caches, so it must change whenever the results would.
    recipe: str
    prepare: Callable[[Items, int], Any]
    # Takes up to `batch_size` prepared items. A network is loaded only when this is first called.
    encode: Callable[[Sequence[Any]], np.ndarray]
    batch_size: int
    # For how many ordinary items one counts in a batch.
    weight: Callable[[Items, int], float] = lambda items, item: 1


def backbone_of(spec: BackboneSpec, trusted: str | None = None) -> Backbone:
    return text_backbone(spec) if spec.kind == "text" else picture_backbone(spec.model)


def flax_family(spec: BackboneSpec) -> str | None:
    """The Flax network that encodes these items, "bert" or "dinov2"; None if something else does."""
    family = {"text": "bert", "picture": "dinov2"}.get(spec.kind)
    return family if ModelFiles(spec.model, "").settings("config.json").get("model_type") == family else None


def pixel_backbone(height: int, width: int, channels: int) -> Backbone:
    return Backbone(
        f"pixels/2/{height}x{width}x{channels}",
        lambda items, item: _pixels(items, item, height, width, channels),
        np.stack,
        32,
    )


def picture_backbone(model: str) -> Backbone:
    from hke_jax.encoders import dinov2

    return Backbone(
        f"dinov2/2/{_identity(model)}",
        lambda items, item: _pixels(items, item, dinov2.SIDE, dinov2.SIDE, 3),
        lambda images: dinov2.encode(model, np.stack(images)),
        dinov2.batch_size(),
    )


def text_backbone(spec: BackboneSpec) -> Backbone:
    from hke_jax.encoders import sentence

    def encode(texts: Sequence[str]) -> np.ndarray:
        return sentence.encode(spec.model, texts, spec.prompt, spec.first_tokens)

    recipe = f"sentence/2/{_identity(spec.model, '**/*')}/{json.dumps([spec.prompt, spec.first_tokens])}"
    return Backbone(recipe, Items.text, encode, 256 * jax.device_count(), weight=_text_weight)


def _text_weight(items: Items, item: int) -> float:
    return max(len(items.text(item)) / _SHORT_TEXT_LETTERS, 1)


def _pixels(items: Items, item: int, height: int, width: int, channels: int) -> np.ndarray:
    """The whole picture, stretched rather than cropped, since a person sees all of it."""
    picture = items.picture(item, 2 * max(height, width)).resize((width, height), Image.Resampling.BICUBIC)
    return np.atleast_3d(np.asarray(picture.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels])))


def _identity(model: str, pattern: str = "model.safetensors") -> str:
    """A hub name, or for a folder what changes when these of its files do."""
    folder = Path(model).expanduser()
    files = [(path.stat().st_mtime_ns, path.resolve()) for path in folder.glob(pattern) if path.is_file()]
    return "{1}:{0}".format(*max(files)) if files else model
