"""The embedding and the predictions: the tree's, blended with those of smooth embeddings.

Similarity may be graded and have no classes, which a tree describes badly. Held-out answers set the blend.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float

from hke_jax.data.answers import Answers, Triplets
from hke_jax.strategies.few_answers.beliefs import Beliefs, normalized
from hke_jax.strategies.few_answers.features import Points
from hke_jax.strategies.few_answers.learning import forecast
from hke_jax.strategies.few_answers.state import Belief
from hke_jax.training.ordinal import Ordinal, Penalties, answer_probability, fit_ordinal

_DIMENSION = 12
_CANDIDATES = [
    Penalties(offsets, kernel, dimension)
    for offsets, kernel in ((0.003, 0.003), (0.03, 0.03), (0.2, 0.2), (1.0, 1.0), (3.0, 0.03))
    for dimension in (3, _DIMENSION)
]
_LEAST_ANSWERS = 50
_LEAST_WEIGHT = 0.04
_FEATURES = 48
# Keeps the items of one leaf apart by their looks, for search.
_FEATURE_SHARE = 0.1


def _axes(points: Points, count: int) -> Float[np.ndarray, "features count"]:
    """The leading principal axes; zero beyond the number of features."""
    sample = points[:: len(points) // 4096 + 1].astype(float)
    sample -= sample.mean(axis=0)
    axes = np.linalg.eigh(sample.T @ sample)[1][:, ::-1][:, :count]
    return np.pad(axes, [(0, 0), (0, count - axes.shape[1])]).astype(np.float32)


def _stacking_weights(probabilities: Float[np.ndarray, "models rows"]) -> Float[np.ndarray, " models"]:
    """The mixture that makes the held-out answers likeliest, by expectation-maximisation."""
    weights = np.full(len(probabilities), 1 / len(probabilities))
    for _ in range(200):
        weights = normalized(probabilities.T * weights).mean(axis=0)
    return normalized(weights * (weights >= _LEAST_WEIGHT))


def _smooth_models(
    belief: Belief, features: Points, answers: Answers
) -> tuple[list[Ordinal], Float[np.ndarray, " models"]]:
    """The embeddings that earn a place in the blend; the first weight is the tree's."""
    if answers.size < _LEAST_ANSWERS:
        return [], np.ones(1)
    # Late answers are held out, because the tree forecast those knowing nearly as much as it does now.
    rows = np.arange(answers.size)
    held_out = (rows >= 0.6 * answers.size) & (rows % 2 == 0)
    test = answers.take(held_out)
    trials = [fit_ordinal(features, answers, ~held_out, each, _DIMENSION) for each in _CANDIDATES]
    probabilities = [answer_probability(trial, test.triplets, test.anchored) for trial in trials]
    weights = _stacking_weights(np.array([belief.forecasts[held_out], *probabilities]))
    kept = np.flatnonzero(weights[1:])
    models = [fit_ordinal(features, answers, np.ones(answers.size), _CANDIDATES[k], _DIMENSION) for k in kept]
    return models, weights[np.r_[0, kept + 1]]


def _block_points(belief: Belief) -> Float[np.ndarray, "blocks blocks"]:
    """Points whose inner products are the expected numbers of concepts that two blocks share."""
    values, vectors = np.linalg.eigh(belief.shown.mean(axis=0))
    return (vectors * np.sqrt(np.maximum(values, 0))).astype(np.float32)


class Blend(NamedTuple):
    """The models, their weights, and the linear maps that join them into one embedding."""

    belief: Belief
    models: list[Ordinal]
    weights: Float[np.ndarray, " models"]
    from_blocks: Float[np.ndarray, "blocks dim"]
    from_features: Float[np.ndarray, "features dim"]
    embeddings: Float[np.ndarray, "items dim"]

    @classmethod
    def fit(cls, belief: Belief, points: Points | None, answers: Answers, dimension: int) -> Self:
        points = np.zeros((len(belief.seeds), 1), np.float32) if points is None else points
        reduction = _axes(points, _FEATURES)
        features = points @ reduction
        models, weights = _smooth_models(belief, features, answers)
        block_points = _block_points(belief)
        parts = [belief.posterior @ block_points, *(model.points for model in models), features]
        spreads = np.array([part.var(axis=0).sum() for part in parts])
        scales = np.sqrt(np.r_[weights, _FEATURE_SHARE] / np.maximum(spreads, 1e-6)).astype(np.float32)
        joined = np.concatenate([scale * part for scale, part in zip(scales, parts, strict=True)], axis=1)
        axes = _axes(joined, dimension)
        maps = [*(model.kernel for model in models), np.eye(_FEATURES, dtype=np.float32)]
        scaled = np.concatenate([scale * each for scale, each in zip(scales[1:], maps, strict=True)], axis=1)
        from_blocks = scales[0] * block_points @ axes[: belief.capacity]
        return cls(
            belief, models, weights, from_blocks, reduction @ scaled @ axes[belief.capacity :], joined @ axes
        )

    def embed(self, points: Points, blocks: Beliefs) -> Float[np.ndarray, "items dim"]:
        return blocks @ self.from_blocks + points @ self.from_features

    def forecast(self, triplets: Triplets, anchored: Bool[np.ndarray, " rows"]) -> Float[np.ndarray, " rows"]:
        smooth = [answer_probability(model, triplets, anchored) for model in self.models]
        return self.weights @ np.array([forecast(self.belief, triplets, anchored), *smooth])
