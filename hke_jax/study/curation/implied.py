"""Statements as answers, for a strategy that reads nothing else."""

import itertools

import numpy as np

from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.answers import Triplets, has_three_items
from hke_jax.study.curation.inferring import Mask, Members
from hke_jax.study.curation.stated_groups import StatedGroups

# Enough for a learner to notice a statement; each rests on other items, in case one of those is misplaced.
ROWS_EACH = 3


def implied_triplets(stated: StatedGroups, left_out: Mask) -> Triplets:
    """Rows of `a, b, odd` for each item that was placed, and for each group that was moved or merged."""
    tree, rows = stated.tree(), [np.zeros((0, 3), int)]
    is_known = ((tree.node_of_item > 0) | (stated.placed_by > 0)) & ~left_out
    for node, group in enumerate(stated.listed(tree)):
        placed = np.flatnonzero((tree.node_of_item == node) & (stated.placed_by > 0) & ~left_out)
        if not (len(placed) or group.is_fixed or group.is_merged):
            continue
        is_inside = _is_under(tree, node)
        inside = np.flatnonzero(is_inside & ~left_out)
        # Not seeded by the group's identity, which depends on how often the tree was read.
        rng = np.random.default_rng([tree.depth[node], *inside[:1]])
        outside = np.flatnonzero(
            ~is_inside & (is_known | (np.arange(len(is_known)) < group.among)) & ~left_out
        )
        for item in placed.tolist():
            left = np.array(stated.left[item], int)
            if len(left) and is_inside[left].all():  # It was lifted out of a finer node.
                rows.append(np.c_[left[:-1], left[1:], np.full(len(left) - 1, item)])
            else:
                odd = left[~is_inside[left]] if len(left) else outside
                rows.append(_drawn(rng, np.array([item]), inside[inside != item], odd))
        if group.is_merged:
            rows.append(_drawn(rng, inside, inside, outside))
        if group.is_fixed and (parent := tree.parent[node]):
            is_near = _is_under(tree, parent)
            rows.append(_drawn(rng, inside, outside[is_near[outside]], np.flatnonzero(~is_near & ~left_out)))
    triplets = np.concatenate(rows)
    return triplets[has_three_items(triplets)]


def _is_under(tree: Tree, node: int) -> Mask:
    return (tree.common_node(np.arange(len(tree.parent)), node) == node)[tree.node_of_item]


def _drawn(rng: np.random.Generator, *columns: Members) -> Triplets:
    draws = [rng.choice(column, min(ROWS_EACH, len(column)), replace=False) for column in columns]
    count = max(map(len, draws[:2])) if all(map(len, draws)) else 0
    return np.array(
        list(itertools.islice(zip(*map(itertools.cycle, draws), strict=False), count)), int
    ).reshape(-1, 3)
