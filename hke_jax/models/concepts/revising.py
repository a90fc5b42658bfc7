"""Which items a step infers anew. Among many it takes a part, and an update is usually one step."""

import numpy as np
from jaxtyping import Int

from hke_jax.models.concepts.observations import Checks, Labels, Observations, Triplets
from hke_jax.models.concepts.state import State
from hke_jax.models.padding import fine_bucket
from hke_jax.screens.marking import AnyArray

# From this many items on, a step revises only some.
MANY = 16_384
# Those are about as many as make this many pairs with the slots.
_PAIRS = 3 * 2**20
_LEAST_REVISED, _LEAST_IN_TURN, _NEWEST = 3072, 1024, 512


def _usual_count(slots: int) -> int:
    return min(max(_PAIRS // slots, _LEAST_REVISED), MANY // 2)


def steps_for_all(size: int, slots: int) -> int:
    return 1 if size < MANY else -(-size // _usual_count(slots))


def unplaced(state: State, size: int) -> Int[np.ndarray, " rows"]:
    """The items that have joined a working set, and that no step has yet revised."""
    return np.flatnonzero(np.asarray(state.beliefs.probabilities)[:size, 0] == 0)


def revised(
    checks: Checks, triplets: Triplets, labels: Labels, state: State, size: int, turn: int
) -> Int[np.ndarray, " revised"]:
    """Those on checks and triplets, those whose labels may yet change a leaf, and the others in turn."""
    if size < MANY:
        return np.arange(len(state.items.present))
    beliefs, name, item = state.beliefs, np.asarray(state.leaves.name), labels.items[:, 0]
    shown = np.setdiff1d(np.r_[checks.items.ravel(), triplets.items.ravel()], -1)
    count = min(fine_bucket(len(shown) + _LEAST_IN_TURN, _usual_count(state.slots)), size)
    is_open = ~np.isin(labels.name, name[beliefs.home]) | (name[beliefs.origin[item]] == 0)
    pressing = np.r_[item[-_NEWEST:], item[~beliefs.is_judged[item]], item[is_open], unplaced(state, size)]
    waiting = np.roll(np.arange(size), -turn * (count - len(shown)))
    ranked = np.r_[shown, pressing, waiting]
    return np.sort(ranked[np.sort(np.unique(ranked, return_index=True)[1])[:count]])


def with_founders(state: State, said: Observations, newest: int) -> State:
    """The item of a new name, among the `newest` labels, is to leave a leaf that has another.

    A step would find that too, but only the next one would act on it.
    """
    labels, beliefs, name = said.labels, state.beliefs, np.asarray(state.leaves.name)
    founder: AnyArray = np.array(state.leaves.founder)
    items, is_concept = labels.items[:, 0], said.names.together > 0
    settled = np.r_[name[beliefs.home], labels.name[np.isin(items, founder[founder >= 0])]]
    rows = np.flatnonzero(items >= 0)[::-1][:newest]
    rows = rows[
        is_concept[labels.name[rows]] & ~np.isin(labels.name[rows], settled) & (labels.weight[rows, 0] > 0)
    ]
    item = items[rows[np.unique(labels.name[rows], return_index=True)[1]]]
    item = item[is_concept[name[beliefs.home[item]]] & (np.bincount(beliefs.home)[beliefs.home[item]] > 1)]
    np.put(founder, beliefs.origin[item], item)
    return state._replace(leaves=state.leaves._replace(founder=founder))
