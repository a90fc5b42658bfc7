"""What the features say before any answer. Nothing here grows with the square of the items."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int, PRNGKeyArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from hke_jax.bars import progress_bar
from hke_jax.core.geometry import unit_rows
from hke_jax.data.inputs import Inputs
from hke_jax.data.stated import Stated
from hke_jax.hierarchy.builders import average_linkage_tree
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.compiling import LEAST, compiled
from hke_jax.models.concepts.grouping import Dendrogram
from hke_jax.models.concepts.state import LIFT, Items, linked_neighbours
from hke_jax.models.neighbours import Neighbours, Points, nearest_others
from hke_jax.models.padding import fine_bucket, padded
from hke_jax.models.strategy import host_rng
from hke_jax.screens.kinds.triplet import FIRST, SECOND

MOST_LEAVES = 4096
# With no features, this many items start in leaves of their own, and the others wait for answers.
_MOST_APART = 160
_SAMPLE, _CHUNK = 2048, 16_384
_NEIGHBOURS = 10
_MOST_FEATURES = 1024
_GROUPS = 24
# A direction with this share of the variance inside groups keeps half of its variance.
_NUISANCE_SHARE = 0.05

_items_of = compiled(Items.of, LEAST)


def _softness(sample: Points) -> float:
    return float(np.sqrt(np.sum(np.var(sample, axis=0, dtype=float)))) / 2


def _squared_distances(points: Points) -> Float[np.ndarray, "items items"]:
    """By a product, which is ten times as fast as `pdist`."""
    products = (exact := points.astype(float)) @ exact.T
    return (products.diagonal()[:, None] + products.diagonal() - 2 * products).clip(0)


def _smoothed(points: Points) -> Points:
    """A sample's points, averaged over their neighbours and pulled back towards the unit sphere."""
    count = min(_NEIGHBOURS, max(len(points) // 30, 1))
    near = np.argpartition(_squared_distances(points), count, axis=1)[:, : count + 1]
    once = points[near].mean(axis=1)
    twice = once + once[near].mean(axis=1)
    squares = np.sum(twice**2, axis=1, keepdims=True)
    # Not all the way: with few features, length tells groups apart.
    return twice / np.sqrt(squares + 0.05 * squares.mean() + 1e-12)


class Scaling(NamedTuple):
    """Centres features and pulls them towards the unit sphere, keeping the order of their lengths."""

    mean: Float[np.ndarray, " features"]
    softness: float
    axes: Float[np.ndarray, "features kept"] | None

    @classmethod
    def fit(cls, sample: Points) -> Self:
        mean, axes = sample.mean(axis=0), None
        if sample.shape[1] > _MOST_FEATURES:
            from sklearn.utils.extmath import randomized_svd

            axes = randomized_svd(sample - mean, _MOST_FEATURES // 4, random_state=0)[2].T
        return cls(mean, _softness(sample), axes)

    def without_nuisance(self, sample: Points) -> Self:
        """Damps the directions in which look-alikes differ most, such as colour or pose."""
        points = self(sample)
        distances = np.sqrt(squareform(_squared_distances(_smoothed(points)), checks=False))
        groups = fcluster(linkage(distances, "ward"), _GROUPS, "maxclust")
        centres = np.stack([points[groups == group].mean(axis=0) for group in np.unique(groups)])
        residuals = points - centres[groups - 1]
        variances, directions = np.linalg.eigh((residuals.T @ residuals).astype(float))
        axes = directions / np.sqrt(1 + np.maximum(variances, 0) / (_NUISANCE_SHARE * variances.sum() + 1e-9))
        axes = (axes if self.axes is None else self.axes @ axes).astype(np.float32)
        return self._replace(axes=axes, softness=_softness((sample - self.mean) @ axes))

    def __call__(self, vectors: Points) -> Points:
        points = (vectors - self.mean) / (self.softness or 1)
        points = points if self.axes is None else points @ self.axes
        return (points / np.sqrt(1 + np.sum(points**2, axis=1, keepdims=True))).astype(np.float32)


class Prepared(NamedTuple):
    """What the strategy works out once for a study.

    Attributes:
        vectors, scaling, points: the features as given, and scaled; None if there are none, or all are equal.
        graph: the model's view of them, padded.
        groups: gives each item's first leaf, or -1: of about so many, or of as many as the features favour.
    """

    inputs: Inputs
    vectors: Points | None
    scaling: Scaling | None
    points: Points | None
    graph: Items
    groups: Callable[[int | None], Int[np.ndarray, " items"]]

    def odd_by_appearance(
        self, rows: Int[np.ndarray, "rows 3"], anchored: Bool[np.ndarray, " rows"] | bool
    ) -> Int[np.ndarray, " rows"]:
        """The position outside the nearest pair, which holds any anchor; -1 with no features."""
        if self.vectors is None:
            return np.full(len(rows), -1)
        differences = (
            self.vectors[rows[:, a]] - self.vectors[rows[:, b]] for a, b in zip(FIRST, SECOND, strict=True)
        )
        gaps = np.stack([np.einsum("ij,ij->i", each, each) for each in differences], axis=1)
        gaps[:, 0] = np.where(anchored, np.inf, gaps[:, 0])
        return gaps.argmin(axis=1)

    def name_points(self, stated: Stated) -> Points:
        """The names as the model sees the items; zero where they are not encoded."""
        points, features = (
            np.zeros((len(stated.id), self.graph.points.shape[1]), np.float32),
            stated.name_features,
        )
        if features is not None and self.scaling is not None:
            found = _directions(self.scaling(features)) * features.any(axis=1, keepdims=True)
            points[:, : found.shape[1]] = found
        return points


def _nearest(vectors: Points, scaling: Scaling, points: Points) -> Int[np.ndarray, " items"]:
    """Each vector's nearest among these scaled points. It never holds all the vectors scaled."""
    from sklearn.metrics import pairwise_distances_argmin

    chunks = progress_bar(np.array_split(vectors, len(vectors) // _CHUNK + 1), "Scoring the features alone")
    return np.concatenate([pairwise_distances_argmin(scaling(each), points) for each in chunks])


def _sample(size: int, rng: np.random.Generator) -> Int[np.ndarray, " sample"]:
    return np.sort(rng.permutation(size)[:_SAMPLE])


def _directions(points: Points) -> Points:
    """Unit vectors. One more coordinate keeps the length, which tells groups apart where features are few."""
    return unit_rows(np.pad(points, [(0, 0), (0, 1)], constant_values=LIFT))


def _padded_graph(points: Points, near: Neighbours) -> Items:
    size, width = fine_bucket(len(points), 256), fine_bucket(points.shape[1], 64, steps=16)
    columns = padded(padded(points, size).T, width).T, padded(near[:, : linked_neighbours(len(points))], size)
    return _items_of(*columns, np.arange(size) < len(points))


def prepare(key: PRNGKeyArray, inputs: Inputs) -> Prepared:
    rng, size, vectors = host_rng(key), inputs.size, inputs.vectors()
    sample = _sample(size, rng)
    if vectors is None or np.all(vectors[sample] == vectors[sample[0]]):
        nothing = np.zeros((size, 1), np.float32)
        graph = _padded_graph(nothing, nothing.astype(int))
        groups = rng.permutation(np.where(np.arange(size) < _MOST_APART, np.arange(size), -1))
        return Prepared(inputs, None, None, None, graph, lambda count: groups)
    scaling = Scaling.fit(vectors[sample])
    if len(sample) >= 4 * _GROUPS:
        scaling = scaling.without_nuisance(vectors[sample])
    points = scaling(vectors)
    directions = _directions(points)
    near = nearest_others(directions)
    graph = _padded_graph(directions, near)
    dendrogram = Dendrogram(lambda: _directions(points), near, MOST_LEAVES // 2)
    return Prepared(inputs, vectors, scaling, points, graph, dendrogram.cut)


def zero_answer_tree(vectors: Points | None, size: int) -> Tree:
    """The baseline beside every result: average linkage, by cosine, on the smoothed features."""
    if vectors is None:
        return Tree.from_groups(size, [])
    sample = _sample(size, np.random.default_rng(0))
    scaling = Scaling.fit(vectors[sample])
    tree = average_linkage_tree(unit_rows(_smoothed(points := scaling(vectors[sample]))), "sqeuclidean")
    if len(sample) == size:
        return tree
    return Tree.of(tree.parent, tree.node_of_item[_nearest(vectors, scaling, points)])
