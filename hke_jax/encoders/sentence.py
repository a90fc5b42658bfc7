"""Sentence-BERT (Reimers and Gurevych, 2019): a BERT's tokens, pooled, describe a short text."""

import functools
from collections.abc import Callable, Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from hke_jax.encoders.hub import ModelFiles
from hke_jax.encoders.pooling import Pooling, read_pooling
from hke_jax.encoders.pretrained import Attention, FeedForward, Params, Weights, batched, read_model
from hke_jax.encoders.vocabulary import Vocabulary

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MAX_TOKENS = 256
_REMEDY = "name a BERT sentence encoder's folder with --config.text_backbone, or give --features"


class SentenceBert(nn.Module):
    vocabulary: int
    max_tokens: int
    width: int
    depth: int
    heads: int
    hidden: int
    epsilon: float
    pooling: Pooling
    pooled_widths: tuple[int, ...]

    @nn.compact
    def __call__(
        self, tokens: Int[Array, "batch tokens"], mask: Bool[Array, "batch tokens"]
    ) -> Float[Array, "batch width"]:
        positions = self.param("positions", nn.initializers.zeros, (self.max_tokens, self.width))
        x = nn.Embed(self.vocabulary, self.width, name="words")(tokens) + positions[: tokens.shape[1]]
        x = nn.LayerNorm(self.epsilon, name="norm")(x)
        for layer in range(self.depth):
            x += Attention(self.heads, name=f"attention{layer}")(x, x, mask)
            x = nn.LayerNorm(self.epsilon, name=f"attention_norm{layer}")(x)
            x += FeedForward(self.hidden, name=f"mlp{layer}")(x)
            x = nn.LayerNorm(self.epsilon, name=f"mlp_norm{layer}")(x)
        x = self.pooling(x, mask)
        for layer, (dense, width) in enumerate(zip(self.pooling.layers, self.pooled_widths, strict=True)):
            x = nn.Dense(width, name=f"pooled{layer}")(x)
            x = jnp.tanh(x) if dense.has_tanh else x
        return x / jnp.linalg.norm(x, axis=1, keepdims=True).clip(min=1e-12)


def batch_size() -> int:
    return (16 if jax.default_backend() == "cpu" else 128) * jax.device_count()


def pooling_of(model: str) -> Pooling | None:
    """None if the hub cannot be reached to say."""
    return read_pooling(ModelFiles(model, _REMEDY))


def language_notice(model: str, texts: Sequence[str]) -> str | None:
    """What to say if much of the text is outside the model's vocabulary."""
    share = _vocabulary(model, MAX_TOKENS).foreign_share(texts)
    if share is None:
        return None
    remedy = f"start a study with --config.text_backbone={MULTILINGUAL}"
    return (
        f"{share:.0%} of the text is outside the vocabulary of {model}. If it is in another language,"
        f" {'give --features' if model == MULTILINGUAL else remedy}."
    )


def encode(
    model: str, texts: Sequence[str], pooling: Pooling | None = None
) -> Float[np.ndarray, "items width"]:
    """Unit vectors from each text's first `MAX_TOKENS` tokens. `model` is a hub name or a folder."""
    vocabulary, network, max_tokens = _compiled(model, pooling)
    ids = [vocabulary.ids(text) for text in texts]
    lengths = np.array([len(each) for each in ids])
    # Few lengths, so few compilations.
    padded = next(size for size in (16, 64, MAX_TOKENS) if size >= lengths.max())
    mask = np.arange(min(padded, max_tokens)) < lengths[:, None]
    tokens = np.zeros(mask.shape, np.int32)
    tokens[mask] = np.concatenate(ids)
    return network(tokens, mask)


@functools.lru_cache(maxsize=1)
def _compiled(model: str, pooling: Pooling | None) -> tuple[Vocabulary, Callable[..., np.ndarray], int]:
    module, params = load(model, pooling)
    return _vocabulary(model, module.max_tokens), batched(module, params, batch_size()), module.max_tokens


@functools.lru_cache(maxsize=1)
def _vocabulary(model: str, max_tokens: int) -> Vocabulary:
    return Vocabulary(ModelFiles(model, _REMEDY), max_tokens)


def load(model: str, pooling: Pooling | None = None) -> tuple[SentenceBert, Params]:
    """By default with the model's own pooling."""
    files = ModelFiles(model, _REMEDY)
    with read_model(files, "bert") as (config, weights):
        pooling = pooling or pooling_of(model) or Pooling()
        layers = [_pooled_layer(files, dense.folder) for dense in pooling.layers]
        module = SentenceBert(
            vocabulary=config["vocab_size"],
            max_tokens=min(config["max_position_embeddings"], MAX_TOKENS),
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
        "positions": weights["embeddings.position_embeddings.weight"][: module.max_tokens] + segment,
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
