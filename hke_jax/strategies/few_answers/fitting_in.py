"""Whether an unseen item is of any concept that has a leaf.

The study's own items show both cases. With itself left out, each looks as a new item of a known concept does;
with its whole leaf left out, as one of an unknown concept does. A logistic regression tells the two apart.
"""

import dataclasses
import functools

import numpy as np
import scipy.sparse
from jaxtyping import Float, Int
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from hke_jax.strategies.few_answers.neighbours import Points

# The share of new items that is expected to fit nothing.
_STRANGERS = 0.15
_SAMPLE, _CHUNK = 1024, 128


@dataclasses.dataclass(frozen=True, eq=False)
class FittingIn:
    """`points` are the study's unit vectors, and `home` their leaves."""

    points: Points
    home: Int[np.ndarray, " items"]

    @functools.cached_property
    def _totals(self) -> Float[np.ndarray, "leaves dim"]:
        items = np.arange(len(self.home))
        return scipy.sparse.csr_array((np.ones(len(items), np.float32), (self.home, items))) @ self.points

    def _held_out(self, items: Int[np.ndarray, " rows"]) -> Float[np.ndarray, "2 rows 2"]:
        """The cosines to the nearest centre and the nearest item: without the leaf, and without the item."""
        own, points, rows = self.home[items], self.points[items], np.arange(len(items))
        to_centres, to_items = points @ normalize(self._totals).T, points @ self.points.T
        to_centres[rows, own] = to_items[rows, items] = -1
        strange = np.c_[to_centres.max(axis=1), np.where(self.home == own[:, None], -1, to_items).max(axis=1)]
        to_own = np.sum(points * normalize(self._totals[own] - points), axis=1)
        return np.stack([strange, np.c_[np.maximum(strange[:, 0], to_own), to_items.max(axis=1)]])

    @functools.cached_property
    def _regression(self) -> LogisticRegression | None:
        sizes = np.bincount(self.home)
        if np.sum(sizes > 1) < 2:
            return None
        sample = np.random.default_rng(0).permutation(np.flatnonzero(sizes[self.home] > 1))[:_SAMPLE]
        cases = np.hstack(
            [self._held_out(rows) for rows in np.array_split(sample, len(sample) // _CHUNK + 1)]
        )
        return LogisticRegression(C=100).fit(np.concatenate(cases), np.repeat([0, 1], len(sample)))

    def probability(self, new: Points, nearest: Int[np.ndarray, " new"]) -> Float[np.ndarray, " new"]:
        """For unit vectors, each with its `nearest` item of the study."""
        if self._regression is None:
            return np.ones(len(new))
        to_centres = (new @ normalize(self._totals).T).max(axis=1)
        likeness = np.c_[to_centres, np.sum(new * self.points[nearest], axis=1)]
        return expit(self._regression.decision_function(likeness) - logit(_STRANGERS))
