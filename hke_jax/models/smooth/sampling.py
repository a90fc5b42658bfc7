"""One step of the smooth model's chain, given answers."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hke_jax.models.smooth import langevin
from hke_jax.models.smooth.similarity import Parameters, geometry_of, log_prior, pair_probabilities

# The standard deviation of a new chain's offsets and kernel.
FIRST_SPREAD = 0.3
# The items gather around so many, unless the axes are sparse.
CENTRES = 24
# Many of the shared parameters and axes' scales have nearly the same effect, and together would overshoot.
_PACES = (1.0, 0.7, 0.5, 0.4, 0.7)


class Problem(NamedTuple):
    """Answers with their counts, about the items that the chain moves. Padding counts zero."""

    features: Float[Array, "items features"]
    triplets: Int[Array, "3 rows"]
    anchored: Bool[Array, " rows"]
    counts: Float[Array, " rows"]
    base: Float[Array, "3 rows"] | None


def log_likelihood(parameters: Parameters, problem: Problem) -> Float[Array, ""]:
    geometry = geometry_of(parameters, problem.features)
    given = pair_probabilities(geometry, problem.triplets, problem.anchored, problem.base)[0]
    return jnp.sum(problem.counts * jnp.log(given))


def advance(
    key: PRNGKeyArray, chain: langevin.Chain, like: Parameters, problem: Problem, steps: int
) -> tuple[PRNGKeyArray, langevin.Chain, Parameters, Parameters]:
    """The next key and chain, with its position and masses as parameters."""
    unflatten = ravel_pytree(like)[1]

    def energy(position: Float[Array, " size"]) -> Float[Array, ""]:
        parameters = unflatten(position)
        return -log_prior(parameters) - log_likelihood(parameters, problem)

    key, own_key = jax.random.split(key)
    pace = ravel_pytree(jax.tree.map(jnp.full_like, like, Parameters._make(_PACES)))[0]
    chain = langevin.advance(own_key, chain, energy, pace, steps)
    return key, chain, unflatten(chain.position), unflatten(chain.mass)
