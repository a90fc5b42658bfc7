"""Each item's nearest neighbours."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int

NEIGHBOURS = 12

Points = Float[np.ndarray, "items features"]
Neighbours = Int[np.ndarray, "items neighbours"]

_MOST_EXACT = 6144
_CHUNK = 512
# The breadth of the approximate search, and the number of its results that are then ranked exactly.
_BREADTH, _RANKED = 48, 24


def _smallest(farness: Float[np.ndarray, "items others"], count: int) -> Neighbours:
    """The columns of each row's `count` smallest values, in order, without sorting the whole row."""
    near = np.argpartition(farness, count - 1, axis=1)[:, :count]
    order = np.argsort(np.take_along_axis(farness, near, axis=1), axis=1, kind="stable")
    return np.take_along_axis(near, order, axis=1)


def _chunks(size: int) -> list[Int[np.ndarray, " rows"]]:
    return np.array_split(np.arange(size), size // _CHUNK + 1)


def _exact(points: Points, count: int) -> Neighbours:
    return np.concatenate([_smallest(-points[rows] @ points.T, count) for rows in _chunks(len(points))])


def _approximate(points: Points, count: int) -> Neighbours:
    """By a navigable graph (HNSW) of the points in eight bits."""
    from usearch.index import Index

    size, found = len(points), []
    index = Index(ndim=points.shape[1], dtype="i8", expansion_add=_BREADTH, expansion_search=_BREADTH)
    index.add(np.arange(size), points, threads=1)  # Several threads would build another graph each time.
    matches: Any = index.search(points, _RANKED)
    # Among many copies the search may find too few, and the next items fill the list.
    others = (np.arange(size)[:, None] + np.arange(_RANKED)) % size
    keys = np.where(np.arange(_RANKED) < matches.counts[:, None], matches.keys.astype(int), others)
    for rows in _chunks(size):
        cosines = (points[keys[rows]] @ points[rows, :, None])[..., 0]
        found.append(np.take_along_axis(keys[rows], _smallest(-cosines, count), axis=1))
    return np.concatenate(found)


def nearest_others(points: Points) -> Neighbours:
    """Of unit vectors, nearest first."""
    near = (_exact if len(points) <= _MOST_EXACT else _approximate)(points, min(NEIGHBOURS + 1, len(points)))
    # Among equal points, an item need not come first in its own list, or be on it at all.
    is_self = near == np.arange(len(points))[:, None]
    return np.take_along_axis(near, np.argsort(is_self, axis=1, kind="stable")[:, :-1], axis=1)
