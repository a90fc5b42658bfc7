"""Fixed ways to turn an item into an array: a pretrained network, a user's function, or its pixels.

A backbone is made without its model, which is loaded only for an item that no cache holds.
"""

import contextlib
import functools
import json
from collections.abc import Callable, Sequence
from typing import IO, Any, NamedTuple

import jax
import numpy as np
from PIL import Image

from hke_jax.config import PIXELS
from hke_jax.data import clips
from hke_jax.data.items import Items, UnreadableItemError
from hke_jax.encoders import language, pytorch, spectrogram
from hke_jax.encoders.hub import ModelFiles, UnsupportedError
from hke_jax.encoders.own_function import own_function
from hke_jax.encoders.pooling import Pooling, read_pooling
from hke_jax.encoders.reader import prompt_of
from hke_jax.encoders.spec import EXCERPT_SECONDS, MOST_EXCERPTS, BackboneSpec
from hke_jax.user_code import names_code

_SHORT_TEXT_LETTERS = 100
_DECODED_SIDE = 448
_FRAME_PIXELS = (32, 32, 3)
_WITHOUT_A_MODEL = {
    "text": "--features",
    "picture": "--config.backbone=pixels",
    "audio": "--config.audio_backbone=none",
    "video": "--config.video_frames=0",
}


class Backbone(NamedTuple):
    # Names the computation in caches, so it must change whenever the results would.
    recipe: str
    prepare: Callable[[Items, int], Any]
    # Takes up to `batch_size` prepared items.
    encode: Callable[[Sequence[Any]], np.ndarray]
    batch_size: int
    # For how many ordinary items one counts in a batch.
    weight: Callable[[Items, int], float] = lambda items, item: 1


class _Model(NamedTuple):
    """Encodes texts, pictures or sounds, each of which goes through `fitted` first."""

    encode: Callable[[Sequence[Any]], np.ndarray]
    rate: int = spectrogram.RATE
    fitted: Callable[[Any], Any] = lambda value: value


def pixel_backbone(height: int, width: int, channels: int) -> Backbone:
    return Backbone(
        f"pixels/2/{height}x{width}x{channels}",
        lambda items, item: _pixels(items.picture(item, 2 * max(height, width)), height, width, channels),
        np.stack,
        32,
    )


def backbone_of(spec: BackboneSpec, trusted: str | None = None) -> Backbone:
    """A user's function is imported only if the caller has named it, as `trusted`."""
    if names_code(spec.model):
        name, function = own_function(spec, trusted)
        model: Callable[[], _Model] = functools.partial(_Model, function)
    else:
        name, model = _name(spec), functools.cache(lambda: _pretrained(spec))

    def encode(batch: Sequence[Any]) -> np.ndarray:
        return model().encode(batch)

    many = jax.device_count() * (1 if jax.default_backend() == "cpu" else 16)
    if spec.kind == "text":
        return Backbone(name, Items.text, encode, 256 * many, _text_weight)
    if spec.kind == "picture":
        return Backbone(
            name, lambda items, item: model().fitted(items.picture(item, _DECODED_SIDE)), encode, 4 * many
        )
    return Backbone(
        f"{spec.kind}/1/{spec.frames}/{name}",
        functools.partial(_clip_parts, spec, model),
        functools.partial(_mean_of_parts, encode),
        4,
    )


def flax_family(spec: BackboneSpec) -> str | None:
    """The Flax network that encodes each item, "bert" or "dinov2"; None if something else does."""
    family = {"text": "bert", "picture": "dinov2"}.get(spec.kind)
    return family if family and not names_code(spec.model) and _is_plain(spec, family) else None


def _is_plain(spec: BackboneSpec, family: str) -> bool:
    """Whether the Flax network of that family computes just what this model does."""
    files = _files(spec)
    config = files.settings("config.json")
    plain = {"hidden_act": "gelu", "position_embedding_type": "absolute", "use_swiglu_ffn": False}
    if config.get("model_type") != family or any(
        config.get(key, value) != value for key, value in plain.items()
    ):
        return False
    if family == "bert":
        try:
            read_pooling(files, has_prompt=bool(prompt_of(files, spec.prompt)))
        except UnsupportedError:
            return False
    needed = ["model.safetensors", "tokenizer.json"] if family == "bert" else ["model.safetensors"]
    return all(map(files.optional_file, needed))


def _pretrained(spec: BackboneSpec) -> _Model:
    from hke_jax.encoders import dinov2, sentence

    if spec.model == PIXELS and spec.frames:
        return _Model(
            lambda rows: np.array(rows, np.float32) / 255,
            fitted=lambda each: _pixels(each, *_FRAME_PIXELS).ravel(),
        )
    if spec.kind == "text" and _is_plain(spec, "bert"):
        return _Model(lambda texts: sentence.encode(spec.model, texts, spec.prompt, spec.first_tokens))
    if (spec.kind == "picture" or spec.frames) and _is_plain(spec, "dinov2"):
        return _Model(
            lambda images: dinov2.encode(spec.model, np.stack(images)),
            fitted=lambda picture: _pixels(picture, dinov2.SIDE, dinov2.SIDE, 3),
        )
    encode, rate = pytorch.load(spec, _files(spec))
    return _Model(encode, rate or spectrogram.RATE)


def _name(spec: BackboneSpec) -> str:
    files = _files(spec)
    if spec.kind != "text":
        return f"pretrained/2/{files.identity()}"
    if (spec.prompt, spec.first_tokens) == ("", 256):  # As a study of an earlier release cached them.
        with contextlib.suppress(UnsupportedError):
            is_default = spec.model in (language.ENGLISH, language.MULTILINGUAL)
            pooling = Pooling() if is_default else read_pooling(files)
            suffix = "" if pooling == Pooling() else f"/{json.dumps(pooling)}"
            return f"sentence/1/{files.identity('model.safetensors')}{suffix}"
    return f"sentence/2/{files.identity()}/{json.dumps([spec.prompt, spec.first_tokens])}"


def _files(spec: BackboneSpec) -> ModelFiles:
    remedy = f"name another model with --config.{spec.setting}, or use {_WITHOUT_A_MODEL[spec.kind]}"
    return ModelFiles(spec.model, remedy)


def _text_weight(items: Items, item: int) -> float:
    return max(len(items.text(item)) / _SHORT_TEXT_LETTERS, 1)


def _pixels(picture: Image.Image, height: int, width: int, channels: int) -> np.ndarray:
    """The whole picture, stretched rather than cropped, since a person sees all of it."""
    picture = picture.resize((width, height), Image.Resampling.BICUBIC)
    return np.atleast_3d(np.asarray(picture.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels])))


def _clip_parts(spec: BackboneSpec, model: Callable[[], _Model], items: Items, item: int) -> list[Any]:
    def parts(file: IO[bytes]) -> list[Any]:
        if spec.kind == "video" and (frames := clips.frames(file, spec.frames, _DECODED_SIDE)):
            return frames
        file.seek(0)
        sounds = clips.excerpts(file, model().rate, EXCERPT_SECONDS, spec.frames or MOST_EXCERPTS)
        return [*map(spectrogram.spectrogram, sounds)] if spec.frames else sounds

    try:
        with items.open(item) as file:
            return [*map(model().fitted, parts(file))]
    except clips.ClipError as cause:
        raise UnreadableItemError(
            f"Cannot read {items.names[item]} ({cause}); convert or remove it."
        ) from cause


def _mean_of_parts(encode: Callable[[Sequence[Any]], np.ndarray], batch: Sequence[list[Any]]) -> np.ndarray:
    vectors = encode([part for parts in batch for part in parts])
    return np.stack([each.mean(axis=0) for each in np.split(vectors, np.cumsum([*map(len, batch)])[:-1])])
