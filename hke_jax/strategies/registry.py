"""Strategies by name."""

import flax.linen as nn

from hke_jax.config import ConfigLike, load_config
from hke_jax.errors import InputError
from hke_jax.strategies.base import Strategy
from hke_jax.strategies.decorrelated import decorrelated_strategy
from hke_jax.strategies.few_answers.strategy import few_answers_strategy
from hke_jax.strategies.paper import paper_strategy
from hke_jax.strategies.points import points_strategy
from hke_jax.strategies.random import random_strategy

_FACTORIES = {
    "default": few_answers_strategy,
    "paper": paper_strategy,
    "decorrelated": decorrelated_strategy,
    "points": points_strategy,
    "random": random_strategy,
}


def make_strategy(config: ConfigLike = "default", encoder: nn.Module | None = None) -> Strategy:
    """The strategy that a config names. Swap one of its functions with `_replace` to make your own."""
    config = load_config(config)
    if config.strategy not in _FACTORIES:
        raise InputError(
            f"The setting 'strategy' must be one of {', '.join(_FACTORIES)}, not {config.strategy!r}."
        )
    return _FACTORIES[config.strategy](config, encoder)
