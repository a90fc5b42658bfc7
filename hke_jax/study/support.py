"""Whether a difference between two people's trees lies in their answers, or only in what was inferred.

One tree has a node, and the other has a `rival` that cuts across it or swallows it. The matter is whether the
items in both go with the rest of the node, or with the rest of the rival. Only an answer that shows items
from both sides of that edge can speak to it.
"""

import itertools
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.data.screens import WIDTH
from hke_jax.data.transcript import Transcript
from hke_jax.hierarchy.tree import Tree

# One answer may be a slip, and so may a minority of many.
_LEAST_ANSWERS, _MAJORITY = 2, 0.6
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
        is_joined = ~marked.any(axis=2)
        # The two that a triplet keeps together need only be nearer than the third.
        says &= ~(is_joined & ((screens.examples == 0) & screens.marked.any(axis=1))[:, None])
        screen, (a, b) = says.nonzero()[0], items[says].T
        parts = [(screen, one, other, one, is_joined[says]) for one, other in ((a, b), (b, a))]

        own = np.arange(forced.size) + screens.size
        for answers, numbers in ((forced, own), screens.odd_ones(), screens.implied_by_checks()):
            a, b, odd = answers.triplets.T
            for one, other in ((a, b), (b, a)):
                parts.append((numbers, one, other, odd, np.ones(answers.size, bool)))
                parts.append((numbers, one, odd, other, np.zeros(answers.size, bool)))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Bool[np.ndarray, " claims"]) -> Self:
        return type(self)(*(column[rows] for column in self))

    def among(self, other: Self) -> Self:
        """About the items that the other person has seen too."""
        return self.take(np.isin([self.first, self.second], other.second).all(axis=0))


def contested(nodes: list[int], own: Tree, claims: Claims, theirs: Tree, their_claims: Claims) -> list[int]:
    """Those of one person's nodes of which their answers draw an edge that the other person's answers cross.

    The place of an item that someone never saw is only inferred, so nothing said of it counts against them.
    """
    claims, their_claims = claims.among(their_claims), their_claims.among(claims)
    return [node for node in nodes if _is_contested(own, node, claims, theirs, their_claims)]


def _is_contested(own: Tree, node: int, claims: Claims, theirs: Tree, their_claims: Claims) -> bool:
    inside = np.zeros(len(own.node_of_item), bool)
    inside[own.items_under(node)] = True
    claims, their_claims = (
        each.take(inside[each.first] & inside[each.third] & ~inside[each.second])
        for each in (claims, their_claims)
    )
    crossing, homes = their_claims.take(their_claims.is_joined), theirs.node_of_item
    for rival in np.unique(theirs.common_node(homes[crossing.first], homes[crossing.second])):
        if _mostly(False, claims, theirs, rival) and _mostly(True, their_claims, theirs, rival):
            return True
    return False


def _mostly(is_joined: bool, claims: Claims, tree: Tree, rival: int) -> bool:
    """Of the answers about pairs that meet at the rival. Only a leaf says that its items are one concept."""
    meets = tree.common_node(tree.node_of_item[claims.first], tree.node_of_item[claims.second]) == rival
    claims = claims.take(meets & (tree.is_leaf[rival] | (claims.third != claims.first)))
    _, answer = np.unique(claims.answer, return_inverse=True)
    votes = np.bincount(answer, np.where(claims.is_joined == is_joined, 1, -1))
    return bool(np.sum(votes > 0) >= max(_LEAST_ANSWERS, _MAJORITY * len(votes)))
