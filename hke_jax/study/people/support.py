"""Whether a difference between two people's trees lies in their answers, or only in what was inferred.

One tree has a node, and the other has a `rival` that cuts across it or swallows it. The matter is whether the
items in both go with the rest of the node, or with the rest of the rival. Only an answer that shows items
from both sides of that edge can speak to it.
"""

import collections
import itertools
import statistics
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.hierarchy.labels import Label
from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.marking import WIDTH
from hke_jax.screens.transcript import Transcript

# Among a tree's many edges, some get two slips by chance.
_LEAST_ANSWERS, _MAJORITY = 3, 0.6
# The log odds that a person's answers about an edge must reach, so the less reliable need more of them.
_LEAST_ODDS = 6.0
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
        # Leaving two examples alone takes no judgement.
        says &= ~(is_joined & screens.is_example[:, _PAIRS].all(axis=2))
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

    def with_sorts(self, told: Transcript, ours: Tree, theirs: Tree) -> Self:
        """Where our tree divides a node of theirs, each sorted item of one part speaks of the others.

        It joins another part if it has that part's commonest label, and keeps apart if it has its own part's.
        Any other label is taken for a slip.
        """
        label_of = {item: label for item, label in told.labels[["item", "label"]].tolist() if label}
        parts = collections.defaultdict[int, dict[int, list[int]]](lambda: collections.defaultdict(list))
        for item in label_of:
            parts[theirs.node_of_item[item]][ours.node_of_item[item]].append(item)
        pairs = []
        for divided in parts.values():
            labelled = [
                (part, statistics.mode(map(label_of.__getitem__, part)))
                for part in divided.values()
                if len(part) >= _LEAST_ANSWERS
            ]
            for (part, own), (other_part, other) in itertools.permutations(labelled, 2):
                if not _is_above(own, other):
                    voters = [item for item in part if label_of[item] in (own, other)]
                    pairs += [(item, other_part[0], label_of[item] == other) for item in voters]
        first, second, is_joined = np.array(pairs, int).reshape(-1, 3).T
        sorted_claims = -1 - first, first, second, first, is_joined.astype(bool)
        return type(self)(*map(np.concatenate, zip(self, sorted_claims, strict=True)))


def _is_above(label: Label, other: Label) -> bool:
    """Whether either is a parent's name for the other, which neither joins nor parts two items."""
    return label != other and label[: len(other)] == other[: len(label)]


class Side(NamedTuple):
    """One of two people. `claims` are those of `told`."""

    tree: Tree
    told: Transcript
    claims: Claims
    reliability: float


def contested(ours: Side, theirs: Side) -> dict[int, int]:
    """One person's nodes of which their answers draw an edge that the other's cross, each with its rival."""

    def agreed(side: Side, is_joined: bool) -> set[tuple[int, int]]:
        claims = side.claims.with_sorts(side.told, ours.tree, theirs.tree)
        return _agreed(claims, _edges(claims, ours.tree, theirs.tree), is_joined, side.reliability)

    return dict(sorted(agreed(ours, is_joined=False) & agreed(theirs, is_joined=True)))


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


def _agreed(
    claims: Claims, edges: Int[np.ndarray, "claims 2"], is_joined: bool, reliability: float
) -> set[tuple[int, int]]:
    """The edges across which enough answers join items, or keep them apart. Each answer votes once."""
    bears = edges[:, 0] >= 0
    ballots, ballot = np.unique(np.c_[edges, claims.answer][bears], axis=0, return_inverse=True)
    votes = np.bincount(ballot.ravel(), np.where(claims.is_joined[bears] == is_joined, 1, -1)) > 0
    asked, edge = np.unique(ballots[:, :2], axis=0, return_inverse=True)
    cast, won = np.bincount(edge.ravel()), np.bincount(edge.ravel(), votes)
    # A lapse goes either way, so one answer has the odds (1 + reliability) / (1 - reliability).
    odds = (2 * won - cast) * 2 * np.arctanh(min(reliability, 0.99))
    is_agreed = (won >= np.maximum(_LEAST_ANSWERS, _MAJORITY * cast)) & (odds >= _LEAST_ODDS)
    return set(map(tuple, asked[is_agreed].tolist()))
