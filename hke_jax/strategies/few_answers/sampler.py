"""Gibbs sampling of trees over blocks, with parallel tempering.

A tree is held as a binary tree with a flag on each node. Only flagged ("real") nodes are concepts, so the
tree of concepts need not be binary while the arrays keep one size. With K blocks there are 2K nodes: block
`b` is node `2b`, and the last node is a real one above the binary root.

The answers enter as a table: a tree's log-likelihood is the sum of `table[a, b, c]` over all triples in which
some concept holds `a` and `b` but not `c`. A move's cost therefore does not grow with the answers.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from hke_jax.core.geometry import matmul

Table = Float[Array, "blocks blocks blocks"]

# Moving a subtree reads the whole table, and moving a block only a slice of it.
_MOST_SUBTREE_MOVES = 32


class Trees(NamedTuple):
    parent: Int[Array, "... nodes"]
    real: Bool[Array, "... nodes"]


def from_linkage(merges: Float[np.ndarray, "merges 4"]) -> Trees:
    """SciPy's linkage over blocks as a tree in which every node is real."""
    blocks = len(merges) + 1
    node = np.r_[2 * np.arange(blocks), 2 * np.arange(blocks - 1) + 1]
    parent = np.full(2 * blocks, 2 * blocks - 1)
    parent[node[merges[:, :2].astype(int)]] = node[blocks:, None]
    return Trees(jnp.asarray(parent), jnp.ones(2 * blocks, bool))


def widened(trees: Trees, blocks: int) -> Trees:
    """The same trees with room for more blocks, which start outside every concept."""
    parent, real = np.array(trees.parent), np.array(trees.real)
    old = parent.shape[-1]
    added = np.arange(old - 1, 2 * blocks)
    above = np.minimum(added + 1 + added % 2, 2 * blocks - 1)
    grow = [(0, 0)] * (parent.ndim - 1) + [(0, 2 * blocks - old)]
    parent, real = np.pad(parent, grow), np.pad(real, grow)
    parent[..., added], real[..., added] = above, added == 2 * blocks - 1
    return Trees(jnp.asarray(parent), jnp.asarray(real))


def _ancestors(parent: Int[Array, " nodes"]) -> Bool[Array, "nodes nodes"]:
    """True at `[v, w]` where `w` is `v` or above it."""

    def double(_: int, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        reach, hop = carry
        return reach | reach[hop], hop[hop]

    itself = jnp.eye(len(parent), dtype=bool)
    return jax.lax.fori_loop(0, len(parent).bit_length(), double, (itself, parent))[0]


def pair_depths(tree: Trees) -> Float[Array, "blocks blocks"]:
    """The number of concepts that hold both blocks."""
    member = _ancestors(tree.parent)[::2].astype(float)
    return matmul(member * tree.real, member.T)


def log_likelihood(depths: Float[Array, "blocks blocks"], table: Table) -> Float[Array, ""]:
    return jnp.sum(jnp.where(depths[:, :, None] > depths[:, None, :], table, 0))


def _regraft(
    noise: Float[Array, "2 3 nodes"],
    tree: Trees,
    above: Bool[Array, "nodes nodes"],
    moved: Int[Array, ""],
    table: Table,
    odd_first: Table,
    heat: Float[Array, ""],
    node_odds: Float[Array, ""],
) -> tuple[Trees, Bool[Array, "nodes nodes"]]:
    """Prunes the subtree under `moved`, and draws its place and its own flag from their joint conditional."""
    blocks, nodes = len(table), jnp.arange(len(tree.parent))
    top, joint = nodes[-1], tree.parent[moved]
    inside = above[:, moved]
    pruned = inside[::2]

    # The rest of the tree. The sibling takes the joint's place, and is real if either was.
    is_sibling = (tree.parent == joint) & (nodes != moved)
    parent = jnp.where(is_sibling, tree.parent[joint], tree.parent)
    real = tree.real | (is_sibling & tree.real[joint])
    remains = ~inside & (nodes != joint)
    concept = real & remains & (nodes != top)
    member = (above[::2].T & ~pruned).astype(float)
    # Ranks order the nodes along any path by depth, and end in the node's number.
    rank = jnp.sum(above, axis=1) * len(nodes) + nodes
    owner = jnp.max(jnp.where(above & concept & (nodes[:, None] != nodes), rank, top), axis=1) % len(nodes)

    # The table, summed over the pruned blocks. For one block, that is a slice.
    def sums_over_subtree() -> tuple[Array, Array, Array]:
        inner = above[::2] & inside & tree.real & (nodes != moved)
        group = jnp.min(jnp.where(inner, rank, rank.max() + 1), axis=1)
        loose = pruned[:, None] & pruned & ((group[:, None] != group) | (group > rank.max()))
        return (
            matmul(pruned.astype(float), table.reshape(blocks, -1)).reshape(blocks, blocks),
            matmul(pruned.astype(float), odd_first.reshape(blocks, -1)).reshape(blocks, blocks),
            matmul(loose.ravel().astype(float), table.reshape(-1, blocks)),
        )

    block = moved // 2
    paired, odd, loose_pairs = jax.lax.cond(
        moved % 2, sums_over_subtree, lambda: (table[block], odd_first[block], table[block, block])
    )

    def summed(rows: Float[Array, "blocks blocks"]) -> Float[Array, "nodes blocks"]:
        # `member @ rows`, at half the cost: every other node is a single block.
        return jnp.stack([rows, matmul(member[1::2], rows)], axis=1).reshape(-1, blocks)

    # Triples with one pruned block. Entering a concept pairs it with the members against the owner's
    # other blocks, and unties it from the pairs that meet in that concept.
    gain = 2 * jnp.sum(summed(paired) * (member[owner] - member), axis=1)
    within = jnp.where(concept, jnp.sum(summed(odd) * member, axis=1), 0)
    within_children = jnp.zeros(len(nodes)).at[owner].add(within)
    entered = matmul(above.astype(float), jnp.where(concept, gain + within_children - within, 0))

    # Triples with two pruned blocks that no concept inside the subtree holds together.
    against = matmul(member, loose_pairs)

    # Over each node: beside it in its owner; inside it; or with it under a new concept.
    fit = jnp.stack([entered[owner], entered, entered[owner] + gain])
    fit = jnp.stack([fit - jnp.stack([against[owner], against, against]), fit])
    new_concepts = jnp.array([[0, 0, 1], [1, 1, 2]])[..., None]
    possible = jnp.stack([remains & (nodes != top), concept, concept])
    draw = jnp.argmax(jnp.where(possible, fit / heat + node_odds * new_concepts + noise, -jnp.inf))
    own_flag, way, host = jnp.unravel_index(draw, fit.shape)

    parent = jnp.where(nodes == joint, parent[host], jnp.where(nodes == host, joint, parent))
    real = jnp.where(nodes == joint, way > 0, jnp.where(nodes == moved, own_flag > 0, real))
    real &= (nodes != host) | (way != 1)
    path = (above[host] & (nodes != host)) | (nodes == joint)
    rest = jnp.where(nodes == joint, above[:, host, None], above)
    regrafted = jnp.where((inside | (nodes == joint))[:, None], (above & inside) | path, rest)
    # The binary root has nowhere to go.
    return jax.tree.map(
        lambda old, new: jnp.where(joint == top, old, new), (tree, above), (Trees(parent, real), regrafted)
    )


@jax.jit
def sweep(
    key: PRNGKeyArray,
    trees: Trees,
    table: Table,
    heats: Float[ArrayLike, " chains"],
    node_odds: float,
) -> tuple[Trees, Float[Array, "chains blocks blocks"], Float[Array, " chains"]]:
    """Moves subtrees and then every block; returns the trees, their pair depths and log-likelihoods.

    A chain samples in proportion to `exp(log_likelihood / heat + node_odds * concepts)`.
    """
    chains, nodes = trees.parent.shape
    order_key, noise_key = jax.random.split(key)
    subtrees = jnp.argsort(jax.random.uniform(order_key, (nodes // 2 - 1,)))[:_MOST_SUBTREE_MOVES]
    order = jnp.concatenate([2 * subtrees + 1, jnp.arange(0, nodes, 2)])
    odd_first = jnp.moveaxis(table, 2, 0)
    regraft = jax.vmap(_regraft, in_axes=(0, 0, 0, None, None, None, 0, None))
    noise = jax.random.gumbel(noise_key, (len(order), chains, 2, 3, nodes))

    def move(step: int, carry: tuple[Trees, Array]) -> tuple[Trees, Array]:
        return regraft(
            noise[step], *carry, order[step], table, odd_first, jnp.asarray(heats), jnp.asarray(node_odds)
        )

    trees, _ = jax.lax.fori_loop(0, len(order), move, (trees, jax.vmap(_ancestors)(trees.parent)))
    depths = jax.vmap(pair_depths)(trees)
    return trees, depths, jax.lax.map(lambda own: log_likelihood(own, table), depths)


def exchange(
    rng: np.random.Generator, fits: Float[np.ndarray, " chains"], heats: Float[np.ndarray, " chains"]
) -> Int[np.ndarray, " chains"]:
    """A new order of the chains by Metropolis swaps, so that a stuck cold chain warms up."""
    order = np.arange(len(fits))
    for first, second in rng.integers(len(fits), size=(4 * len(fits), 2)):
        gain = (fits[order[second]] - fits[order[first]]) * (1 / heats[first] - 1 / heats[second])
        if gain > -rng.exponential():
            order[[first, second]] = order[[second, first]]
    return order
