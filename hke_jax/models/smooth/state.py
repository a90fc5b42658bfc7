"""The smooth model's side of the state: a posterior over embeddings, and its record of forecasts."""

from typing import NamedTuple, Self

import numpy as np
import scipy.linalg
from jaxtyping import Float, Int

from hke_jax.data.rankings import Rankings
from hke_jax.models.features import Prepared
from hke_jax.models.forecasts import shared_rows
from hke_jax.models.smooth.lapses import lapse_fits, person_weights
from hke_jax.models.smooth.posterior import (
    Features,
    Logits,
    Posterior,
    SmoothParams,
    Weights,
    mean_probabilities,
    sample_posterior,
)
from hke_jax.screens.answers import Answers, Triplets

# The chain goes on at once if new weights of the people change this share of the answers' weight.
_REWEIGHED = 0.03


class Smooth(NamedTuple):
    """`forecasts` holds the probability given to each answer before it was learned, or NaN.

    `weights` holds what each person's answers counted for in the posterior.
    """

    features: Features
    posterior: Posterior
    learned: Int[np.ndarray, "rows 3"]
    forecasts: Float[np.ndarray, " rows"]
    weights: Float[np.ndarray, " people"]

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros((0, 0), np.float32), Posterior.none(), np.zeros((0, 3), int), *np.zeros((2, 0)))

    def weights_of(self, answers: Answers) -> Weights:
        """A newcomer's answers count in full, and the rows of a ranked trial only as much as its choices."""
        by_person = np.r_[self.weights, 1][np.minimum(answers.participant, len(self.weights))]
        return by_person * Rankings.among(answers).weights


def principal_axes(
    points: Float[np.ndarray, "items columns"], count: int
) -> Float[np.ndarray, "columns count"]:
    """The leading ones; zero beyond the rank."""
    sample = points[:: len(points) // 4096 + 1]
    sample = sample - sample.mean(axis=0)
    is_wide, side = len(sample) < sample.shape[1], min(sample.shape)
    products = sample @ sample.T if is_wide else sample.T @ sample
    squares, vectors = scipy.linalg.eigh(products, subset_by_index=(max(side - count, 0), side - 1))
    kept = np.flatnonzero(squares > 1e-6 * squares.max())[::-1]
    axes = sample.T @ vectors[:, kept] / np.sqrt(squares[kept]) if is_wide else vectors[:, kept]
    # An eigenvector's sign is arbitrary, and should not change from one round to the next.
    scores = sample @ axes
    axes *= np.sign(scores[np.abs(scores).argmax(axis=0), np.arange(len(kept))])
    return np.pad(axes, [(0, 0), (0, count - len(kept))]).astype(np.float32)


def reduced(points: Float[np.ndarray, "items columns"], params: SmoothParams) -> Features:
    """Principal components, with a mean squared length of one."""
    axes = principal_axes(points, min(params.features, points.shape[1]))
    components = (points - points.mean(axis=0)) @ axes
    return (components / np.sqrt(max(components.var(axis=0).sum(), 1e-12))).astype(np.float32)


def features_of(items: Prepared, params: SmoothParams) -> Features:
    if items.points is None:
        return np.zeros((items.inputs.size, 1), np.float32)
    return reduced(items.points, params)


def learn(
    rng: np.random.Generator,
    smooth: Smooth,
    answers: Answers,
    params: SmoothParams,
    base: Logits | None = None,
) -> Smooth:
    """If it has learned some of the answers already, it forecasts the others first."""
    known = shared_rows(smooth.learned, answers)
    if known == answers.size == len(smooth.learned):
        return smooth
    new = answers.take(slice(known, None))
    forecasts = np.full(new.size, np.nan)
    if known:
        later = None if base is None else base[known:]
        forecasts = mean_probabilities(smooth.posterior, new.triplets, new.anchored, later)[:, 0]
    earlier, news = smooth.posterior if known else None, max(new.size, len(smooth.learned) - known)
    weights = smooth.weights_of(answers)
    smooth = smooth._replace(
        posterior=sample_posterior(rng, smooth.features, answers, params, earlier, news, base, weights),
        learned=answers.triplets,
        forecasts=np.r_[smooth.forecasts[:known], forecasts],
    )
    return _reweighed(rng, smooth, answers, params) if np.ptp(answers.participant) else smooth


def predict(posterior: Posterior, shown: Triplets, anchored: bool) -> Float[np.ndarray, "rows 3"]:
    """Each position's probability of being chosen: as the odd one, or as the one more like the anchor."""
    pairs = mean_probabilities(posterior, shown, np.full(len(shown), anchored))
    chances = pairs[:, [2, 0, 1] if anchored else [2, 1, 0]]
    return chances / chances.sum(axis=1, keepdims=True)


def _reweighed(rng: np.random.Generator, smooth: Smooth, answers: Answers, params: SmoothParams) -> Smooth:
    """With each person weighted by the leave-one-out likelihood of their answers."""
    before = smooth.weights_of(answers)
    smooth = smooth._replace(weights=person_weights(lapse_fits(smooth.posterior, answers, before)))
    if np.mean(changes := np.abs(smooth.weights_of(answers) - before)) < _REWEIGHED:
        return smooth
    news, weights = int(changes.sum()), smooth.weights_of(answers)
    return smooth._replace(
        posterior=sample_posterior(
            rng, smooth.features, answers, params, smooth.posterior, news, None, weights
        )
    )


def coordinates(posterior: Posterior) -> Float[np.ndarray, "items dim"]:
    """Points whose inner products are the samples' mean ones, as nearly as their dimension allows."""
    samples = posterior.samples.points
    joined = np.concatenate(samples - samples.mean(axis=1, keepdims=True), axis=1)
    return joined @ principal_axes(joined, posterior.dimension) / np.float32(len(samples) ** 0.5)


def personal_features(others: Posterior, items: Prepared, params: SmoothParams) -> Features:
    """People differ mostly in how they weigh the same properties, so the others' axes serve as features."""
    return reduced(np.c_[reduced(coordinates(others), params), features_of(items, params)], params)
