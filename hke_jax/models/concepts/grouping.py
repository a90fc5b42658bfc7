"""The first leaves: Ward's clusters of the features, as many as the silhouette favours."""

import functools
from collections.abc import Callable

import numpy as np
import scipy.sparse
from jaxtyping import Float, Int
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from hke_jax.models.concepts.revising import MANY
from hke_jax.models.neighbours import Neighbours, Points

Groups = Int[np.ndarray, " items"]

_LINKS = 10
_SAMPLE = 2048
_CHUNK = 65536
# Silhouettes that are this close are about as good. Their curve is flat and rough near its top.
_TOLERANCE = 0.01
# A silhouette below this shows no real groups (Kaufman and Rousseeuw), and only rises with their number. They
# are then at most this many times the root of the number of items.
_WEAK, _ROOT_RULE = 0.25, 2.5
# Among `MANY` items, near repeats make hundreds of small clusters, and answers can still show a finer grain.
# More groups then need what those authors call a reasonable structure.
_REASONABLE = 0.5


def _smoothed(points: Points, near: Neighbours, own_weight: float) -> Points:
    """Unit vectors, from each point and the mean of those that are its neighbours, or whose it is."""
    # Few items make small concepts, which smoothing would blur.
    size, near = len(points), near[:, : len(points) // 25]
    if not near.size:
        return points
    links = scipy.sparse.csr_array(
        (np.ones(near.size, np.float32), (np.repeat(np.arange(size), near.shape[1]), near.ravel())),
        (size, size),
    )
    links += links.T
    total = own_weight * points + links @ points / links.sum(axis=1)[:, None]
    return total / np.maximum(np.linalg.norm(total, axis=1, keepdims=True), 1e-12)


def _ward_merges(points: Points, near: Neighbours) -> Int[np.ndarray, "merges 2"]:
    """Pairs of items whose clusters merge, cheapest first. Only clusters that hold neighbours can.

    Clusters that are each other's cheapest merge all at once, so there are few rounds, and no table of pairs.
    """
    size, centres, counts = len(points), points.copy(), np.ones(len(points), np.float32)
    edges = np.stack([np.repeat(np.arange(size), near.shape[1]), near.ravel()])
    costs, stale = np.zeros(edges.shape[1], np.float32), np.ones(size, bool)
    merges: list[np.ndarray] = []
    heights: list[np.ndarray] = []
    while True:
        _, kept = np.unique(edges.min(axis=0) * size + edges.max(axis=0), return_index=True)
        kept = kept[edges[0, kept] != edges[1, kept]]
        if not len(kept):
            return np.concatenate(merges, axis=1).T[np.argsort(np.concatenate(heights), kind="stable")]
        edges, costs = edges[:, kept], costs[kept]
        changed = np.flatnonzero(stale[edges].any(axis=0))
        for rows in np.array_split(changed, len(changed) // _CHUNK + 1):
            a, b = edges[:, rows]
            gaps = centres[a] - centres[b]
            # The floor lets equal points merge by size, in many pairs at once.
            costs[rows] = (np.einsum("ij,ij->i", gaps, gaps) + 1e-6) / (1 / counts[a] + 1 / counts[b])
        rank = np.argsort(np.lexsort([np.sin(np.arange(len(costs))), costs]))
        cheapest = np.full(size, len(rank))
        np.minimum.at(cheapest, edges.ravel(), np.tile(rank, 2))
        mutual = (cheapest[edges] == rank).all(axis=0)
        a, b = edges[:, mutual]
        merges.append(edges[:, mutual])
        heights.append(costs[mutual])
        centres[a] += (centres[b] - centres[a]) * (counts[b] / (counts[a] + counts[b]))[:, None]
        counts[a] += counts[b]
        heir, stale = np.arange(size), np.zeros(size, bool)
        heir[b], stale[a] = a, True
        edges = heir[edges]


def _cut(merges: Int[np.ndarray, "merges 2"], size: int, count: int) -> Groups:
    made = merges[: size - count]
    return connected_components(scipy.sparse.coo_array((np.ones(len(made)), tuple(made.T)), (size, size)))[1]


def _silhouette(points: Points, groups: Groups) -> float:
    """With squared distances, which need only the groups' means, on a sample of unit vectors."""
    sizes, sample = np.bincount(groups), np.arange(0, len(points), len(points) // _SAMPLE + 1)
    shares = (1 / sizes[groups]).astype(np.float32), (groups, np.arange(len(groups)))
    distances: Float[np.ndarray, "sample groups"] = (
        1 - points[sample] @ (scipy.sparse.csr_array(shares) @ points).T
    )
    assigned = np.arange(len(sample)), groups[sample]
    within = distances[assigned] * sizes[assigned[1]] / np.maximum(sizes[assigned[1]] - 1, 1)
    distances[assigned] = 2
    between = distances.min(axis=1)
    return float(
        np.mean((between - within) / np.maximum(np.maximum(within, between), 1e-4) * (sizes[assigned[1]] > 1))
    )


class Dendrogram:
    """Of unit vectors. It is made when first cut, since a model that has started seldom needs it."""

    def __init__(self, points: Callable[[], Points], near: Neighbours, most: int) -> None:
        self._points, self._near, self._most = points, near[:, :_LINKS], most
        self._cuts: dict[int | None, Groups] = {}

    def cut(self, count: int | None = None) -> Groups:
        """At most `most` groups; by default, as many as the silhouette favours."""
        if count not in self._cuts:
            self._cuts[count] = _cut(self._merges, len(self._near), count or self._favoured()) % self._most
        return self._cuts[count]

    @functools.cached_property
    def _merges(self) -> Int[np.ndarray, "merges 2"]:
        return _ward_merges(_smoothed(self._points(), self._near, 1), self._near)

    def _favoured(self) -> int:
        size, merges = len(self._near), self._merges
        broad = _smoothed(_smoothed(self._points(), self._near, 1), self._near, 0)
        counts = np.unique(np.geomspace(2, max(min(size // 3, self._most), 2), 48).round().astype(int))
        counts = np.unique(np.maximum(counts, size - len(merges)))
        # Small groups look tighter than they are.
        scores = (
            np.array([_silhouette(broad, _cut(merges, size, count)) for count in counts]) - counts / size / 2
        )
        count = np.exp(softmax(scores / _TOLERANCE) @ np.log(counts))
        if scores.max() < (_REASONABLE if size >= MANY else _WEAK):
            count = max(min(count, _ROOT_RULE * size**0.5), counts[0])
        return round(count)
