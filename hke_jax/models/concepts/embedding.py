"""Each model's embedding, of the study's items and of unseen ones, and the blend of several."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import scipy.sparse
from jaxtyping import Float

from hke_jax.data.inputs import Inputs
from hke_jax.models.concepts.readout import Readout
from hke_jax.models.concepts.unseen import Unseen
from hke_jax.models.features import Prepared
from hke_jax.models.neighbours import Points
from hke_jax.models.smooth.state import principal_axes

if TYPE_CHECKING:
    from sklearn.linear_model import Ridge

# Keeps the items of one leaf apart by their features, for search.
_FEATURE_SHARE = 0.1
_LEAF_AXES = 64


class JointAxes(NamedTuple):
    """Scales each of several embeddings' variances to its weight, and takes all to their leading axes."""

    maps: list[Float[np.ndarray, "columns dim"]]

    @classmethod
    def fit(cls, parts: Sequence[Points], weights: Sequence[float], dimension: int) -> Self:
        scales = np.sqrt(np.divide(weights, [max(part.var(axis=0).sum(), 1e-6) for part in parts])).tolist()
        joined = np.concatenate([scale * part for scale, part in zip(scales, parts, strict=True)], axis=1)
        ends = np.cumsum([part.shape[1] for part in parts], dtype=int)[:-1]
        axes = np.split(principal_axes(joined, dimension), ends)
        return cls([scale * block for scale, block in zip(scales, axes, strict=True)])

    def __call__(self, parts: Sequence[Points]) -> Float[np.ndarray, "items dim"]:
        return np.sum([part @ block for part, block in zip(parts, self.maps, strict=True)], axis=0)


def _leaf_points(readout: Readout) -> Float[np.ndarray, "leaves axes"]:
    """Points whose inner products are about the number of concepts that two leaves share.

    The leaves' centres are added, so that of many siblings, those that look alike share the few axes.
    """
    from sklearn.utils.extmath import randomized_svd

    tree = readout.leaf_tree
    leaves = np.flatnonzero(tree.node_of_item)
    nodes, shape = tree.node_of_item[leaves], (len(tree.node_of_item), len(tree.parent))
    under = scipy.sparse.csr_array(shape, dtype=np.float32)
    while len(leaves):
        under += scipy.sparse.csr_array((np.sqrt(tree.support[nodes].clip(0.25)), (leaves, nodes)), shape)
        leaves, nodes = leaves[tree.parent[nodes] > 0], tree.parent[nodes][tree.parent[nodes] > 0]
    joined = scipy.sparse.hstack([under, readout.doubts.centres / 2], "csr", np.float32)
    vectors, values, _ = randomized_svd(joined, _LEAF_AXES, random_state=0)
    return vectors * values


@dataclasses.dataclass(frozen=True, eq=False)
class LeafEmbedding:
    """The leading axes of the items by their leaves, and a little by their features."""

    readout: Readout
    items: Prepared
    dimension: int

    @functools.cached_property
    def _leaves(self) -> Float[np.ndarray, "leaves axes"]:
        return _leaf_points(self.readout)

    def _by_leaves(self, leaves: np.ndarray, membership: Float[np.ndarray, "items shortlist"]) -> Points:
        starts = np.arange(0, leaves.size + 1, leaves.shape[1])
        shape = len(leaves), len(self._leaves)
        return scipy.sparse.csr_array((membership.ravel(), leaves.ravel(), starts), shape) @ self._leaves

    @functools.cached_property
    def _parts(self) -> list[Points]:
        points = (
            np.zeros((self.readout.size, 1), np.float32) if self.items.points is None else self.items.points
        )
        return [self._by_leaves(self.readout.leaves, self.readout.probabilities), points]

    @functools.cached_property
    def _axes(self) -> JointAxes:
        return JointAxes.fit(self._parts, [1, _FEATURE_SHARE], self.dimension)

    @functools.cached_property
    def of_items(self) -> Float[np.ndarray, "items dim"]:
        return self._axes(self._parts)

    def of_unseen(self, unseen: Unseen) -> Float[np.ndarray, "items dim"]:
        return self._axes([self._by_leaves(unseen.leaves, unseen.probabilities), unseen.points])


@dataclasses.dataclass(frozen=True, eq=False)
class SmoothEmbedding:
    """The leading axes of the smooth model's coordinates."""

    coordinates: Points
    items: Prepared
    dimension: int

    @functools.cached_property
    def of_items(self) -> Float[np.ndarray, "items dim"]:
        return JointAxes.fit([self.coordinates], [1], self.dimension)([self.coordinates])

    @functools.cached_property
    def _trend(self) -> tuple["Ridge", Points]:
        """A linear fit of the embedding on the features, and its residuals."""
        from sklearn.linear_model import Ridge

        trend = Ridge().fit(self.items.points, self.of_items)
        return trend, self.of_items - trend.predict(self.items.points).reshape(self.of_items.shape)

    def of_unseen(self, new: Inputs) -> Float[np.ndarray, "items dim"]:
        """A linear trend in the features, and a kernel regression on what it leaves."""
        points = self.items.scaled(new)
        located, (trend, residuals) = self.items.located(points), self._trend
        local = np.einsum("nk,nkd->nd", located.weights, residuals[np.asarray(located.neighbours)])
        return local + trend.predict(points).reshape(local.shape)
