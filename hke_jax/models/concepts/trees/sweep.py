"""The schedule of Gibbs moves that takes a chain from one sampled tree to the next."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from hke_jax.models.concepts.trees.factors import Factors
from hke_jax.models.concepts.trees.flags import paths_of, redraw_flags
from hke_jax.models.concepts.trees.layout import Dendrogram
from hke_jax.models.concepts.trees.prior import prior_of
from hke_jax.models.concepts.trees.regraft import regraft

# A move starts at a leaf, and goes on to the parent with this probability, again and again.
_CLIMB = 0.6


def sweep(
    uniforms: Float[Array, "moves 3"],
    gumbel: Float[Array, " pool"],
    tree: Dendrogram,
    log_odds: Float[Array, " sizes"],
    starts: Int[Array, " moves"],
    factors: Factors,
    reach: Float[ArrayLike, ""],
    moves: Float[ArrayLike, ""],
) -> tuple[Dendrogram, Float[Array, " sizes"]]:
    """A chain's next sample: it redraws the flags, and then moves subtrees at or above the `starts`.

    `uniforms` and `gumbel` are standard noise. The last row of `uniforms` serves the flags.
    """
    nodes, leaves = len(tree.size), tree.size[0]

    # Fresh noise for every move would cost more than the move, so each reads a random window of one pool.
    def noise(uniform: Array, count: int) -> Array:
        return jax.lax.dynamic_slice_in_dim(gumbel, (uniform * (len(gumbel) - count)).astype(int), count)

    paths, crossing = paths_of(tree, factors)
    first, second, rest = jnp.split(noise(uniforms[-1, 2], 2 * nodes + 1024), [nodes, 2 * nodes])
    tree, log_odds = redraw_flags(first - second, rest, tree, paths, factors.answers, log_odds)
    prior = prior_of(log_odds, reach, leaves)
    climbs = (jnp.log(uniforms[:, 1]) / jnp.log(_CLIMB)).astype(int)

    # A move leaves its own subtree intact, so the same leaf and climb lead back: the choice is symmetric.
    def move(number: int, state: tuple[Dendrogram, Array]) -> tuple[Dendrogram, Array]:
        tree, crossing = state
        start = tree.node_of_leaf[starts[number]]
        moved = jax.lax.fori_loop(0, climbs[number], lambda _, node: tree.parent[node], start)

        def regrafted() -> tuple[Dendrogram, Array]:
            window = noise(uniforms[number, 2], 6 * nodes).reshape(6, nodes)
            return regraft(window, tree, crossing, moved, factors, prior)

        return jax.lax.cond(moved > 0, regrafted, lambda: state)

    count = jnp.where(leaves > 2, jnp.minimum(jnp.minimum(moves, len(starts) - 1), leaves), 0).astype(int)
    return jax.lax.fori_loop(0, count, move, (tree, crossing))[0], log_odds
