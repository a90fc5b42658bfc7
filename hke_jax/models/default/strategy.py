"""The default strategy: the model of concepts, or the smooth model where that predicts better."""

import flax.linen as nn

from hke_jax.config import Config
from hke_jax.models.concepts.state import Params
from hke_jax.models.concepts.strategy import concepts_strategy
from hke_jax.models.concepts.trees.posterior import TreeParams
from hke_jax.models.default.personal import personalised
from hke_jax.models.default.selection import either_model
from hke_jax.models.smooth.posterior import SmoothParams
from hke_jax.models.smooth.strategy import smooth_strategy
from hke_jax.models.strategy import Strategy


def _concepts_params(config: Config) -> Params:
    settings = {name: getattr(config, name) for name in Params._fields if name != "tree"}
    return Params(
        **settings, tree=TreeParams(*(getattr(config, f"tree_{name}") for name in TreeParams._fields))
    )


def few_answers_strategy(config: Config, module: nn.Module | None) -> Strategy:
    smooth_params = SmoothParams(*(getattr(config, f"smooth_{name}") for name in SmoothParams._fields))
    concepts = concepts_strategy(_concepts_params(config), config.dimension)
    smooth = smooth_strategy(smooth_params, config.dimension)
    strategy = personalised(either_model(concepts, smooth), smooth_params)
    if module is None:
        return strategy
    from hke_jax.models.default.own_encoder import with_encoder  # It loads Optax.

    return with_encoder(strategy, config, module)
