"""Sentence-BERT (Reimers and Gurevych, 2019): the mean of a BERT's tokens describes a short text."""

import functools
import json
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from tokenizers import Tokenizer

from hke_jax.encoders.pretrained import Attention, Checkpoint, FeedForward, Params, Weights, batched
from hke_jax.errors import InputError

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
        total = x.sum(axis=1, where=mask[..., None])
        return total / jnp.linalg.norm(total, axis=1, keepdims=True).clip(min=1e-12)


def batch_size() -> int:
    return (16 if jax.default_backend() == "cpu" else 128) * jax.device_count()


def encode(model: str, texts: Sequence[str]) -> Float[np.ndarray, "items width"]:
    """Unit vectors from each text's first `MAX_TOKENS` tokens. `model` is a hub name or a folder."""
    tokenizer, network, max_tokens = _compiled(model)
    ids = [tokenizer.encode(text).ids for text in texts]
    lengths = np.array([len(each) for each in ids])
    # Few lengths, so few compilations.
    padded = next(size for size in (16, 64, MAX_TOKENS) if size >= lengths.max())
    mask = np.arange(min(padded, max_tokens)) < lengths[:, None]
    tokens = np.zeros(mask.shape, np.int32)
    tokens[mask] = np.concatenate(ids)
    return network(tokens, mask)


@functools.lru_cache(maxsize=1)
def _compiled(model: str) -> tuple[Any, Callable[..., np.ndarray], int]:
    module, params = load(model)
    return _tokenizer(model, module.max_tokens), batched(module, params, batch_size()), module.max_tokens


def _tokenizer(model: str, max_tokens: int) -> Any:
    """Set up through its JSON, which `tokenizers` reads alike before and after its release 1.0."""
    path = Checkpoint(model, _REMEDY).file("tokenizer.json")
    truncation = {"direction": "Right", "max_length": max_tokens, "strategy": "LongestFirst", "stride": 0}
    try:
        settings = json.loads(path.read_bytes()) | {"padding": None, "truncation": truncation}
        tokenizer = Tokenizer.from_str(json.dumps(settings))
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    except Exception as error:  # Before 1.0 the library raises no narrower type.
        raise InputError(f"Cannot read {path} ({error}); {_REMEDY}.") from error


def load(model: str) -> tuple[SentenceBert, Params]:
    with Checkpoint(model, _REMEDY).read("bert") as (config, weights):
        module = SentenceBert(
            vocabulary=config["vocab_size"],
            max_tokens=min(config["max_position_embeddings"], MAX_TOKENS),
            width=config["hidden_size"],
            depth=config["num_hidden_layers"],
            heads=config["num_attention_heads"],
            hidden=config["intermediate_size"],
            epsilon=config["layer_norm_eps"],
        )
        return module, _params(weights, module)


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
