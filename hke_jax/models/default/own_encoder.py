"""A user's encoder as the embedding, trained on the answers and on more that the tree would give."""

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Float

from hke_jax.config import Config
from hke_jax.data.inputs import Inputs
from hke_jax.models.metric.encoder import Encoder, Variables
from hke_jax.models.metric.fit import Recipe, fit
from hke_jax.models.sampling import draw_triplets
from hke_jax.models.strategy import Evidence, State, Strategy
from hke_jax.models.views import Remembered
from hke_jax.screens.answers import Answers, in_answer_order

_TREE_ANSWERS = 4096


def with_encoder(strategy: Strategy, config: Config, module: nn.Module) -> Strategy:
    @Remembered
    def trained(state: State, evidence: Evidence) -> tuple[Encoder, Variables]:
        encoder, tree = Encoder.build(config, evidence.items.inputs, module), strategy.tree(state, evidence)
        values = encoder.values(evidence.items.inputs)
        drawn = draw_triplets(np.random.default_rng(0), np.arange(len(values)), _TREE_ANSWERS)
        depths = tree.without(tree.suggested).pair_depths(drawn)
        decided = in_answer_order(drawn, depths.argmax(axis=1), False)[np.ptp(depths, axis=1) > 0]
        answers = Answers.joined([evidence.answers, Answers.of(decided)])
        key, margins = jax.random.key(0), np.full(answers.size, config.margin)
        variables = encoder.init(key, values)
        return encoder, fit(key, module, variables, values, answers, margins, Recipe.of(config))

    def embed(state: State, evidence: Evidence, new: Inputs | None) -> Float[np.ndarray, "items dim"]:
        encoder, variables = trained(state, evidence)
        if new is None:
            return encoder.embed(variables, encoder.values(evidence.items.inputs))
        return encoder.embed_new(variables, new)

    return strategy._replace(embed=embed, redrawn=None)
