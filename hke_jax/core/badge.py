"""BADGE (Ash et al. 2020), the baseline of Kumari et al."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Int32, PRNGKeyArray

from hke_jax.core.geometry import matmul
from hke_jax.core.gradients import gradient_factors, squared_gradient_lengths
from hke_jax.core.shapes import check_shapes, checked_mask


def select_badge(
    key: PRNGKeyArray,
    hidden: Float[ArrayLike, "items hidden"],
    kernel: Float[ArrayLike, "hidden dim"],
    triplets: Int[ArrayLike, "triplets 3"],
    size: int,
    *,
    mask: Bool[ArrayLike, " triplets"] | None = None,
    squared: bool = True,
    anchored: bool = True,
) -> Int32[Array, " size"]:
    """Rows of `triplets`, by k-means++ seeding on the last-layer gradients of each one's likeliest answer.

    The first is drawn by its gradient's squared length, and each later one by its squared distance from the
    nearest chosen. `mask` is false on padding, which is chosen only when nothing else is left.

    >>> key, rows = jax.random.key(0), jnp.arange(9).reshape(3, 3)
    >>> sorted(select_badge(key, jax.random.normal(key, (9, 4)), jnp.eye(4), rows, size=3).tolist())
    [0, 1, 2]
    """
    hidden, triplets = jnp.asarray(hidden, float), jnp.asarray(triplets)
    check_shapes(triplets=(triplets, "triplets 3"))
    mask = checked_mask(mask, len(triplets), size, "triplets")
    if size == 0:
        return jnp.zeros(0, jnp.int32)
    inputs, pulls = gradient_factors(hidden, kernel, triplets, 0.0, squared, anchored, False, likeliest=True)
    lengths = squared_gradient_lengths(inputs, pulls)

    def add(carry: tuple[Array, Array], key: PRNGKeyArray) -> tuple[tuple[Array, Array], Array]:
        nearest, free = carry
        weights = jnp.where(jnp.all(free), lengths, nearest)
        shares = jnp.cumsum(jnp.where(free & mask, weights, 0))
        drawn = jnp.searchsorted(shares, shares[-1] * jax.random.uniform(key), "right")
        newest = jnp.where(
            free[drawn] & (weights[drawn] > 0) & mask[drawn], drawn, jnp.argmax(free * (1 + mask))
        )
        newest = jnp.minimum(newest, len(free) - 1)
        # Each item's row times the new gradient: far less to read than every triplet's gradient.
        of_item = matmul(hidden, matmul(inputs[newest].T, pulls[newest]))
        products = jnp.sum((of_item[triplets[:, 1:]] - of_item[triplets[:, :1]]) * pulls, axis=(1, 2))
        apart = jnp.maximum(lengths + lengths[newest] - 2 * products, 0)
        return (jnp.minimum(nearest, apart), free.at[newest].set(False)), newest

    start = jnp.full(len(triplets), jnp.inf), jnp.ones(len(triplets), bool)
    return jax.lax.scan(add, start, jax.random.split(key, size))[1].astype(jnp.int32)
