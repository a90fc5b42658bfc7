"""A tree as a page shows it: every node, with as many of its items as there is room for."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from hke_jax.data.items import Items
from hke_jax.hierarchy.tree import Tree
from hke_jax.report.label_index import label_index
from hke_jax.report.tree_formats import node_title
from hke_jax.study.curation.curated import CuratedTree

COLOURS = 10
NO_COLOUR = -1
# A node with less support is more likely none of the person's.
WEAK = 0.5
# An inner node with less only joins leaves that look alike, and is passed over.
_LEAST_SHOWN = 0.05

_PICTURES_PER_NODE, _TEXTS_PER_NODE = 10, 3
# These share out the room. Every node has at least one example, and no text is cut.
_EXAMPLES_PER_TREE, _CHARACTERS_PER_NODE = 1500, 600


class Row(NamedTuple):
    """A node, among the rows of a tree in preorder.

    Attributes:
        support: NaN for a node that a person stated, and where no answer could support it.
        ends: the number of nodes above whose last descendant this is.
    """

    node: int
    title: str
    is_named: bool
    is_leaf: bool
    size: int
    support: float
    colour: int
    examples: list[int]
    ends: int


def coloured_nodes(curated: CuratedTree) -> list[int]:
    """The labels' first names, if those with a colour would hold most of the items.

    Otherwise as fine a cut through the tree as there are colours for, splitting the largest nodes first.
    """
    tree = curated.tree
    named = [first.node for first, *_ in label_index(curated)][:COLOURS]
    if len(named) > 1 and 2 * tree.sizes[named].sum() > tree.sizes[0]:
        return named
    tree, numbers = _firm(curated)
    cut = sorted(tree.children[0], key=lambda node: -tree.sizes[node])[:COLOURS]
    for node in np.argsort(-tree.sizes, kind="stable").tolist():
        children = tree.children[node]
        is_mostly_divided = 2 * tree.sizes[children].sum() > tree.sizes[node]
        if node in cut and is_mostly_divided and len(cut) + len(children) - 1 <= COLOURS:
            cut[cut.index(node) : cut.index(node) + 1] = children
    return numbers[cut].tolist()


def node_colours(curated: CuratedTree) -> Int[np.ndarray, " nodes"]:
    """A node below the cut has its ancestor's colour."""
    cut, parent = coloured_nodes(curated), curated.tree.parent
    colours = np.full(len(parent), NO_COLOUR)
    for node in range(1, len(parent)):
        colours[node] = cut.index(node) if node in cut else colours[parent[node]]
    return colours


def few(typical: Int[np.ndarray, " items"], items: Items) -> list[int]:
    """The first of these; of long texts, fewer."""
    if items.kind != "text":
        return typical[:_PICTURES_PER_NODE].tolist()
    characters = np.cumsum([len(items.text(item)) for item in typical[:_TEXTS_PER_NODE]])
    return typical[: max(1, np.sum(characters <= _CHARACTERS_PER_NODE))].tolist()


def outline(curated: CuratedTree, items: Items, only: Sequence[int] | None = None) -> list[Row]:
    """Larger siblings come first. `only` are the nodes to show, under the branches that lead to them."""
    tree, colours, sizes = curated.tree, node_colours(curated), curated.tree.totals(curated.placed)
    is_wanted = (
        np.ones(len(sizes), int) if only is None else np.bincount(np.array(only, int), minlength=len(sizes))
    )
    supports, (shown, numbers) = _supports(curated), _firm(curated)
    is_shown = tree.sum_up(is_wanted)[numbers] > 0
    order = list(
        _preorder(
            lambda node: sorted(filter(is_shown.item, shown.children[node]), key=lambda n: -sizes[numbers[n]])
        )
    )
    nodes, depths = numbers[order].tolist(), shown.depth[order].tolist()
    each = int(np.clip(_EXAMPLES_PER_TREE // len(nodes), 1, _PICTURES_PER_NODE))

    def row(node: int, depth: int, next_depth: int) -> Row:
        is_leaf = next_depth <= depth
        # Pictures are taken in at a glance, but texts would only be read twice.
        is_brief = items.kind == "text" or only is not None
        is_shown_below = is_brief and not is_leaf and not _is_mostly_own(curated, node)
        return Row(
            node,
            node_title(curated, node),
            node in curated.node_names,
            is_leaf,
            int(sizes[node]),
            float(supports[node]),
            int(colours[node]),
            [] if is_shown_below else few(curated.typical_items(node, each), items),
            max(depth - next_depth, 0),
        )

    return list(map(row, nodes, depths, [*depths[1:], 0]))


def _supports(curated: CuratedTree) -> Float[np.ndarray, " nodes"]:
    is_inferred = ~np.isin(curated.tree.id, list(curated.stated.groups))
    return np.where(is_inferred & (curated.model.transcript.size > 0), curated.tree.support, np.nan)


def _firm(curated: CuratedTree) -> tuple[Tree, Int[np.ndarray, " kept"]]:
    """The tree without the inner nodes that have next to no support, and the numbers of those that stay."""
    tree = curated.tree
    is_dropped = (_supports(curated) < _LEAST_SHOWN) & ~tree.is_leaf & (tree.parent >= 0)
    return tree.without(is_dropped), np.flatnonzero(~is_dropped)


def _is_mostly_own(curated: CuratedTree, node: int) -> bool:
    tree = curated.tree
    return bool(2 * tree.sizes[tree.children[node]].sum() < tree.sizes[node])


def _preorder(children: Callable[[int], list[int]]) -> Iterator[int]:
    # A tree may be deeper than Python's stack.
    waiting = [0]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(children(node))
