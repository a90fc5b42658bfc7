"""Strategies that cost nothing, for testing what is built on top of them."""

import numpy as np

from hke_jax.hierarchy.tree import Tree
from hke_jax.models.strategy import Strategy


def tree_of(size, *groups):
    return Tree.from_groups(size, [np.array(group) for group in groups])


def groups_of(tree):
    return {frozenset(tree.items_under(node).tolist()) for node in range(1, len(tree.parent))}


def node_of(tree, items):
    return next(node for node in range(len(tree.parent)) if set(tree.items_under(node)) == set(items))


def scripted(tree):
    """Its tree is `tree(evidence)`, its embedding the items' vectors, and its questions random."""

    def embed(state, evidence, new):
        inputs = new or evidence.items
        vectors = inputs.vectors()
        return np.arange(inputs.size, dtype=float)[:, None] if vectors is None else vectors

    return Strategy(
        init=lambda key, items: np.zeros(1),
        update=lambda key, state, evidence: state + 1,
        propose=lambda key, state, evidence, request: np.zeros((0, 3), int),
        tree=lambda state, evidence: tree(evidence),
        embed=embed,
        predict=lambda state, evidence, rows, anchored: np.tile([0.2, 0.3, 0.5], (len(rows), 1)),
    )


def in_stages(*trees):
    """Goes on to the next tree with each answer."""
    return scripted(lambda evidence: trees[min(np.sum(~evidence.answers.implied), len(trees) - 1)])
