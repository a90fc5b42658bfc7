"""What an answer is expected to gain, in items that it sets right.

Each gain has two parts: about the item shown, and about whole leaves, by a merge or a split. One triplet
seldom moves an item, so its gain is half the fall in the Gini impurity of what it bears on.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from hke_jax.core.geometry import matmul
from hke_jax.models.concepts import structure
from hke_jax.models.concepts.inference import leaf_depths
from hke_jax.models.concepts.messages import TripletNote, pattern_shares
from hke_jax.models.concepts.state import NOVEL, Params, State
from hke_jax.screens.kinds.triplet import ALIKE, FIRST, PATTERNS, SECOND, answer_table

_TRIED_LEAVES = 5
# An answer about an item teaches about this many like it, as far as they are in doubt.
_REACH = 4.0
# A label that shows a concept with no leaf sets right about this many items, and more in a crowded place.
_DISCOVERED = 4.0
# A merge or a split takes several answers, so one earns only this share of the items at stake.
_MERGE_WORTH, _SPLIT_WORTH = 0.7, 0.2

ByItem = Int[Array, " *items"]


def sameness(state: State) -> Float[Array, "slots slots"]:
    """The probability that the row's leaf is of the column's concept."""
    leaves, slots = state.leaves, jnp.arange(state.slots)
    same = (
        jnp.zeros((state.slots,) * 2)
        .at[slots[:, None], leaves.partners]
        .set(jax.nn.sigmoid(leaves.merge_odds))
    )
    return jnp.maximum(same, same.T).at[slots, slots].set(1)


def minority(state: State) -> Float[Array, " items"]:
    """The probability that an item is in the half of its leaf that a split would move."""
    beliefs = state.beliefs
    second = jax.nn.sigmoid(beliefs.lean * (beliefs.origin == beliefs.home))
    is_larger = state.total((second - 0.5) * (1 + 2 * beliefs.confirmed)) > 0
    return jnp.where(is_larger[beliefs.home], 1 - second, second) * (1 - beliefs.confirmed)


def _passed_on(state: State, values: Float[Array, " items"]) -> Float[Array, " items"]:
    """Each item that no answer has placed shares its value among its neighbours."""
    shares = state.items.links * (values * (1 - state.beliefs.confirmed))[:, None]
    return jnp.zeros(len(values)).at[state.items.neighbours].add(shares)


def _leverage(state: State) -> Float[Array, " items"]:
    """How many items an answer about each one sets right: itself, and the doubtful whose neighbour it is."""
    return 1 + _REACH * (1 - state.beliefs.confirmed) * _passed_on(state, 1 - state.beliefs.certainty)


def _merge_stake(state: State, first: ByItem, second: ByItem) -> Float[Array, " *items"]:
    """The items that a merge would set right. That a lone item joins a larger leaf is its own gain."""
    smaller = jnp.minimum(*(state.total(state.beliefs.certainty)[each] for each in (first, second)))
    is_counted = ((state.sizes[first] == 1) != (state.sizes[second] == 1)) & state.items.has_features
    return _MERGE_WORTH * smaller * ~is_counted


def _split_stake(state: State) -> Float[Array, " slots"]:
    return _SPLIT_WORTH * state.total(minority(state))


def check_gains(state: State, item: ByItem, leaf: ByItem, params: Params) -> tuple[Array, Array]:
    """From checking items against the examples of leaves. One that its own refuses goes to the next best."""
    beliefs, slip = state.beliefs, jnp.maximum(state.lapse, params.least_lapse) / 2
    home, sure = beliefs.home[item], beliefs.certainty[item]
    rivals = beliefs.probabilities[item] * (beliefs.leaves[item] != home[..., None])
    rival = jnp.where(
        home == leaf,
        rivals.max(axis=-1),
        jnp.sum(rivals * (beliefs.leaves[item] == leaf[..., None]), axis=-1),
    )
    of_item = jnp.maximum(rival * (1 - slip) - sure * slip, rival * slip) * _leverage(state)[item]
    of_merge = sure * sameness(state)[home, leaf] * _merge_stake(state, home, leaf)
    of_split = (
        sure
        * minority(state)[item] ** 2
        * (jax.nn.sigmoid(state.leaves.split_odds) * _split_stake(state))[leaf]
    )
    return of_item, jnp.where(home == leaf, of_split, of_merge)


def label_gains(state: State, item: ByItem) -> tuple[Array, Array]:
    """From labelling items."""
    beliefs, leaves, slots = state.beliefs, state.leaves, jnp.arange(state.slots)
    home, sure = beliefs.home[item], beliefs.certainty[item]
    # It takes a label in each of two leaves to tell whether they are one.
    settles = jnp.where(leaves.name[leaves.partners] > 0, 1, 1 / 3) * _merge_stake(
        state, slots[:, None], leaves.partners
    )
    of_merges = jnp.sum(jax.nn.sigmoid(leaves.merge_odds) * settles, axis=1)
    of_split = minority(state)[item] ** 2 * (jax.nn.sigmoid(leaves.split_odds) * _split_stake(state))[home]
    novel = jnp.sum(beliefs.probabilities[item] * (beliefs.leaves[item] == slots[NOVEL]), axis=-1)
    of_novelty = _DISCOVERED * novel * _passed_on(state, _passed_on(state, 1.0 * state.is_placed))[item]
    shared = jnp.where(leaves.name[home] == 0, sure * of_merges[home], sure * of_split + of_novelty)
    return (1 - sure) * _leverage(state)[item], shared


def _tried(state: State, shown: Int[Array, "triplets 3"]) -> tuple[Array, Array, TripletNote]:
    """Each item's likeliest leaves' probabilities, and the patterns if it is in each, or last in another."""
    beliefs = state.beliefs
    note = TripletNote(beliefs.home[shown], beliefs.certainty[shown])
    p, leaves = beliefs.probabilities[shown, :_TRIED_LEAVES], beliefs.leaves[shown, :_TRIED_LEAVES]
    triples = jnp.where(jnp.eye(3, dtype=bool)[:, None], leaves[..., None], note.homes[:, None, None])
    patterns = pattern_shares(leaf_depths(state, triples[..., FIRST], triples[..., SECOND]))
    guess, is_pair = (jnp.arange(PATTERNS) < ALIKE) / ALIKE, note.homes[:, FIRST] == note.homes[:, SECOND]
    elsewhere = jnp.where(is_pair[..., None], jnp.eye(3, PATTERNS), guess)
    sure = (note.certainty[:, FIRST] * note.certainty[:, SECOND])[..., None, None]
    patterns = sure * jnp.concatenate([patterns, elsewhere[:, :, None]], axis=2) + (1 - sure) * guess
    return jnp.concatenate([p, 1 - p.sum(axis=2, keepdims=True).clip(max=1)], axis=2), patterns, note


def triplet_answers(
    state: State, shown: Int[Array, "triplets 3"], kind: ArrayLike
) -> Float[Array, "triplets 5"]:
    """The probability of each answer to triplets of these kinds."""
    p, patterns, _ = _tried(state, shown)
    return jnp.sum(
        jnp.sum(p[..., None] * patterns, axis=2).mean(axis=1)[..., None] * answer_table(kind, state.lapse),
        axis=1,
    )


class TripletGains(NamedTuple):
    """About each item, and about the other two items' leaves: a merge, or if they are one leaf, its split."""

    of_items: Float[Array, "triplets 3"]
    of_leaves: Float[Array, "triplets 3"]


def triplet_gains(
    state: State, shown: Int[Array, "triplets 3"], kind: ArrayLike, params: Params
) -> TripletGains:
    lapse, apparent_odd = (
        jnp.maximum(state.lapse, params.least_lapse),
        state.items.odd_by_appearance(shown, kind),
    )
    tables, (p, patterns, note) = (
        answer_table(kind, lapse, apparent_odd, state.slips.by_appearance),
        _tried(state, shown),
    )

    def answered(patterns: Float[Array, "triplets ... 5"]) -> Float[Array, "triplets ... 5"]:
        return matmul(patterns.reshape(len(shown), -1, PATTERNS), tables).reshape(patterns.shape)

    joint = p[..., None] * answered(patterns)
    answers = joint.sum(axis=2, keepdims=True)
    of_items = jnp.sum((joint - p[..., None] * answers) ** 2 / (answers + 1e-9), axis=3)
    of_items = of_items[..., :-1].sum(axis=2) + of_items[..., -1] * note.certainty

    first, second, now = note.homes[:, FIRST], note.homes[:, SECOND], answers.mean(axis=1)
    at_home = pattern_shares(leaf_depths(state, first, second))
    is_pair, joins = first == second, (note.homes == first) | (note.homes == second)
    change = jnp.where(
        is_pair[..., None],
        structure.change_by_split(state, shown, note)[1][:, None],
        structure.change_by_merge(note, at_home),
    )
    chance = jnp.where(
        is_pair, jax.nn.sigmoid(state.leaves.split_odds)[first], sameness(state)[first, second]
    )[..., None]
    shift = jnp.maximum(answered(change), -now)
    fall = 2 * jnp.sum((chance * (1 - chance) * shift) ** 2 / (now + chance * shift + 1e-9), axis=2)
    stake = jnp.where(
        is_pair,
        _split_stake(state)[first] / jnp.where(joins, 3, 1),
        _merge_stake(state, first, second) * joins,
    )
    return TripletGains(of_items / 2 * _leverage(state)[shown], fall * stake / 2)
