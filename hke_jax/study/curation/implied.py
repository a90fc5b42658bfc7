"""Statements and sorts as answers, for a strategy that reads nothing else."""

import numpy as np

from hke_jax.screens.answers import Triplets, has_three_items
from hke_jax.study.curation.stated_groups import Members, Said, StatedGroups

# Enough for a learner to notice a statement; each rests on other items, in case one of those is misplaced.
ROWS_EACH = 3


def implied_triplets(stated: StatedGroups) -> Triplets:
    """Rows of `a, b, odd` for each item that was given a place, and each group that was moved or merged."""
    tree, rows = stated.tree(stated.shown), [np.zeros((0, 3), int)]
    is_said = (stated.said > 0) | (stated.hint > 0)
    is_given = (stated.said >= Said.LEFT) | (stated.said == Said.BY_PROGRAM)
    for node, group in enumerate(stated.listed(tree)):
        placed = np.flatnonzero((tree.node_of_item == node) & is_given)
        if not (len(placed) or group.is_fixed or group.is_merged):
            continue
        is_inside = np.isin(stated.shown, stated.groups.inside(tree.id[node]))
        inside = np.flatnonzero(is_inside & is_said)
        # Whoever picked the group out in a tree saw it apart from all else.
        outside = np.flatnonzero(~is_inside & (is_said | bool(group.size)))
        # Not seeded by the group's identity, which depends on how often the tree was read.
        rng = np.random.default_rng([tree.depth[node], *inside[:1]])
        moved = [item for item in placed.tolist() if stated.placed_by[item] and stated.left[item]]
        rows.append(_drawn(rng, np.setdiff1d(placed, moved), inside, outside))
        for item in moved:
            left = np.array(stated.left[item])
            if is_inside[left].all():  # It was lifted out of a finer node.
                rows.append(np.c_[left[:-1], left[1:], np.full(len(left) - 1, item)])
            else:
                rows.append(_drawn(rng, np.array([item]), inside[inside != item], left[~is_inside[left]]))
        if group.is_merged:
            rows.append(_drawn(rng, rng.permutation(inside)[:ROWS_EACH], inside, outside))
        if group.is_fixed and (parent := tree.parent[node]):
            is_near = np.isin(stated.shown, stated.groups.inside(tree.id[parent]))
            near, far = np.flatnonzero(is_near & is_said & ~is_inside), np.flatnonzero(~is_near)
            rows.append(_drawn(rng, rng.permutation(inside)[:ROWS_EACH], near, far))
    triplets = np.concatenate(rows)
    return triplets[has_three_items(triplets)]


def _drawn(rng: np.random.Generator, items: Members, alike: Members, odd: Members) -> Triplets:
    """A few rows for each of `items`, with the others taken in turn in a random order."""
    first = np.repeat(items, min(ROWS_EACH, len(alike)) if len(odd) else 0)
    return np.c_[first, *(np.resize(rng.permutation(each), len(first)) for each in (alike, odd))]
