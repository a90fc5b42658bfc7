"""Each model's embedding of the study's items, and the blend of several."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse
from jaxtyping import Float
from scipy.spatial.distance import cdist

from hke_jax.models.concepts.readout import Readout
from hke_jax.models.features import Prepared
from hke_jax.models.neighbours import Points
from hke_jax.models.smooth.state import principal_axes

# Keeps the items of one leaf apart by their features, for search.
_FEATURE_SHARE = 0.1
_LEAF_AXES = 64
_SCALING_STEPS, _MOST_SCALED = 20, 1024


def joint_axes(parts: Sequence[Points], weights: Sequence[float], dimension: int) -> Points:
    """Scales each of several embeddings' variances to its weight, and takes all to their leading axes."""
    scales = np.sqrt(np.divide(weights, [max(part.var(axis=0).sum(), 1e-6) for part in parts])).tolist()
    joined = np.concatenate([scale * part for scale, part in zip(scales, parts, strict=True)], axis=1)
    return joined @ principal_axes(joined, dimension)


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


def _scaled_down(points: Points, dimension: int) -> Points:
    """Metric scaling by SMACOF, which keeps all points apart. On the leading axes alone many coincide."""
    found = points @ principal_axes(points, dimension)
    if dimension < len(points) <= _MOST_SCALED:
        wanted = cdist(points, points)
        for _ in range(_SCALING_STEPS):
            pulls = wanted / cdist(found, found).clip(1e-6)
            found = (pulls.sum(axis=1, keepdims=True) * found - pulls @ found) / len(found)
    return found.astype(np.float32)


def leaf_embedding(readout: Readout, items: Prepared, dimension: int) -> Points:
    """The items by their leaves, and a little by their features. A coordinate's variance is about 1."""
    is_alive = readout.sizes > 0
    points = np.zeros((len(is_alive), dimension), np.float32)
    points[is_alive] = _scaled_down(_leaf_points(readout)[is_alive], dimension)
    features = np.zeros((readout.size, 1), np.float32) if items.points is None else items.points
    return joint_axes(
        [readout.memberships @ points, features], [dimension, dimension * _FEATURE_SHARE], dimension
    )
