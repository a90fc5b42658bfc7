"""What each answer says of its items' places in a tree."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.answers import Answers
from hke_jax.screens.evidence import ScreenAnswers
from hke_jax.screens.marking import WIDTH


class Judgements(NamedTuple):
    """One row for each item that an answer speaks of, oldest first.

    Attributes:
        answer: the answer's row among those given.
        partner: the item that it was judged beside.
        agrees: whether the answer and the tree agree on the two.
    """

    answer: Int[np.ndarray, " rows"]
    item: Int[np.ndarray, " rows"]
    partner: Int[np.ndarray, " rows"]
    agrees: Bool[np.ndarray, " rows"]

    @classmethod
    def of_checks(cls, tree: Tree, screens: ScreenAnswers, least_witnesses: int = 1) -> Self:
        """A check, or *all alike*, is about the node that holds most of its unmarked items: its witnesses."""
        rows = np.flatnonzero((screens.examples > 0) | ~screens.marked.any(axis=1))
        items, marked = screens.items[rows], screens.marked[rows]
        nodes, kept = tree.node_of_item[items], (items >= 0) & ~marked
        mates = (nodes[:, :, None] == nodes[:, None]) & kept[:, None]
        leader = np.where(kept, mates.sum(axis=2), 0).argmax(axis=1)[:, None]
        node = np.take_along_axis(nodes, leader, axis=1)
        witnesses = kept & (nodes == node)
        others = witnesses[:, None] & ~np.eye(WIDTH, dtype=bool)
        partners = np.take_along_axis(items, others.argmax(axis=2), axis=1)
        is_inside, common = nodes == node, tree.common_node(nodes, node)
        is_apart = (common != nodes) & (common != node)
        # That an item is marked beside some other leaf says little for its own.
        is_witnessed = (items >= 0) & (others.sum(axis=2) >= least_witnesses) & (node > 0)
        says = is_witnessed & (is_inside | (is_apart & kept))
        return cls(rows[says.nonzero()[0]], items[says], partners[says], (is_inside & kept)[says])

    @classmethod
    def of_triplets(cls, tree: Tree, answers: Answers) -> Self:
        """Where the tree has a closest pair, both of its items are judged, and both of the answer's pair."""
        depths = tree.pair_depths(answers.triplets)
        depths[answers.anchored, 0] = depths[answers.anchored, 1:].min(axis=1)
        odd, decided = depths.argmax(axis=1), np.ptp(depths, axis=1) > 0
        told, wrong = np.flatnonzero(decided), np.flatnonzero(decided & (odd != 2))
        pairs = np.r_[
            answers.triplets[told, :2],
            np.c_[answers.triplets[wrong, 1 - odd[wrong]], answers.triplets[wrong, 2]],
        ]
        rows = np.tile(np.r_[told, wrong], 2)
        return cls(rows, pairs.T.ravel(), pairs[:, ::-1].T.ravel(), odd[rows] == 2)


def last_checks(tree: Tree, screens: ScreenAnswers) -> Bool[np.ndarray, "2 items"]:
    """Whether each item was judged beside its node, and whether it was found to belong the last time."""
    judged, found = Judgements.of_checks(tree, screens), np.zeros((2, len(tree.node_of_item)), bool)
    found[0, judged.item], found[1, judged.item] = True, judged.agrees
    return found
