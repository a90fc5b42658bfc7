"""The networks that can be trained, each cut in two: a lower part that stays, and an upper one that learns.

An item is one or more *pieces*: the token lists of a text, a picture's pixels, or a row of features.
"""

import abc
import functools
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from hke_jax.core.geometry import normalize
from hke_jax.data.items import Items
from hke_jax.encoders import backbones, dinov2, sentence
from hke_jax.encoders.pretrained import Params
from hke_jax.encoders.reader import joined
from hke_jax.encoders.spec import BackboneSpec
from hke_jax.models.padding import bucket

Features = Float[np.ndarray, "items features"]
Pieces = list[np.ndarray]

# A row of packed texts has a slot for a text to every so many tokens.
TOKENS_A_SLOT = 4
_LETTERS_A_TOKEN = 4


class Network(abc.ABC):
    """`params` are the pretrained ones. The pure methods take a batch of rows, and the texts' mask."""

    params: Params
    learning_rate: float
    epochs: int = 4
    # To be kept, training must gain this many standard errors on the held-out answers.
    least_gain: float = 1
    # Whether several pieces share a row.
    is_packed: bool = False
    # The pieces that are encoded together, or the tokens if they are packed.
    at_once: int = 256

    @abc.abstractmethod
    def pieces(self, items: Items, item: int) -> Pieces: ...

    @abc.abstractmethod
    def trainable(self, seed: int, items: Items) -> Params:
        """The parameters of the upper part, before training."""

    @abc.abstractmethod
    def lower(self, params: Params, x: Array, mask: Array) -> Array: ...

    @abc.abstractmethod
    def upper(self, params: Params, x: Array, mask: Array) -> Float[Array, "slots features"]: ...

    def activations(self, items: Items) -> int:
        """About how many numbers the lower part makes of these items."""
        return 0

    def joined(self, vectors: Features, by_item: Sequence[Pieces]) -> Features:
        """The items' features from their pieces'."""
        return vectors

    def inputs(self, by_item: Sequence[Pieces]) -> Any:
        """What `apply` takes."""
        return np.stack([piece for [piece] in by_item])

    def apply(self, params: Params, inputs: Any) -> Float[Array, "items features"]:
        no_mask = jnp.zeros(0)
        return self.upper(params, self.lower(params, jnp.asarray(inputs), no_mask), no_mask)


class _Residual(nn.Module):
    """It starts as the identity."""

    hidden: int = 256

    @nn.compact
    def __call__(self, x: Float[Array, "items features"]) -> Float[Array, "items features"]:
        hidden = nn.gelu(nn.Dense(self.hidden, name="up")(x))
        return x + nn.Dense(x.shape[-1], kernel_init=nn.initializers.zeros, name="down")(hidden)


class Head(Network):
    """A small network after features that come from elsewhere. With no parameters, it passes them on."""

    params: Params = {}  # noqa: RUF012
    learning_rate, epochs = 3e-3, 12
    # It seldom adds to what a kernel makes of the same features, so a small gain is likely luck.
    least_gain = 2.5

    def pieces(self, items: Items, item: int) -> Pieces:
        assert items.features is not None
        return [items.features[item]]

    def trainable(self, seed: int, items: Items) -> Params:
        features = np.asarray(items.features)
        spread = np.float32(np.sqrt(features.var(axis=0).mean()) or 1)
        head = _Residual().init(jax.random.key(seed), features[:1])["params"]
        return {"head": head, "mean": features.mean(axis=0), "spread": spread}

    def lower(self, params: Params, x: Array, mask: Array) -> Array:
        return x

    def upper(self, params: Params, x: Array, mask: Array) -> Array:
        if not params:
            return x
        mean, spread = jax.lax.stop_gradient((params["mean"], params["spread"]))
        return jnp.asarray(_Residual().apply({"params": params["head"]}, (x - mean) / spread))


class _Transformer(Network):
    """An accelerator trains all its blocks, and a CPU the last few. The embeddings stay."""

    def __init__(self, module: Any, params: Params, on_cpu: tuple[int, float], elsewhere: float) -> None:
        """`on_cpu` is the number of blocks and their learning rate, and `elsewhere` the rate of all."""
        is_cpu = jax.default_backend() == "cpu"
        count, self.learning_rate = on_cpu if is_cpu else (module.depth, elsewhere)
        self.module, self.params, self.start = module, jax.device_put(params), max(module.depth - count, 0)

    def trainable(self, seed: int, items: Items) -> Params:
        parts = "attention", "attention_norm", "mlp", "mlp_norm"
        names = (f"{part}{block}" for block in range(self.start, self.module.depth) for part in parts)
        return {name: self.params[name] for name in names}

    def _call(self, method: str, params: Params, *arguments: Any) -> Array:
        return self.module.apply({"params": params}, *arguments, method=method)


class TextNetwork(_Transformer):
    is_packed = True

    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__(*sentence.load(spec.model), on_cpu=(3, 3e-4), elsewhere=2e-4)
        self._reader = sentence.reader(spec.model, spec.prompt, spec.first_tokens)
        self.at_once = sentence.tokens_at_once()

    def pieces(self, items: Items, item: int) -> Pieces:
        return [np.array(ids, np.int32) for ids in self._reader.pieces(items.text(item))]

    def lower(self, params: Params, x: Array, mask: Array) -> Array:
        return self._call("blocks", params, self._call("embed", params, x, mask), mask, 0, self.start)

    def upper(self, params: Params, x: Array, mask: Array) -> Array:
        x = self._call("blocks", params, x, mask, self.start)
        return jnp.concatenate(self._call("pool", params, x, mask, x.shape[1] // TOKENS_A_SLOT))

    def activations(self, items: Items) -> int:
        return sum(len(text) // _LETTERS_A_TOKEN + 2 for text in items.texts or ()) * self.module.width

    def joined(self, vectors: Features, by_item: Sequence[Pieces]) -> Features:
        return joined(vectors, [[*map(len, pieces)] for pieces in by_item])

    def inputs(self, by_item: Sequence[Pieces]) -> dict[str, np.ndarray]:
        """`tokens` and `mask`, both `[texts, pieces, tokens]`."""
        length = min(
            bucket(max(len(piece) for pieces in by_item for piece in pieces), 16), self._reader.window
        )
        tokens = np.full((len(by_item), max(map(len, by_item)), length), -1, np.int32)
        for text, pieces in enumerate(by_item):
            for number, piece in enumerate(pieces):
                tokens[text, number, : len(piece)] = piece
        return {"tokens": tokens.clip(0), "mask": tokens >= 0}

    def apply(self, params: Params, inputs: Any) -> Array:
        tokens, mask = (jnp.asarray(inputs[name]) for name in ("tokens", "mask"))
        rows = (each.reshape(-1, each.shape[2]) for each in (tokens, mask))
        vectors = self._call("__call__", params, *rows).reshape(*tokens.shape[:2], -1)
        return normalize(jnp.sum(vectors * mask.sum(axis=2, keepdims=True), axis=1))


class PictureNetwork(_Transformer):
    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__(*dinov2.load(spec.model), on_cpu=(1, 2e-4), elsewhere=1e-5)
        self._pixels, self.at_once = backbones.backbone_of(spec).prepare, dinov2.batch_size()

    def pieces(self, items: Items, item: int) -> Pieces:
        return [self._pixels(items, item)]

    def lower(self, params: Params, x: Array, mask: Array) -> Array:
        return self._call("blocks", params, self._call("embed", params, x), 0, self.start)

    def upper(self, params: Params, x: Array, mask: Array) -> Array:
        return self._call("pool", params, self._call("blocks", params, x, self.start))

    def activations(self, items: Items) -> int:
        return len(items) * self.params["positions"].size


HEAD = Head()


def network_of(spec: BackboneSpec | None) -> Network:
    """The backbone itself if it is one of those in Flax, and else a head."""
    family = spec and backbones.flax_family(spec)
    return _loaded(spec, family, backbones.backbone_of(spec).recipe) if spec and family else HEAD


@functools.lru_cache(maxsize=1)
def _loaded(spec: BackboneSpec, family: str, recipe: str) -> Network:
    """The same object each time, for which all is compiled once. `recipe` changes with a folder's files."""
    return {"bert": TextNetwork, "dinov2": PictureNetwork}[family](spec)
