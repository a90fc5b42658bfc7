"""The prior over trees, and how the features follow a tree.

The binary tree is a Yule tree, of probability proportional to the product of `1 / (size - 1)` over its inner
nodes. Each inner node is a concept with an unknown probability that depends on its size. The features see
only the binary tree, so a participant who ties look-alike groups does not contradict them.

Seen from a leaf, the tree ranks the others: its sibling's leaves first, then its parent's sibling's, and so
on. A look-alike's rank is at most r with a probability proportional to `r / (r + reach)`. But some
look-alikes are strays that lie anywhere, which bounds the pull on a misleading leaf. This likelihood is
tempered by how well the features predict the answers.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from hke_jax.models.concepts.trees.factors import Factors, fold_chunks
from hke_jax.models.concepts.trees.layout import Dendrogram, from_sizes

_LOG_ODDS = (-9, 3, 25)
# Slopes of the log-odds that a pair is the deepest, on its cosine. Zero is listed twice, as it is likelier.
_SLOPES = (0.0, 0.0, 1.0, 2.0, 4.0, 8.0, 16.0)
_TRUSTED_SLOPE = 3.0
_STRAYS = 0.3
_SMOOTHING_STEPS = 24


class Prior(NamedTuple):
    """The prior's terms. The tables are indexed by a node's size.

    Attributes:
        log_odds: that a node is a concept.
        concept_scores: a concept's term in the log-probability of a tree.
        reach: see the module's docstring.
        nearness: the constant in a link's odds of following the tree, against being a stray.
    """

    log_odds: Float[Array, " sizes"]
    concept_scores: Float[Array, " sizes"]
    reach: Float[ArrayLike, ""]
    nearness: Float[Array, ""]


def prior_of(log_odds: Float[Array, " sizes"], reach: Float[ArrayLike, ""], leaves: Int[Array, ""]) -> Prior:
    yule = -jnp.log(jnp.maximum(jnp.arange(len(log_odds)) - 1, 1))
    nearness = (leaves - 1 + reach) * reach * (1 - _STRAYS) / _STRAYS
    return Prior(log_odds, yule + jax.nn.log_sigmoid(log_odds), reach, nearness)


def link_cost(first: Int[Array, "..."], second: Int[Array, "..."], prior: Prior) -> Float[Array, "..."]:
    """Minus the log-probability of a link between sibling subtrees of these sizes, up to a constant.

    The link's two directions are averaged geometrically.
    """
    first_end, second_end, both_end = (size - 1.0 + prior.reach for size in (first, second, first + second))
    return -jnp.log(1 + prior.nearness / (jnp.sqrt(first_end * second_end) * both_end))


def draw_log_odds(
    gumbel: Float[Array, " noise"], tree: Dendrogram, counted: Bool[Array, " nodes"]
) -> Float[Array, " nodes"]:
    """For each size, the log-odds that a node is a concept, drawn given the flags of the `counted` nodes.

    Sizes within an octave share their log-odds, which have a Laplace prior around an overall value. That has
    Jeffreys' prior, which leaves room for a participant whose concepts do not nest at all.
    """
    grid, octaves = jnp.linspace(*_LOG_ODDS), len(tree.size).bit_length()
    gumbel = gumbel[: (octaves + 1) * len(grid)].reshape(-1, len(grid))

    def octave(size: Array) -> Array:
        return 31 - jax.lax.clz(jnp.maximum(size - 1, 1).astype(jnp.int32))

    counts = (
        jnp.zeros((octaves, 2)).at[octave(tree.size), tree.is_concept.astype(int)].add(counted.astype(float))
    )
    no, yes = jax.nn.log_sigmoid(-grid), jax.nn.log_sigmoid(grid)
    around = jax.nn.log_softmax(-jnp.abs(grid - grid[:, None]))
    joint = around[:, None] + counts[:, :1] * no + counts[:, 1:] * yes
    overall = jnp.argmax(jax.nn.logsumexp(joint, axis=2).sum(axis=1) + (no + yes) / 2 + gumbel[0])
    return grid[jnp.argmax(joint[overall] + gumbel[1:], axis=1)][octave(jnp.arange(len(tree.size)))]


def feature_trust(factors: Factors, centres: Float[Array, "leaves dim"]) -> Float[Array, ""]:
    """How far the participant follows the features, from 0 to 1, by a logistic regression on the cosines.

    The sampled trees cannot say this: they fit even unrelated features wherever the answers leave them free.
    """
    slopes = jnp.array(_SLOPES)

    def add(fit: Array, rows: Array) -> Array:
        points = centres[factors.leaves[rows]]
        cosines = jnp.sum(jnp.roll(points, 1, axis=1) * jnp.roll(points, 2, axis=1), axis=2)
        odd = jnp.exp(slopes[:, None, None] * cosines)
        lift = jnp.sum(odd * jnp.exp(jnp.clip(factors.gains[rows], -30, 30)), axis=2) / odd.sum(axis=2)
        # One triple in three is taken to tie.
        return fit + jnp.sum(jnp.where(rows < factors.answers, jnp.log1p(2 * lift), 0), axis=1)

    posterior = jax.nn.softmax(fold_chunks(add, jnp.zeros(len(slopes)), factors.answers))
    return jnp.minimum(jnp.sum(posterior * slopes) / _TRUSTED_SLOPE, 1)


def feature_tree(
    uniforms: Float[Array, "3 leaves"],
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
        noise = jnp.roll(uniforms[0], level) - 0.5
        inner = jnp.where(node[neighbours] == node[:, None], weights, 0) / 2
        value = jax.lax.fori_loop(
            0, _SMOOTHING_STEPS, lambda _, x: x + jnp.sum(inner * (x[neighbours] - x[:, None]), axis=1), noise
        )
        value += 1e-3 * noise  # Smoothing can leave a pair equal, and so impossible to cut.
        goes_first = value * size[node] > jnp.zeros(len(size)).at[node].add(value)[node]
        first = empty.at[node].add(goes_first.astype(int))[node]
        splits = alive & (first > 0) & (first < size[node])
        node = jnp.where(splits, node + jnp.where(goes_first, 1, 2 * first), node)
        return level + 1, size.at[node].add(splits.astype(int)), node

    start = jnp.array(1), empty.at[0].set(alive.sum()), jnp.where(alive, 0, -1)
    _, size, node = jax.lax.while_loop(lambda state: jnp.any(state[1][state[2]] > 1), split, start)
    return from_sizes(size, uniforms[1:].ravel() < 0.5, node)
