"""Uniformly random questions: the baseline."""

import flax.linen as nn
from jaxtyping import PRNGKeyArray

from hke_jax.config import Config
from hke_jax.data.answers import Triplets
from hke_jax.strategies.base import Evidence, Request, State, Strategy, host_rng
from hke_jax.strategies.metric_learning import metric_learning
from hke_jax.strategies.sampling import draw_candidates


def propose_at_random(key: PRNGKeyArray, state: State, evidence: Evidence, request: Request) -> Triplets:
    return draw_candidates(host_rng(key), request, request.askable, request.size)


def random_strategy(config: Config, encoder: nn.Module | None) -> Strategy:
    return metric_learning(config, encoder, propose_at_random, asks_by_node=False)
