"""Belief propagation between the items and the answers, with the leaves held as they are."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from hke_jax.core.geometry import matmul
from hke_jax.core.lapses import estimate_lapses
from hke_jax.models.concepts.pure.answerers import answer_fits, check_fits, person_fits, programs_share
from hke_jax.models.concepts.pure.beliefs import SHORTLIST, Beliefs, Messages
from hke_jax.models.concepts.pure.checks import EXAMPLES, check_messages
from hke_jax.models.concepts.pure.prior import refitted, shortlisted, votes_of
from hke_jax.models.concepts.pure.state import Data, Params, State
from hke_jax.models.concepts.pure.triplets import pattern_likelihoods, triplet_messages
from hke_jax.screens.kinds.triplet import PATTERNS

# Renewing a shortlist scores every leaf, so a pass renews only the oldest. To favour the doubtful
# would bias the features' weights, which are fitted on the same rows.
_ROWS_A_PASS = 8192
_CHUNK = 128
_SHARES = np.linspace(0, 1, 21, dtype=np.float32)
# The prior log odds of a share of 0, against each other on the grid.
_NEVER_BY_APPEARANCE = 6.0


class Flow(NamedTuple):
    """The answers' messages, and what the cavity beliefs predict for each answer.

    Attributes:
        homes, certainty: the likeliest leaves of a triplet's items, and their probabilities.
        patterns: the probabilities of its patterns.
        member: the probability that an item on a check is of the check's concept.
        confirmed: how far other answers have placed that item, from 0 to 1.
    """

    checks: Messages
    triplets: Messages
    homes: Int[Array, "triplets 3"]
    certainty: Float[Array, "triplets 3"]
    patterns: Float[Array, "triplets 5"]
    member: Float[Array, "checks positions"]
    confirmed: Float[Array, "checks positions"]

    @classmethod
    def silent(cls, data: Data) -> Self:
        (checks, width), triplets = data.checks.items.shape, data.triplets.items.shape
        on_checks, on_triplets = width + EXAMPLES, (*triplets, SHORTLIST + 2)
        return cls(
            Messages(jnp.zeros((checks, 1, on_checks), int), jnp.zeros((checks, width, on_checks))),
            Messages(jnp.zeros(on_triplets, int), jnp.zeros(on_triplets)),
            jnp.zeros(triplets, int),
            jnp.zeros(triplets),
            jnp.zeros((triplets[0], PATTERNS)),
            jnp.zeros((checks, width)),
            jnp.zeros((checks, width)),
        )


def _on_rows_in_use(function: Callable[..., Any], shown: Int[Array, "rows positions"], *columns: Any) -> Any:
    """`function(*columns)`, a chunk of rows at a time. The padding costs nothing, and gets zeros."""
    chunk = min(_CHUNK, len(shown))

    def on_chunk(start: ArrayLike) -> Any:
        return function(*jax.tree.map(lambda rows: jax.lax.dynamic_slice_in_dim(rows, start, chunk), columns))

    def add(number: Array, results: Any) -> Any:
        write = functools.partial(jax.lax.dynamic_update_slice_in_dim, start_index=number * chunk, axis=0)
        return jax.tree.map(write, results, on_chunk(number * chunk))

    shapes = jax.eval_shape(on_chunk, 0)
    blank = jax.tree.map(lambda like: jnp.zeros((len(shown), *like.shape[1:]), like.dtype), shapes)
    return jax.lax.fori_loop(0, (jnp.sum(shown[:, 0] >= 0) + chunk - 1) // chunk, add, blank)


def _cavities(beliefs: Beliefs, shown: Int[Array, "rows positions"], messages: Messages) -> Beliefs:
    """The beliefs about the items shown, without each screen's own messages."""
    full = beliefs.take(shown)
    return full._replace(log_ratio=full.log_ratio - messages.on(full.leaves))


def _sweep(state: State, flow: Flow, data: Data, params: Params) -> tuple[State, Flow]:
    """Every answer sends its messages anew."""
    beliefs, checks, triplets = state.beliefs, data.checks, data.triplets
    on_checks = _cavities(beliefs, checks.items, flow.checks)
    from_checks, member = _on_rows_in_use(
        check_messages, checks.items, checks, on_checks, state.lapse_of(checks.person, params)
    )
    on_triplets = _cavities(beliefs, triplets.items, flow.triplets)
    from_triplets, patterns = _on_rows_in_use(
        functools.partial(triplet_messages, state.trees),
        triplets.items,
        state.likelihoods(triplets, params),
        on_triplets,
    )
    # People's messages are summed in the first layer, and those of programs in the second.
    layers, gives_way = jnp.zeros((2, *beliefs.prior.shape)), data.answerers.gives_way
    of_checks, of_triplets = gives_way[checks.person, None], gives_way[triplets.person, None]
    layers = layers.at[1 * of_checks, checks.items].add(from_checks.on(on_checks.leaves))
    layers = layers.at[1 * of_triplets, triplets.items].add(from_triplets.on(on_triplets.leaves))
    share = programs_share(beliefs, *layers)
    from_checks = from_checks.times(jnp.where(of_checks, share[checks.items], 1))
    from_triplets = from_triplets.times(jnp.where(of_triplets, share[triplets.items], 1))
    log_ratio = layers[0] + share[:, None] * layers[1]
    flow = Flow(from_checks, from_triplets, *on_triplets.likeliest(), patterns, member, on_checks.confirmed)
    return state._replace(beliefs=beliefs._replace(log_ratio=log_ratio)), flow


def _predictive(
    flow: Flow, data: Data, lapse: ArrayLike, by_appearance: ArrayLike
) -> Float[Array, " triplets"]:
    """The probability of each triplet's answer under the cavity beliefs."""
    return jnp.sum(flow.patterns * pattern_likelihoods(data.triplets, lapse, by_appearance), axis=1)


def _by_appearance(flow: Flow, data: Data, lapse: Float[Array, " triplets"]) -> Float[Array, ""]:
    """The share of ties broken by appearance: its posterior mean on a grid, with a prior spike at 0."""
    never, always = (_predictive(flow, data, lapse, share) for share in (0.0, 1.0))
    fits = jnp.log(never + _SHARES[:, None] * (always - never) + 1e-9)
    total = matmul(fits, 1.0 * (data.triplets.items[:, 0] >= 0)) + _NEVER_BY_APPEARANCE * (_SHARES == 0)
    return jnp.sum(jax.nn.softmax(total) * _SHARES)


def _lapse_fits(flow: Flow, data: Data, by_appearance: ArrayLike) -> Float[Array, "people rates"]:
    """Each person's leave-one-out log-likelihood at each lapse rate."""
    checks, triplets, people = data.checks, data.triplets, len(data.answerers.outlier)
    of_checks, by_habit = _on_rows_in_use(check_fits, checks.items, checks, flow.member, flow.confirmed)
    exact, guess = (_predictive(flow, data, lapse, by_appearance) for lapse in (0.0, 1.0))
    of_triplets = answer_fits(exact, guess) * (triplets.items[:, :1] >= 0)
    return person_fits(
        jax.ops.segment_sum(of_checks, checks.person, people),
        jax.ops.segment_sum(by_habit, checks.person, people),
        jax.ops.segment_sum(of_triplets, triplets.person, people),
    )


def _renewed(state: State, flow: Flow, data: Data, params: Params) -> State:
    """With new priors and shortlists, and the features' weights and people's rates fitted again."""
    items, checks, triplets, placements, answerers = data
    count, capacity = len(items.present), len(state.sizes)
    votes, rows = votes_of(items, state.beliefs, capacity), jnp.arange(count)
    if count > _ROWS_A_PASS:
        rows = jax.lax.top_k(state.age * items.present, _ROWS_A_PASS)[1]
    row_of_item = jnp.full(count, count).at[rows].set(jnp.arange(len(rows)))
    log_ratio = jnp.zeros((len(rows), capacity))
    for shown, messages in ((checks.items, flow.checks), (triplets.items, flow.triplets)):
        log_ratio = log_ratio.at[row_of_item[shown][..., None], messages.leaves].add(
            messages.values, mode="drop"
        )
    fresh, gradients = shortlisted(items, votes, placements, rows, log_ratio, state.weights)
    fits = _lapse_fits(flow, data, state.by_appearance)
    lapses = estimate_lapses(fits, params.lapse, answerers.outlier)
    return state._replace(
        beliefs=jax.tree.map(lambda old, new: old.at[rows].set(new), state.beliefs, fresh),
        weights=(state.weights + refitted(state.weights, fresh, gradients, params.novelty)) / 2,
        lapse=lapses.shared,
        lapses=lapses.personal,
        lapse_fits=fits,
        by_appearance=_by_appearance(flow, data, state.lapses[triplets.person]),
        age=(state.age + 1).at[rows].set(1),
    )


def propagate(state: State, data: Data, params: Params) -> tuple[State, Flow]:
    """Two passes of messages and priors. No message is kept between calls, so answers may come and go."""

    def one_pass(turn: Array, carry: tuple[State, Flow]) -> tuple[State, Flow]:
        # The first pass sweeps twice: the cavities need the messages that the beliefs already include.
        state, flow = jax.lax.fori_loop(
            turn, 2, lambda _, each: _sweep(each[0], each[1], data, params), carry
        )
        return _renewed(state, flow, data, params), flow

    return jax.lax.fori_loop(0, 2, one_pass, (state, Flow.silent(data)))
