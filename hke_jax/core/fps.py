"""Farthest-point sampling."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Int32

from hke_jax.core.geometry import widened
from hke_jax.core.shapes import check_shapes, checked_mask

Row = Callable[[Int[Array, ""]], Float[Array, " points"]]

# From the least wanted up: points already chosen (-inf), padding, and points whose `rho` is NaN or -inf.
_PADDING = float(jnp.finfo(jnp.float32).min)
_UNDEFINED = _PADDING / 2
_HOPS = 8


def _argmax(values: Float[Array, " points"]) -> Int[Array, ""]:
    # Two plain reductions vectorise on a CPU, and `jnp.argmax` does not.
    return jnp.min(jnp.where(values == jnp.max(values), jnp.arange(len(values)), len(values)))


def _grow(row: Row, first: Int[Array, ""], size: int, mask: Bool[Array, " points"]) -> Int32[Array, " size"]:
    def add(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        newest, nearest = carry
        nearest = jnp.minimum(nearest, jnp.fmax(widened(row(newest)), _UNDEFINED)).at[newest].set(-jnp.inf)
        return (_argmax(nearest), nearest), newest

    _, chosen = jax.lax.scan(add, (first, jnp.where(mask, jnp.inf, _PADDING)), length=size)
    return chosen.astype(jnp.int32)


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
    check_shapes(rho=(rho, "points points"))
    mask = checked_mask(mask, len(rho), size, "points")
    if size == 0:
        return jnp.zeros(0, jnp.int32)
    partners = mask & ~jnp.eye(len(rho), dtype=bool)
    farthest = jnp.max(jnp.where(partners, jnp.fmax(rho, _UNDEFINED), _PADDING), axis=1)
    return _grow(rho.__getitem__, _argmax(jnp.where(mask, farthest, -jnp.inf)), size, mask)


def farthest_point_sampling_by_rows(
    row: Row, size: int, mask: Bool[ArrayLike, " points"] | None = None
) -> Int32[Array, " size"]:
    """The same for many points: `row(i)` computes `rho[i]`, which must be symmetric, as it is needed.

    The pair of largest `rho` would need every row. This starts from a pair found by hopping, eight times,
    to the point that is farthest from the last.

    >>> line = jnp.array([0.0, 1.0, 4.0, 9.0])
    >>> farthest_point_sampling_by_rows(lambda i: jnp.abs(line[i] - line), 3).tolist()
    [0, 3, 2]
    """
    like = jax.eval_shape(row, jnp.int32(0))
    if like.ndim != 1:
        raise ValueError(f"`row` must return the shape [points]; got {like.shape}.")
    usable = checked_mask(mask, len(like), size, "points")
    if size == 0:
        return jnp.zeros(0, jnp.int32)

    def hop(_: int, point: Int[Array, ""]) -> Int[Array, ""]:
        apart = jnp.fmax(widened(row(point)), _UNDEFINED).at[point].set(_UNDEFINED)
        return _argmax(jnp.where(usable, apart, _PADDING))

    return _grow(row, jax.lax.fori_loop(0, _HOPS, hop, jnp.argmax(usable)), size, usable)
