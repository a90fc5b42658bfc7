"""A tree as a matrix, from each node's parent."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Int


def ancestry(parent: Int[ArrayLike, " nodes"]) -> Bool[Array, "nodes nodes"]:
    """True where the column's node is the row's, or is above it. The root is node 0, with the parent -1."""
    jump = jnp.maximum(jnp.asarray(parent, int), 0)

    def doubled(_: int, reach: tuple[Array, Array]) -> tuple[Array, Array]:
        is_above, jump = reach
        return is_above | is_above[jump], jump[jump]

    return jax.lax.fori_loop(0, len(jump).bit_length(), doubled, (jnp.eye(len(jump), dtype=bool), jump))[0]
