"""A tree read off the smooth model: average linkage, less the nodes that would hardly show in an answer."""

import jax
import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist

from hke_jax.core.smooth.similarity import Geometry, all_pairs, bent
from hke_jax.hierarchy.tree import Tree
from hke_jax.strategies.few_answers.smooth import coordinates
from hke_jax.training.posterior import Posterior

Points = Float[np.ndarray, "items dim"]

# Linkage needs all pairs, so it sees at most this many items; the others join the nearest leaf.
_MOST_LINKED = 2000
_SAMPLES = 16
# A node stands if a pair inside it is about twice as likely to be kept together as a pair across its edge.
_LEAST_GAP = 0.7
# The gap must also be this many standard deviations of one pair's similarity, or noise would make nodes.
_DOUBTS = 1.0
_MOST_LEAVES = 250


@jax.jit
def _similarities(geometry: Geometry) -> Float[jax.Array, "items items"]:
    return bent(all_pairs(geometry), geometry)


def _linked(points: Points) -> tuple[Tree, Int[np.ndarray, " items"], Int[np.ndarray, "nodes 3"]]:
    """The binary tree, an order of the items, and where in it each node starts, parts and ends."""
    size = len(points)
    merges = linkage(points, "average", "sqeuclidean")[::-1]
    parent, spans = np.full(size - 1, -1), np.zeros((size - 1, 3), int)
    home, order = np.zeros(size, int), np.zeros(size, int)
    for node, (left, right, _, count) in enumerate(merges.astype(int)):
        start = spans[node, 0]
        middle = start + (1 if left < size else int(merges[2 * size - 2 - left, 3]))
        spans[node, 1:] = middle, start + count
        for child, first in ((left, start), (right, middle)):
            if child < size:
                home[child], order[first] = node, child
            else:
                parent[2 * size - 2 - child], spans[2 * size - 2 - child, 0] = node, first
    return Tree.of(parent, home), order, spans


def _meeting_sums(values: Float[np.ndarray, "items items"], spans: np.ndarray) -> Float[np.ndarray, " nodes"]:
    """Over the pairs that meet at each node."""
    return np.array([values[start:middle, middle:end].sum(dtype=float) for start, middle, end in spans])


def _sums_and_doubts(
    samples: list[Geometry], order: np.ndarray, spans: np.ndarray
) -> tuple[Float[np.ndarray, "nodes samples"], Float[np.ndarray, " nodes"]]:
    """`_meeting_sums` of each sample's similarities, and of their standard deviations over the samples."""
    sums, scales, moments = [], [], np.zeros((2, len(order), len(order)), np.float32)
    for sample in samples:
        own = np.array(_similarities(sample._replace(points=sample.points[order], own=sample.own[order])))
        own -= own.mean()  # No answer depends on it.
        sums.append(_meeting_sums(own, spans))
        # Answers that never contradict each other leave the overall scale open, but not the tree.
        scales.append(own.std() + 1e-12)
        own /= scales[-1]
        moments[0] += own / len(samples)
        moments[1] += own**2 / len(samples)
    doubts = np.mean(scales) * np.sqrt(np.maximum(moments[1] - moments[0] ** 2, 0))
    return np.stack(sums, axis=1), _meeting_sums(doubts, spans)


def _dissolved(
    tree: Tree, totals: Float[np.ndarray, "3 nodes"], least_size: int
) -> Bool[np.ndarray, " nodes"]:
    """Merges the node that stands out least into its parent, until all that remain stand out.

    `totals` holds the number of pairs that meet at each node, and their summed similarity and doubt.
    """
    parent, totals, gone = tree.parent.copy(), totals.copy(), np.zeros(len(tree.parent), bool)
    while True:
        heights, doubts = totals[1:] / totals[0]
        gaps = (heights - heights[parent]) / np.maximum(_LEAST_GAP, _DOUBTS * doubts[parent])
        gaps[tree.sizes < least_size] = -np.inf
        gaps[gone | (parent < 0)] = np.inf
        node = len(gaps) - 1 - np.argmin(gaps[::-1])
        if gaps[node] >= 1:
            return gone
        totals[:, parent[node]] += totals[:, node]
        parent[parent == node], gone[node] = parent[node], True


def _nearest_centre(points: Points, groups: Int[np.ndarray, " items"]) -> Int[np.ndarray, " items"]:
    """Of the groups' centres. An item whose group is -1 belongs to none."""
    names = np.unique(groups[groups >= 0])
    centres = np.stack([points[groups == name].mean(axis=0) for name in names])
    return names[cdist(points, centres, "sqeuclidean").argmin(axis=1)]


def _softened(points: Points) -> Points:
    """Direction says more about kind than length does, but on a single axis there is nothing else."""
    centred = points - points.mean(axis=0)
    squares = np.sum(centred**2, axis=1, keepdims=True)
    return centred / np.sqrt(squares + squares.mean() + 1e-12)


def smooth_tree(posterior: Posterior, asked: Int[np.ndarray, " asked"]) -> Tree:
    """The tree of the items that were `asked` about, with all others in their nearest leaves.

    A node's support is the share of samples in which it has half the least gap. An item's confidence is the
    share in which its leaf has the nearest centre.
    """
    points = _softened(coordinates(posterior))
    linked = asked[np.linspace(0, len(asked), min(len(asked), _MOST_LINKED), False, dtype=int)]
    samples = [Geometry(*each) for each in zip(*posterior.samples, strict=True)]
    samples = samples[:: max(len(samples) // _SAMPLES, 1)]
    binary, order, spans = _linked(points[linked])
    sums, doubts = _sums_and_doubts(samples, linked[order], spans)
    pairs, least_size = np.diff(spans).prod(axis=1), max(2, len(linked) // _MOST_LEAVES)
    gone = _dissolved(binary, np.stack([pairs, sums.mean(axis=1), doubts]), least_size)
    pruned, member = binary.without(gone), binary.renumbering(gone)
    heights = np.stack([np.bincount(member, each) for each in sums.T]) / np.bincount(member, pairs)
    support = [1.0, *np.mean(heights - heights[:, pruned.parent] >= _LEAST_GAP / 2, axis=0)[1:]]

    parent, home = pruned.parent.tolist(), np.full(len(points), -1)
    for node, children in enumerate(pruned.children):
        loose = linked[pruned.node_of_item == node]
        if not children:
            home[loose] = node
        elif len(loose) >= least_size:
            # They share only that they are in none of their siblings, so no sample supports them.
            home[loose] = len(parent)
            parent.append(node)
            support.append(0.0)
    home = np.where(home < 0, _nearest_centre(points, home), home)
    stays = [_nearest_centre(_softened(np.asarray(sample.points)), home) == home for sample in samples]
    return Tree.of(parent, home, support, np.mean(stays, axis=0)).compact()
