"""Each person's lapse rate: the share of their answers that are given at random.

Most people share one rate, which is estimated from all of them. A few are outliers, with a rate of their own
that may be anything. A model supplies each person's log-likelihood at each rate in `RATES`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

RATES = np.r_[np.geomspace(0.003, 0.9, 32), 1].astype(np.float32)
OUTLIERS = 0.1
# An outlier's rate is uniform, or, one time in three, exactly 1.
_OWN_PRIOR = np.r_[2 / 3 * np.gradient(RATES[:-1]) / np.gradient(RATES[:-1]).sum(), 1 / 3].astype(np.float32)


class Lapses(NamedTuple):
    """Posterior means: the rate that most people share, and each person's."""

    shared: Float[Array, ""]
    personal: Float[Array, " people"]


def estimate_lapses(
    log_likelihoods: Float[ArrayLike, "people rates"],
    prior_mean: ArrayLike,
    outlier: Float[ArrayLike, " #people"] = OUTLIERS,
) -> Lapses:
    """`prior_mean` is that of the shared rate, and `outlier` each person's prior of not sharing it."""
    fits, outlier = jnp.asarray(log_likelihoods), jnp.asarray(outlier, float)[..., None]
    fits -= fits.max(axis=1, keepdims=True)
    personal_fits = fits + np.log(_OWN_PRIOR)
    if_outlier = jnp.log(outlier) + jax.nn.logsumexp(personal_fits, axis=1, keepdims=True)
    either = jnp.logaddexp(jnp.log1p(-outlier) + fits, if_outlier)
    posterior = jax.nn.softmax(either.sum(axis=0) + np.log(RATES) + jnp.log1p(-RATES) / prior_mean)
    is_outlier = jnp.exp(if_outlier - either)
    rates = (
        is_outlier * jnp.sum(jax.nn.softmax(personal_fits) * RATES, axis=1, keepdims=True)
        + (1 - is_outlier) * RATES
    )
    return Lapses(jnp.sum(posterior * RATES), jnp.sum(posterior * rates, axis=1))
