"""People's lapse rates on the host, from forecasts of their answers."""

import jax
import numpy as np
from jaxtyping import Float

from hke_jax.config import Config
from hke_jax.core.lapses import RATES, estimate_lapses
from hke_jax.models.padding import bucket, padded
from hke_jax.screens.answers import Answers

_estimate = jax.jit(estimate_lapses)


def forecast_fits(
    forecasts: Float[np.ndarray, " rows"], answers: Answers, people: int
) -> Float[np.ndarray, "people rates"]:
    """Each person's log-likelihood at each lapse rate. The forecasts must not have seen these answers."""
    chance = 1 / (3 - answers.anchored)
    fits = (np.log(forecasts + rate * (chance - forecasts) + 1e-9) for rate in RATES)
    return np.stack([np.bincount(answers.participant, each, people) for each in fits], axis=1)


def personal_lapses(
    fits: Float[np.ndarray, "people rates"], prior_mean: float = Config.lapse
) -> tuple[float, Float[np.ndarray, " people"]]:
    """The rate that most people share, and each one's own."""
    relative = (fits - fits.max(axis=1, keepdims=True)).astype(np.float32)
    shared, personal = jax.device_get(_estimate(padded(relative, bucket(len(fits), least=512)), prior_mean))
    return float(shared), personal[: len(fits)].clip(0, 1)
