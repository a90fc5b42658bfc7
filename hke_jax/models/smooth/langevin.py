"""Langevin dynamics with momentum (BAOAB), which samples where an optimiser would only descend."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

_STEP = 0.55
_PERSISTENCE = 0.95
_LEAST_MEMORY = 50
_MOST_DEVIATIONS = 4


class Chain(NamedTuple):
    """`mass` is the running mean of the squared gradient, which at equilibrium is the curvature."""

    position: Float[Array, " size"]
    momentum: Float[Array, " size"]
    mass: Float[Array, " size"]
    age: Float[Array, ""]


def advance(
    key: PRNGKeyArray,
    chain: Chain,
    energy: Callable[[Float[Array, " size"]], Float[Array, ""]],
    pace: Float[Array, " size"] | float,
    steps: int,
) -> Chain:
    """Moves towards, and then within, the density `exp(-energy)`.

    Masses adapt, so no step size needs tuning. `pace` is below one for coordinates that push the same way.
    """

    def step(number: int, chain: Chain) -> Chain:
        gradient, age = jax.grad(energy)(chain.position), chain.age + 1
        # Masses that follow the position bias the samples, so their memory grows with the chain.
        mass = chain.mass + (gradient**2 - chain.mass) / jnp.minimum(age, jnp.maximum(age / 3, _LEAST_MEMORY))
        # Where the slope is suddenly steep, the mass must catch up at once, or the chain would fly off.
        mass = jnp.maximum(mass, (gradient / _MOST_DEVIATIONS) ** 2)
        stride = _STEP * pace * jax.lax.rsqrt(mass + 1)
        pushed = chain.momentum - stride * gradient
        # The momentum sums many kicks, so they need not be normal, and uniform ones cost less.
        kick = jax.random.uniform(jax.random.fold_in(key, number), mass.shape, mass.dtype, -(3**0.5), 3**0.5)
        momentum = _PERSISTENCE * pushed + (1 - _PERSISTENCE**2) ** 0.5 * kick
        return Chain(chain.position + stride * (pushed + momentum) / 2, momentum, mass, age)

    return jax.lax.fori_loop(0, steps, step, chain)
