"""The default strategy: a contest between the model of concepts and the smooth model."""

import flax.linen as nn

from hke_jax.config import Config
from hke_jax.core.concepts.state import Params
from hke_jax.core.concepts.trees import TreeParams
from hke_jax.strategies.base import Strategy
from hke_jax.strategies.few_answers.concepts_strategy import concepts_strategy
from hke_jax.strategies.few_answers.contest import contest
from hke_jax.strategies.few_answers.own_encoder import with_encoder
from hke_jax.strategies.few_answers.personal import personalised
from hke_jax.strategies.few_answers.smooth_strategy import smooth_strategy
from hke_jax.training.posterior import SmoothParams


def _concepts_params(config: Config) -> Params:
    settings = {name: getattr(config, name) for name in Params._fields if name != "tree"}
    return Params(
        **settings, tree=TreeParams(*(getattr(config, f"tree_{name}") for name in TreeParams._fields))
    )


def few_answers_strategy(config: Config, module: nn.Module | None) -> Strategy:
    smooth_params = SmoothParams(*(getattr(config, f"smooth_{name}") for name in SmoothParams._fields))
    concepts = concepts_strategy(_concepts_params(config), config.dimension)
    smooth = smooth_strategy(smooth_params, config.dimension)
    strategy = personalised(contest(concepts, smooth), smooth_params)
    return strategy if module is None else with_encoder(strategy, config, module)
