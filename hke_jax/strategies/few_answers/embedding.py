"""The embedding and the predictions: the concepts', blended with the smooth model's.

Similarity may be graded and have no classes, which a tree describes badly. Each model's forecasts of answers
that it had not yet learned set the blend.
"""

import dataclasses
import functools
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse
from jaxtyping import Bool, Float
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd

from hke_jax.data.answers import Triplets
from hke_jax.strategies.base import Evidence
from hke_jax.strategies.few_answers import contest, learning, smooth
from hke_jax.strategies.few_answers.contest import State
from hke_jax.strategies.few_answers.features import Points, Prepared
from hke_jax.strategies.few_answers.learning import Concepts
from hke_jax.strategies.few_answers.reading import Reading
from hke_jax.strategies.few_answers.unseen import Unseen
from hke_jax.training.posterior import Posterior, mean_probabilities

LEAST_ANSWERS = 30
_WEIGHTS = np.linspace(0, 1, 21)
# Keeps the items of one leaf apart by their looks, for search.
_FEATURE_SHARE = 0.1
_LEAF_AXES = 64


def smooth_weight(forecasts: Float[np.ndarray, "2 rows"]) -> float:
    """The smooth model's share of the mixture with the concepts that makes the answers likeliest."""
    of_concepts, of_smooth = forecasts
    fits = np.log(of_concepts + _WEIGHTS[:, None] * (of_smooth - of_concepts)).sum(axis=1)
    return float(_WEIGHTS[fits.argmax()])


class Blend(NamedTuple):
    """Both models, and the smooth one's `weight`."""

    concepts: Concepts
    posterior: Posterior
    weight: float

    @classmethod
    def fit(cls, state: State, evidence: Evidence) -> Self:
        own, weight, answers = state.smooth, 0.0 if state.has_concepts else 1.0, contest.forced(evidence)
        if state.has_concepts and answers.size >= LEAST_ANSWERS:
            own = contest.caught_up(np.random.default_rng(0), state, evidence.items, answers)
            weight = smooth_weight(contest.both_forecasts(state.concepts, own))
        return cls(state.concepts, own.posterior, weight)

    def forecast(self, triplets: Triplets, anchored: Bool[np.ndarray, " rows"]) -> Float[np.ndarray, " rows"]:
        """The probability of each row as an answer."""
        total = np.zeros(len(triplets))
        if self.weight < 1:
            total += (1 - self.weight) * learning.forecast(self.concepts, triplets, anchored)
        if self.weight > 0:
            total += self.weight * mean_probabilities(self.posterior, triplets, anchored)[:, 0]
        return total


def _leaf_points(reading: Reading) -> Float[np.ndarray, "leaves axes"]:
    """Points whose inner products are about the number of concepts that two leaves share.

    The leaves' centres are added, so that of many siblings, those that look alike share the few axes.
    """
    tree = reading.leaf_tree
    leaves = np.flatnonzero(tree.node_of_item)
    nodes, shape = tree.node_of_item[leaves], (len(tree.node_of_item), len(tree.parent))
    under = scipy.sparse.csr_array(shape, dtype=np.float32)
    while len(leaves):
        under += scipy.sparse.csr_array((np.sqrt(tree.support[nodes].clip(0.25)), (leaves, nodes)), shape)
        leaves, nodes = leaves[tree.parent[nodes] > 0], tree.parent[nodes][tree.parent[nodes] > 0]
    joined = scipy.sparse.hstack([under, np.asarray(reading.state.centres) / 2], "csr", np.float32)
    vectors, values, _ = randomized_svd(joined, _LEAF_AXES, random_state=0)
    return vectors * values


@dataclasses.dataclass(frozen=True, eq=False)
class Embedding:
    """The leading axes of the items by their leaves, by the smooth model, and by their features."""

    blend: Blend
    reading: Reading
    items: Prepared
    dimension: int

    @functools.cached_property
    def _leaves(self) -> Float[np.ndarray, "leaves axes"]:
        return _leaf_points(self.reading)

    def _by_leaves(self, leaves: np.ndarray, posterior: Float[np.ndarray, "items shortlist"]) -> Points:
        starts = np.arange(0, leaves.size + 1, leaves.shape[1])
        shape = len(leaves), len(self._leaves)
        return scipy.sparse.csr_array((posterior.ravel(), leaves.ravel(), starts), shape) @ self._leaves

    @functools.cached_property
    def _parts(self) -> list[Points]:
        absent = np.zeros((self.reading.size, 1), np.float32)
        return [
            self._by_leaves(self.reading.leaves, self.reading.doubts.posterior),
            smooth.coordinates(self.blend.posterior) if self.blend.weight else absent,
            absent if self.items.points is None else self.items.points,
        ]

    @functools.cached_property
    def _maps(self) -> list[Float[np.ndarray, "columns dim"]]:
        """Scale each part to its weight, and take all to their principal axes."""
        weight = self.blend.weight
        weights = np.array([1 - weight, weight, _FEATURE_SHARE * (1 - weight)])
        scales = np.sqrt(weights / [max(part.var(axis=0).sum(), 1e-6) for part in self._parts]).tolist()
        joined = np.concatenate(
            [scale * part for scale, part in zip(scales, self._parts, strict=True)], axis=1
        )
        ends = np.cumsum([part.shape[1] for part in self._parts[:-1]])
        axes = np.split(smooth.principal_axes(joined, self.dimension), ends)
        return [scale * own for scale, own in zip(scales, axes, strict=True)]

    def _joined(self, parts: list[Points]) -> Float[np.ndarray, "items dim"]:
        return np.sum([part @ own for part, own in zip(parts, self._maps, strict=True)], axis=0)

    @functools.cached_property
    def of_items(self) -> Float[np.ndarray, "items dim"]:
        return self._joined(self._parts)

    @functools.cached_property
    def _trend(self) -> tuple[Ridge, Points]:
        """A linear fit of the smooth part on the features, and its residuals."""
        _, own, points = self._parts
        trend = Ridge().fit(points, own)
        return trend, own - trend.predict(points).reshape(own.shape)

    def of_unseen(self, unseen: Unseen) -> Float[np.ndarray, "items dim"]:
        """Their smooth part is a linear trend in the features, and a kernel regression on what it leaves."""
        trend, residuals = self._trend
        graded = np.einsum("nk,nkd->nd", unseen.weights, residuals[unseen.neighbours])
        graded += trend.predict(unseen.points).reshape(graded.shape)
        return self._joined([self._by_leaves(unseen.leaves, unseen.probabilities), graded, unseen.points])
