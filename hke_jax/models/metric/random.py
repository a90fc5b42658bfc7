"""Uniformly random questions: the baseline."""

import flax.linen as nn
from jaxtyping import PRNGKeyArray

from hke_jax.config import Config
from hke_jax.models.metric.learning import metric_learning
from hke_jax.models.sampling import draw_candidates
from hke_jax.models.strategy import Evidence, Request, State, Strategy, host_rng
from hke_jax.screens.answers import Triplets


def propose_at_random(key: PRNGKeyArray, state: State, evidence: Evidence, request: Request) -> Triplets:
    return draw_candidates(host_rng(key), request, request.askable, request.size)


def random_strategy(config: Config, encoder: nn.Module | None) -> Strategy:
    return metric_learning(config, encoder, propose_at_random, asks_by_node=False)
