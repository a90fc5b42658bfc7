"""A Flax module together with the way that items are fed to it."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, Self

import flax.linen as nn
import jax
import numpy as np
import scipy.linalg
from jaxtyping import Array, Float, PRNGKeyArray, Shaped

from hke_jax.config import PIXELS, Config
from hke_jax.data.inputs import Inputs
from hke_jax.encoders import networks
from hke_jax.errors import InputError
from hke_jax.models.padding import bucket, padded

Variables = dict[str, Any]

_ITEMS_AT_ONCE = 1024
_FITTED_ROWS = 4096


def apply(module: nn.Module, variables: Variables, values: Array, train: bool, **options: Any) -> Any:
    """Calls a module, with `train` only if it takes one."""
    return module.apply(variables, values, **_mode(module, train), **options)


def _mode(module: nn.Module, train: bool) -> dict[str, Any]:
    return {"train": train} if "train" in inspect.signature(module.__call__).parameters else {}


class _Boxed(nn.Module):
    """Holds a module inside a function, which hashes by identity."""

    unbox: Callable[[], nn.Module]

    def setup(self) -> None:
        self.inner = self.unbox()

    def __call__(self, values: Array, train: bool) -> Array:
        return self.inner(values, **_mode(self.inner, train))


def _hashable(module: nn.Module) -> nn.Module:
    """`jit` hashes the module, which fails if it holds a list, as `nn.Sequential` does, or an array."""
    if not isinstance(module, nn.Module):
        raise InputError(f"`encoder` must be an instance of a Flax module, not {module!r}.")
    try:
        hash(module)
    except TypeError:
        return _Boxed(lambda: module)
    return module


@functools.partial(jax.jit, static_argnums=0)
def _init(module: nn.Module, key: PRNGKeyArray, values: Array) -> Variables:
    return dict(module.init(key, values, **_mode(module, train=False)))


@functools.partial(jax.jit, static_argnums=0)
def _embed(module: nn.Module, variables: Variables, values: Array) -> Array:
    return apply(module, variables, values, train=False)


@functools.partial(jax.jit, static_argnums=0)
def _hidden(module: nn.Module, variables: Variables, values: Array) -> Array:
    """The input of the module's last `nn.Dense`; or its output, if no such layer takes one row an item."""
    fed: list[Array] = []

    def record(call: Callable[..., Any], arguments: tuple, options: dict, context: Any) -> Any:
        if isinstance(context.module, nn.Dense) and context.method_name == "__call__":
            fed.extend(x for x in arguments[:1] if x.shape[:-1] == values.shape[:1])
        return call(*arguments, **options)

    with nn.intercept_methods(record):
        output = apply(module, variables, values, train=False)
    return fed[-1] if fed else output


@dataclasses.dataclass(frozen=True, eq=False)
class Encoder:
    """A module, and the shift and scale that make its input from the items."""

    module: nn.Module
    takes_images: bool
    shift: np.ndarray | float = 0.0
    scale: float = 1.0

    @classmethod
    def build(cls, config: Config, inputs: Inputs, module: nn.Module | None = None) -> Self:
        """The config's network on standardised input, or the user's module on the items as they are."""
        if module is not None:
            return cls(_hashable(module), takes_images=inputs.images is not None)
        name = config.encoder
        if name == "auto":
            name = "mlp" if inputs.features is not None else "cnn" if inputs.images is not None else "table"
        head = networks.Head(config.dimension, config.dropout, config.sigmoid)
        if name == "table":
            return cls(networks.EmbeddingTable(head, inputs.size), takes_images=False)
        if name != "mlp" and inputs.images is None:
            raise InputError(
                f"The encoder '{name}' needs pictures and backbone='{PIXELS}'; for features use 'mlp'."
            )
        if inputs.features is None and inputs.images is None:
            raise InputError("The encoder 'mlp' needs features; for items with none use 'table'.")
        mlp = networks.MLP(head, tuple(map(int, config.widths.split(","))))
        network = {"mlp": mlp, "cnn": networks.SmallCNN(head), "resnet20": networks.ResNet20(head)}[name]
        raw = cls(network, takes_images=name != "mlp")
        values = raw.values(inputs)
        shift = values.mean(axis=(0, 1, 2) if raw.takes_images else 0)
        return dataclasses.replace(raw, shift=shift, scale=float(np.std(values - shift)) or 1.0)

    def values(self, inputs: Inputs) -> Shaped[np.ndarray, "items ..."]:
        """What the module is called on: pictures from 0 to 1, features, or item numbers."""
        values = (
            inputs.images / np.float32(255)
            if self.takes_images and inputs.images is not None
            else inputs.vectors()
        )
        if values is None or isinstance(self.module, networks.EmbeddingTable):
            return np.arange(inputs.size)
        return ((values - self.shift) / self.scale).astype(np.float32)

    def init(self, key: PRNGKeyArray, values: Shaped[np.ndarray, "items ..."]) -> Variables:
        variables = _init(self.module, key, values[:1])
        if "params" not in variables:
            raise InputError("The encoder has no parameters to train; end it with a layer such as nn.Dense.")
        return variables

    def embed(
        self, variables: Variables, values: Shaped[np.ndarray, "items ..."]
    ) -> Float[np.ndarray, "items dim"]:
        embeddings = self._in_chunks(_embed, variables, values)
        if embeddings.ndim != 2:
            raise InputError(f"The encoder must give [items, dimension], not {list(embeddings.shape)}.")
        return embeddings

    def last_layer(
        self, variables: Variables, values: Shaped[np.ndarray, "items ..."]
    ) -> tuple[Float[np.ndarray, "items hidden"], Float[np.ndarray, "hidden dim"]]:
        """The last layer's input, and the kernel that makes the embedding from it, up to a shift.

        The kernel is fitted, so that it takes in whatever follows the layer: exactly, if that is linear.
        """
        hidden, embeddings = self._in_chunks(_hidden, variables, values), self.embed(variables, values)
        rows = slice(None, None, len(values) // _FITTED_ROWS + 1)
        centred = (part[rows] - part[rows].mean(axis=0, dtype=float) for part in (hidden, embeddings))
        return hidden, scipy.linalg.lstsq(*centred, cond=1e-6, lapack_driver="gelsy")[0].astype(np.float32)

    def _in_chunks(
        self, function: Callable[..., Array], variables: Variables, values: Shaped[np.ndarray, "items ..."]
    ) -> Shaped[np.ndarray, "items ..."]:
        size = min(bucket(len(values), least=64), _ITEMS_AT_ONCE)
        chunks = [padded(values[start : start + size], size) for start in range(0, len(values), size)]
        return np.concatenate([function(self.module, variables, chunk) for chunk in chunks])[: len(values)]

    def embed_new(self, variables: Variables, new: Inputs) -> Float[np.ndarray, "items dim"]:
        values = self.values(new)
        if values.ndim == 1:
            raise InputError("A free point per item says nothing of new items; give the study features.")
        return self.embed(variables, values)
