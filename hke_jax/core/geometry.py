"""Distances that keep their precision on accelerators, and their gradient at zero."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

Pairs = Sequence[tuple[Float[Array, "... dim"], Float[Array, "... dim"]]]


def widened(array: ArrayLike) -> Array:
    """In float32 or wider. Bytes would wrap around, float16 overflow at 256 squared, and bfloat16 round."""
    return jnp.asarray(array, jnp.promote_types(jnp.result_type(array, float), jnp.float32))


def safe_sqrt(value: Float[Array, "..."]) -> Float[Array, "..."]:
    """The square root, with a gradient of zero at zero."""
    vanishes = value <= 0
    return jnp.where(vanishes, 0, jnp.sqrt(jnp.where(vanishes, 1, value)))


def distance(
    first: Float[ArrayLike, "... dim"], second: Float[ArrayLike, "... dim"], squared: bool = True
) -> Float[Array, "..."]:
    """The Euclidean distance. It subtracts first, since `|a|^2 - 2ab + |b|^2` cancels badly in bfloat16."""
    total = jnp.sum(jnp.square(widened(first) - widened(second)), axis=-1)
    return total if squared else safe_sqrt(total)


@jax.custom_jvp
def _squared_distances(pairs: Pairs) -> list[Float[Array, "..."]]:
    squares = jnp.broadcast_arrays(*(jnp.square(a - b) for a, b in pairs))
    zeros, last = [jnp.zeros_like(each, shape=()) for each in squares], squares[0].ndim - 1
    return list(jax.lax.reduce(squares, zeros, lambda sums, terms: list(map(jnp.add, sums, terms)), [last]))


@_squared_distances.defjvp
def _squared_distances_jvp(primals: tuple[Pairs], tangents: tuple[Pairs]) -> tuple[list[Array], list[Array]]:
    totals = _squared_distances(*primals)
    # Subtracted the other way round than above, or XLA would store each difference to use it twice.
    changes = (
        2 * jnp.sum((b - a) * (db - da), axis=-1)
        for (a, b), (da, db) in zip(*primals, *tangents, strict=True)
    )
    return totals, [jnp.broadcast_to(change, totals[0].shape) for change in changes]


def fused_distances(pairs: Pairs, squared: bool = True) -> list[Float[Array, "..."]]:
    """The `distance` of each of several pairs of `widened` points, in one loop that reads each once.

    XLA's CPU backend hands a single sum to a library, which needs its operand written out.
    """
    return [total if squared else safe_sqrt(total) for total in _squared_distances(pairs)]


def normalize(vectors: Float[Array, "... dim"]) -> Float[Array, "... dim"]:
    """Unit vectors; zero stays zero."""
    vectors = widened(vectors)
    length = safe_sqrt(jnp.sum(jnp.square(vectors), axis=-1, keepdims=True))
    return vectors / jnp.where(length > 0, length, 1)


def unit_rows(points: Float[np.ndarray, "rows dim"]) -> Float[np.ndarray, "rows dim"]:
    """`normalize` on the host."""
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)


def matmul(left: ArrayLike, right: ArrayLike) -> Array:
    """A product in full float32. GPUs and TPUs round the operands by default."""
    return jnp.matmul(widened(left), widened(right), precision=jax.lax.Precision.HIGHEST)
