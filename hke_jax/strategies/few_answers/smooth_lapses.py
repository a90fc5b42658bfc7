"""How well each person's answers fit the smooth model, and what they should count for in it."""

import jax
import numpy as np
from jaxtyping import Float

from hke_jax.data.answers import Answers
from hke_jax.strategies.lapses import forecast_fits, personal_lapses
from hke_jax.training.posterior import Posterior, sampled_probabilities

_SAMPLES = 16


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
    return forecast_fits(forecasts, answers)


def person_weights(fits: Float[np.ndarray, "people rates"]) -> Float[np.ndarray, " people"]:
    """One for those who lapse no more than most do, which the model allows for itself."""
    shared, personal = personal_lapses(fits)
    return np.minimum((1 - personal) / (1 - shared), 1)
