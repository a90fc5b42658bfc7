"""Which leaf has which name, and so where an item with each label may be."""

import jax.numpy as jnp
from jaxtyping import Array, Bool

from hke_jax.models.concepts.observations import Observations
from hke_jax.models.concepts.state import State, pick

# True where the column's name is the row's, or is above it.
Ancestry = Bool[Array, "names names"]
# An item names its leaf only if it is at least this likely to be in it.
_LEAST_CERTAINTY = 0.15


def _holds(state: State, above: Ancestry) -> Bool[Array, "names slots"]:
    return above[state.leaves.name].T & (state.sizes > 0)


def allowed_leaves(state: State, said: Observations, above: Ancestry) -> Bool[Array, "names slots"]:
    """A label allows its name's leaves; with none, or if it is broad, those that may yet take it."""
    holds, may_take = _holds(state, above), above[:, state.leaves.name]
    return holds | (may_take & ((said.names.together == 0) | ~holds.any(axis=1))[:, None])


def in_use(state: State, above: Ancestry) -> Bool[Array, " names"]:
    """Whether a name has a leaf of several items. Nobody makes up a new name by a slip of the hand."""
    return jnp.any(_holds(state, above) & (state.sizes > 1), axis=1)


def _with_label(state: State, said: Observations, rows: Bool[Array, " labels"]) -> Bool[Array, " revised"]:
    item = said.labels.items[:, 0]
    return (
        jnp.zeros_like(state.is_placed)
        .at[item]
        .max(rows & (item >= 0) & (said.labels.weight[:, 0] > 0))[said.revised]
    )


def strays(state: State, said: Observations, above: Ancestry) -> tuple[Array, Array]:
    """Of the revised items: those whose labels say nothing of merges, and those whose need a leaf."""
    labels, home = said.labels, state.beliefs.home[said.labels.items[:, 0]]
    has_leaf, is_concept = _holds(state, above).any(axis=1)[labels.name], said.names.together > 0
    is_at_odds = ~(has_leaf & is_concept[labels.name]) & ~above[state.leaves.name[home], labels.name]
    # A name with no leaf needs one unless all its labels are slips.
    item = labels.items[:, 0]
    all_slips = (
        jnp.ones(len(above)).at[labels.name].mul(jnp.where(item < 0, 1, state.beliefs.certainty[item]))
    )
    is_misnamed = is_concept[state.leaves.name[home]] & (all_slips[labels.name] < 0.8)
    needs_leaf = (
        is_at_odds & (state.sizes[home] > 1) & (is_misnamed | (labels.is_exception & is_concept[labels.name]))
    )
    return _with_label(state, said, is_at_odds | labels.is_exception), _with_label(state, said, needs_leaf)


def named(state: State, said: Observations, above: Ancestry) -> State:
    """A leaf keeps its name while it holds items with that label. A name takes its best free leaf.

    It also takes any leaf in which the features put several items that are known to have it, and no others.
    """
    labels, beliefs, names = said.labels, state.beliefs, jnp.arange(len(above))
    item, is_broad, blank = labels.items[:, 0], said.names.together == 0, jnp.zeros((state.slots, len(names)))
    home, certainty, lapse = (
        beliefs.home[item],
        beliefs.certainty[item],
        said.people.known_lapse[labels.person],
    )
    counts = ~labels.is_exception | (state.sizes[home] == 1) | (state.leaves.name[home] == labels.name)
    cast = (item >= 0) * counts * (certainty > _LEAST_CERTAINTY) * certainty * labels.weight[:, 0]
    known = blank.at[beliefs.origin[item], labels.name].add(
        (item >= 0) & (lapse > 0) & (lapse < 1e-3) & ~labels.is_exception
    )
    is_plain = (known > 1) & (known == known.sum(axis=1, keepdims=True))
    votes = blank.at[home, labels.name].add(cast) + is_plain
    name = jnp.where(pick(votes, state.leaves.name) > 0, state.leaves.name, 0)
    votes *= above[:, name].T
    may = (name[:, None] == names) | is_broad | is_plain | (votes == votes.max(axis=0))
    name = jnp.argmax(votes * may * jnp.where(is_broad, 1e-6, 1), axis=1)
    return state._replace(leaves=state.leaves._replace(name=name))
