"""How well each person's answers fit the smooth model, and what they should count for in it."""

import jax
import numpy as np
from jaxtyping import Float

from hke_jax.models.lapses import forecast_fits, personal_lapses
from hke_jax.models.smooth.posterior import Posterior, sampled_probabilities
from hke_jax.screens.answers import Answers

_SAMPLES = 16
# The model's forecast counts for so many people's answers to the same question.
_MODEL_VOTES = 20
_RECOUNTS = 6


def lapse_fits(
    posterior: Posterior, answers: Answers, weights: Float[np.ndarray, " rows"]
) -> Float[np.ndarray, "people rates"]:
    """Each answer is left out of the posterior, in which it had this weight, by importance sampling."""
    stride = max(len(posterior.samples.lapse) // _SAMPLES, 1)
    thinned = posterior._replace(samples=jax.tree.map(lambda each: each[::stride], posterior.samples))
    lapse, chance = thinned.samples.lapse[:, None], 1 / (3 - answers.anchored)
    forecasts, start = np.zeros(answers.size), 0
    for chunk in sampled_probabilities(thinned, answers.triplets, answers.anchored):
        given, rows = chunk[:, 0], slice(start, start := start + chunk.shape[-1])
        exact = (given - lapse * chance[rows]).clip(0) / (1 - lapse)
        forecasts[rows] = np.average(exact, axis=0, weights=given ** -weights[rows])
    return _with_votes(forecasts, answers)


def _with_votes(forecasts: Float[np.ndarray, " rows"], answers: Answers) -> Float[np.ndarray, "people rates"]:
    """The fits, where other answers to the same question foretell an answer too.

    People who all make the same arbitrary choices pull the model their way, and so seem to fit it. Votes can
    be counted again with new weights at no cost, until that pull is gone.
    """
    _, question, counts = np.unique(answers.question_keys, return_inverse=True, return_counts=True)
    people, is_shared = answers.participant.max() + 1, counts[question] > 1
    fits = alone = forecast_fits(forecasts[~is_shared], answers.take(~is_shared), people)
    shared, question, weights = answers.take(is_shared), question[is_shared], np.ones(people)
    choice = 3 * question + np.sum(shared.triplets < shared.triplets[:, 2:], axis=1)
    for _ in range(_RECOUNTS if shared.size else 0):
        votes = weights[shared.participant]
        alike, every = (np.bincount(each, votes)[each] - votes for each in (choice, question))
        blended = (_MODEL_VOTES * forecasts[is_shared] + alike) / (_MODEL_VOTES + every)
        fits = alone + forecast_fits(blended, shared, people)
        weights = person_weights(fits)
    return fits


def person_weights(fits: Float[np.ndarray, "people rates"]) -> Float[np.ndarray, " people"]:
    """One for those who lapse no more than most do, which the model allows for itself."""
    shared, personal = personal_lapses(fits)
    return np.minimum((1 - personal) / (1 - shared), 1)
