"""The embedding and the predictions: the tree's, blended with the smooth model's.

Similarity may be graded and have no classes, which a tree describes badly. Each model's forecasts of answers
that it had not yet learned set the blend.
"""

import dataclasses
import functools

import numpy as np
from jaxtyping import Bool, Float

from hke_jax.data.answers import Triplets
from hke_jax.strategies.base import Evidence
from hke_jax.strategies.few_answers import contest, learning, membership, smooth
from hke_jax.strategies.few_answers.contest import State
from hke_jax.strategies.few_answers.features import FeatureSpace, Points
from hke_jax.strategies.few_answers.state import Belief
from hke_jax.training.posterior import Posterior, mean_probabilities

LEAST_ANSWERS = 30
_WEIGHTS = np.linspace(0, 1, 21)
# Keeps the items of one leaf apart by their looks, for search.
_FEATURE_SHARE = 0.1


def smooth_weight(forecasts: Float[np.ndarray, "2 rows"]) -> float:
    """The smooth model's share of the mixture with the tree that makes the answers likeliest."""
    of_tree, of_smooth = forecasts
    fits = np.log(of_tree + _WEIGHTS[:, None] * (of_smooth - of_tree)).sum(axis=1)
    return float(_WEIGHTS[fits.argmax()])


def _block_points(belief: Belief) -> Float[np.ndarray, "blocks blocks"]:
    """Points whose inner products are the expected numbers of concepts that two blocks share."""
    values, vectors = np.linalg.eigh(belief.shown.mean(axis=0))
    return (vectors * np.sqrt(np.maximum(values, 0))).astype(np.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class Blend:
    """Both models, and the smooth one's `weight`."""

    belief: Belief
    space: FeatureSpace | None
    posterior: Posterior
    weight: float
    dimension: int

    @classmethod
    def fit(cls, state: State, evidence: Evidence, dimension: int) -> "Blend":
        own, weight = state.smooth, 0.0 if state.has_tree else 1.0
        if state.has_tree and evidence.answers.size >= LEAST_ANSWERS:
            own = contest.caught_up(np.random.default_rng(0), state, evidence.items, evidence.answers)
            weight = smooth_weight(contest.both_forecasts(state.belief, own))
        return cls(state.belief, evidence.items.space, own.posterior, weight, dimension)

    def forecast(self, triplets: Triplets, anchored: Bool[np.ndarray, " rows"]) -> Float[np.ndarray, " rows"]:
        """The probability of each row as an answer."""
        total = np.zeros(len(triplets))
        if self.weight < 1:
            total += (1 - self.weight) * learning.forecast(self.belief, triplets, anchored)
        if self.weight > 0:
            total += self.weight * mean_probabilities(self.posterior, triplets, anchored)[:, 0]
        return total

    @functools.cached_property
    def _parts(self) -> list[Points]:
        """The items by their blocks, by the smooth model, and by their features."""
        absent = np.zeros((len(self.belief.seeds), 1), np.float32)
        return [
            self.belief.posterior @ _block_points(self.belief),
            smooth.coordinates(self.posterior) if self.weight else absent,
            absent if self.space is None else self.space.points,
        ]

    @functools.cached_property
    def _maps(self) -> list[Float[np.ndarray, "columns dim"]]:
        """Scale each part to its weight, and take all to their principal axes."""
        weights = np.array([1 - self.weight, self.weight, _FEATURE_SHARE * (1 - self.weight)])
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
    def embeddings(self) -> Float[np.ndarray, "items dim"]:
        return self._joined(self._parts)

    def embed(self, points: Points) -> Float[np.ndarray, "items dim"]:
        """Unseen items, from their scaled features. Their smooth part is a kernel regression."""
        assert self.space is not None
        blocks = membership.unseen_beliefs(self.belief, self.space, points) @ _block_points(self.belief)
        graded = self.space.basis_of(points) @ (np.asarray(self.space.smoother.basis).T @ self._parts[1])
        return self._joined([blocks, graded, points])
