"""What the features say before any answer. Nothing here grows with the square of the items."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jaxtyping import Array, Float, Int
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import pairwise_distances_argmin
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.utils.extmath import randomized_svd

from hke_jax.core.geometry import matmul
from hke_jax.hierarchy.builders import average_linkage_tree
from hke_jax.hierarchy.tree import Tree

Points = Float[np.ndarray, "items features"]

_SAMPLE = 2048
_NEIGHBOURS = 10
_MOST_FEATURES = 1024
_RIDGE = 0.1
# The kernel falls by this many nats from an item to its tenth neighbour.
_KERNEL_DECAY = 1.0
_CHUNK = 8192
_GROUPS = 24
# A direction with this share of the variance inside groups keeps half of its variance.
_NUISANCE_SHARE = 0.05


class Smoother(NamedTuple):
    """Kernel ridge regression, whose hat matrix is `basis @ basis.T`."""

    basis: Float[Array, "items rank"]
    leverage: Float[Array, "items 1"]


@jax.jit
def leave_one_out(
    smoother: Smoother, targets: Float[Array, "items columns"]
) -> Float[Array, "items columns"]:
    """Each item's targets as the other items predict them."""
    fitted = matmul(smoother.basis, matmul(targets.T, smoother.basis).T)
    return (fitted - smoother.leverage * targets) / (1 - smoother.leverage)


def _softness(sample: Points) -> float:
    return float(np.sqrt(np.sum(np.var(sample, axis=0, dtype=float)))) / 2


def _smoothed(points: Points) -> Points:
    """A sample's points, averaged over their neighbours and pulled back towards the unit sphere."""
    count = min(_NEIGHBOURS, max(len(points) // 30, 1))
    near = np.argpartition(euclidean_distances(points, squared=True), count, axis=1)[:, : count + 1]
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
        mean = sample.mean(axis=0)
        wide = sample.shape[1] > _MOST_FEATURES
        axes = randomized_svd(sample - mean, _MOST_FEATURES // 4, random_state=0)[2].T if wide else None
        return cls(mean, _softness(sample), axes)

    def without_nuisance(self, sample: Points) -> Self:
        """Damps the directions in which look-alikes differ most, such as colour or pose."""
        points = self(sample)
        groups = fcluster(linkage(_smoothed(points), "ward"), _GROUPS, "maxclust")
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


class FeatureSpace(NamedTuple):
    """Scaled features, and a smoother over them.

    Attributes:
        sample: the items on which steps that need all pairs are run; all of them, up to 2,048.
        smoothed: the sample's points, averaged over their neighbours.
        landmarks, gamma, whitening: make a row of the smoother's basis from a point (Nystrom's method).
    """

    scaling: Scaling
    points: Points
    sample: Int[np.ndarray, " sample"]
    smoothed: Float[np.ndarray, "sample features"]
    landmarks: Float[np.ndarray, "rank features"]
    gamma: float
    whitening: Float[np.ndarray, "rank rank"]
    smoother: Smoother

    def basis_of(self, points: Points) -> Float[np.ndarray, "items rank"]:
        return _basis(points, self.landmarks, self.gamma, self.whitening)

    def nearest_sampled(self) -> Int[np.ndarray, " items"]:
        """For each item, the place in `sample` of the one that stands for it."""
        return _nearest_sampled(self.points, self.sample)


def _nearest_sampled(points: Points, sample: Int[np.ndarray, " sample"]) -> Int[np.ndarray, " items"]:
    if len(sample) == len(points):
        return np.arange(len(points))
    return pairwise_distances_argmin(points, points[sample])


def _sample(size: int, rng: np.random.Generator) -> Int[np.ndarray, " sample"]:
    return np.sort(rng.permutation(size)[:_SAMPLE])


def _chunks(points: Points) -> list[Points]:
    return [points[start : start + _CHUNK].astype(float) for start in range(0, len(points), _CHUNK)]


def _basis(
    points: Points, landmarks: Points, gamma: float, whitening: np.ndarray
) -> Float[np.ndarray, "items rank"]:
    rows = [(rbf_kernel(chunk, landmarks, gamma) @ whitening).astype(np.float32) for chunk in _chunks(points)]
    return np.concatenate(rows)


def _whitening(points: Points, landmarks: Points, gamma: float) -> Float[np.ndarray, "rank rank"]:
    # In float64: the normal equations square the kernel's condition number.
    normal = _RIDGE * rbf_kernel(landmarks, landmarks, gamma)
    for chunk in _chunks(points):
        kernel = rbf_kernel(chunk, landmarks, gamma)
        normal += kernel.T @ kernel
    normal += 1e-10 * np.trace(normal) / len(normal) * np.eye(len(normal))
    return scipy.linalg.solve_triangular(scipy.linalg.cholesky(normal), np.eye(len(normal)))


def feature_space(vectors: Points, rng: np.random.Generator) -> FeatureSpace | None:
    """None if the features are the same for all items."""
    sample = _sample(len(vectors), rng)
    if np.all(vectors[sample] == vectors[sample[0]]):
        return None
    scaling = Scaling.fit(vectors[sample])
    if len(sample) >= 4 * _GROUPS:
        scaling = scaling.without_nuisance(vectors[sample])
    points = scaling(vectors)
    distances = euclidean_distances(points[sample], squared=True)
    reach = np.partition(distances, rank := min(_NEIGHBOURS, len(sample) - 1), axis=1)[:, rank].mean()
    gamma = _KERNEL_DECAY / max(float(reach), 1e-3 * float(distances.mean()))
    landmarks = points[rng.permutation(sample)[: 1024 if len(points) <= 20_000 else 512]].astype(float)
    whitening = _whitening(points, landmarks, gamma)
    basis = _basis(points, landmarks, gamma, whitening)
    leverage = np.minimum(np.einsum("ir,ir->i", basis, basis), 0.99)[:, None]
    smoother = Smoother(jnp.asarray(basis), jnp.asarray(leverage))
    return FeatureSpace(
        scaling, points, sample, _smoothed(points[sample]), landmarks, gamma, whitening, smoother
    )


def unit_rows(points: Points) -> Points:
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)


def zero_answer_tree(vectors: Points | None, size: int) -> Tree:
    """The baseline beside every result: average linkage, by cosine, on the smoothed features."""
    if vectors is None:
        return Tree.from_groups(size, [])
    sample = _sample(size, np.random.default_rng(0))
    points = Scaling.fit(vectors[sample])(vectors)
    tree = average_linkage_tree(unit_rows(_smoothed(points[sample])), "sqeuclidean")
    return Tree.of(tree.parent, tree.node_of_item[_nearest_sampled(points, sample)])
