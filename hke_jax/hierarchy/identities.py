"""Passing identities on from one tree to the next."""

import dataclasses
from collections.abc import Iterable

import numpy as np
from jaxtyping import Bool
from scipy import sparse

from hke_jax.hierarchy.tree import Tree


def identified(
    tree: Tree,
    earlier: Tree | None,
    last_id: int,
    counted: Bool[np.ndarray, " items"],
    retired: Iterable[int] = (),
) -> Tree:
    """`tree` with an identity for every node that has none, from those after `last_id` if it is new.

    A node lives on in the one that shares at least half of their `counted` items, unless it is `retired`.
    """
    ids = tree.id.copy()
    if earlier is not None and np.any(ids < 0):
        taken = {*ids.tolist(), *retired}
        for node, before in _likest_first(tree, earlier, counted):
            if ids[node] < 0 and earlier.id[before] not in taken:
                ids[node] = earlier.id[before]
                taken.add(ids[node])
    ids[ids < 0] = last_id + 1 + np.arange(np.sum(ids < 0))
    return dataclasses.replace(tree, id=ids)


def _likest_first(tree: Tree, earlier: Tree, counted: Bool[np.ndarray, " items"]) -> list[list[int]]:
    items = np.flatnonzero(counted[: len(earlier.node_of_item)])
    homes = tree.node_of_item[items], earlier.node_of_item[items]
    direct = sparse.csr_array((np.ones(len(items)), homes), (len(tree.parent), len(earlier.parent)))
    new, old = (lineages(each, np.arange(len(each.parent))) for each in (tree, earlier))
    shared = (new @ direct @ old.T).tocoo()
    sizes = (new @ direct.sum(axis=1))[shared.row] + (old @ direct.sum(axis=0))[shared.col]
    overlap = shared.data / (sizes - shared.data)
    order = np.lexsort([shared.col, shared.row, -overlap])
    return np.c_[shared.row, shared.col][order[overlap[order] >= 1 / 2]].tolist()


def lineages(tree: Tree, nodes: np.ndarray) -> sparse.csr_array:
    """A column for each of these nodes, with ones in the rows of itself and its ancestors."""
    rows, columns = [nodes], [np.arange(len(nodes))]
    while (goes_on := rows[-1] > 0).any():
        rows.append(tree.parent[rows[-1][goes_on]])
        columns.append(columns[-1][goes_on])
    entries = np.concatenate(rows), np.concatenate(columns)
    return sparse.csr_array((np.ones(len(entries[0])), entries), (len(tree.parent), len(nodes)))
