"""The Gibbs sweep in which nodes become concepts or dissolve, while the binary tree stands still.

The binary tree fixes which leaf of a triple can be the odd one. It is so if a concept lies on the path from
the other two's common node up to, but not including, the common node of all three. Otherwise the three tie.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from hke_jax.models.concepts.trees.factors import Factors, fold_chunks
from hke_jax.models.concepts.trees.layout import (
    Dendrogram,
    concept_depths,
    path_sums,
    range_minima,
    subtree_ends,
    subtree_sums,
)
from hke_jax.models.concepts.trees.prior import draw_log_odds


class FactorPaths(NamedTuple):
    """Each factor's path, and its gain in log-likelihood if the path has a concept."""

    bottom: Int[Array, " factors"]
    top: Int[Array, " factors"]
    gain: Float[Array, " factors"]


def paths_of(tree: Dendrogram, factors: Factors) -> tuple[FactorPaths, Float[Array, " nodes"]]:
    """The factors' paths, and the weight of the links between each node's two children."""
    common_node = range_minima(tree.parent)

    def add(found: tuple[FactorPaths, Array], rows: Array) -> tuple[FactorPaths, Array]:
        paths, crossing = found
        in_use = rows < factors.used
        nodes = jnp.where(in_use, tree.node_of_leaf[factors.leaves[rows].T], 0)
        first, second = jnp.roll(nodes, 1, 0), jnp.roll(nodes, 2, 0)
        common = jnp.where(first == second, tree.parent[first], common_node(first, second))
        top = common.min(axis=0)
        new = FactorPaths(common.max(axis=0), top, factors.gains[rows, common.argmax(axis=0)])
        paths = jax.tree.map(lambda all_rows, these: all_rows.at[rows].set(these, mode="drop"), paths, new)
        return paths, crossing.at[top].add(jnp.where(in_use, factors.links[rows], 0))

    nowhere = jnp.zeros(len(factors.links), int)
    empty = FactorPaths(nowhere, nowhere, jnp.zeros(len(nowhere))), jnp.zeros(len(tree.size))
    return fold_chunks(add, empty, factors.used)


def redraw_flags(
    logistic: Float[Array, " nodes"],
    gumbel: Float[Array, " noise"],
    tree: Dendrogram,
    paths: FactorPaths,
    answers: Int[Array, ""],
    log_odds: Float[Array, " nodes"],
) -> tuple[Dendrogram, Float[Array, " nodes"]]:
    """Draws every flag, and then `log_odds`, which has an entry for each size. The first two are noise."""
    ends = subtree_ends(tree.size)
    free = (tree.size > 1).at[0].set(False)
    level = path_sums(jnp.ones_like(tree.size), ends)

    def gains_through(is_concept: Array) -> Float[Array, "nodes 3"]:
        """The gains of the paths through each node that have no concept, and one; and their number."""
        depth = concept_depths(tree._replace(is_concept=is_concept))

        def add(total: Array, rows: Array) -> Array:
            bottom, top, gain = (values[rows] for values in paths)
            concepts = depth[bottom] - depth[top]
            values = jnp.stack([gain * (concepts == 0), gain * (concepts == 1), jnp.ones_like(gain)], axis=1)
            values = jnp.where(rows[:, None] < answers, values, 0)
            return total.at[jnp.stack([bottom, top])].add(jnp.stack([values, -values]))

        return subtree_sums(fold_chunks(add, jnp.zeros((len(ends), 3)), answers), ends)

    # No path has two nodes of one level, so a level's flags are independent given the others.
    def redraw(current: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        is_concept, _ = state
        if_none, if_one, tests = gains_through(is_concept).T
        drawn = jnp.where(is_concept, if_one, if_none) + log_odds[tree.size] > logistic
        return jnp.where(free & (level == current), drawn, is_concept), tests > 0

    last = jnp.max(level * free)
    is_concept, tested = jax.lax.fori_loop(2, last + 1, redraw, (tree.is_concept, jnp.zeros_like(free)))
    # Flags that no answer tests were drawn from the old odds, so they are marginalised out and redrawn.
    log_odds = draw_log_odds(gumbel, tree._replace(is_concept=is_concept), free & tested)
    return tree._replace(
        is_concept=jnp.where(free & ~tested, log_odds[tree.size] > logistic, is_concept)
    ), log_odds
