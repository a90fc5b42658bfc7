"""The batches of Kumari et al.: questions that are uncertain, and unlike each other."""

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Float, PRNGKeyArray

from hke_jax import devices
from hke_jax.config import Config
from hke_jax.core.badge import select_badge
from hke_jax.core.candidates import candidate_entropies
from hke_jax.core.selection import decorrelate
from hke_jax.models.metric.learning import MetricState, metric_learning
from hke_jax.models.metric.paper import propose_in_nodes
from hke_jax.models.metric.random import propose_at_random
from hke_jax.models.padding import bucket, padded
from hke_jax.models.sampling import draw_candidates
from hke_jax.models.strategy import Evidence, Request, Strategy, host_rng
from hke_jax.screens.answers import Triplets

_PROPOSALS_A_QUESTION = 3

_entropies = jax.jit(candidate_entropies, static_argnames=("squared", "anchored", "mesh"))
_decorrelate = jax.jit(decorrelate, static_argnames=("size", "distance", "squared", "anchored"))
_badge = jax.jit(select_badge, static_argnames=("size", "squared", "anchored"))


def _last_layer(
    config: Config, state: MetricState, evidence: Evidence
) -> tuple[Float[np.ndarray, "items hidden"], Float[np.ndarray, "hidden dim"]]:
    if config.selection in ("gradient", "badge"):
        encoder, values = evidence.items
        return encoder.last_layer(state.variables, values)
    return state.embeddings, np.eye(state.embeddings.shape[1], dtype=np.float32)


def select(
    key: PRNGKeyArray,
    config: Config,
    state: MetricState,
    evidence: Evidence,
    candidates: Triplets,
    request: Request,
) -> Triplets:
    """The best candidates by the config's `selection`, best first."""
    size = min(request.size, len(candidates))
    options = {"squared": config.squared_entropy, "anchored": request.anchored}
    if config.selection == "random" or not size:
        return host_rng(key).permutation(candidates)[:size]

    rows = padded(candidates, bucket(len(candidates)))
    if config.selection == "badge":
        mask, count = np.arange(len(rows)) < len(candidates), min(bucket(size, least=8), len(rows))
        return rows[
            np.asarray(_badge(key, *_last_layer(config, state, evidence), rows, count, mask=mask, **options))[
                :size
            ]
        ]
    entropies = _entropies(state.embeddings, rows, config.mu, mesh=devices.mesh(), **options)
    entropies = np.asarray(entropies)[: len(candidates)]
    ranked = np.argsort(-entropies, kind="stable")
    if config.selection == "uncertainty":
        return candidates[ranked[:size]]
    kept = ranked[: round(config.shortlist * size)]
    rows, entropies = (padded(each[kept], bucket(len(kept), least=16)) for each in (candidates, entropies))
    order = _decorrelate(
        *_last_layer(config, state, evidence),
        rows,
        entropies,
        np.arange(len(rows)) < len(kept),
        min(bucket(size, least=8), len(rows)),
        config.selection,
        config.mu,
        **options,
    )
    return rows[np.asarray(order)[:size]]


def decorrelated_strategy(config: Config, encoder: nn.Module | None) -> Strategy:
    def propose(key: PRNGKeyArray, state: MetricState, evidence: Evidence, request: Request) -> Triplets:
        if evidence.answers.size < config.first_round:
            return propose_at_random(key, state, evidence, request)
        draw_key, select_key = jax.random.split(key)
        if config.proposals == "nodes":
            wider = request._replace(size=_PROPOSALS_A_QUESTION * request.size)
            candidates = propose_in_nodes(config, draw_key, state, evidence, wider)
        else:
            count = max(config.candidates, _PROPOSALS_A_QUESTION * request.size)
            candidates = draw_candidates(host_rng(draw_key), request, request.askable, count)
        return select(select_key, config, state, evidence, candidates[request.allows(candidates)], request)

    return metric_learning(config, encoder, propose, asks_by_node=config.proposals == "nodes")
