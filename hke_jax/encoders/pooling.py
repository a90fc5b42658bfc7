"""How a sentence model makes one vector of its tokens, as its files for `sentence-transformers` say."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from hke_jax.encoders.hub import ModelFiles, UnreachableError
from hke_jax.errors import InputError

Tokens = Float[Array, "batch tokens width"]
Mask = Bool[Array, "batch tokens 1"]


def _weighted_mean(tokens: Tokens, mask: Mask) -> Float[Array, "batch width"]:
    weights = mask * jnp.arange(1, mask.shape[1] + 1)[:, None]
    return (tokens * weights).sum(1) / weights.sum(1)


_MODES: dict[str, Callable[[Tokens, Mask], Float[Array, "batch width"]]] = {
    "cls": lambda tokens, mask: tokens[:, 0],
    "max": lambda tokens, mask: tokens.max(1, where=mask, initial=-jnp.inf),
    "mean": lambda tokens, mask: tokens.mean(1, where=mask),
    "mean_sqrt_len_tokens": lambda tokens, mask: tokens.sum(1, where=mask) / jnp.sqrt(mask.sum(1)),
    "weightedmean": _weighted_mean,
    "lasttoken": lambda tokens, mask: jnp.take_along_axis(tokens, mask.sum(1, keepdims=True) - 1, 1)[:, 0],
}
# Older files have a switch for each mode. Several are joined in this order.
_SWITCHES = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}


class Dense(NamedTuple):
    """A layer after the pooling."""

    folder: str
    has_tanh: bool


class Pooling(NamedTuple):
    """Without files that say otherwise, the mean."""

    modes: tuple[str, ...] = ("mean",)
    layers: tuple[Dense, ...] = ()

    def __call__(self, tokens: Tokens, mask: Bool[Array, "batch tokens"]) -> Float[Array, "batch pooled"]:
        mask = mask.at[:, 0].set(True)[..., None]  # A text may have no token at all.
        return jnp.concatenate([_MODES[mode](tokens, mask) for mode in self.modes], axis=1)


def read_pooling(files: ModelFiles) -> Pooling | None:
    """None if the hub cannot be reached to say."""
    try:
        listed = _json(files, "modules.json") or [{"type": "Pooling", "path": "1_Pooling"}]
        modes, layers = Pooling()
        for module in listed:
            kind, config = module["type"].rpartition(".")[2], f"{module['path']}/config.json"
            if kind == "Pooling":
                modes = _modes(_json(files, config) or {"pooling_mode": "mean"})
            elif kind == "Dense":
                activation = json.loads(files.file(config).read_bytes())["activation_function"]
                has_tanh = {"Tanh": True, "Identity": False}[activation.rpartition(".")[2]]
                layers += (Dense(module["path"], has_tanh),)
            elif kind not in ("Transformer", "Normalize"):
                raise KeyError(kind)
        return Pooling(modes, layers)
    except UnreachableError:
        return None
    except (KeyError, TypeError, AttributeError, json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"Cannot follow how {files.model} pools its tokens ({error}); {files.remedy}."
        ) from error


def _json(files: ModelFiles, name: str) -> Any:
    path = files.optional_file(name)
    return path and json.loads(path.read_bytes())


def _modes(config: dict[str, Any]) -> tuple[str, ...]:
    switched = [mode for switch, mode in _SWITCHES.items() if config.get(f"pooling_mode_{switch}")]
    named = config.get("pooling_mode") or switched
    modes = (named,) if isinstance(named, str) else tuple(named)
    if not modes or not set(modes) <= set(_MODES):
        raise KeyError(", ".join(modes) or "no mode that is known")
    return modes
