"""How far one person's answers follow an order of their own, where everyone's are graded.

Their logits are the common ones, with a weight of either sign, plus a small smooth model of their own, plus
each item's own tendency to be left out. All folds of their answers are sampled at once.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from scipy.special import softmax

from hke_jax.core.geometry import matmul
from hke_jax.models.compiling import FULL, compiled
from hke_jax.models.lapses import forecast_fits
from hke_jax.models.padding import bucket, padded
from hke_jax.models.smooth import langevin
from hke_jax.models.smooth.posterior import Features, Posterior, pair_logits
from hke_jax.models.smooth.sampling import FIRST_SPREAD, Problem
from hke_jax.models.smooth.similarity import Geometry, pair_probabilities
from hke_jax.screens.answers import Answers

_AXES, _FOLDS, _MOST_ANSWERS = 4, 4, 2048
_DISCARDED, _SAMPLES, _STRIDE = 8, 10, 16
# It only keeps one stray answer from ruling a chain.
_LAPSE = 0.01
_PACES = (1.0, 0.7, 0.6)


class _Parameters(NamedTuple):
    """Standard normal a priori. The last column of `items` and of `kernel` is for the bias."""

    items: Float[Array, "items dim+1"]
    kernel: Float[Array, "features dim+1"]
    shared: Float[Array, " 6"]


def _probabilities(parameters: _Parameters, problem: Problem) -> tuple[Float[Array, " rows"], ...]:
    *scales, distance, trust = parameters.shared
    own, own_bias, by_features, bias_by_features = jnp.exp(jnp.stack(scales) - 1)
    foretold = matmul(problem.features, parameters.kernel)
    points = own * parameters.items[:, :-1] + by_features * foretold[:, :-1]
    bias = own_bias * parameters.items[:, -1] + bias_by_features * foretold[:, -1]
    bias -= (0.7 + 0.5 * distance) * jnp.sum(points**2, axis=1) / 2
    geometry = Geometry(points, bias, jnp.zeros(()), jnp.zeros(()), jnp.array(_LAPSE), trust)
    return pair_probabilities(geometry, problem.triplets, problem.anchored, problem.base)


def _held_out(key: PRNGKeyArray, problem: Problem) -> Float[Array, "samples 3 rows"]:
    """Each row's probabilities by the chain that did not see it."""
    (items, features), folds = problem.features.shape, np.arange(len(problem.counts)) % _FOLDS
    like = _Parameters(jnp.zeros((items, _AXES + 1)), jnp.zeros((features, _AXES + 1)), jnp.zeros(6))
    pace, unflatten = ravel_pytree(jax.tree.map(jnp.full_like, like, _Parameters._make(_PACES)))

    def forecasts(key: PRNGKeyArray, is_held: Bool[Array, " rows"]) -> Float[Array, "samples 3 rows"]:
        def energy(position: Float[Array, " size"]) -> Float[Array, ""]:
            given = _probabilities(unflatten(position), problem)[0]
            return jnp.sum(position**2) / 2 - jnp.sum(problem.counts * ~is_held * jnp.log(given))

        def sample(chain: langevin.Chain, key: PRNGKeyArray) -> tuple[langevin.Chain, Array]:
            chain = langevin.advance(key, chain, energy, pace, _STRIDE)
            return chain, jnp.stack(_probabilities(unflatten(chain.position), problem))

        position, momentum = jax.random.normal(key, (2, len(pace)))
        first = langevin.Chain(FIRST_SPREAD * position, momentum, jnp.zeros_like(pace), jnp.zeros(()))
        _, samples = jax.lax.scan(sample, first, jax.random.split(key, _DISCARDED + _SAMPLES))
        return is_held * samples[_DISCARDED:]

    held = jax.random.split(key, _FOLDS), folds == np.arange(_FOLDS)[:, None]
    return jax.vmap(forecasts)(*held).sum(axis=0)


_compiled_held_out = compiled(_held_out, FULL)


def own_fits(
    rng: np.random.Generator, common: Posterior, features: Features, answers: Answers
) -> Float[np.ndarray, "2 rates"]:
    """The log-likelihood of one person's answers at each lapse rate: by the common model, and by their own.

    A model that is fitted to careless answers grows vague, and then seems to need no lapses. So each sample
    of their own is made as sharp as the common model, and foretells answers that it did not see.
    """
    answers = answers.take(rng.permutation(answers.size)[:_MOST_ANSWERS])
    base, size = pair_logits(common, answers.triplets, answers.anchored), answers.size
    items, places = np.unique(answers.triplets, return_inverse=True)
    columns = places.reshape(-1, 3), answers.anchored, np.ones(size, np.float32), base.astype(np.float32)
    problem = Problem(
        jnp.asarray(padded(features[items], bucket(len(items), least=128))),
        *(jnp.asarray(padded(each, bucket(size, least=512)).T) for each in columns),
    )
    sampled = np.asarray(_compiled_held_out(jax.random.key(rng.integers(2**31), impl="rbg"), problem))
    logits = np.r_[base[None], np.log(sampled.mT[:, :size].clip(1e-6))]
    is_option = np.c_[np.ones((size, 2), bool), ~answers.anchored]
    sharpness = np.sqrt(logits.var(axis=2, where=is_option).mean(axis=1)).clip(1e-6)[:, None, None]
    given = softmax(np.where(is_option, logits * sharpness[0] / sharpness, -np.inf), axis=2)[..., 0]
    alone = answers._replace(participant=np.zeros(size, int))
    return np.concatenate([forecast_fits(each, alone, 1) for each in (given[0], given[1:].mean(axis=0))])
