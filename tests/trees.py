"""Random trees, and slow but plain answers to questions about them."""

import numpy as np

from hke_jax import Tree


def random_tree(seed, nodes, size):
    """Items stand at inner nodes too, and some nodes are empty."""
    rng = np.random.default_rng(seed)
    return Tree.of([-1, *rng.integers(np.arange(1, nodes))], rng.integers(nodes, size=size))


def ancestors(tree, node):
    """From the node itself up to the root."""
    return [] if node < 0 else [node, *ancestors(tree, tree.parent[node])]


def members(tree, node):
    return {item for item, home in enumerate(tree.node_of_item) if node in ancestors(tree, home)}


def lowest_common(tree, first, second):
    return next(node for node in ancestors(tree, first) if node in ancestors(tree, second))
