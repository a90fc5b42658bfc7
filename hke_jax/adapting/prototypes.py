"""Kernel ridge regression on a few prototypes of each class: the Nyström method, with k-means landmarks."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
import scipy.linalg
import scipy.sparse
from jaxtyping import Array, Float, Int

from hke_jax.core.geometry import matmul, normalize, unit_rows
from hke_jax.models.features import Scaling
from hke_jax.models.neighbours import Points

Classes = Int[np.ndarray, " items"]

# The covariance within classes is shrunk by this many times its mean variance.
_SHRINKAGE = 5.0
# One more coordinate keeps a point's length, which tells classes apart where features are few.
_LIFT = 0.4
_MOST_PROTOTYPES, _LLOYD_STEPS = 1536, 2
_SELF_TRAINING_STEPS, _CHUNK = 3, 4096
_RIDGE = 0.1
# The cosine to a class's centre is added to its regression with this weight, which helps small classes.
CENTRE_WEIGHT = 0.5
SHARPNESS = 2.5


def totals(values: Points, classes: Classes, count: int) -> Float[np.ndarray, "classes dim"]:
    ones, items = np.ones(len(classes), np.float32), np.arange(len(classes))
    return scipy.sparse.csr_array((ones, (classes, items)), (count, len(items))) @ values


class Geometry(NamedTuple):
    """Takes features to unit vectors, damping the directions in which a class's items differ."""

    mean: Any
    axes: Any

    @classmethod
    def fit(cls, features: Points, classes: Classes) -> Self:
        """A class of -1 is unknown."""
        mean, _, axes = Scaling.fit(features)
        axes = np.eye(len(mean), dtype=np.float32) if axes is None else axes
        points = (features - mean) @ axes
        known, homes = points[classes >= 0], classes[classes >= 0]
        sizes = np.bincount(homes, minlength=1)
        residuals = known - (totals(known, homes, len(sizes)) / sizes.clip(1)[:, None])[homes]
        variances, directions = np.linalg.eigh(residuals.T @ residuals)
        damped = directions / np.sqrt(variances.clip(0) / (variances.mean() or 1) + _SHRINKAGE)
        length = np.sqrt(np.mean(np.sum((points @ damped) ** 2, axis=1))) or 1
        return cls(mean.astype(np.float32), (axes @ damped / length).astype(np.float32))

    def __call__(self, features: Any) -> Float[Array, "items dim"]:
        points = matmul(features - self.mean, self.axes)
        return normalize(jnp.pad(points, [(0, 0), (0, 1)], constant_values=_LIFT))


def _prototypes(
    points: Points, classes: Classes, members: int, rng: np.random.Generator
) -> tuple[Points, Int[np.ndarray, " prototypes"]]:
    """The centres of k-means inside each class, with at least about so many `members`, and their classes."""
    members, found = max(members, -(-len(points) // _MOST_PROTOTYPES)), []
    for each in (present := np.unique(classes)):
        own = points[classes == each]
        centres = rng.permutation(own)[: max(len(own) // members, 1)]
        for _ in range(_LLOYD_STEPS):
            _, nearest = np.unique((own @ centres.T).argmax(axis=1), return_inverse=True)
            centres = unit_rows(totals(own, nearest, nearest.max() + 1))
        found.append(centres)
    return np.concatenate(found), np.repeat(present, [*map(len, found)])


def joining(
    labelled: Float[np.ndarray, "classes dim"], unlabelled: Points
) -> Float[np.ndarray, "classes dim"]:
    """The totals of the `unlabelled` points that join these classes' totals, as in k-means."""
    joined, chunks = 0 * labelled, np.split(unlabelled, range(_CHUNK, len(unlabelled), _CHUNK))
    for _ in range(_SELF_TRAINING_STEPS):
        centres = unit_rows(labelled + joined)
        nearest = np.concatenate([(chunk @ centres.T).argmax(axis=1) for chunk in chunks])
        joined = totals(unlabelled, nearest, len(labelled))
    return joined


class Regression(NamedTuple):
    """Each class's score. The kernel is `exp(sharpness * (cosine - 1))`."""

    prototypes: Points
    classes: Int[np.ndarray, " prototypes"]
    centres: Float[np.ndarray, "classes dim"]
    sharpness: float
    weights: Float[np.ndarray, "prototypes classes"]

    @classmethod
    def fit(
        cls,
        points: Points,
        classes: Classes,
        count: int,
        rng: np.random.Generator,
        members: int,
        sharpness: float = SHARPNESS,
        importance: Float[np.ndarray, " items"] | float = 1,
    ) -> Self:
        """`importance` is how much each point weighs in the regression."""
        centres, roots = unit_rows(totals(points, classes, count)), np.reshape(np.sqrt(importance), (-1, 1))
        blank = cls(*_prototypes(points, classes, members, rng), centres, sharpness, np.zeros(0))
        kernel = np.multiply(roots, blank.kernel(points), dtype=float)
        gram = kernel.T @ kernel + _RIDGE * (blank.kernel(blank.prototypes) + 1e-3 * np.eye(kernel.shape[1]))
        right = totals(roots * kernel, classes, count).T
        weights = scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram), right)
        return blank._replace(weights=weights.astype(np.float32))

    @classmethod
    def of_centres(cls, centres: Float[np.ndarray, "classes dim"]) -> Self:
        """With no kernel."""
        weights = np.zeros((1, len(centres)), np.float32)
        return cls(0 * centres[:1], np.full(1, -1), centres, SHARPNESS, weights)

    def kernel(self, points: Points) -> Float[np.ndarray, "items prototypes"]:
        return np.exp(self.sharpness * (points @ self.prototypes.T - 1))

    def __call__(self, points: Points) -> Float[np.ndarray, "items classes"]:
        return self.kernel(points) @ self.weights + CENTRE_WEIGHT * points @ self.centres.T
