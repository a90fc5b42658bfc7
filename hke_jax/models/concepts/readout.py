"""What is read off the model of concepts: the tree, the items' confidence, and whether it has settled."""

import dataclasses
import functools

import jax
import numpy as np
from jaxtyping import Float, Int
from scipy.special import expit, logit

from hke_jax.hierarchy.tree import Tree
from hke_jax.models.concepts.leaf_tree import leaf_tree
from hke_jax.models.concepts.pure import gains
from hke_jax.models.concepts.pure.state import State
from hke_jax.models.padding import padded
from hke_jax.models.strategy import Placement

_SETTLED_SUPPORT, _SETTLED_DOUBT = 0.9, 0.005
_LEAST_SUGGESTED = 3
# Fitted on simulated studies of texts and pictures: the weights of an item's log odds, of those against its
# best rival alone, and a constant; and a shift in a split's log odds.
_CALIBRATION, _SPLIT_CALIBRATION = np.array([0.4, 0.5, -0.45]), -2.1

_doubts = jax.jit(gains.doubts_of)


@dataclasses.dataclass(frozen=True, eq=False)
class Readout:
    """One state on the host, for a study of `size` items."""

    state: State
    size: int

    @functools.cached_property
    def doubts(self) -> gains.Doubts[np.ndarray]:
        doubts = jax.device_get(_doubts(self.state))
        return doubts._replace(membership=doubts.membership[: self.size])

    @functools.cached_property
    def leaves(self) -> Int[np.ndarray, "items shortlist"]:
        return np.asarray(self.state.beliefs.leaves)[: self.size]

    @functools.cached_property
    def home(self) -> Int[np.ndarray, " items"]:
        """Each item's likeliest leaf."""
        return self.leaves[np.arange(self.size), self.doubts.membership.argmax(axis=1)]

    @functools.cached_property
    def certainty(self) -> Float[np.ndarray, " items"]:
        """That leaf's probability."""
        return self.doubts.membership.max(axis=1)

    @functools.cached_property
    def home_log_ratio(self) -> Float[np.ndarray, " items"]:
        """The answers' log-likelihood ratio for that leaf."""
        return np.asarray(self.state.beliefs.log_ratio)[
            np.arange(self.size), self.doubts.membership.argmax(axis=1)
        ]

    @functools.cached_property
    def partners(self) -> Int[np.ndarray, "leaves partners"]:
        return np.asarray(self.state.merges.partners)

    @functools.cached_property
    def sizes(self) -> Int[np.ndarray, " leaves"]:
        return np.bincount(self.home, minlength=len(self.state.sizes))

    @functools.cached_property
    def minority(self) -> Float[np.ndarray, " items"]:
        """The probability that an item is in the smaller half of its leaf."""
        second = np.asarray(self.state.splits.second)[: self.size]
        is_larger = np.bincount(self.home, second - 0.5, len(self.sizes)) > 0
        return np.where(is_larger[self.home], 1 - second, second)

    @functools.cached_property
    def _inside(self) -> Float[np.ndarray, "items shortlist"]:
        """Each item's membership of its home, and of other leaves as far as they would merge with it."""
        same = (self.leaves == self.home[:, None]).astype(np.float32)
        for partner, chance in zip(self.partners[self.home].T, self.doubts.merge[self.home].T, strict=True):
            same += (self.leaves == partner[:, None]) * chance[:, None]
        return self.doubts.membership * same

    @functools.cached_property
    def sureness(self) -> Float[np.ndarray, " items"]:
        """The model's probability that an item is of the concept that most of its leaf is."""
        inside = np.where(self.sizes[self.home] > 1, self._inside.sum(axis=1), 1)
        return np.minimum(inside * (1 - self.doubts.split[self.home] * self.minority), 1)

    @functools.cached_property
    def confidence(self) -> Float[np.ndarray, " items"]:
        """`sureness`, calibrated. The model is underconfident on purpose, so that it goes on asking."""
        inside = self._inside.sum(axis=1).clip(1e-3, 1 - 1e-4)
        rival = (self.doubts.membership - self._inside).max(axis=1).clip(0) + 1e-4
        odds = np.c_[logit(inside), np.log(inside / rival), np.ones(self.size)] @ _CALIBRATION
        split = expit(logit(self.doubts.split) + _SPLIT_CALIBRATION)[self.home]
        return np.where(self.sizes[self.home] > 1, expit(odds) * (1 - split * self.minority), 1)

    @functools.cached_property
    def leaf_tree(self) -> Tree:
        """A tree whose items are the leaves."""
        tree = leaf_tree(self.state.trees, np.asarray(self.state.centres), self.sizes)
        # No forced answer can confirm a singleton, so singleton siblings share a node until told apart.
        merges, above = jax.device_get(self.state.merges), tree.parent[tree.node_of_item]
        parted = ((merges.log_ratio < -1) & (above[merges.partners] == above[:, None])).any(axis=1)
        single = np.flatnonzero((self.sizes == 1) & ~parted)
        _, first, group = np.unique(above[single], return_index=True, return_inverse=True)
        node_of_leaf = tree.node_of_item.copy()
        node_of_leaf[single] = node_of_leaf[single[first]][group]
        support = tree.support.copy()
        whole = (1 - self.doubts.split) * np.prod(1 - self.doubts.merge * (self.sizes[:, None] > 1), axis=1)
        support[node_of_leaf[self.sizes > 0]] = whole[self.sizes > 0]
        support[0] = 1
        return Tree.of(tree.parent, node_of_leaf, support)

    @functools.cached_property
    def _uncompacted(self) -> Tree:
        leaves = self.leaf_tree
        return Tree.of(leaves.parent, leaves.node_of_item[self.home], leaves.support, self.confidence)

    @functools.cached_property
    def tree(self) -> Tree:
        return self._uncompacted.compact()

    def placement(
        self,
        leaves: Int[np.ndarray, "new shortlist"],
        probabilities: Float[np.ndarray, "new shortlist"],
        fits: Float[np.ndarray, " new"],
    ) -> Placement:
        """The likeliest nodes of `tree`, for items with these probabilities of these leaves, and of any."""
        nodes = self._uncompacted.renumbering(self._uncompacted.needless)[self.leaf_tree.node_of_item[leaves]]
        confidence = np.sum(probabilities * (nodes == nodes[:, :1]), axis=1).clip(max=1)
        return Placement(np.where(fits < 0.5, 0, nodes[:, 0]), np.where(fits < 0.5, 1 - fits, confidence))

    @property
    def settled(self) -> bool:
        """Whether every node is well supported, and few items are in doubt."""
        return bool(
            self.tree.support.min() >= _SETTLED_SUPPORT and 1 - self.sureness.mean() <= _SETTLED_DOUBT
        )

    @functools.cached_property
    def with_suggestions(self) -> Tree:
        """The tree, and below each leaf the halves that only the features tell apart."""
        tree, second = self.tree, np.asarray(self.state.splits.second)[: self.size] > 0.5
        half = 2 * tree.node_of_item + second
        counts = np.bincount(half, minlength=2 * len(tree.parent)).reshape(-1, 2)
        halved = np.flatnonzero((counts.min(axis=1) >= _LEAST_SUGGESTED) & (counts.sum(axis=1) == tree.sizes))
        node_of_half = np.repeat(np.arange(len(tree.parent))[:, None], 2, axis=1)
        node_of_half[halved] = len(tree.parent) + np.arange(2 * len(halved)).reshape(-1, 2)
        parent = np.r_[tree.parent, np.repeat(halved, 2)]
        suggested = np.arange(len(parent)) >= len(tree.parent)
        return Tree.of(
            parent, node_of_half.ravel()[half], padded(tree.support, len(parent)), tree.confidence, suggested
        )
