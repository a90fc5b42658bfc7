"""A found tree as a figure: one row a node, with its nearest true concept and some of its pictures."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, UInt8
from matplotlib.figure import Figure

from hke_jax.hierarchy.tree import Tree
from hke_jax.participants.virtual import VirtualParticipant, captions

_PICTURES = 12
_MOST_ROWS = 60
_TEXT_WIDTH = 13


def tree_figure(
    tree: Tree,
    shown: Bool[np.ndarray, " nodes"],
    images: UInt8[np.ndarray, "items height width channels"],
    participants: Sequence[VirtualParticipant],
) -> Figure:
    """The largest of the `shown` nodes. Their pictures are drawn at random, so that mistakes show."""
    largest = np.sort(tree.sizes[shown])[-_MOST_ROWS:][0]
    tree, rng = tree.without(~shown | (tree.sizes < largest)), np.random.default_rng(0)
    words, order, pending = captions(tree, participants), [], [0]
    while pending:
        order.append(node := pending.pop())
        pending += reversed(tree.children[node])
    width = _TEXT_WIDTH + _PICTURES
    figure = Figure(figsize=(0.3 * width, 0.3 * len(order)))
    panel = figure.add_axes((0, 0, 1, 1))
    for row, node in enumerate(order):
        left = 0.8 * tree.depth[node] + 0.2
        panel.text(
            left, row + 0.5, f"{tree.sizes[node]}  {words[node]}", va="center", fontsize=9, parse_math=False
        )
        if node:
            above = order.index(tree.parent[node]) + 0.85
            panel.plot(
                [left - 0.6, left - 0.6, left - 0.1], [above, row + 0.5, row + 0.5], color="grey", lw=0.8
            )
        chosen = images[rng.permutation(tree.items_under(node))[:_PICTURES]]
        extent = (_TEXT_WIDTH, _TEXT_WIDTH + len(chosen), row + 0.96, row + 0.04)
        panel.imshow(np.hstack(chosen).squeeze(), "gray", vmin=0, vmax=255, extent=extent, aspect="auto")
    panel.set(xlim=(0, width), ylim=(len(order), 0))
    panel.set_axis_off()
    return figure
