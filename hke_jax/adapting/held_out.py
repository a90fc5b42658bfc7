"""Which of two sets of features foretells held-out answers better."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import softmax

from hke_jax.adapting.lessons import Lessons
from hke_jax.adapting.networks import Features
from hke_jax.adapting.prototypes import Geometry, Regression

_LEAST_HELD_OUT = 10
# A slip costs both sides alike.
_LAPSE = 0.02
_SHARPNESSES = np.geomspace(1, 64, 25)


class Verdict(NamedTuple):
    """The gain in log-likelihood for each held-out item, in nats, and its standard error."""

    gain: float = 0.0
    error: float = np.inf


def _best(chances: list[Float[np.ndarray, " answers"]]) -> Float[np.ndarray, " answers"]:
    """The log-likelihoods at the sharpness that suits them, so that overconfidence does not decide."""
    return max((np.log((1 - _LAPSE) * each + _LAPSE / 3) for each in chances), key=np.sum)


def _log_likelihoods(
    features: Features, lessons: Lessons, is_known: Bool[np.ndarray, " examples"], seed: int
) -> Float[np.ndarray, " examples"]:
    """Of each held-out item's answers, by the classifier that places new items, and by nearness."""
    is_source, total = is_known & (lessons.home >= 0), np.zeros(lessons.size)
    geometry = Geometry.fit(features[is_known], lessons.home[is_known])
    points = np.asarray(geometry(features))
    if is_source.any():
        classes, rng = lessons.sets.shape[1], np.random.default_rng(seed)
        fitted = Regression.fit(points[is_source], lessons.home[is_source], classes, rng, members=1)
        scores, allowed = fitted(points[~is_known]), lessons.sets[lessons.claims[~is_known, 0]]
        total[~is_known] = _best([np.sum(softmax(each * scores, 1) * allowed, 1) for each in _SHARPNESSES])
    answers = lessons.triplets.take(~is_known[lessons.triplets.triplets].all(axis=1))
    a, b, odd = answers.triplets.T
    cosines = np.stack([np.sum(points[i] * points[j], 1) for i, j in ((a, b), (a, odd), (b, odd))], axis=1)
    cosines[answers.anchored, 2] = -np.inf
    if answers.size:
        of_triplets = _best([softmax(each * cosines, 1)[:, 0] for each in _SHARPNESSES])
        unseen = answers.triplets[np.arange(answers.size), is_known[answers.triplets].argmin(axis=1)]
        np.add.at(total, unseen, of_triplets)
    return total


def compared(
    before: Features,
    after: Features,
    lessons: Lessons,
    is_known: Bool[np.ndarray, " examples"],
    rng: np.random.Generator,
) -> Verdict:
    if np.sum(~is_known) < _LEAST_HELD_OUT or not np.isfinite(after).all():
        return Verdict()
    seed = int(rng.integers(2**31))
    old, new = (_log_likelihoods(each, lessons, is_known, seed)[~is_known] for each in (before, after))
    return Verdict(float(np.mean(new - old)), float(np.std(new - old, ddof=1) / np.sqrt(len(old))))
