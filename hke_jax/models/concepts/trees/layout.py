"""A multiway tree in arrays of one size, and the operations that edit it.

It is held as a binary tree with a flag on each node. Only flagged nodes are concepts; the others dissolve
into their parents. Nodes are numbered in preorder, so a subtree is a range, and sums over subtrees or along
paths are cumulative sums.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, Num


class Dendrogram(NamedTuple):
    """A tree of n leaves uses the first 2n - 1 nodes. The root is node 0, and is its own parent."""

    size: Int[Array, "*chains nodes"]
    parent: Int[Array, "*chains nodes"]
    is_concept: Bool[Array, "*chains nodes"]
    node_of_leaf: Int[Array, "*chains leaves"]  # -1 for a slot that is not in the tree.


def running_sums(values: Num[Array, "rows ..."]) -> Num[Array, "rows ..."]:
    """`cumsum` along the first axis. On a CPU a loop is as fast, and compiles in a third of the time."""

    def by_loop() -> Array:
        return jax.lax.scan(lambda total, value: (total + value,) * 2, jnp.zeros_like(values[0]), values)[1]

    return jax.lax.platform_dependent(cpu=by_loop, default=lambda: jnp.cumsum(values, axis=0))


def subtree_ends(size: Int[Array, " nodes"]) -> Int[Array, " nodes"]:
    """The first node after each subtree."""
    return jnp.arange(len(size)) + jnp.maximum(2 * size - 1, 0)


def subtree_sums(values: Num[Array, "nodes ..."], ends: Int[Array, " nodes"]) -> Num[Array, "nodes ..."]:
    before = running_sums(values) - values
    return before[ends] - before


def path_sums(values: Num[Array, " nodes"], ends: Int[Array, " nodes"]) -> Num[Array, " nodes"]:
    """The sum over each node and its ancestors."""
    return running_sums(values.at[ends].add(-values))


def concept_depths(tree: Dendrogram) -> Int[Array, " nodes"]:
    """The number of concepts at or above each node."""
    return path_sums(tree.is_concept.astype(int), subtree_ends(tree.size))


def concepts_above(parent: Int[Array, " nodes"], is_concept: Bool[Array, " nodes"]) -> Int[Array, " nodes"]:
    """Each node's lowest concept strictly above it, by pointer jumping. Roots must be concepts."""
    nearest = jnp.where(is_concept, jnp.arange(len(parent)), parent)
    return jax.lax.while_loop(lambda up: ~is_concept[up].all(), lambda up: up[up], nearest)[parent]


def lowest_common(
    parent: Int[Array, " nodes"], pairs: Int[Array, "2 ..."]
) -> tuple[Int[Array, "..."], Int[Array, "2 ..."]]:
    """The lowest node strictly above both of each pair, and its children on the way to the two."""

    def climb(below: Array) -> Array:
        # In preorder, the later of two nodes cannot be the other's ancestor.
        up = parent[below]
        return jnp.where(up > up[::-1], up, below)

    below = jax.lax.while_loop(lambda below: jnp.any(parent[below[0]] != parent[below[1]]), climb, pairs)
    return parent[below[0]], below


def range_minima(
    values: Int[Array, " nodes"],
) -> Callable[[Int[Array, "..."], Int[Array, "..."]], Int[Array, "..."]]:
    """Finds the least value after the earlier of two different nodes, up to the later, in two look-ups.

    Those nodes all lie below the two's lowest common node, and one of them is its child.
    """

    def doubled(minima: Array, span: Array) -> tuple[Array, Array]:
        return jnp.minimum(minima, jnp.roll(minima, -span)), minima

    count = len(values)
    table = jax.lax.scan(doubled, values, 2 ** jnp.arange((count - 1).bit_length()))[1].ravel()

    def least(first: Array, second: Array) -> Array:
        low, high = jnp.minimum(first, second) + 1, jnp.maximum(first, second) + 1
        level = 31 - jax.lax.clz(jnp.maximum(high - low, 1).astype(jnp.int32))
        return jnp.minimum(table[level * count + low], table[level * count + high - (1 << level)])

    return least


def from_sizes(
    size: Int[Array, " nodes"], is_concept: Bool[Array, " nodes"], node_of_leaf: Int[Array, " leaves"]
) -> Dendrogram:
    """The tree with these sizes in preorder. The root and the leaves are always concepts."""
    nodes = jnp.arange(len(size))
    children = jnp.where(size > 1, jnp.stack([nodes + 1, nodes + 2 * jnp.roll(size, -1)]), len(size))
    parent = jnp.zeros_like(nodes).at[children].set(nodes, mode="drop")
    return Dendrogram(size, parent, (is_concept & (size > 1)) | (size == 1) | (nodes == 0), node_of_leaf)


def reseated(tree: Dendrogram, hosts: Int[Array, " leaves"], present: Bool[Array, " leaves"]) -> Dendrogram:
    """The tree of the `present` slots, each at its host's place. A slot that stays is its own host.

    Slots that share a place become siblings. Those whose host is not in the tree go beside its last leaf.
    """
    nodes, slots = jnp.arange(len(tree.size)), jnp.arange(len(hosts))
    old_size = tree.size.at[0].max(1)
    seat = jnp.where(tree.node_of_leaf[hosts] < 0, 2 * old_size[0] - 2, tree.node_of_leaf[hosts])
    seat = jnp.where(present, seat, nodes[-1])
    seated = jnp.zeros_like(nodes).at[seat].add(present.astype(int))
    size = subtree_sums(seated, subtree_ends(old_size))

    # An inner node stays if both children do. A place for c leaves becomes c - 1 inner nodes and the leaves.
    left = jnp.roll(size, -1)
    width = jnp.where(old_size > 1, (left > 0) & (left < size), jnp.maximum(2 * size - 1, 0))
    start = running_sums(width) - width
    source = running_sums(jnp.zeros_like(nodes).at[start].add(1)) - 1
    new_size = jnp.where(nodes < width.sum(), jnp.maximum(size[source] - (nodes - start[source]), 1), 0)
    # A concept that loses one child passes its flag to the other, which is the next node to stay.
    is_concept = jnp.zeros_like(tree.is_concept).at[start].max(tree.is_concept & (old_size > 1) & (size > 0))

    order = jnp.argsort(seat)
    rank = jnp.zeros_like(slots).at[order].set(slots) - (running_sums(seated) - seated)[seat]
    return from_sizes(new_size, is_concept, jnp.where(present, start[seat] + seated[seat] - 1 + rank, -1))
