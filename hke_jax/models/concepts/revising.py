"""Which items a step infers anew. Among many it takes a part, and the others keep their beliefs."""

import numpy as np
from jaxtyping import Int

from hke_jax.models.concepts.observations import Checks, Labels, Triplets
from hke_jax.models.concepts.state import State
from hke_jax.models.padding import fine_bucket

# From this many items on, a step revises only some.
MANY = 16_384
_LEAST_REVISED, _LEAST_IN_TURN, _NEWEST = 3072, 1024, 512


def steps_for_all(size: int) -> int:
    return 1 if size < MANY else -(-size // _LEAST_REVISED)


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
    count = min(fine_bucket(len(shown) + _LEAST_IN_TURN, _LEAST_REVISED), size)
    is_open = ~np.isin(labels.name, name[beliefs.home]) | (name[beliefs.origin[item]] == 0)
    pressing = np.r_[item[-_NEWEST:], item[~beliefs.is_judged[item]], item[is_open], unplaced(state, size)]
    waiting = np.roll(np.arange(size), -turn * (count - len(shown)))
    ranked = np.r_[shown, pressing, waiting]
    return np.sort(ranked[np.sort(np.unique(ranked, return_index=True)[1])[:count]])
