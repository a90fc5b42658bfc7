"""What the pretrained transformers share: their weights, their attention, and running them on batches."""

import contextlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import safetensors.flax
from jaxtyping import Array, Bool, Float

from hke_jax import devices
from hke_jax.encoders.hub import ModelFiles
from hke_jax.errors import InputError

Params = dict[str, Any]


@contextlib.contextmanager
def read_model(files: ModelFiles, model_type: str) -> Iterator[tuple[dict[str, Any], "Weights"]]:
    """The config and the weights, in the layout that `transformers` saves.

    Whatever the block finds missing in them is the user's to mend.
    """
    try:
        config = json.loads(files.file("config.json").read_bytes())
        if config.get("model_type") != model_type or config.get("hidden_act", "gelu") != "gelu":
            raise InputError(f"{files.model} is not a plain {model_type} model; {files.remedy}.")
        yield config, Weights(files.file("model.safetensors"), prefix=f"{model_type}.")
    except (KeyError, json.JSONDecodeError, safetensors.SafetensorError) as error:
        raise InputError(f"Cannot read {files.model} as {model_type} ({error!r}); {files.remedy}.") from error


class Weights:
    """PyTorch's tensors as the parameters of Flax's layers."""

    def __init__(self, path: Path, prefix: str = "") -> None:
        """A model saved with a task's head has the `prefix` before every name."""
        tensors = safetensors.flax.load_file(path)
        self._tensors = {name.removeprefix(prefix): each for name, each in tensors.items()}

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def __getitem__(self, name: str) -> np.ndarray:
        return np.asarray(self._tensors[name], np.float32)

    def dense(self, name: str) -> Params:
        return {"kernel": self[f"{name}.weight"].T, "bias": self[f"{name}.bias"]}

    def norm(self, name: str) -> Params:
        # The first BERT models keep TensorFlow's names.
        scale, bias = ("gamma", "beta") if f"{name}.gamma" in self else ("weight", "bias")
        return {"scale": self[f"{name}.{scale}"], "bias": self[f"{name}.{bias}"]}

    def attention(self, name: str, output: str) -> Params:
        inputs = {part: self.dense(f"{name}.{part}") for part in ("query", "key", "value")}
        return inputs | {"output": self.dense(output)}


class Attention(nn.Module):
    heads: int

    @nn.compact
    def __call__(
        self,
        queries: Float[Array, "batch queries width"],
        tokens: Float[Array, "batch tokens width"],
        mask: Bool[Array, "batch #queries tokens"] | None = None,
    ) -> Float[Array, "batch queries width"]:
        batch, _, width = tokens.shape

        def by_head(name: str, x: Array) -> Array:
            return (
                nn.Dense(width, name=name)(x)
                .reshape(batch, -1, self.heads, width // self.heads)
                .swapaxes(1, 2)
            )

        query, key, value = by_head("query", queries), by_head("key", tokens), by_head("value", tokens)
        logits = query * (width // self.heads) ** -0.5 @ key.swapaxes(2, 3)
        if mask is not None:
            logits = jnp.where(mask[:, None], logits, jnp.finfo(logits.dtype).min)
        mixed = jax.nn.softmax(logits) @ value
        return nn.Dense(width, name="output")(mixed.swapaxes(1, 2).reshape(queries.shape))


class FeedForward(nn.Module):
    hidden: int

    @nn.compact
    def __call__(self, x: Float[Array, "... width"]) -> Float[Array, "... width"]:
        hidden = nn.Dense(self.hidden, name="up")(x)
        hidden *= (1 + jax.lax.erf(hidden * 0.5**0.5)) / 2  # `nn.gelu` goes by erfc, which is slower.
        return nn.Dense(x.shape[-1], name="down")(hidden)


def batched(forward: Callable[..., Any], params: Params) -> Callable[..., np.ndarray]:
    """A module's `apply` on any number of rows, in batches of one size that are split over all devices."""
    mesh = devices.mesh()
    variables = devices.copied({"params": params}, mesh)

    @jax.jit
    def apply(variables: Params, *batch: Array) -> Any:
        return devices.whole(forward(variables, *devices.split(batch, mesh)), mesh)

    def run(batch_size: int, *arrays: np.ndarray) -> np.ndarray:
        count, results = len(arrays[0]), []
        for start in range(0, count, batch_size):
            rows = np.arange(start, start + batch_size).clip(max=count - 1)
            results.append(np.asarray(apply(variables, *(each[rows] for each in arrays))))
        return np.concatenate(results)[:count]

    return run
