"""The active selection of Yin et al.: propose in each node, and reject what similar answers predict."""

import functools
import math
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from hke_jax.config import Config
from hke_jax.core.dirichlet import dirichlet_belief, dirichlet_mean, dirichlet_variance
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.metric.learning import MetricState, metric_learning
from hke_jax.models.metric.random import propose_at_random
from hke_jax.models.padding import bucket, padded
from hke_jax.models.sampling import draw_candidates
from hke_jax.models.strategy import Evidence, Request, Strategy, host_rng
from hke_jax.screens.answers import Triplets

_QUESTIONS_AT_ONCE = 512


@jax.jit
def _certainty_and_variance(*arguments: Any) -> tuple[Float[Array, " rows"], Float[Array, " rows"]]:
    belief = dirichlet_belief(*arguments)
    return dirichlet_mean(belief).max(axis=1), dirichlet_variance(belief).sum(axis=1)


def node_proposals(
    rng: np.random.Generator, tree: Tree, request: Request, levels: int, per_node: int
) -> Triplets:
    """Allowed questions, drawn uniformly inside each node of the top levels, in random order."""
    members = [
        tree.common_node(tree.node_of_item, node) == node for node in np.flatnonzero(tree.depth < levels)
    ]
    drawn = np.concatenate([draw_candidates(rng, request, among, per_node) for among in members])
    return rng.permutation(drawn[request.allows(drawn)])


def rank_proposals(config: Config, state: MetricState, proposals: Triplets, answered: Triplets) -> Triplets:
    """Accepted proposals by falling variance; then the rejected ones, the least foreseeable first."""
    size = bucket(len(answered), least=1024)
    told = padded(answered, size), np.arange(size) < len(answered)
    chunks = padded(proposals, (len(proposals) // _QUESTIONS_AT_ONCE + 1) * _QUESTIONS_AT_ONCE)
    scored = [
        _certainty_and_variance(state.embeddings, state.node_of_item, chunk, *told)
        for chunk in chunks.reshape(-1, _QUESTIONS_AT_ONCE, 3)
    ]
    certainty, variance = np.concatenate(scored, axis=1)[:, : len(proposals)]
    rejected = (certainty > config.max_expected) | (variance < config.min_variance)
    return proposals[np.lexsort([np.where(rejected, certainty, -variance), rejected])]


def spread_over_items(ranked: Triplets, size: int, items: int) -> Triplets:
    """The best questions that show no item more than its share, the share growing until there are enough.

    The variance is highest for whole groups of proposals at once, mostly in small nodes. Taken as ranked, a
    round would ask about the same few items over and over.
    """
    shown, taken = [0] * items, np.zeros(len(ranked), bool)
    rows = ranked.tolist()
    order: list[int] = []
    share = math.ceil(3 * size / items) + 1
    while len(order) < min(size, len(ranked)):
        for row in np.flatnonzero(~taken).tolist():
            if all(shown[item] < share for item in rows[row]):
                taken[row] = True
                order.append(row)
                for item in rows[row]:
                    shown[item] += 1
        share += 1
    return ranked[order[:size]]


def propose_in_nodes(
    config: Config, key: PRNGKeyArray, state: MetricState, evidence: Evidence, request: Request
) -> Triplets:
    answers = evidence.answers
    if answers.size < config.first_round:
        return propose_at_random(key, state, evidence, request)
    proposals = node_proposals(
        host_rng(key), state.guide, request, config.proposal_levels, config.proposals_per_node
    )
    if request.anchored:
        # The belief is over odd-one-out answers, and cannot predict an anchored one.
        return proposals
    ranked = rank_proposals(config, state, proposals, answers.triplets[~answers.anchored])
    return spread_over_items(ranked, request.size, len(request.askable))


def paper_strategy(config: Config, encoder: nn.Module | None) -> Strategy:
    return metric_learning(config, encoder, functools.partial(propose_in_nodes, config), asks_by_node=True)
