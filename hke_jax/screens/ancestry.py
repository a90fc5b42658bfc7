"""A tree as a matrix, from each node's parent."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Int


def ancestry(parent: Int[ArrayLike, " nodes"]) -> Bool[Array, "nodes nodes"]:
    """True where the column's node is the row's, or is above it. The root is node 0, with the parent -1."""
    jump = jnp.maximum(jnp.asarray(parent, int), 0)
    is_above = jnp.eye(len(jump), dtype=bool)
    for _ in range(len(jump).bit_length()):
        is_above, jump = is_above | is_above[jump], jump[jump]
    return is_above
