"""Distances that keep their precision on accelerators, and their gradient at zero."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float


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


def normalize(vectors: Float[Array, "... dim"]) -> Float[Array, "... dim"]:
    """Unit vectors; zero stays zero."""
    vectors = widened(vectors)
    length = safe_sqrt(jnp.sum(jnp.square(vectors), axis=-1, keepdims=True))
    return vectors / jnp.where(length > 0, length, 1)


def matmul(left: ArrayLike, right: ArrayLike) -> Array:
    """A product in full float32. GPUs and TPUs round the operands by default."""
    return jnp.matmul(widened(left), widened(right), precision=jax.lax.Precision.HIGHEST)
