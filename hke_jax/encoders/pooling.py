"""How a sentence model makes one vector of its tokens, as its files for `sentence-transformers` say."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from hke_jax.encoders.hub import ModelFiles, UnsupportedError

Tokens = Float[Array, "batch tokens width"]
# For each text of a row, each token's place in it, counting from 1; 0 for the tokens of other texts.
Places = Int[Array, "batch texts tokens"]
Pooled = Float[Array, "batch texts width"]


def _average(tokens: Tokens, weights: Array, power: float = 1) -> Pooled:
    return weights.astype(tokens.dtype) @ tokens / weights.sum(-1, keepdims=True).clip(min=1) ** power


def _largest(tokens: Tokens, places: Places) -> Pooled:
    largest = jnp.where(places[..., None] > 0, tokens[:, None], -jnp.inf).max(-2)
    return jnp.where(places.any(-1, keepdims=True), largest, 0)


_MODES: dict[str, Callable[[Tokens, Places], Pooled]] = {
    "cls": lambda tokens, places: _average(tokens, places == 1),
    "max": _largest,
    "mean": lambda tokens, places: _average(tokens, places > 0),
    "mean_sqrt_len_tokens": lambda tokens, places: _average(tokens, places > 0, power=0.5),
    "weightedmean": _average,
    "lasttoken": lambda tokens, places: _average(tokens, places == places.max(-1)[..., None].clip(1)),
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

    def __call__(self, tokens: Tokens, places: Places) -> Pooled:
        return jnp.concatenate([_MODES[mode](tokens, places) for mode in self.modes], axis=-1)


def read_pooling(files: ModelFiles, has_prompt: bool = False) -> Pooling:
    try:
        listed = files.settings("modules.json") or [{"type": "Pooling", "path": "1_Pooling"}]
        modes, layers = Pooling()
        for module in listed:
            kind, config = module["type"].rpartition(".")[2], f"{module['path']}/config.json"
            if kind == "Pooling":
                settings = files.settings(config) or {"pooling_mode": "mean"}
                modes = _modes(settings)
                if has_prompt and not settings.get("include_prompt", True):
                    raise KeyError("include_prompt")
            elif kind == "Dense":
                activation = files.settings(config)["activation_function"]
                has_tanh = {"Tanh": True, "Identity": False}[activation.rpartition(".")[2]]
                layers += (Dense(module["path"], has_tanh),)
            elif kind not in ("Transformer", "Normalize"):
                raise KeyError(kind)
        return Pooling(modes, layers)
    except (KeyError, TypeError, AttributeError) as error:
        raise UnsupportedError(
            f"Cannot follow how {files.model} pools its tokens ({error}); {files.remedy}."
        ) from error


def _modes(config: dict[str, Any]) -> tuple[str, ...]:
    switched = [mode for switch, mode in _SWITCHES.items() if config.get(f"pooling_mode_{switch}")]
    named = config.get("pooling_mode") or switched
    modes = (named,) if isinstance(named, str) else tuple(named)
    if not modes or not set(modes) <= set(_MODES):
        raise KeyError(", ".join(modes) or "no mode that is known")
    return modes
