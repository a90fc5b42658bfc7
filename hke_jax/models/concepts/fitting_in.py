"""Whether an unseen item is of any concept that has a leaf.

This is novelty detection by a logistic regression, trained on the study's items. Each is a positive case with
only itself left out of the study, and a negative one with its whole leaf left out.
"""

import dataclasses
import functools
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse
from jaxtyping import Float, Int
from scipy.special import expit, logit

from hke_jax.models.neighbours import NEIGHBOURS, Neighbours, Points, regression_weights, smallest

if TYPE_CHECKING:
    from sklearn.linear_model import LogisticRegression

# The share of new items that is expected to fit nothing.
_STRANGERS = 0.15
_SAMPLE, _CHUNK = 1024, 128

Predictors = Float[np.ndarray, "rows 3"]
Weights = Float[np.ndarray, "rows neighbours"]


@dataclasses.dataclass(frozen=True, eq=False)
class FittingIn:
    """`points` are the study's unit vectors, `home` their leaves, and `reach` the width of their kernel."""

    points: Points
    home: Int[np.ndarray, " items"]
    reach: float

    @functools.cached_property
    def _totals(self) -> Float[np.ndarray, "leaves dim"]:
        items = np.arange(len(self.home))
        return scipy.sparse.csr_array((np.ones(len(items), np.float32), (self.home, items))) @ self.points

    def _predictors(
        self, points: Points, to_centre: Float[np.ndarray, " rows"], near: Neighbours, weights: Weights
    ) -> Predictors:
        """The cosines to the nearest centre and the nearest item, and the neighbours' vote for one leaf."""
        rows = np.broadcast_to(np.arange(len(near))[:, None], near.shape)
        votes = scipy.sparse.csr_array((weights.ravel(), (rows.ravel(), self.home[near].ravel())))
        to_item = np.sum(points * self.points[near[:, 0]], axis=1)
        return np.c_[to_centre, to_item, votes.max(axis=1).toarray().ravel()]

    def _held_out(self, items: Int[np.ndarray, " rows"], count: int) -> Float[np.ndarray, "2 rows 3"]:
        """The predictors with the item's leaf left out, and with only the item, from `count` neighbours."""
        from sklearn.preprocessing import normalize

        home, points, rows = self.home[items], self.points[items], np.arange(len(items))
        to_centres, to_items = points @ normalize(self._totals).T, points @ self.points.T
        to_centres[rows, home] = to_items[rows, items] = -np.inf
        to_other = to_centres.max(axis=1)
        to_home = np.sum(points * normalize(self._totals[home] - points), axis=1)

        def predictors(to_centre: np.ndarray, likeness: np.ndarray) -> Predictors:
            near = smallest(-likeness, count)
            weights = regression_weights(points, self.points, near, self.reach)
            return self._predictors(points, to_centre, near, weights)

        strange = predictors(to_other, np.where(self.home == home[:, None], -np.inf, to_items))
        return np.stack([strange, predictors(np.maximum(to_other, to_home), to_items)])

    @functools.cached_property
    def _regression(self) -> "LogisticRegression | None":
        from sklearn.linear_model import LogisticRegression

        sizes = np.bincount(self.home)
        if np.sum(sizes > 1) < 2:
            return None
        sample = np.random.default_rng(0).permutation(np.flatnonzero(sizes[self.home] > 1))[:_SAMPLE]
        count = min(NEIGHBOURS, len(self.home) - sizes.max())
        chunks = np.array_split(sample, len(sample) // _CHUNK + 1)
        cases = np.hstack([self._held_out(rows, count) for rows in chunks])
        return LogisticRegression(C=100).fit(np.concatenate(cases), np.repeat([0, 1], len(sample)))

    def probability(self, new: Points, near: Neighbours, weights: Weights) -> Float[np.ndarray, " new"]:
        """For unit vectors, each with its nearest items of the study, and their regression weights."""
        from sklearn.preprocessing import normalize

        if self._regression is None:
            return np.ones(len(new))
        predictors = self._predictors(new, (new @ normalize(self._totals).T).max(axis=1), near, weights)
        return expit(self._regression.decision_function(predictors) - logit(_STRANGERS))
