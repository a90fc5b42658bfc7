"""Trees cut from an embedding."""

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import ClusterNode, linkage, to_tree
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from hke_jax.config import Config
from hke_jax.hierarchy.kmeans import Points, kmeans, squared_distances
from hke_jax.hierarchy.tree import Tree

Labels = Int[np.ndarray, " items"]

_MOST_BRANCHES = 4
_STARTS = 3
# The silhouette and average linkage need all pairs, so larger sets are sampled.
_PAIRWISE_LIMIT = 2000


def _checked(points: ArrayLike) -> Points:
    rows = np.asarray(points)
    if rows.ndim != 2:
        raise ValueError(f"`points` must have the shape [items, dim], not {list(rows.shape)}.")
    for row in np.flatnonzero(~np.isfinite(rows).all(axis=1))[:1]:
        raise ValueError(f"`points` must be finite, and row {row} is not.")
    return rows


def _sample(size: int, rng: np.random.Generator) -> Int[np.ndarray, " sample"]:
    return np.arange(size) if size <= _PAIRWISE_LIMIT else rng.choice(size, _PAIRWISE_LIMIT, replace=False)


def silhouette(distances: Float[np.ndarray, "items items"], labels: Labels) -> float:
    """The mean silhouette coefficient; an item alone in its cluster scores zero."""
    clusters, labels = np.unique(labels, return_inverse=True)
    if len(clusters) < 2:
        return -np.inf
    member = labels[:, None] == np.arange(len(clusters))
    sizes, totals = member.sum(axis=0), distances @ member.astype(distances.dtype)
    within = totals[member] / np.maximum(sizes[labels] - 1, 1)
    between = np.where(member, np.inf, totals / sizes).min(axis=1)
    widths = (between - within) / np.maximum(np.maximum(within, between), 1e-30)
    return float(np.mean(widths * (sizes[labels] > 1)))


def _best_split(points: Points, tolerance: float, rng: np.random.Generator) -> tuple[float, Labels]:
    """The best silhouette of a k-means partition, and the coarsest partition within `tolerance` of it."""
    centred = points - points.mean(axis=0, dtype=float)
    centred = (centred / (np.abs(centred).max() or 1)).astype(np.float32)
    sample = _sample(len(points), rng)
    distances = np.sqrt(squared_distances(centred[sample], centred[sample]))
    np.fill_diagonal(distances, 0)
    splits = kmeans(centred, np.arange(2, min(_MOST_BRANCHES, len(points) - 1) + 1), _STARTS, rng)
    scores = np.array([silhouette(distances, labels[sample]) for labels in splits])
    return scores.max(), splits[np.argmax(scores >= scores.max() - tolerance)]


def divisive_tree(
    points: ArrayLike,
    threshold: float = 0.05,
    max_depth: int = 8,
    min_size: int = 6,
    seed: int = 0,
    tolerance: float = 0.0,
) -> Tree:
    """The tree of Yin et al.: k-means from the top down, with K from 2 to 4 chosen by silhouette.

    A node splits if it has `min_size` items and its best silhouette is above `threshold`. It takes the
    fewest branches whose silhouette is within `tolerance` of the best: tight clusters score so well that the
    very best K can skip the level above them.
    """
    points, rng = _checked(points), np.random.default_rng(seed)
    groups, pending = [], [(np.arange(len(points)), 0)]
    # Threads cost more than they save on these many small problems, and make sums depend on timing.
    with threadpool_limits(1):
        while pending:
            members, depth = pending.pop()
            if depth >= max_depth or len(members) < max(min_size, 3):
                continue
            score, labels = _best_split(points[members], tolerance, rng)
            if score > threshold:
                parts = [members[labels == label] for label in np.unique(labels)]
                groups += parts
                pending += [(part, depth + 1) for part in parts]
    return Tree.from_groups(len(points), groups)


def average_linkage_tree(points: ArrayLike, metric: str = "euclidean", seed: int = 0) -> Tree:
    """The binary tree of average linkage. Past 2,000 items, the rest join their nearest sampled item."""
    points = _checked(points)
    if len(points) < 2:
        return Tree.from_groups(len(points), [])
    sample = _sample(len(points), np.random.default_rng(seed))
    parent: list[int] = []
    leaves = np.zeros(len(sample), int)
    pending: list[tuple[ClusterNode, int]] = [(to_tree(linkage(points[sample], "average", metric)), -1)]
    while pending:
        cluster, above = pending.pop()
        parent.append(above)
        if cluster.dist > 0:
            pending += [(cluster.left, len(parent) - 1), (cluster.right, len(parent) - 1)]
        else:
            leaves[cluster.pre_order()] = len(parent) - 1
    if len(sample) < len(points):
        chunks = np.array_split(points, len(points) // _PAIRWISE_LIMIT + 1)
        leaves = leaves[
            np.concatenate([cdist(chunk, points[sample], metric).argmin(axis=1) for chunk in chunks])
        ]
    return Tree.of(parent, leaves)


def configured_tree(config: Config, points: ArrayLike, seed: int = 0) -> Tree:
    if config.tree_builder == "average":
        return average_linkage_tree(points, seed=seed)
    return divisive_tree(points, config.tree_silhouette, seed=seed, tolerance=config.tree_tolerance)
