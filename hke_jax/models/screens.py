"""Checks for strategies that propose none, drawn from a tree's leaves."""

import itertools
from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.screen import MOST_EXAMPLES, MOST_OTHERS, Screen

Members = Int[np.ndarray, " members"]


def leaf_checks(
    rng: np.random.Generator, tree: Tree, askable: Bool[np.ndarray, " items"], draws: int
) -> Iterator[Screen]:
    """Random checks, which may repeat, and then every check whose examples share a node. Lazy."""
    items = np.flatnonzero(askable)
    if len(items) < 2:
        return
    homes = tree.node_of_item[items]
    for node in rng.choice(homes, draws):
        yield _drawn_check(rng, tree, items, node)
    for node in np.unique(homes):
        yield from _all_checks(items[homes == node].tolist(), items.tolist())


def _drawn_check(rng: np.random.Generator, tree: Tree, items: Members, node: int) -> Screen:
    """Sure examples, then the node's most doubtful items, and as many from the nodes nearest to it."""
    items = rng.permutation(items)
    homes = tree.node_of_item[items]
    inside, outside = items[homes == node], items[homes != node]
    inside = inside[np.argsort(-np.nan_to_num(tree.confidence[inside]).round(1), kind="stable")]
    # The items at the root need have nothing in common.
    examples = min(MOST_EXAMPLES if node else 1, len(inside), len(items) - 1)
    doubtful = inside[examples:][::-1][: max(MOST_OTHERS // 2, MOST_OTHERS - len(outside))]
    kinship = tree.depth[tree.common_node(np.arange(len(tree.parent)), node)]
    nearest = outside[np.argsort(-kinship[tree.node_of_item[outside]], kind="stable")]
    return Screen("check", np.r_[inside[:examples], doubtful, nearest][: examples + MOST_OTHERS], examples)


def _all_checks(members: list[int], items: list[int]) -> Iterator[Screen]:
    for count in range(MOST_EXAMPLES, 0, -1):
        for examples in itertools.combinations(members, count):
            rest = [item for item in items if item not in examples]
            for size in range(MOST_OTHERS, 0, -1):
                for others in itertools.combinations(rest, size):
                    yield Screen("check", examples + others, count)
