"""How sure an embedding is of a question's answer (Kumari et al.)."""

import jax.numpy as jnp
from jax.scipy.special import entr
from jaxtyping import Array, ArrayLike, Float

from hke_jax.core.geometry import distance, opposite_distances
from hke_jax.core.shapes import check_points


def _shares(weights: Float[Array, "... choices"]) -> Float[Array, "... choices"]:
    total = jnp.sum(weights, axis=-1, keepdims=True)
    # Only with mu = 0 can all weights vanish.
    return jnp.where(total == 0, 1 / weights.shape[-1], weights / jnp.where(total == 0, 1, total))


def entropy(probabilities: Float[Array, "... choices"]) -> Float[Array, "..."]:
    """In nats, with a finite gradient where a probability is zero."""
    return jnp.sum(entr(jnp.where(probabilities == 0, 1, probabilities)), axis=-1)


def anchored_probabilities(
    anchor: Float[ArrayLike, "... dim"],
    first: Float[ArrayLike, "... dim"],
    second: Float[ArrayLike, "... dim"],
    mu: float = 1e-6,
    squared: bool = True,
) -> Float[Array, "... 2"]:
    """`p` and `1 - p`, each from its own distance, because `p` rounds to 1 in float32."""
    check_points(anchor=anchor, first=first, second=second)
    distances = jnp.broadcast_arrays(distance(anchor, second, squared), distance(anchor, first, squared))
    return _shares(mu + jnp.stack(distances, axis=-1))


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
    sides = mu + opposite_distances(a, b, c, squared)
    # Scaling by the shortest side keeps every weight at or below 1, so none overflows.
    shortest = jnp.min(sides, axis=-1, keepdims=True)
    return _shares(jnp.where(sides == 0, 1, shortest / jnp.where(sides == 0, 1, sides)))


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
