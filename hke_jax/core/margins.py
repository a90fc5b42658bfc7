"""The adaptive margin of Yin et al."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from hke_jax.core.geometry import distance
from hke_jax.core.shapes import check_shapes


def adaptive_margin(
    centroids: Float[ArrayLike, "... children dim"],
    mask: Bool[ArrayLike, "... children"] | None = None,
    base: float = 0.4,
    gain: float = 0.5,
    squared: bool = True,
) -> Float[Array, "..."]:
    """`base + gain * d_H`, where `d_H` is the mean distance between the centroids of a node's children.

    `mask` is false on padding. With fewer than two children, as at a leaf, `d_H` is zero.

    >>> float(adaptive_margin(jnp.array([[0.0], [2.0]]), base=1.0, gain=0.5))
    3.0
    """
    centroids = jnp.asarray(centroids)
    mask = jnp.ones(centroids.shape[:-1], bool) if mask is None else jnp.asarray(mask, bool)
    check_shapes(centroids=(centroids, "... children dim"), mask=(mask, "... children"))
    centroids = jnp.where(mask[..., None], centroids, 0)
    pairs = jnp.triu(mask[..., :, None] & mask[..., None, :], k=1)
    gaps = distance(centroids[..., :, None, :], centroids[..., None, :, :], squared)
    diversity = jnp.sum(gaps * pairs, axis=(-2, -1)) / jnp.maximum(jnp.sum(pairs, axis=(-2, -1)), 1)
    return base + gain * diversity
