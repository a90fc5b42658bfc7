"""Farthest-point sampling."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int32

from hke_jax.core.shapes import check_shapes


def farthest_point_sampling(
    rho: Float[ArrayLike, "points points"], size: int, mask: Bool[ArrayLike, " points"] | None = None
) -> Int32[Array, " size"]:
    """Starts from the pair of largest `rho`, then adds the point farthest from its nearest chosen one.

    `size` is static. No point is chosen twice, and ties go to the lowest index. `mask` is false on
    padding, which is chosen only when nothing else is left.

    >>> line = jnp.array([0.0, 1.0, 4.0, 9.0])
    >>> farthest_point_sampling(jnp.abs(line[:, None] - line), 3).tolist()
    [0, 3, 2]
    """
    rho = jnp.asarray(rho, float)
    mask = jnp.ones(rho.shape[:1], bool) if mask is None else jnp.asarray(mask, bool)
    check_shapes(rho=(rho, "points points"), mask=(mask, "points"))
    if not 0 <= size <= len(rho):
        raise ValueError(f"`size` must be between 0 and the number of points, {len(rho)}; got {size}.")
    if size == 0:
        return jnp.zeros(0, jnp.int32)
    # From the least wanted up: points already chosen, padding, and points whose `rho` is NaN or -inf.
    last_resort = jnp.finfo(rho.dtype).min
    rho = jnp.fmax(rho, last_resort / 2)
    partners = mask & ~jnp.eye(len(rho), dtype=bool)
    first = jnp.argmax(jnp.where(mask, jnp.max(jnp.where(partners, rho, last_resort), axis=1), -jnp.inf))

    def add(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        newest, nearest = carry
        nearest = jnp.minimum(nearest, rho[newest]).at[newest].set(-jnp.inf)
        return (jnp.argmax(nearest), nearest), newest

    _, chosen = jax.lax.scan(add, (first, jnp.where(mask, jnp.inf, last_resort)), length=size)
    return chosen.astype(jnp.int32)
