"""The prior over trees, and how the features follow a tree.

The binary tree is a Yule tree, of probability proportional to the product of `1 / (size - 1)` over its inner
nodes. Each inner node is a concept with one unknown probability. The features see only the binary tree, so
a participant who ties look-alike groups does not contradict them.

Seen from a leaf, the tree ranks the others: its sibling's leaves first, then its parent's sibling's, and so
on. A look-alike's rank is at most r with a probability proportional to `r / (r + reach)`. A small reach keeps
look-alikes close, and a large one makes the features say nothing.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from hke_jax.core.concepts.tree_layout import Dendrogram, from_sizes

_GRID = 32
_SMOOTHING_STEPS = 24


class Prior(NamedTuple):
    """The prior's two unknowns, which each chain draws along with its tree."""

    concept_log_odds: Float[Array, "*chains"]
    reach: Float[Array, "*chains"]


def link_cost(first: Int[Array, "..."], second: Int[Array, "..."], reach: ArrayLike) -> Float[Array, "..."]:
    """Minus the log-probability of a link between sibling subtrees of these sizes, up to a constant.

    It is the mean over the link's two directions.
    """
    first_end, second_end, both_end = first - 1.0 + reach, second - 1.0 + reach, first + second - 1.0 + reach
    return jnp.log(first_end * second_end * both_end**2) / 2


def draw_concept_log_odds(
    gumbel: Float[Array, " grid"], is_concept: Bool[Array, " nodes"], counted: Bool[Array, " nodes"]
) -> Float[Array, ""]:
    """From the posterior given the `counted` flags. The prior is heavy near zero, for flat participants."""
    grid = jnp.linspace(-9, 3, len(gumbel))
    concepts, others = jnp.sum(counted & is_concept) + 0.5, jnp.sum(counted & ~is_concept) + 0.5
    return grid[jnp.argmax(concepts * jax.nn.log_sigmoid(grid) + others * jax.nn.log_sigmoid(-grid) + gumbel)]


def draw_reach(
    gumbel: Float[Array, " grid"],
    tree: Dendrogram,
    crossing: Float[Array, " nodes"],
    least_reach: ArrayLike,
) -> Float[Array, ""]:
    """From the posterior given the links between each node's children, under a prior of `1 / reach^2`."""
    others, first = jnp.maximum(tree.size[0] - 1, 1), jnp.maximum(jnp.roll(tree.size, -1), 1)
    grid = least_reach * (4.0 * others) ** jnp.linspace(0, 1, len(gumbel))
    costs = jnp.sum(crossing * link_cost(first, jnp.maximum(tree.size - first, 1), grid[:, None]), axis=1)
    fit = crossing.sum() * jnp.log(grid * (others + grid)) - costs
    return grid[jnp.argmax(fit - jnp.log(grid) + gumbel)]


def feature_tree(
    key: PRNGKeyArray,
    neighbours: Int[Array, "leaves neighbours"],
    weights: Float[Array, "leaves neighbours"],
    alive: Bool[Array, " leaves"],
) -> Dendrogram:
    """A random tree that keeps look-alikes together, in which half of the inner nodes are concepts.

    Each node is cut at the mean of noise that has been smoothed over the links inside it. This is power
    iteration clustering (Lin and Cohen 2010), stopped early enough for trees to differ.
    """
    empty = jnp.zeros(2 * len(alive), int)

    def split(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        level, size, node = state
        noise = jax.random.uniform(jax.random.fold_in(key, level), alive.shape) - 0.5
        inner = jnp.where(node[neighbours] == node[:, None], weights, 0) / 2
        value = jax.lax.fori_loop(
            0, _SMOOTHING_STEPS, lambda _, x: x + jnp.sum(inner * (x[neighbours] - x[:, None]), axis=1), noise
        )
        value += 1e-3 * noise
        goes_first = value * size[node] > jnp.zeros(len(size)).at[node].add(value)[node]
        first = empty.at[node].add(goes_first.astype(int))[node]
        splits = alive & (first > 0) & (first < size[node])
        node = jnp.where(splits, node + jnp.where(goes_first, 1, 2 * first), node)
        return level + 1, size.at[node].add(splits.astype(int)), node

    start = jnp.array(1), empty.at[0].set(alive.sum()), jnp.where(alive, 0, -1)
    _, size, node = jax.lax.while_loop(lambda state: jnp.any(state[1][state[2]] > 1), split, start)
    return from_sizes(size, jax.random.bernoulli(jax.random.fold_in(key, 0), 0.5, size.shape), node)
