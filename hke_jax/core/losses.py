"""Losses on answered triplets. Each gives one value a triplet, and the caller reduces."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from hke_jax.core.geometry import distance, fused_distances, widened
from hke_jax.core.shapes import check_points, check_shapes


def triplet_loss(
    anchor: Float[ArrayLike, "... dim"],
    near: Float[ArrayLike, "... dim"],
    far: Float[ArrayLike, "... dim"],
    margin: Float[ArrayLike, "..."],
    squared: bool = True,
) -> Float[Array, "..."]:
    """`[d(anchor, near) - d(anchor, far) + margin]+`.

    >>> float(triplet_loss(jnp.array([0.0]), jnp.array([2.0]), jnp.array([1.0]), margin=0.5))
    3.5
    """
    check_shapes(
        anchor=(anchor, "... dim"), near=(near, "... dim"), far=(far, "... dim"), margin=(margin, "...")
    )
    return jax.nn.relu(distance(anchor, near, squared) - distance(anchor, far, squared) + margin)


def dual_triplet_loss(
    pos1: Float[ArrayLike, "... dim"],
    pos2: Float[ArrayLike, "... dim"],
    neg: Float[ArrayLike, "... dim"],
    margin: Float[ArrayLike, "..."],
    squared: bool = True,
) -> Float[Array, "..."]:
    """`[d(p1, p2) - d(n, p1) + m]+ + [d(p1, p2) - d(n, p2) + m]+`, of Yin et al.

    An odd-one-out answer has no anchor, so each item of the pair serves as one.

    >>> float(dual_triplet_loss(jnp.array([0.0]), jnp.array([2.0]), jnp.array([1.0]), margin=0.5))
    7.0
    """
    check_shapes(pos1=(pos1, "... dim"), pos2=(pos2, "... dim"), neg=(neg, "... dim"), margin=(margin, "..."))
    first, second, odd = map(widened, (pos1, pos2, neg))
    within, *apart = fused_distances([(first, second), (odd, first), (odd, second)], squared)
    return jax.nn.relu(within + margin - apart[0]) + jax.nn.relu(within + margin - apart[1])


def exponential_loss(
    anchor: Float[ArrayLike, "... dim"],
    near: Float[ArrayLike, "... dim"],
    far: Float[ArrayLike, "... dim"],
    squared: bool = True,
    linear_above: float = jnp.inf,
) -> Float[Array, "..."]:
    """`exp(-(d(anchor, far) - d(anchor, near)))`, of Kumari et al.

    Past the exponent `linear_above` it follows its tangent, so that one bad triplet cannot overflow.

    >>> float(exponential_loss(jnp.array([0.0]), jnp.array([1.0]), jnp.array([-1.0])))
    1.0
    """
    check_points(anchor=anchor, near=near, far=far)
    exponent = distance(anchor, near, squared) - distance(anchor, far, squared)
    capped = jnp.where(exponent > linear_above, linear_above, exponent)
    return jnp.exp(capped) * (1 + (exponent - capped))
