"""The part of a tree that a page has room for."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from hke_jax.report.tree_formats import node_title
from hke_jax.study.curated import CuratedTree

COLOURS = 10
NO_COLOUR = -1
_UNFOLDED = 32


class Branch(NamedTuple):
    """A node as the page shows it. `omitted` counts its children that found no room."""

    title: str
    is_named: bool
    size: int
    support: float
    colour: int
    typical: list[int]
    children: list["Branch"]
    omitted: int
    is_open: bool


def coloured_nodes(curated: CuratedTree) -> list[int]:
    """As fine a cut through the tree as there are colours for, made by splitting the largest nodes first."""
    tree = curated.tree
    cut = sorted(tree.children[0], key=lambda node: -tree.sizes[node])[:COLOURS]
    for node in np.argsort(-tree.sizes, kind="stable").tolist():
        children = tree.children[node]
        is_mostly_divided = 2 * tree.sizes[children].sum() > tree.sizes[node]
        if node in cut and is_mostly_divided and len(cut) + len(children) - 1 <= COLOURS:
            cut[cut.index(node) : cut.index(node) + 1] = children
    return cut


def node_colours(curated: CuratedTree) -> Int[np.ndarray, " nodes"]:
    """A node below the cut has its ancestor's colour."""
    cut, parent = coloured_nodes(curated), curated.tree.parent
    colours = np.full(len(parent), NO_COLOUR)
    for node in range(1, len(parent)):
        colours[node] = cut.index(node) if node in cut else colours[parent[node]]
    return colours


def outline(curated: CuratedTree, most_nodes: int, items_per_node: int) -> Branch:
    """Named nodes and their ancestors get room first, and then the largest."""
    tree, colours, sizes = curated.tree, node_colours(curated), curated.tree.totals(curated.placed)
    leads_to_name = tree.sum_up(np.isin(np.arange(len(sizes)), list(curated.node_names)).astype(int)) > 0
    rank = np.lexsort([-sizes, ~leads_to_name]).argsort()

    def branch(node: int) -> Branch:
        shown = sorted((n for n in tree.children[node] if rank[n] < most_nodes), key=lambda n: -sizes[n])
        return Branch(
            title=node_title(curated, node),
            is_named=node in curated.node_names,
            size=int(sizes[node]),
            support=float(tree.support[node]) if node else np.nan,
            colour=int(colours[node]),
            typical=curated.typical_items(node, items_per_node).tolist(),
            children=[branch(child) for child in shown],
            omitted=len(tree.children[node]) - len(shown),
            is_open=any(rank[child] < _UNFOLDED for child in shown),
        )

    return branch(0)
