"""What is read off the model of concepts: the tree, and how sure it is of each item and node."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from jaxtyping import Float, Int
from scipy.special import expit

from hke_jax.hierarchy.tree import Tree
from hke_jax.models.compiling import LEAST, SOME, compiled
from hke_jax.models.concepts import gains
from hke_jax.models.concepts.state import Params, State
from hke_jax.models.concepts.trees.consensus import leaf_tree
from hke_jax.models.padding import in_chunks, padded

_SETTLED_SUPPORT, _SETTLED_DOUBT, _MOST_LAPSE = 0.9, 0.005, 0.25
_LEAST_SUGGESTED = 3
# The gains of this many are found at once.
MOST_TRIPLETS = 2048
_CHECKED_LEAVES, _CHECKED_PARTNERS = 4, 3


class Doubts(NamedTuple):
    """For every item: the leaves that it could be checked against, with its home first, and the gains.

    Attributes:
        by_check: `gains.check_gains` for those leaves.
        by_label: `gains.label_gains`.
        minority: the probability that it is in the smaller half of its leaf.
    """

    leaves: Int[np.ndarray, "items tried"]
    by_check: Float[np.ndarray, "2 items tried"]
    by_label: Float[np.ndarray, "2 items"]
    minority: Float[np.ndarray, " items"]
    sameness: Float[np.ndarray, "slots slots"]
    centres: Float[np.ndarray, "slots dim"]


def _doubts_of(state: State, params: Params) -> tuple[jax.Array, ...]:
    beliefs, items = state.beliefs, jnp.arange(len(state.beliefs.home))
    partners = state.leaves.partners[beliefs.home, :_CHECKED_PARTNERS]
    leaves = jnp.concatenate([beliefs.home[:, None], beliefs.leaves[:, :_CHECKED_LEAVES], partners], axis=1)
    by_check, by_label = (
        gains.check_gains(state, items[:, None], leaves, params),
        gains.label_gains(state, items),
    )
    return (
        leaves,
        jnp.stack(by_check),
        jnp.stack(by_label),
        gains.minority(state),
        gains.sameness(state),
        state.centres,
    )


def read(function: Callable[..., Any], state: State, *arguments: Any) -> Any:
    """The state before any answer is read only a few times, while a person waits for the compiler."""
    return jax.device_get(compiled(function, SOME if state.trees.has_stepped else LEAST)(state, *arguments))


@dataclasses.dataclass(frozen=True, eq=False)
class Readout:
    """One state on the host, for a study of `size` items."""

    state: State
    size: int
    params: Params

    def triplet_gains(self, rows: Int[np.ndarray, "rows 3"], kind: int) -> gains.TripletGains:
        return in_chunks(
            lambda chunk: read(gains.triplet_gains, self.state, chunk, kind, self.params), MOST_TRIPLETS, rows
        )

    @functools.cached_property
    def doubts(self) -> Doubts:
        leaves, by_check, by_label, minority, *rest = read(_doubts_of, self.state, self.params)
        return Doubts(
            leaves[: self.size],
            by_check[:, : self.size],
            by_label[:, : self.size],
            minority[: self.size],
            *rest,
        )

    @functools.cached_property
    def leaves(self) -> Int[np.ndarray, "items shortlist"]:
        return np.asarray(self.state.beliefs.leaves)[: self.size]

    @functools.cached_property
    def probabilities(self) -> Float[np.ndarray, "items shortlist"]:
        return np.asarray(self.state.beliefs.probabilities)[: self.size]

    @functools.cached_property
    def memberships(self) -> scipy.sparse.csr_array:
        """`probabilities` by item and slot."""
        starts, shape = (
            np.arange(0, self.leaves.size + 1, self.leaves.shape[1]),
            (self.size, self.state.slots),
        )
        return scipy.sparse.csr_array(
            (self.probabilities.ravel(), self.leaves.ravel(), starts), shape, copy=True
        )

    @functools.cached_property
    def home(self) -> Int[np.ndarray, " items"]:
        return np.asarray(self.state.beliefs.home)[: self.size]

    @functools.cached_property
    def certainty(self) -> Float[np.ndarray, " items"]:
        return np.asarray(self.state.beliefs.certainty)[: self.size]

    @functools.cached_property
    def sizes(self) -> Int[np.ndarray, " slots"]:
        return np.bincount(self.home, minlength=self.state.slots)

    @functools.cached_property
    def split(self) -> Float[np.ndarray, " slots"]:
        return expit(np.asarray(self.state.leaves.split_odds))

    def of_concept(
        self, items: Int[np.ndarray, " *rows"], leaves: Int[np.ndarray, " *rows"]
    ) -> Float[np.ndarray, " *rows"]:
        """The probability that an item is of the concept that most of a leaf is."""
        inside = np.sum(
            self.probabilities[items] * self.doubts.sameness[self.leaves[items], leaves[..., None]], axis=-1
        )
        apart = (self.home[items] == leaves) * self.split[leaves] * self.doubts.minority[items]
        return np.minimum(inside * (1 - apart), 1)

    @functools.cached_property
    def confidence(self) -> Float[np.ndarray, " items"]:
        return np.where(self.sizes[self.home] > 1, self.of_concept(np.arange(self.size), self.home), 1)

    @functools.cached_property
    def leaf_tree(self) -> Tree:
        """A tree whose items are the slots."""
        tree, leaves = leaf_tree(self.state.trees, self.doubts.centres, self.sizes), self.state.leaves
        node_of_leaf, support, above = (
            tree.node_of_item.copy(),
            tree.support.copy(),
            tree.parent[tree.node_of_item],
        )
        # No forced answer can show that an item is alone in its concept, so such siblings share a node.
        single = np.flatnonzero(
            (self.sizes == 1) & (np.asarray(leaves.name) == 0) & (not self.doubts.centres.any())
        )
        _, first, group = np.unique(above[single], return_index=True, return_inverse=True)
        node_of_leaf[single] = node_of_leaf[single[first]][group]
        whole = (1 - self.split) * np.prod(
            1 - expit(np.asarray(leaves.merge_odds)) * (self.sizes[:, None] > 1), axis=1
        )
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

    @functools.cached_property
    def node_of_leaf(self) -> Int[np.ndarray, " slots"]:
        return self._uncompacted.renumbering(self._uncompacted.needless)[self.leaf_tree.node_of_item]

    @property
    def settled(self) -> bool:
        """Whether every node is well supported, few items are in doubt, and most answers are careful."""
        is_sure = self.tree.support.min() >= _SETTLED_SUPPORT and 1 - self.confidence.mean() <= _SETTLED_DOUBT
        return bool(is_sure and len(self.tree.parent) > 1 and self.state.lapse < _MOST_LAPSE)

    def with_suggestions(self, tree: Tree) -> Tree:
        """The tree, and below each leaf the halves that only the features tell apart."""
        half = 2 * tree.node_of_item + (np.asarray(self.state.beliefs.lean)[: self.size] > 0)
        counts = np.bincount(half, minlength=2 * len(tree.parent)).reshape(-1, 2)
        halved = np.flatnonzero((counts.min(axis=1) >= _LEAST_SUGGESTED) & (counts.sum(axis=1) == tree.sizes))
        node_of_half = np.repeat(np.arange(len(tree.parent))[:, None], 2, axis=1)
        node_of_half[halved] = len(tree.parent) + np.arange(2 * len(halved)).reshape(-1, 2)
        parent = np.r_[tree.parent, np.repeat(halved, 2)]
        suggested, ids = np.arange(len(parent)) >= len(tree.parent), padded(tree.id + 1, len(parent)) - 1
        return Tree.of(
            parent,
            node_of_half.ravel()[half],
            padded(tree.support, len(parent)),
            tree.confidence,
            suggested,
            ids,
        )
