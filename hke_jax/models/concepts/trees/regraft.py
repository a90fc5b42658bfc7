"""The Gibbs move that prunes a subtree, and draws its new place among all places at once.

A place is a node of the rest, the host, above which the subtree's old parent, the joint, is put back. Each
factor that names a pruned leaf adds to a few nodes, and a place's score is a sum along its path to the root.
So a move costs in proportion to the nodes and to those factors.
"""

import functools

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from hke_jax.models.concepts.trees.factors import Factors, fold_chunks
from hke_jax.models.concepts.trees.layout import (
    Dendrogram,
    concepts_above,
    lowest_common,
    path_sums,
    running_sums,
    subtree_ends,
    subtree_sums,
)
from hke_jax.models.concepts.trees.prior import Prior, link_cost

_MENTIONS_AT_ONCE = 32


def _tallies(
    factors: Factors,
    node_of_leaf: Int[Array, " leaves"],
    above: Int[Array, " nodes"],
    moved: Int[Array, ""],
    end: Int[Array, ""],
) -> Float[Array, "nodes 4"]:
    """What the factors that name a pruned leaf say about each node of the rest.

    The columns are the gain of sharing a concept with the node against its siblings; the further gain of
    being inside it; at a leaf, the gain if two pruned leaves tie with it; and its links to pruned leaves.
    """
    degree = jnp.where((node_of_leaf >= moved) & (node_of_leaf < end), factors.degree, 0)
    through, listed_through = running_sums(degree), running_sums(factors.degree)

    def add(tallies: Array, index: Array) -> Array:
        leaf = jnp.searchsorted(through, index, side="right", method="scan_unrolled")
        factor, position = jnp.divmod(factors.mentions[listed_through[leaf] - through[leaf] + index], 3)
        turned = (position + jnp.arange(3)[:, None]) % 3
        first, second, third = node_of_leaf[factors.leaves[factor, turned]]
        first_odd, second_odd, third_odd = factors.gains[factor, turned]
        # A factor with two pruned leaves is mentioned twice, and counts where the third is the one outside.
        counts = (index < through[-1]) & ((third < moved) | (third >= end))
        two_pruned = (second >= moved) & (second < end)
        partner = jnp.where(counts & (factor < factors.answers), jnp.where(two_pruned, first, third), second)
        common, below = lowest_common(above, jnp.stack([second, partner]))
        alone, loose = counts & ~two_pruned, counts & two_pruned & (common == moved)
        values = jnp.stack([third_odd, second_odd, -first_odd, -third_odd, factors.links[factor]])
        values = jnp.where(jnp.stack([alone, alone, alone, loose, counts]), values, 0)
        nodes = jnp.stack([*below, common, third, third])
        return tallies.at[nodes, jnp.array([0, 0, 1, 2, 3])[:, None]].add(values)

    return fold_chunks(add, jnp.zeros((len(above), 4)), through[-1], _MENTIONS_AT_ONCE)


def regraft(
    gumbel: Float[Array, "6 nodes"],
    tree: Dendrogram,
    crossing: Float[Array, " nodes"],
    moved: Int[Array, ""],
    factors: Factors,
    prior: Prior,
) -> tuple[Dendrogram, Float[Array, " nodes"]]:
    """Draws the place of `moved`, which is not the root, with its flag, the joint's and the host's.

    `crossing` is the weight of the links between each node's two children. It is returned up to date.
    `gumbel` is standard Gumbel noise.
    """
    nodes, ends = jnp.arange(len(tree.size)), subtree_ends(tree.size)
    joint, pruned_size = tree.parent[moved], tree.size[moved]
    pruned = (nodes >= moved) & (nodes < ends[moved])
    remains = (tree.size > 0) & ~pruned & (nodes != joint)

    def holds(node: Array) -> Bool[Array, " nodes"]:
        return remains & (nodes < node) & (node < ends)

    # The rest keeps its numbers. The sibling takes the joint's place, and is a concept if either was.
    sibling = jnp.where(moved == joint + 1, ends[moved], joint + 1)
    root = jnp.where(joint == 0, sibling, 0)
    parent = jnp.where(nodes == sibling, jnp.where(joint == 0, sibling, tree.parent[joint]), tree.parent)
    is_concept = tree.is_concept | (nodes == moved) | ((nodes == sibling) & tree.is_concept[joint])
    size = tree.size - pruned_size * holds(joint)
    above = concepts_above(parent, is_concept)

    tallies = _tallies(factors, tree.node_of_leaf, above, moved, ends[moved])
    pairing, entering = tallies[:, 0], tallies[:, 1]
    tying, links = subtree_sums(tallies[:, 2:], ends).T

    def links_to_other_child(node: Array) -> Float[Array, " nodes"]:
        first = jnp.roll(links, -1)
        return jnp.where(holds(node), jnp.where(node < jnp.roll(ends, -1), links - first, first), 0)

    crossing -= links_to_other_child(joint)

    # Passing from a parent into a node makes both larger, and cuts the links to the node's sibling.
    grown, other = size + pruned_size, size[parent] - size
    passing = crossing[parent] * link_cost(size, other, prior)
    passing -= (crossing[parent] + links[parent] - links) * link_cost(grown, other, prior)
    # The prior of the parent changes with its size too.
    odds, grown_odds = prior.log_odds[size], prior.log_odds[grown]
    as_concept = prior.concept_scores[grown]
    growing = as_concept - prior.concept_scores[size] - jnp.where(is_concept, 0, grown_odds - odds)
    passing += growing[parent]
    passing = jnp.where(remains & (nodes != root), passing, 0)
    inside = path_sums(passing + pairing + entering, ends)
    inside += as_concept - links * link_cost(size, pruned_size, prior)

    # The three ways: beside the host in the concept above; inside the host; with it under a new concept.
    ways = (
        (nodes != root, inside - pairing - entering - grown_odds, tying[above]),
        (is_concept & (size > 1), inside - odds, tying),
        (is_concept, inside - entering, tying),
    )
    # In each, the pruned node dissolves or is a concept. Stacked options would not be vectorised by XLA.
    scores = [
        jnp.where(remains & possible, score + flag_score, -jnp.inf)
        for possible, score, ties in ways
        for flag_score in (jnp.where(pruned_size > 1, ties, -jnp.inf), prior.log_odds[pruned_size])
    ]
    scores = [score + noise for score, noise in zip(scores, gumbel, strict=True)]
    best = functools.reduce(jnp.maximum, scores)
    option = functools.reduce(jnp.maximum, (number * (score == best) for number, score in enumerate(scores)))
    host = jnp.max(jnp.where(best == best.max(), nodes, 0))
    way, stays_concept = jnp.divmod(option[host], 2)

    is_concept = jnp.where(nodes == moved, stays_concept > 0, is_concept & ((nodes != host) | (way != 1)))
    is_concept = jnp.where(nodes == joint, way > 0, is_concept)
    size = jnp.where(nodes == joint, grown[host], size + pruned_size * holds(host))
    crossing = jnp.where(nodes == joint, links[host], crossing + links_to_other_child(host))
    parent = jnp.where(nodes == joint, jnp.where(host == root, joint, parent[host]), parent)
    parent = jnp.where(nodes == host, joint, parent)

    # In the new preorder, the joint and the pruned nodes come just before the host.
    rank = nodes - (nodes > joint) - (2 * pruned_size - 1) * (nodes > moved)
    number = jnp.where(pruned, rank[host] + 1 + nodes - moved, rank + 2 * pruned_size * (rank >= rank[host]))
    number = jnp.where(nodes == joint, rank[host], number)
    old = jnp.zeros_like(nodes).at[number].set(nodes, unique_indices=True)
    parent = jnp.where(tree.size > 0, number[parent[old]], 0)
    node_of_leaf = jnp.where(tree.node_of_leaf < 0, -1, number[tree.node_of_leaf])
    return Dendrogram(size[old], parent, is_concept[old], node_of_leaf), crossing[old]
