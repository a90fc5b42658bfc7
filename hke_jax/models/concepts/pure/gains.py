"""What an answer is expected to gain, in items: the fall in the Gini impurity of what it bears on."""

from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from hke_jax.core.geometry import matmul
from hke_jax.models.concepts.pure.beliefs import looked_up
from hke_jax.models.concepts.pure.merges import change_by_merge
from hke_jax.models.concepts.pure.splits import change_by_split, repeated_leaf
from hke_jax.models.concepts.pure.state import State
from hke_jax.models.concepts.pure.structure import merge_odds, split_odds
from hke_jax.models.concepts.pure.triplets import pattern_probabilities, patterns_by_leaf
from hke_jax.screens.kinds.check import concept_of
from hke_jax.screens.kinds.triplet import FIRST, PATTERNS, SECOND, answer_table
from hke_jax.screens.marking import AnyArray

# Diminishing returns: the worth of the first, second and third item of a check that test one merge or split.
PROBE_WORTH = np.array([1, 0.35, 0.12])
_LISTED = 5
# The share of a true half's items that are on the wrong side of the cut.
_MISCUT = 0.15

Values = TypeVar("Values")


class Doubts(NamedTuple, Generic[Values]):
    """The probabilities of the items' leaves, of merges and of splits; and the items a merge would move."""

    membership: Float[Values, "items shortlist"]
    merge: Float[Values, "leaves partners"]
    merge_stake: Float[Values, "leaves partners"]
    split: Float[Values, " leaves"]


class TripletGains(NamedTuple):
    """Gains about each item's leaf, about merging the other two items' leaves, and about one split."""

    items: Float[Array, "triplets 3"]
    merges: Float[Array, "triplets 3"]
    split: Float[Array, " triplets"]
    split_leaf: Int[Array, " triplets"]


def _stakes(state: State, first: Int[Array, "..."], second: Int[Array, "..."]) -> Float[Array, "..."]:
    """The items that a merge would move. A singleton with features counts 0: its membership covers it."""
    smaller = jnp.minimum(state.sizes[first], state.sizes[second])
    return smaller * ((smaller > 1) | ~state.centres.any())


def doubts_of(state: State) -> Doubts[Array]:
    return Doubts(
        state.beliefs.membership,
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
    apparent_odd: Int[Array, " triplets"],
    kind: ArrayLike,
    lapse: ArrayLike,
) -> TripletGains:
    doubts, tables = doubts_of(state), answer_table(kind, lapse, apparent_odd, state.by_appearance)

    def answered(patterns: Float[Array, "triplets ... 5"]) -> Float[Array, "triplets ... 5"]:
        return matmul(patterns.reshape(len(shown), -1, PATTERNS), tables).reshape(patterns.shape)

    membership, places = jax.lax.top_k(doubts.membership[shown], _LISTED)
    leaves = jnp.take_along_axis(state.beliefs.leaves[shown], places, axis=-1)
    homes, certainty = leaves[..., 0], membership[..., 0]
    listed, unlisted = patterns_by_leaf(state.trees, leaves, homes, certainty)
    joint = membership[..., None] * answered(listed)
    answers = joint.sum(axis=2) + (1 - membership.sum(axis=2, keepdims=True)) * answered(unlisted)
    # The Gini impurity is a sum of Bernoulli variances, one for each leaf.
    shift = joint - membership[..., None] * answers[:, :, None]
    variance = jnp.sum(shift**2 / (answers[:, :, None] + 1e-9), axis=-1)
    of_items = variance.sum(axis=-1) + jnp.sum(shift.sum(axis=2) ** 2 / (answers + 1e-9), axis=-1) * certainty

    now = answers.mean(axis=1)
    first, second = homes[:, FIRST], homes[:, SECOND]
    chance = _merge_chance(state, first, second)
    change = answered(change_by_merge(homes, certainty, pattern_probabilities(state.trees, *homes.T)))
    of_merges = _yes_no_gain(chance, jnp.maximum(now[:, None] + change, 0), now[:, None])
    sides = jnp.where(state.splits.origin[shown] == homes, state.splits.second[shown], 0.5)
    leaf, change = repeated_leaf(homes), answered(change_by_split(homes, certainty, sides))
    of_split = _yes_no_gain(doubts.split[leaf], jnp.maximum(now + change, 0), now)
    at_stake = _stakes(state, first, second) * ((homes == first) | (homes == second))
    return TripletGains(of_items, of_merges * at_stake, of_split * state.splits.stake[leaf], leaf)


def _judgement_gain(probability: AnyArray, if_yes: AnyArray, if_no: AnyArray) -> AnyArray:
    """`_yes_no_gain` of one item on a check, which is kept with these probabilities. For NumPy or JAX."""
    kept = probability * if_yes + (1 - probability) * if_no
    return 2 * (probability * (1 - probability) * (if_yes - if_no)) ** 2 / (kept * (1 - kept))


def member_gain(probability: AnyArray, certainty: AnyArray, slip: AnyArray) -> AnyArray:
    """The gain about whether an item is in a leaf, whose examples are in it with this `certainty`."""
    return _judgement_gain(probability, certainty * (1 - slip), slip)


def merge_gain(probability: AnyArray, certainty: AnyArray, slip: AnyArray) -> AnyArray:
    """The gain about merging two leaves, from checking an item of one against examples of the other."""
    return _judgement_gain(probability, certainty * (1 - slip), slip + (1 - certainty) / 3)


def split_gain(probability: AnyArray, certainty: AnyArray, slip: AnyArray) -> AnyArray:
    """The gain about splitting a leaf, from checking an item of one half against examples of the other."""
    return _judgement_gain(probability, _MISCUT, certainty * (1 - slip))


def _merge_chance(state: State, first: Int[Array, "..."], second: Int[Array, "..."]) -> Float[Array, "..."]:
    chances, partners = doubts_of(state).merge, state.merges.partners
    pairs = (first, second), (second, first)
    return jnp.maximum(*(jnp.sum(chances[a] * (partners[a] == b[..., None]), axis=-1) for a, b in pairs))


def check_gains(
    state: State, shown: Int[Array, "checks positions"], examples: Int[Array, " checks"], lapse: ArrayLike
) -> Float[Array, "checks positions"]:
    """The expected gain from each item that is checked against the examples."""
    beliefs, slip, positions = state.beliefs.take(shown), lapse / 2, jnp.arange(shown.shape[1])
    homes, certainty = beliefs.likeliest()
    leaf, membership = concept_of(homes, examples), beliefs.membership
    is_judged, is_guest = (shown >= 0) & (positions >= examples[:, None]), homes != leaf
    gains = member_gain(looked_up(beliefs.leaves, membership, leaf[:, None])[..., 0], 1, slip)
    half = state.splits.second[shown] > 0.5
    is_probe = is_judged & (is_guest | (half != concept_of(half, examples)))
    is_earlier = (homes[..., None] == homes[:, None]) & is_probe[:, None] & (positions < positions[:, None])
    turn = is_earlier.sum(axis=-1)
    # An example that is alone in its leaf is itself in doubt, and each other leaf is tried for it once.
    of_stray = member_gain(looked_up(beliefs.leaves[:, 0], membership[:, 0], homes), certainty, slip)
    gains += of_stray * (state.sizes[leaf] == 1) * is_guest * (turn == 0)

    of_merge = merge_gain(_merge_chance(state, leaf, homes), certainty, slip) * _stakes(state, leaf, homes)
    of_split = split_gain(doubts_of(state).split[leaf], certainty, slip) * state.splits.stake[leaf]
    worth = jnp.asarray(PROBE_WORTH).at[turn].get(mode="fill", fill_value=0)
    return is_judged * gains + is_probe * worth * jnp.where(is_guest, of_merge, of_split)
