"""How sure an embedding is of a question's answer (Kumari et al.)."""

import functools
from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from hke_jax.core.geometry import distance
from hke_jax.core.shapes import check_points

# One array for each choice. On a CPU, that is many times faster than a last axis of two or three.
Choices = Sequence[Float[Array, "..."]]


def _shares(weights: Choices) -> Choices:
    total = sum(weights)
    # Only with mu = 0 can all weights vanish.
    return [
        jnp.where(total == 0, 1 / len(weights), each / jnp.where(total == 0, 1, total)) for each in weights
    ]


def anchored_chances(to_first: Float[Array, "..."], to_second: Float[Array, "..."], mu: float) -> Choices:
    """`p` and `1 - p`, each from its own distance, because `p` rounds to 1 in float32."""
    return _shares([mu + to_second, mu + to_first])


def odd_chances(opposite: Choices, mu: float) -> Choices:
    """From the distance between the other two, for each item."""
    sides = [mu + side for side in opposite]
    # Scaling by the shortest side keeps every weight at or below 1, so none overflows.
    shortest = functools.reduce(jnp.minimum, sides)
    return _shares([jnp.where(side == 0, 1, shortest / jnp.where(side == 0, 1, side)) for side in sides])


def entropy_of(chances: Choices) -> Float[Array, "..."]:
    """In nats, with a finite gradient where a probability is zero."""
    return jnp.asarray(sum(-chance * jnp.log(jnp.where(chance == 0, 1, chance)) for chance in chances))


def entropy(probabilities: Float[Array, "... choices"]) -> Float[Array, "..."]:
    return entropy_of(jnp.unstack(probabilities, axis=-1))


def anchored_probabilities(
    anchor: Float[ArrayLike, "... dim"],
    first: Float[ArrayLike, "... dim"],
    second: Float[ArrayLike, "... dim"],
    mu: float = 1e-6,
    squared: bool = True,
) -> Float[Array, "... 2"]:
    """The probability that `first`, and that `second`, is the nearer."""
    check_points(anchor=anchor, first=first, second=second)
    chances = anchored_chances(distance(anchor, first, squared), distance(anchor, second, squared), mu)
    return jnp.stack(chances, axis=-1)


def triplet_probability(
    anchor: Float[ArrayLike, "... dim"],
    first: Float[ArrayLike, "... dim"],
    second: Float[ArrayLike, "... dim"],
    mu: float = 1e-6,
    squared: bool = True,
) -> Float[Array, "..."]:
    """The probability that `first` is nearer the anchor: `(mu + d_ik) / (2 mu + d_ik + d_ij)`.

    >>> round(float(triplet_probability(jnp.array([0.0]), jnp.array([1.0]), jnp.array([2.0]))), 4)
    0.8
    """
    return anchored_probabilities(anchor, first, second, mu, squared)[..., 0]


def triplet_entropy(
    anchor: Float[ArrayLike, "... dim"],
    first: Float[ArrayLike, "... dim"],
    second: Float[ArrayLike, "... dim"],
    mu: float = 1e-6,
    squared: bool = True,
) -> Float[Array, "..."]:
    """The binary entropy of `triplet_probability`, in nats.

    >>> round(float(triplet_entropy(jnp.array([0.0]), jnp.array([1.0]), jnp.array([-1.0]))), 4)
    0.6931
    """
    return entropy(anchored_probabilities(anchor, first, second, mu, squared))


def odd_one_out_probabilities(
    a: Float[ArrayLike, "... dim"],
    b: Float[ArrayLike, "... dim"],
    c: Float[ArrayLike, "... dim"],
    mu: float = 1e-6,
    squared: bool = True,
) -> Float[Array, "... 3"]:
    """Each item's probability of being odd, in proportion to `1 / (mu + d)` of the other two.

    >>> odd_one_out_probabilities(jnp.array([0.0]), jnp.array([1.0]), jnp.array([9.0])).argmax().item()
    2
    """
    check_points(a=a, b=b, c=c)
    opposite = distance(b, c, squared), distance(a, c, squared), distance(a, b, squared)
    return jnp.stack(odd_chances(opposite, mu), axis=-1)


def odd_one_out_entropy(
    a: Float[ArrayLike, "... dim"],
    b: Float[ArrayLike, "... dim"],
    c: Float[ArrayLike, "... dim"],
    mu: float = 1e-6,
    squared: bool = True,
) -> Float[Array, "..."]:
    """The entropy of `odd_one_out_probabilities`, in nats.

    >>> round(float(odd_one_out_entropy(*jnp.eye(3))), 4)
    1.0986
    """
    return entropy(odd_one_out_probabilities(a, b, c, mu, squared))
