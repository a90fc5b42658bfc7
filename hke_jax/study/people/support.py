"""Whether a difference between two people's trees lies in their answers, or only in what was inferred.

One tree has a node, and the other has a `rival` that cuts across it or swallows it. The matter is whether the
items in both go with the rest of the node, or with the rest of the rival. Only an answer that shows items
from both sides of that edge can speak to it.
"""

import itertools
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.marking import WIDTH
from hke_jax.screens.transcript import Transcript

# Among a tree's many edges, some get two slips by chance.
_LEAST_ANSWERS, _MAJORITY = 3, 0.6
_PAIRS = np.array(list(itertools.combinations(range(WIDTH), 2)))


class Claims(NamedTuple):
    """What a person's answers say of pairs of items. Each pair stands in both orders.

    Attributes:
        answer: the number of the answer that says it.
        is_joined: whether it puts `first` with `second`, or apart from it.
        third: the item that `second` was weighed against as a partner for `first`. Where the claim is
            simply that the two are of one concept, or of two, it is `first` again.
    """

    answer: Int[np.ndarray, " claims"]
    first: Int[np.ndarray, " claims"]
    second: Int[np.ndarray, " claims"]
    third: Int[np.ndarray, " claims"]
    is_joined: Bool[np.ndarray, " claims"]

    @classmethod
    def of(cls, told: Transcript) -> Self:
        screens, forced = told.screens, told.forced
        items, marked = screens.items[:, _PAIRS], screens.marked[:, _PAIRS]
        # Two items that are both marked in a check may still be of one concept.
        says = (items >= 0).all(axis=2) & (~marked.all(axis=2) | (screens.examples == 0)[:, None])
        is_joined = marked.sum(axis=2) == 0
        # The two that a triplet keeps together need only be nearer than the third.
        says &= ~(is_joined & ((screens.examples == 0) & screens.marked.any(axis=1))[:, None])
        screen, (a, b) = says.nonzero()[0], items[says].T
        parts: list[tuple[np.ndarray, ...]] = [
            (screen, one, other, one, is_joined[says]) for one, other in ((a, b), (b, a))
        ]

        forced_numbers = np.arange(forced.size) + screens.size
        for answers, numbers in ((forced, forced_numbers), screens.odd_ones(), screens.implied_by_checks()):
            a, b, odd = answers.triplets.T
            for one, other in ((a, b), (b, a)):
                parts.append((numbers, one, other, odd, np.ones(answers.size, bool)))
                parts.append((numbers, one, odd, other, np.zeros(answers.size, bool)))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def contested(nodes: list[int], ours: Tree, claims: Claims, theirs: Tree, their_claims: Claims) -> list[int]:
    """One person's nodes of which their answers draw an edge that the other person's answers cross."""
    drawn = _agreed(claims, _edges(claims, ours, theirs), is_joined=False)
    crossed = _agreed(their_claims, _edges(their_claims, ours, theirs), is_joined=True)
    found = {node for node, _ in drawn & crossed}
    return [node for node in nodes if node in found]


def _edges(claims: Claims, ours: Tree, theirs: Tree) -> Int[np.ndarray, "claims 2"]:
    """The node and the rival that each claim is about, or -1.

    A claim about one child of a node says nothing of the node, so `first` and `third` must meet at it.
    """

    def meeting(tree: Tree, items: Int[np.ndarray, " claims"]) -> Int[np.ndarray, " claims"]:
        return tree.common_node(tree.node_of_item[claims.first], tree.node_of_item[items])

    node, rival = meeting(ours, claims.third), meeting(theirs, claims.second)
    is_outside = meeting(ours, claims.second) < node
    # Only a leaf says that its items are one concept.
    bears = is_outside & (theirs.is_leaf[rival] | (claims.third != claims.first))
    return np.where(bears[:, None], np.c_[node, rival], -1)


def _agreed(claims: Claims, edges: Int[np.ndarray, "claims 2"], is_joined: bool) -> set[tuple[int, int]]:
    """The edges across which enough answers join items, or keep them apart. Each answer votes once."""
    bears = edges[:, 0] >= 0
    ballots, ballot = np.unique(np.c_[edges, claims.answer][bears], axis=0, return_inverse=True)
    votes = np.bincount(ballot.ravel(), np.where(claims.is_joined[bears] == is_joined, 1, -1)) > 0
    asked, edge = np.unique(ballots[:, :2], axis=0, return_inverse=True)
    needed = np.maximum(_LEAST_ANSWERS, _MAJORITY * np.bincount(edge.ravel()))
    return set(map(tuple, asked[np.bincount(edge.ravel(), votes) >= needed].tolist()))
