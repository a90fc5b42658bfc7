"""Sentence-BERT (Reimers and Gurevych, 2019): a BERT's tokens, pooled, describe a text."""

import functools
from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Shaped

from hke_jax.config import AUTO
from hke_jax.encoders.hub import ModelFiles
from hke_jax.encoders.packing import packed, rows_of
from hke_jax.encoders.pooling import Pooling, Tokens, read_pooling
from hke_jax.encoders.pretrained import Attention, FeedForward, Params, Weights, batched, read_model
from hke_jax.encoders.reader import Reader, joined

REMEDY = "name another model or its folder with --config.text_backbone, or give --features"
# Attention costs little in a row of this many tokens, and most texts fit in one.
_SHORT_ROW = 64
_TEXTS_IN_A_ROW = 16

# Zero or false for padding. Texts that share a row are numbered from 1, and do not see each other.
Mask = Shaped[Array, "batch tokens"]


class SentenceBert(nn.Module):
    """A call is `embed`, `blocks` and `pool` in turn, each of which can be applied alone."""

    vocabulary: int
    max_tokens: int
    width: int
    depth: int
    heads: int
    hidden: int
    epsilon: float
    pooling: Pooling
    pooled_widths: tuple[int, ...]

    def setup(self) -> None:
        self.positions = self.param("positions", nn.initializers.zeros, (self.max_tokens, self.width))
        self.words, self.norm = nn.Embed(self.vocabulary, self.width), nn.LayerNorm(self.epsilon)
        for layer in range(self.depth):
            setattr(self, f"attention{layer}", Attention(self.heads))
            setattr(self, f"attention_norm{layer}", nn.LayerNorm(self.epsilon))
            setattr(self, f"mlp{layer}", FeedForward(self.hidden))
            setattr(self, f"mlp_norm{layer}", nn.LayerNorm(self.epsilon))
        for layer, width in enumerate(self.pooled_widths):
            setattr(self, f"pooled{layer}", nn.Dense(width))

    def __call__(
        self, tokens: Int[Array, "batch tokens"], mask: Mask, texts: int | None = None
    ) -> Float[Array, "batch *texts width"]:
        return self.pool(self.blocks(self.embed(tokens, mask), mask), mask, texts)

    def embed(self, tokens: Int[Array, "batch tokens"], mask: Mask) -> Tokens:
        places = jnp.tril(mask[:, :, None] == mask[:, None], -1).sum(-1)
        return self.norm(self.words(tokens) + jnp.asarray(self.positions)[places])

    def blocks(self, x: Tokens, mask: Mask, start: int = 0, stop: int | None = None) -> Tokens:
        is_seen = mask[:, :, None] == mask[:, None]
        for layer in range(self.depth)[start:stop]:
            x = getattr(self, f"attention_norm{layer}")(x + getattr(self, f"attention{layer}")(x, x, is_seen))
            x = getattr(self, f"mlp_norm{layer}")(x + getattr(self, f"mlp{layer}")(x))
        return x

    def pool(self, x: Tokens, mask: Mask, texts: int | None = None) -> Float[Array, "batch *texts width"]:
        """A unit vector for each row's first text, or for its first `texts`."""
        is_in = mask[:, None] == jnp.arange(1, (texts or 1) + 1)[:, None]
        x = self.pooling(x, is_in * is_in.cumsum(-1))
        for layer, dense in enumerate(self.pooling.layers):
            x = getattr(self, f"pooled{layer}")(x)
            x = jnp.tanh(x) if dense.has_tanh else x
        x *= jax.lax.rsqrt(jnp.sum(x**2, -1, keepdims=True).clip(min=1e-24))
        return x if texts else x[:, 0]


class Network:
    """Encodes any number of texts of any length, in batches of two shapes."""

    def __init__(self, module: SentenceBert, params: Params, reader: Reader) -> None:
        self._reader = reader
        self._run = batched(functools.partial(module.apply, texts=_TEXTS_IN_A_ROW), params)

    def __call__(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        by_text = [self._reader.pieces(text) for text in texts]
        pieces = [piece for each in by_text for piece in each]
        vectors: dict[int, np.ndarray] = {}
        lengths = np.array([*map(len, pieces)])
        for length, is_chosen in (
            (_SHORT_ROW, lengths <= _SHORT_ROW),
            (self._reader.window, lengths > _SHORT_ROW),
        ):
            if chosen := np.flatnonzero(is_chosen).tolist():
                own = [np.array(pieces[each], np.int32) for each in chosen]
                rows = rows_of(own, length, _TEXTS_IN_A_ROW)
                tokens, mask, slots = packed(own, rows, length, _TEXTS_IN_A_ROW)
                pooled = self._run(-(-tokens_at_once() // length), tokens, mask)
                vectors.update(zip(np.take(chosen, slots[slots >= 0]), pooled[slots >= 0], strict=True))
        in_order = np.array([vectors[piece] for piece in range(len(pieces))])
        return joined(in_order, [[*map(len, each)] for each in by_text])


def tokens_at_once() -> int:
    """Few on a CPU, where more are no faster."""
    return (512 if jax.default_backend() == "cpu" else 8192) * jax.device_count()


def encode(
    model: str, texts: Sequence[str], prompt: str = AUTO, first_tokens: int = 0
) -> Float[np.ndarray, "texts width"]:
    """Unit vectors. `model` is a hub name or a folder."""
    return _network(model, prompt, first_tokens, ModelFiles(model, REMEDY).identity())(texts)


@functools.lru_cache(maxsize=1)
def _network(model: str, prompt: str, first_tokens: int, identity: str) -> Network:
    return Network(*load(model), reader(model, prompt, first_tokens))


def reader(model: str, prompt: str = AUTO, first_tokens: int = 0) -> Reader:
    return Reader(ModelFiles(model, REMEDY), prompt, first_tokens)


def load(model: str) -> tuple[SentenceBert, Params]:
    files = ModelFiles(model, REMEDY)
    with read_model(files, "bert") as (config, weights):
        pooling = read_pooling(files)
        layers = [_pooled_layer(files, dense.folder) for dense in pooling.layers]
        module = SentenceBert(
            vocabulary=config["vocab_size"],
            max_tokens=config["max_position_embeddings"],
            width=config["hidden_size"],
            depth=config["num_hidden_layers"],
            heads=config["num_attention_heads"],
            hidden=config["intermediate_size"],
            epsilon=config["layer_norm_eps"],
            pooling=pooling,
            pooled_widths=tuple(len(layer["bias"]) for layer in layers),
        )
        return module, _params(weights, module) | {f"pooled{n}": layer for n, layer in enumerate(layers)}


def _pooled_layer(files: ModelFiles, folder: str) -> Params:
    weights = Weights(files.file(f"{folder}/model.safetensors"), prefix="linear.")
    kernel = weights["weight"].T
    return {"kernel": kernel, "bias": weights["bias"] if "bias" in weights else np.zeros_like(kernel[0])}


def _params(weights: Weights, module: SentenceBert) -> Params:
    # A lone text is all of the first segment, so that segment's embedding folds into the positions.
    segment = weights["embeddings.token_type_embeddings.weight"][0]
    params: Params = {
        "words": {"embedding": weights["embeddings.word_embeddings.weight"]},
        "positions": weights["embeddings.position_embeddings.weight"] + segment,
        "norm": weights.norm("embeddings.LayerNorm"),
    }
    for layer in range(module.depth):
        name = f"encoder.layer.{layer}"
        params |= {
            f"attention{layer}": weights.attention(
                f"{name}.attention.self", f"{name}.attention.output.dense"
            ),
            f"attention_norm{layer}": weights.norm(f"{name}.attention.output.LayerNorm"),
            f"mlp{layer}": {
                "up": weights.dense(f"{name}.intermediate.dense"),
                "down": weights.dense(f"{name}.output.dense"),
            },
            f"mlp_norm{layer}": weights.norm(f"{name}.output.LayerNorm"),
        }
    return params
