"""What an answer is expected to gain, in items: the fall in the Gini impurity of what it bears on."""

from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from hke_jax.core.concepts.merges import change_by_merge
from hke_jax.core.concepts.splits import change_by_split, repeated_leaf
from hke_jax.core.concepts.state import State
from hke_jax.core.concepts.structure import merge_odds, split_odds
from hke_jax.core.concepts.triplets import (
    FIRST,
    PATTERNS,
    SECOND,
    answer_table,
    pattern_probabilities,
    patterns_by_leaf,
)
from hke_jax.core.geometry import matmul

_LISTED = 5

Values = TypeVar("Values")


class Doubts(NamedTuple, Generic[Values]):
    """The probabilities of the items' leaves, of merges and of splits; and the items a merge would move."""

    posterior: Float[Values, "items shortlist"]
    merge: Float[Values, "leaves partners"]
    merge_stake: Float[Values, "leaves partners"]
    split: Float[Values, " leaves"]


class TripletGains(NamedTuple):
    """About each item's leaf, the merge of the leaves at the other two positions, and the split of a leaf."""

    items: Float[Array, "triplets 3"]
    merges: Float[Array, "triplets 3"]
    split: Float[Array, " triplets"]
    split_leaf: Int[Array, " triplets"]


def _stakes(state: State, first: Int[Array, "..."], second: Int[Array, "..."]) -> Float[Array, "..."]:
    """A lone item with features joins a leaf by its own belief, which has its own gain."""
    smaller = jnp.minimum(state.sizes[first], state.sizes[second])
    return smaller * ((smaller > 1) | ~state.centres.any())


def doubts_of(state: State) -> Doubts[Array]:
    return Doubts(
        state.beliefs.posterior,
        jax.nn.sigmoid(merge_odds(state)),
        _stakes(state, jnp.arange(len(state.sizes))[:, None], state.merges.partners),
        jax.nn.sigmoid(split_odds(state)),
    )


def _yes_no_gain(
    probability: Float[Array, "..."], if_yes: Float[Array, "... answers"], if_no: Float[Array, "... answers"]
) -> Float[Array, "..."]:
    """For a yes-or-no question, and an answer with these distributions along the last axis."""
    p = probability[..., None]
    return 2 * jnp.sum((p * (1 - p) * (if_yes - if_no)) ** 2 / (p * if_yes + (1 - p) * if_no + 1e-9), axis=-1)


def triplet_gains(
    state: State,
    shown: Int[Array, "triplets 3"],
    looks: Int[Array, " triplets"],
    kind: ArrayLike,
    lapse: ArrayLike,
) -> TripletGains:
    doubts, tables = doubts_of(state), answer_table(kind, lapse, looks, state.by_looks)

    def answered(patterns: Float[Array, "triplets ... 5"]) -> Float[Array, "triplets ... 5"]:
        return matmul(patterns.reshape(len(shown), -1, PATTERNS), tables).reshape(patterns.shape)

    posterior, places = jax.lax.top_k(doubts.posterior[shown], _LISTED)
    leaves = jnp.take_along_axis(state.beliefs.leaves[shown], places, axis=-1)
    homes, certainty = leaves[..., 0], posterior[..., 0]
    listed, unlisted = patterns_by_leaf(state.trees, leaves, homes, certainty)
    joint = posterior[..., None] * answered(listed)
    answers = joint.sum(axis=2) + (1 - posterior.sum(axis=2, keepdims=True)) * answered(unlisted)
    # A leaf's share of the posterior is a yes-or-no question of its own.
    shift = joint - posterior[..., None] * answers[:, :, None]
    variance = jnp.sum(shift**2 / (answers[:, :, None] + 1e-9), axis=-1)
    of_items = variance.sum(axis=-1) + jnp.sum(shift.sum(axis=2) ** 2 / (answers + 1e-9), axis=-1) * certainty

    now = answers.mean(axis=1)
    first, second = homes[:, FIRST], homes[:, SECOND]
    chance = jnp.maximum(
        *(
            jnp.sum(doubts.merge[a] * (state.merges.partners[a] == b[..., None]), axis=-1)
            for a, b in ((first, second), (second, first))
        )
    )
    change = answered(change_by_merge(homes, certainty, pattern_probabilities(state.trees, *homes.T)))
    of_merges = _yes_no_gain(chance, jnp.maximum(now[:, None] + change, 0), now[:, None])
    sides = jnp.where(state.splits.origin[shown] == homes, state.splits.second[shown], 0.5)
    leaf, change = repeated_leaf(homes), answered(change_by_split(homes, certainty, sides))
    of_split = _yes_no_gain(doubts.split[leaf], jnp.maximum(now + change, 0), now)
    at_stake = _stakes(state, first, second) * ((homes == first) | (homes == second))
    return TripletGains(of_items, of_merges * at_stake, of_split * state.splits.stake[leaf], leaf)
