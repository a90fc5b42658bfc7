"""Counting off the members of groups."""

import numpy as np
from jaxtyping import Int


def ranks_within(groups: Int[np.ndarray, " rows"]) -> Int[np.ndarray, " rows"]:
    """For each row, the number of earlier ones in its group."""
    order, ranks = np.argsort(groups, kind="stable"), np.empty(len(groups), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks
