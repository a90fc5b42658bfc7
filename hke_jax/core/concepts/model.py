"""The model of concepts: items in leaves, leaves in a tree, and a participant who sometimes lapses."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hke_jax.core.concepts import trees as tree_model
from hke_jax.core.concepts.beliefs import SHORTLIST, Beliefs, Messages, pick
from hke_jax.core.concepts.checks import EXAMPLES, Checks, check_messages
from hke_jax.core.concepts.merges import PARTNERS, Merges, Terms, change_by_merge, merges_of, terms_of_checks
from hke_jax.core.concepts.prior import Items, leaf_logits, leaf_scores, refitted, shortlisted, votes_of
from hke_jax.core.concepts.splits import Splits, splits_of
from hke_jax.core.concepts.trees import TreeParams, Trees
from hke_jax.core.concepts.triplets import (
    FIRST,
    SECOND,
    Triplets,
    answer_table,
    pattern_likelihoods,
    pattern_probabilities,
    triplet_messages,
)

_ROWS_A_PASS = 8192
_PASSES = 3
_CHUNK = 128
_LAPSES = np.geomspace(0.003, 0.9, 32, dtype=np.float32)
_GRAINS = np.linspace(-8, 8, 33, dtype=np.float32)


class Params(NamedTuple):
    vote: float = 1.2
    confirmed: float = 1.0
    nearness: float = 4.2
    size: float = -0.2
    novelty: float = -1.5
    spread: float = 1.0
    trust: float = 1.0
    hold: float = 0.0
    lapse: float = 0.04
    least_lapse: float = 0.02
    grain_spread: float = 1.5
    sibling_odds: float = 0.1
    merge_odds: float = 1.5
    split_odds: float = 1.0
    split_bias: float = 0.5
    second: float = 1.5
    c0: float = 0.3
    c1: float = 0.0
    c2: float = 3.0
    indirect: float = 0.0
    before: int = 2
    after: int = 2
    birth: float = 0.5
    tree: TreeParams = TreeParams()


class Data(NamedTuple):
    items: Items
    checks: Checks
    triplets: Triplets


class State(NamedTuple):
    beliefs: Beliefs
    trees: Trees
    merges: Merges
    splits: Splits
    centres: Float[Array, "leaves dim"]
    sizes: Float[Array, " leaves"]
    weights: Float[Array, " 5"]
    lapse: Float[Array, ""]
    grain: Float[Array, ""]
    grain_record: Float[Array, " grains"]
    age: Float[Array, " items"]
    caps: Array


class Info(NamedTuple):
    merges: Int[Array, ""]
    splits: Int[Array, ""]
    births: Int[Array, ""]


class _Flow(NamedTuple):
    """Belief propagation's messages, and what the last pass found."""

    checks: Messages
    triplets: Messages
    homes: Int[Array, "triplets 3"]
    certainty: Float[Array, "triplets 3"]
    patterns: Float[Array, "triplets 5"]
    member: Array
    backed: Array


def _mean_weights(params: Params) -> Float[Array, " 5"]:
    return jnp.array([params.vote, params.confirmed, params.nearness, params.size, params.novelty], float)


def init(key: PRNGKeyArray, items: Items, groups: Int[Array, " items"], capacity: int, params: Params) -> State:
    count = len(groups)
    leaves = (groups[:, None] + jnp.arange(SHORTLIST)) % capacity
    prior = jnp.zeros((count, SHORTLIST)).at[:, 0].set(jnp.where(groups >= 0, 0.9, 1e-3))
    beliefs = Beliefs(leaves, prior, jnp.full(count, 0.1), jnp.full(count, 0.1), jnp.zeros_like(prior))
    votes = votes_of(items, beliefs, capacity, params.trust)
    tree_key, lean_key = jax.random.split(key)
    pairs, by_leaf = jnp.zeros((capacity, PARTNERS)), jnp.zeros(capacity)
    return State(
        beliefs,
        tree_model.init(tree_key, votes.centres, votes.sizes > 0, params.tree),
        Merges(pairs.astype(int), pairs, pairs, pairs),
        Splits(leaves[:, 0], jax.random.normal(lean_key, (count,)), jnp.zeros(count), *[by_leaf] * 4),
        votes.centres,
        votes.sizes,
        _mean_weights(params),
        jnp.asarray(params.lapse, float),
        jnp.zeros(()),
        jnp.zeros(len(_GRAINS)),
        jnp.ones(count),
        jnp.array([params.c0, params.c1, params.c2]),
    )


def _heard(data: Data, beliefs: Beliefs, flow: _Flow) -> tuple[Array, Array]:
    return flow.checks.on(beliefs.leaves[data.checks.items]), flow.triplets.on(beliefs.leaves[data.triplets.items])


def _cavities(beliefs: Beliefs, shown: Array, heard: Array) -> Beliefs:
    own = beliefs.take(shown)
    return own._replace(evidence=own.evidence - heard)


def _on_rows_in_use(function: Callable[..., Any], shown: Int[Array, "rows positions"], *columns: Any) -> Any:
    """`function(*columns)`, a chunk of rows at a time. The padding after them costs nothing, and gets zeros."""

    def on_chunk(number: int) -> Any:
        return function(*jax.tree.map(lambda rows: jax.lax.dynamic_slice_in_dim(rows, number * _CHUNK, _CHUNK), columns))

    def add(number: int, results: Any) -> Any:
        return jax.tree.map(lambda rows, new: jax.lax.dynamic_update_slice_in_dim(rows, new, number * _CHUNK, 0), results, on_chunk(number))

    blank = jax.tree.map(lambda like: jnp.zeros((len(shown), *like.shape[1:]), like.dtype), jax.eval_shape(on_chunk, 0))
    return jax.lax.fori_loop(0, (jnp.sum(shown[:, 0] >= 0) + _CHUNK - 1) // _CHUNK, add, blank)


def _lapse(data: Data, member: Array, backed: Array, patterns: Array, params: Params) -> Array:
    agrees = jnp.where(data.checks.marked, 1 - member, member).ravel()
    weight = (backed * (data.checks.items >= 0)).ravel()
    fit = jnp.log(agrees * (1 - _LAPSES[:, None]) + _LAPSES[:, None] / 2) @ weight
    triplets = data.triplets
    exact, guess = (jnp.sum(patterns * pattern_likelihoods(triplets, lapse), axis=1) for lapse in (0.0, 1.0))
    fit += jnp.log(exact * (1 - _LAPSES[:, None]) + guess * _LAPSES[:, None] + 1e-9) @ (1.0 * (triplets.items[:, 0] >= 0))
    return jax.nn.softmax(fit + jnp.log(_LAPSES) + jnp.log1p(-_LAPSES) / params.lapse) @ _LAPSES


def _with_evidence(beliefs: Beliefs, flow: _Flow, data: Data) -> Beliefs:
    of_checks, of_triplets = _heard(data, beliefs, flow)
    evidence = jnp.zeros_like(beliefs.prior).at[data.checks.items].add(of_checks)
    return beliefs._replace(evidence=evidence.at[data.triplets.items].add(of_triplets))


def _propagate(state: State, flow: _Flow, data: Data, params: Params) -> tuple[State, _Flow]:
    _, checks, triplets = data
    beliefs, lapse = state.beliefs, jnp.maximum(state.lapse, params.least_lapse)
    of_checks, of_triplets = _heard(data, beliefs, flow)
    cavities = _cavities(beliefs, checks.items, of_checks)
    from_checks, member = _on_rows_in_use(lambda *rows: check_messages(*rows, lapse), checks.items, checks, cavities)
    backed = 1 - jnp.exp(-jnp.abs(cavities.evidence).max(axis=-1))
    cavities = _cavities(beliefs, triplets.items, of_triplets)
    from_triplets, patterns = _on_rows_in_use(
        functools.partial(triplet_messages, state.trees), triplets.items, pattern_likelihoods(triplets, lapse), cavities
    )
    flow = _Flow(from_checks, from_triplets, *cavities.likeliest(), patterns, member, backed)
    return state._replace(beliefs=_with_evidence(beliefs, flow, data)), flow


def _pass(state: State, flow: _Flow, data: Data, params: Params, sweeps) -> tuple[State, _Flow]:
    items, checks, triplets = data
    count, capacity = len(items.present), len(state.sizes)
    state, flow = jax.lax.fori_loop(0, sweeps, lambda _, carry: _propagate(*carry, data, params), (state, flow))
    votes = votes_of(items, state.beliefs, capacity, params.trust)
    rows = jnp.arange(count)
    if count > _ROWS_A_PASS:
        rows = jax.lax.top_k(state.age * (1.05 - votes.shares[:, 0]) * items.present, _ROWS_A_PASS)[1]
    row_of_item = jnp.full(count, count).at[rows].set(jnp.arange(len(rows)))
    evidence = jnp.zeros((len(rows), capacity))
    for shown, messages in ((checks.items, flow.checks), (triplets.items, flow.triplets)):
        evidence = evidence.at[row_of_item[shown][..., None], messages.leaves].add(messages.values, mode="drop")
    fresh, gradients = shortlisted(items, votes, rows, evidence, state.weights, params.hold)
    spread = params.spread * jnp.array([0.3, 0.3, 1.0, 0.3, 1.0])
    weights = refitted(state.weights, fresh, gradients, _mean_weights(params), spread)
    return state._replace(
        beliefs=jax.tree.map(lambda old, new: old.at[rows].set(new), state.beliefs, fresh),
        weights=(weights + state.weights) / 2,
        lapse=_lapse(data, flow.member, flow.backed, flow.patterns, params),
        age=(state.age + 1).at[rows].set(1),
    ), flow


def _grain_fit(prior: Array, evidence: Array) -> Float[Array, "grains ..."]:
    logit = prior + _GRAINS.reshape(-1, *[1] * prior.ndim)
    return jax.nn.softplus(logit + evidence) - jax.nn.softplus(logit)


def _weigh(key: PRNGKeyArray, state: State, flow: _Flow, data: Data, params: Params) -> State:
    items, checks, triplets = data
    beliefs, capacity = state.beliefs, len(state.sizes)
    votes = votes_of(items, beliefs, capacity, params.trust)
    of_checks = flow.checks.on(beliefs.leaves[checks.items])
    likelihoods = pattern_likelihoods(triplets, jnp.maximum(state.lapse, params.least_lapse))
    lifts = likelihoods / jnp.sum(likelihoods * flow.patterns, axis=1, keepdims=True).clip(1e-4) * (triplets.items[:, :1] >= 0)
    change = change_by_merge(flow.homes, flow.certainty, pattern_probabilities(state.trees, *flow.homes.T))
    values = jnp.log(jnp.maximum(1 + jnp.sum(change * lifts[:, None], axis=-1), 0.02))
    repeats = (flow.homes == flow.homes[:, FIRST]) | (flow.homes == flow.homes[:, SECOND])
    values = jnp.where(repeats, values, jnp.minimum(values, params.indirect))
    terms = jax.tree.map(
        lambda *parts: jnp.concatenate([part.ravel() for part in parts]),
        terms_of_checks(beliefs, jnp.zeros_like(beliefs.prior).at[checks.items].add(of_checks)),
        Terms(flow.homes[:, FIRST], flow.homes[:, SECOND], values),
    )
    noise = jax.random.uniform(key, (capacity + len(state.age),))
    merges = merges_of(items, votes, state.trees, terms, state.grain, params.sibling_odds, 100 * noise[:capacity])
    lean = state.splits.lean + 0.1 * (noise[capacity:] - 0.5)
    splits = splits_of(items, votes, beliefs, lean, checks, of_checks, (triplets.items, flow.homes, flow.certainty, lifts))
    splits = splits._replace(prior=splits.prior + params.split_bias, evidence=splits.evidence + jnp.maximum(splits.strongest - params.second, 0))
    several = jnp.minimum(votes.sizes[:, None], votes.sizes[merges.partners]) > 1
    merges = merges._replace(evidence=merges.evidence - several * jnp.maximum(merges.strongest - params.second, 0))
    fit = state.grain_record + _grain_fit(merges.prior, merges.evidence).sum(axis=(1, 2)) / 2
    fit += _grain_fit(splits.prior, splits.evidence).sum(axis=1)
    grain = jax.nn.softmax(fit - (_GRAINS / params.grain_spread) ** 2 / 2) @ _GRAINS
    return state._replace(merges=merges, splits=splits, grain=grain, centres=votes.centres, sizes=votes.sizes)


def merge_odds(state: State) -> Array:
    return jnp.minimum(state.merges.prior + state.grain, state.caps[0]) + state.merges.evidence


def split_odds(state: State) -> Array:
    splits = state.splits
    return jnp.where(splits.stake > 0, -jnp.clip(splits.prior + state.grain, -state.caps[1], state.caps[2]) - splits.evidence, -50)


def _moved(beliefs: Beliefs, moves: Bool[Array, " items"], place: Array, target: Array) -> Beliefs:
    """Renames one entry of some shortlists, and makes it the likeliest."""
    at = moves[:, None] & (jnp.arange(SHORTLIST) == place[:, None])
    best = jnp.maximum(jnp.log(beliefs.marginal)[:, None] + 2 - jnp.log(beliefs.prior.clip(1e-6)), 0)
    return beliefs._replace(
        leaves=jnp.where(at, target[:, None], beliefs.leaves),
        prior=jnp.where(at, beliefs.prior.clip(1e-6), beliefs.prior),
        evidence=jnp.where(at & (beliefs.evidence < -1), best, beliefs.evidence),
    )


def _restructure(state: State, data: Data, params: Params) -> tuple[State, Array, Array, Info]:
    merges, splits, sizes, beliefs = state.merges, state.splits, state.sizes, state.beliefs
    capacity, slots, present = len(sizes), jnp.arange(len(sizes)), data.items.present
    odds = merge_odds(state)
    rank = sizes * capacity + slots
    odds = jnp.where(rank[merges.partners] > rank[:, None], odds, -jnp.inf)
    best = odds.argmax(axis=1)
    merging = odds.max(axis=1) > params.merge_odds
    heir = jnp.where(merging, pick(merges.partners, best), slots)
    record = _grain_fit(pick(merges.prior, best), pick(merges.evidence, best)) @ merging.astype(float)
    heir = jax.lax.fori_loop(0, 4, lambda _, heir: heir[heir], heir)
    touched = jnp.zeros(capacity, bool).at[heir].max(merging) | merging

    splitting = (split_odds(state) > params.split_odds) & ~touched
    home, _ = beliefs.likeliest()
    stray = jnp.where(present & ~(touched | splitting)[splits.origin] & (sizes[home] > 1) & (beliefs.evidence.min(axis=1) < -1), beliefs.novel / beliefs.marginal, 0)
    worst = jnp.zeros(capacity).at[splits.origin].max(stray)
    founder = jnp.full(capacity, -1).at[splits.origin].max(jnp.where(stray == worst[splits.origin], jnp.arange(len(home)), -1))
    founding = worst > params.birth

    wanted = splitting | founding
    free = jnp.argsort(sizes > 0, stable=True)
    turn = jnp.cumsum(wanted) - 1
    wanted &= turn < jnp.sum(sizes == 0)
    child = jnp.where(wanted, free[turn], capacity)
    born = jnp.zeros(capacity, bool).at[child].set(True, mode="drop")
    host = slots.at[child].set(slots, mode="drop")

    origin = splits.origin
    moves = wanted[origin] & jnp.where(splitting[origin], splits.second > 0.5, founder[origin] == jnp.arange(len(home)))
    place = jnp.argmax(beliefs.leaves == origin[:, None], axis=1)
    beliefs = beliefs._replace(leaves=heir[beliefs.leaves], prior=beliefs.prior * (sizes > 0)[beliefs.leaves])
    beliefs = _moved(beliefs, moves & present, place, child[origin])
    age = jnp.where((touched | wanted)[origin], 1e3, state.age)
    info = Info(merging.sum(), jnp.sum(splitting & wanted), jnp.sum(founding & wanted))
    return state._replace(beliefs=beliefs, age=age, grain_record=state.grain_record + record), born, host, info


def step(key: PRNGKeyArray, state: State, data: Data, params: Params) -> tuple[State, Info]:
    checks, triplets = data.checks, data.triplets
    (c, width), t = checks.items.shape, len(triplets.items)
    silent = _Flow(
        Messages(jnp.zeros((c, 1, width + EXAMPLES), int), jnp.zeros((c, width, width + EXAMPLES))),
        Messages(jnp.zeros((t, 3, SHORTLIST + 2), int), jnp.zeros((t, 3, SHORTLIST + 2))),
        jnp.zeros((t, 3), int),
        jnp.zeros((t, 3)),
        jnp.zeros((t, 5)),
        jnp.zeros((c, width)),
        jnp.zeros((c, width)),
    )
    weigh_key, tree_key = jax.random.split(key)

    def revise(state: State, flow: _Flow) -> tuple[State, Info]:
        state, born, host, info = _restructure(state, data, params)
        likelihoods = pattern_likelihoods(triplets, jnp.maximum(state.lapse, params.least_lapse))[:, :4]
        sure = flow.certainty.prod(axis=1, keepdims=True)
        rows = jnp.log(sure * likelihoods + (1 - sure) * likelihoods.mean(axis=1, keepdims=True))
        votes = votes_of(data.items, state.beliefs, len(born), params.trust)
        trees = tree_model.place_beside(state.trees, born, host)
        trees = tree_model.step(tree_key, trees, flow.homes, rows, votes.centres, votes.sizes > 0, params.tree)
        return state._replace(trees=trees), info

    def phase(number: int, carry: tuple[State, Info]) -> tuple[State, Info]:
        state, info = carry
        state, flow = jax.lax.fori_loop(0, jnp.where(number, params.after, params.before), lambda turn, carry: _pass(*carry, data, params, jnp.where(turn, 1, 2)), (state, silent))
        state = _weigh(weigh_key, state, flow, data, params)
        return jax.lax.cond(number == 0, revise, lambda state, _: (state, info), state, flow)

    return jax.lax.fori_loop(0, 2, phase, (state, Info(*[jnp.zeros((), int)] * 3)))


def predict(
    state: State,
    items: Items,
    points: Float[Array, "new dim"],
    neighbours: Int[Array, "new neighbours"],
    weights: Float[Array, "new neighbours"],
    params: Params,
) -> tuple[Int[Array, "new shortlist"], Float[Array, "new shortlist"]]:
    """The likeliest leaves of unseen items, in order, and their probabilities. `neighbours` are of `items`."""
    votes, count = votes_of(items, state.beliefs, len(state.sizes), params.trust), len(points)
    new = Items(points, neighbours, weights, items.reach, jnp.ones(count, bool))
    logits = leaf_logits(*leaf_scores(new, votes, jnp.full(count, -1), jnp.zeros(count)), state.weights)
    probabilities, leaves = jax.lax.top_k(jax.nn.softmax(jnp.pad(logits, ((0, 0), (0, 1))))[:, :-1], SHORTLIST)
    return leaves, probabilities
