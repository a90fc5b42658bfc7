"""The smooth model's side of the state: a posterior over embeddings, and its record of forecasts."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from sklearn.utils.extmath import randomized_svd

from hke_jax.data.answers import Answers
from hke_jax.strategies.few_answers.features import Prepared
from hke_jax.strategies.few_answers.smooth_lapses import lapse_fits, person_weights
from hke_jax.training.posterior import (
    Features,
    Logits,
    Posterior,
    Weights,
    mean_probabilities,
    sample_posterior,
)

_FEATURES = 48
# A first fit forecasts the answers after this share, before it learns them.
_FIRST_SHARE = 0.7
# The chain goes on at once if new weights of the people change this share of the evidence.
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
        """A newcomer's answers count in full."""
        return np.r_[self.weights, 1][np.minimum(answers.participant, len(self.weights))]


def principal_axes(
    points: Float[np.ndarray, "items columns"], count: int
) -> Float[np.ndarray, "columns count"]:
    """The leading ones; zero beyond the rank."""
    sample = points[:: len(points) // 4096 + 1]
    axes = randomized_svd(sample - sample.mean(axis=0), count, random_state=0)[2].T
    return np.pad(axes, [(0, 0), (0, count - axes.shape[1])]).astype(np.float32)


def reduced(points: Float[np.ndarray, "items columns"]) -> Features:
    """Principal components, with a mean squared length of one."""
    components = (points - points.mean(axis=0)) @ principal_axes(points, min(_FEATURES, points.shape[1]))
    return (components / np.sqrt(max(components.var(axis=0).sum(), 1e-12))).astype(np.float32)


def features_of(items: Prepared) -> Features:
    return np.zeros((items.inputs.size, 1), np.float32) if items.points is None else reduced(items.points)


def shared_rows(learned: Int[np.ndarray, "rows 3"], answers: Answers) -> int:
    """How many of the first answers are those learned. Any after one that was undone count as new."""
    count = min(len(learned), answers.size)
    return int(np.argmin(np.r_[np.all(learned[:count] == answers.triplets[:count], axis=1), False]))


def learn(
    rng: np.random.Generator, smooth: Smooth, answers: Answers, tested: bool, base: Logits | None = None
) -> Smooth:
    """`tested` asks for forecasts of the latest answers; a first fit then takes two stages."""
    known = shared_rows(smooth.learned, answers)
    if known == answers.size == len(smooth.learned):
        return smooth
    if tested and not known and (first := int(_FIRST_SHARE * answers.size)):
        smooth = learn(rng, smooth, answers.take(slice(first)), False, None if base is None else base[:first])
        known = first
    new = answers.take(slice(known, None))
    forecasts = np.full(new.size, np.nan)
    if tested and known:
        later = None if base is None else base[known:]
        forecasts = mean_probabilities(smooth.posterior, new.triplets, new.anchored, later)[:, 0]
    earlier, news = smooth.posterior if known else None, max(new.size, len(smooth.learned) - known)
    posterior = sample_posterior(
        rng, smooth.features, answers, earlier, news, base, smooth.weights_of(answers)
    )
    smooth = smooth._replace(
        posterior=posterior, learned=answers.triplets, forecasts=np.r_[smooth.forecasts[:known], forecasts]
    )
    return _reweighed(rng, smooth, answers) if np.ptp(answers.participant) else smooth


def _reweighed(rng: np.random.Generator, smooth: Smooth, answers: Answers) -> Smooth:
    """With each person weighed by how well the others' answers, and their own other ones, foretell theirs."""
    before = smooth.weights_of(answers)
    smooth = smooth._replace(weights=person_weights(lapse_fits(smooth.posterior, answers, before)))
    if np.mean(changes := np.abs(smooth.weights_of(answers) - before)) < _REWEIGHED:
        return smooth
    news, weights = int(changes.sum()), smooth.weights_of(answers)
    return smooth._replace(
        posterior=sample_posterior(rng, smooth.features, answers, smooth.posterior, news, None, weights)
    )


def coordinates(posterior: Posterior) -> Float[np.ndarray, "items dim"]:
    """Points whose inner products are the samples' mean ones, as nearly as their dimension allows."""
    samples = posterior.samples.points
    joined = np.concatenate(samples - samples.mean(axis=1, keepdims=True), axis=1)
    return joined @ principal_axes(joined, posterior.dimension) / np.float32(len(samples) ** 0.5)
