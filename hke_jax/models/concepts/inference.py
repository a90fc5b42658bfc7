"""The model of concepts: items in leaves, leaves in a tree, and people who sometimes slip.

Every function has fixed shapes, and the caller applies `jit`. docs/model.md has the equations.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from hke_jax.core.lapses import RATES
from hke_jax.models.concepts import structure
from hke_jax.models.concepts.changes import restructured
from hke_jax.models.concepts.messages import SAME_LEAF, Depths
from hke_jax.models.concepts.names import named
from hke_jax.models.concepts.observations import Observations
from hke_jax.models.concepts.prior import first_weights
from hke_jax.models.concepts.propagation import placed_by_features, propagated
from hke_jax.models.concepts.state import (
    NEVER,
    SHORTLIST,
    Beliefs,
    Info,
    Items,
    Leaves,
    Params,
    Slips,
    State,
)
from hke_jax.models.concepts.trees import posterior as trees
from hke_jax.screens.ancestry import ancestry
from hke_jax.screens.kinds.triplet import ALIKE

_FIRST_CERTAINTY = 0.9

Stage = Callable[..., Any]


def first_state(
    key: PRNGKeyArray, items: Items, leaves: Int[Array, " items"], capacity: int, params: Params
) -> State:
    """Before any answer. `leaves` has each item's first leaf, or -1 for none."""
    slots, home, certainty, nothing = (
        capacity + 1,
        leaves.clip(0),
        _FIRST_CERTAINTY * (leaves >= 0),
        jnp.zeros(len(leaves)),
    )
    shortlist = (
        (home[:, None] + jnp.arange(SHORTLIST)) % slots,
        certainty[:, None] * (jnp.arange(SHORTLIST) == 0),
    )
    none, never, lapse = jnp.zeros(slots, int), jnp.full(slots, NEVER, float), jnp.zeros(()) + params.lapse
    partners = jnp.zeros((slots, structure.PARTNERS), int)
    state = State(
        items,
        Beliefs(*shortlist, home, certainty, nothing, home, nothing, nothing > 0),
        Leaves(none, partners, jnp.full(partners.shape, NEVER, float), never, none - 1),
        trees.Trees._make(None for _ in trees.Trees._fields),
        first_weights(params.novelty),
        Slips(lapse[None], jnp.zeros((1, len(RATES))), lapse, lapse, jnp.zeros(())),
    )
    return state._replace(trees=trees.init(key, state.centres, state.sizes > 0, params.tree))


def leaf_depths(state: State, a: Int[Array, "..."], b: Int[Array, "..."]) -> Int[Array, "samples ..."]:
    """In each sampled tree, the depth of the lowest concept that holds two leaves."""
    return jnp.where(a == b, SAME_LEAF, trees.pair_depths(state.trees, a, b).clip(max=SAME_LEAF - 2)).astype(
        jnp.int8
    )


def depth_table(state: State, source: Int[Array, " slots"]) -> Depths:
    """`leaf_depths` of all pairs. A new leaf is its source's sibling until the tree is sampled again."""
    same = jnp.where(jnp.eye(state.slots, dtype=bool), SAME_LEAF, SAME_LEAF - 1).astype(jnp.int8)
    return jnp.where(source[:, None] == source, same, trees.all_depths(state.trees, source, SAME_LEAF - 2))


def first_step(key: PRNGKeyArray, state: State, revised: Int[Array, " revised"]) -> State:
    """`update` before any answer, for these items. It leaves the tree as it is, and compiles far sooner."""
    keys, state = jax.random.split(key), placed_by_features(state, revised)
    state, depths = structure.halved(keys[0], state), depth_table(state, jnp.arange(state.slots))
    return state._replace(
        leaves=structure.weighed(keys[1], state, structure.Told.nothing(state.slots), depths)
    )


def _place_items(
    state: State, said: Observations, params: Params
) -> tuple[State, Info, Int[Array, " slots"], Depths, structure.Heard]:
    (state, source, info), above = restructured(state, params), ancestry(said.names.parent)
    depths = depth_table(state, source)
    # A leaf that was founded for a label takes it at once, or its founder would go back.
    name = jnp.where(state.sizes == 1, named(state, said, above).leaves.name, state.leaves.name)
    state = state._replace(leaves=state.leaves._replace(name=name))
    state, heard = propagated(state, said, depths, above, params)
    return state, info, source, depths, heard


def _weigh_changes(
    key: PRNGKeyArray,
    state: State,
    said: Observations,
    heard: structure.Heard,
    depths: Depths,
    params: Params,
) -> tuple[State, tuple[Array, ...]]:
    """Also returns what the tree's sampler needs."""
    keys = jax.random.split(key)
    state = structure.halved(keys[0], state)
    told = structure.Told.of(state, said, heard, ancestry(said.names.parent), params)
    state = state._replace(leaves=structure.weighed(keys[1], state, told, depths))
    # A triplet informs the tree only as far as its items are certain to be in their homes.
    sure, lifts = heard.triplets.certainty.prod(axis=1, keepdims=True), heard.lifts[:, :ALIKE] + 1e-9
    of_tree = jnp.log(sure * lifts + (1 - sure) * lifts.mean(axis=1, keepdims=True))
    of_tree *= said.triplets.weight.min(axis=1, keepdims=True)
    return state, (heard.triplets.homes, of_tree, state.centres, state.sizes > 0)


def sample_tree(
    key: PRNGKeyArray,
    old: trees.Trees,
    source: Int[Array, " slots"],
    found: tuple[Array, ...],
    params: trees.TreeParams,
) -> trees.Trees:
    homes, of_tree, centres, alive = found
    placed = trees.place_beside(old, source != jnp.arange(len(source)), source)
    return trees.step(key, placed, homes, of_tree, centres, alive, params)


def update(
    key: PRNGKeyArray,
    state: State,
    said: Observations,
    params: Params,
    jit: Callable[[Stage], Stage] = lambda stage: stage,
) -> tuple[State, Info]:
    """Makes the changes that are due, places the items, weighs new changes, and samples the tree.

    Either compile all of it, or give a `jit` for its three stages: new shapes then compile only those that
    they reach.
    """
    leaves_key, tree_key = jax.random.split(key)
    state, info, source, depths, heard = jit(_place_items)(state, said, params)
    state, found = jit(_weigh_changes)(leaves_key, state, said, heard, depths, params)
    return state._replace(trees=jit(sample_tree)(tree_key, state.trees, source, found, params.tree)), info
