"""Weighing changes to the leaves, and making them: merges, splits, and new leaves for strays."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from hke_jax.core.geometry import matmul
from hke_jax.models.concepts.pure.beliefs import SHORTLIST, Beliefs, pick
from hke_jax.models.concepts.pure.merges import merges_of, terms_of_checks, terms_of_triplets
from hke_jax.models.concepts.pure.placements import merge_log_ratio, whole_log_ratio
from hke_jax.models.concepts.pure.prior import votes_of
from hke_jax.models.concepts.pure.propagation import Flow
from hke_jax.models.concepts.pure.splits import TripletLifts, splits_of
from hke_jax.models.concepts.pure.state import Data, Info, Params, State

GRAINS = np.linspace(-8, 8, 33, dtype=np.float32)
# Bounds on the features' log odds that two groups are one concept. They alone never merge or split.
_MOST_FOR_MERGE, _LEAST_FOR_WHOLE, _MOST_FOR_WHOLE = 0.3, 0.0, 3.0
# The log-likelihood ratio against a leaf's cut at which another is tried.
_REFUTED = 1.0
_NEVER = -50.0
_OVERDUE = 1e3


def merge_odds(state: State) -> Float[Array, "leaves partners"]:
    grain = (state.grain[:, None] + state.grain[state.merges.partners]) / 2
    return jnp.minimum(state.merges.prior + grain, _MOST_FOR_MERGE) + state.merges.log_ratio


def split_odds(state: State) -> Float[Array, " leaves"]:
    splits = state.splits
    whole = jnp.clip(splits.prior + state.grain, _LEAST_FOR_WHOLE, _MOST_FOR_WHOLE) + splits.log_ratio
    return jnp.where(splits.stake > 0, -whole, _NEVER)


def _grain_fit(prior: Float[Array, "..."], log_ratio: Float[Array, "..."]) -> Float[Array, "... grains"]:
    """Each grain's log-likelihood, by the answers about whether two groups are one concept."""
    logit = prior[..., None] + GRAINS
    return jax.nn.softplus(logit + log_ratio[..., None]) - jax.nn.softplus(logit)


def _grains(fit: Float[Array, "leaves grains"], spread: ArrayLike) -> Float[Array, " leaves"]:
    """Each leaf's posterior mean grain, under a Student's t prior about a grain that all leaves share."""
    scatter = (1 + ((GRAINS[:, None] - GRAINS) / spread) ** 2) ** -2
    scatter /= scatter.sum(axis=1, keepdims=True)
    likelihood = jax.nn.softmax(fit)
    of_common = jnp.log(matmul(likelihood, scatter.T))
    by_others = jax.nn.softmax(of_common.sum(axis=0) - of_common - (GRAINS / spread) ** 2 / 2)
    posterior = likelihood * matmul(by_others, scatter)
    return matmul(posterior, GRAINS) / posterior.sum(axis=1)


def weighed(key: PRNGKeyArray, state: State, flow: Flow, data: Data, params: Params) -> State:
    """The state with new odds of merges and splits, and with the grain estimated from them."""
    (items, checks, triplets, placements, _), beliefs, capacity = data, state.beliefs, len(state.sizes)
    votes, of_checks = votes_of(items, beliefs, capacity), flow.checks.on(beliefs.leaves[checks.items])
    likelihoods = state.likelihoods(triplets, params)
    predictive = jnp.sum(likelihoods * flow.patterns, axis=1, keepdims=True).clip(1e-4)
    lifts = likelihoods / predictive * (triplets.items[:, :1] >= 0)
    terms = jax.tree.map(
        lambda *parts: jnp.concatenate([part.ravel() for part in parts]),
        terms_of_checks(beliefs, jnp.zeros_like(beliefs.prior).at[checks.items].add(of_checks)),
        terms_of_triplets(state.trees, flow.homes, flow.certainty, lifts),
    )
    noise = jax.random.uniform(key, (capacity + len(state.age),))
    stated = merge_log_ratio(placements.owners(votes.leaves[:, 0], capacity))
    merges = merges_of(items, votes, state.trees, terms, stated, params.lone_odds, noise[:capacity])
    heard = TripletLifts(triplets.items, flow.homes, flow.certainty, lifts)
    lean = state.splits.lean + 0.1 * (noise[capacity:] - 0.5)
    is_refuted = state.splits.log_ratio > _REFUTED
    splits = splits_of(items, votes, beliefs, lean, is_refuted, checks, of_checks, heard, params.lone_odds)

    stated = whole_log_ratio(placements, 2 * splits.origin + (splits.second > 0.5), capacity)
    splits = splits._replace(log_ratio=splits.log_ratio + stated)

    # Most pairs are on the lists of both their leaves.
    fit = state.grain_record + _grain_fit(merges.prior, merges.log_ratio).sum(axis=1) / 2
    grain = _grains(fit + _grain_fit(splits.prior, splits.log_ratio), params.grain_spread)
    return state._replace(merges=merges, splits=splits, grain=grain, centres=votes.centres, sizes=votes.sizes)


def _heirs(state: State, params: Params) -> tuple[Int[Array, " leaves"], Float[Array, "leaves grains"]]:
    """The leaf into which each merges, or itself; and each leaf's `grain_record` after those merges."""
    merges, slots = state.merges, jnp.arange(len(state.sizes))
    rank = state.sizes.astype(int) * len(slots) + slots
    odds = jnp.where(rank[merges.partners] > rank[:, None], merge_odds(state), -jnp.inf)
    best, merging = odds.argmax(axis=1), odds.max(axis=1) > params.merge_odds
    heir = jnp.where(merging, pick(merges.partners, best), slots)
    heir = jax.lax.fori_loop(0, 4, lambda _, heir: heir[heir], heir)
    fit = _grain_fit(pick(merges.prior, best), pick(merges.log_ratio, best)) * merging[:, None]
    return heir, jax.ops.segment_sum(state.grain_record * (state.sizes > 0)[:, None] + fit, heir, len(slots))


def _founders(state: State, allowed: Bool[Array, " items"]) -> Int[Array, " leaves"]:
    """For each leaf, the item ruled out of it that is likeliest to be novel; -1 if none is likely."""
    beliefs, origin, capacity = state.beliefs, state.splits.origin, len(state.sizes)
    is_stray = allowed & (state.sizes[beliefs.likeliest()[0]] > 1) & (beliefs.log_ratio.min(axis=1) < -1)
    novel = is_stray * beliefs.novel / beliefs.marginal
    is_best = (novel > 0.5) & (novel == jnp.zeros(capacity).at[origin].max(novel)[origin])
    return jnp.full(capacity, -1).at[origin].max(jnp.where(is_best, jnp.arange(len(origin)), -1))


def _moved(
    beliefs: Beliefs, moves: Bool[Array, " items"], place: Int[Array, " items"], target: Int[Array, " items"]
) -> Beliefs:
    """Puts `target` at `place` on some shortlists. Answers against the old leaf no longer count."""
    at = moves[:, None] & (jnp.arange(SHORTLIST) == place[:, None])
    prior = jnp.where(at, beliefs.prior.clip(1e-6), beliefs.prior)
    favoured = jnp.maximum(jnp.log(beliefs.marginal[:, None] / beliefs.prior.clip(1e-6)) + 2, 0)
    log_ratio = jnp.where(at & (beliefs.log_ratio < -1), favoured, beliefs.log_ratio)
    return beliefs._replace(
        leaves=jnp.where(at, target[:, None], beliefs.leaves), prior=prior, log_ratio=log_ratio
    )


def restructured(state: State, data: Data, params: Params) -> tuple[State, Int[Array, " leaves"], Info]:
    """Makes each change whose odds pass their threshold, one a leaf. Also returns each slot's source."""
    beliefs, origin, sizes, present = state.beliefs, state.splits.origin, state.sizes, data.items.present
    capacity, slots = len(sizes), jnp.arange(len(sizes))
    heir, record = _heirs(state, params)
    merging = heir != slots
    merged = merging.at[heir].max(merging)
    splitting = (split_odds(state) > params.split_odds) & ~merged
    founder = _founders(state, present & ~(merged | splitting)[origin])

    wanted = splitting | (founder >= 0)
    turn = jnp.cumsum(wanted) - 1
    wanted &= turn < jnp.sum(sizes == 0)
    child = jnp.where(wanted, jnp.argsort(sizes > 0, stable=True)[turn], capacity)
    leaving = jnp.where(
        splitting[origin], state.splits.second > 0.5, founder[origin] == jnp.arange(len(origin))
    )
    place = jnp.argmax(beliefs.leaves == origin[:, None], axis=1)
    beliefs = beliefs._replace(leaves=heir[beliefs.leaves], prior=beliefs.prior * (sizes > 0)[beliefs.leaves])
    state = state._replace(
        beliefs=_moved(beliefs, wanted[origin] & leaving & present, place, child[origin]),
        age=jnp.where((merged | wanted)[origin], _OVERDUE, state.age),
        grain_record=record,
    )
    info = Info(merging.sum(), jnp.sum(wanted & splitting), jnp.sum(wanted & ~splitting))
    return state, slots.at[child].set(slots, mode="drop"), info


def reseated(state: State, home: Int[Array, " items"]) -> State:
    """With each item surely in this leaf, if that is not yet its likeliest. -1 leaves an item as it is."""
    beliefs = state.beliefs
    moves = (home >= 0) & (home != beliefs.likeliest()[0])
    first = jnp.arange(SHORTLIST) == 0
    there = Beliefs(jnp.where(first, home[:, None], beliefs.leaves), 1.0 * first, *jnp.zeros(3))
    beliefs = jax.tree.map(
        lambda new, old: jnp.where(moves.reshape(-1, *[1] * (old.ndim - 1)), new, old), there, beliefs
    )
    return state._replace(beliefs=beliefs, age=jnp.where(moves, _OVERDUE, state.age))
