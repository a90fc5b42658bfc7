"""A tree read off the smooth model: average linkage, less the nodes that doubt could explain."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist, pdist

from hke_jax.hierarchy.tree import Tree

Points = Float[np.ndarray, "items dim"]
Groups = Int[np.ndarray, " items"]
OfPairs = list[Float[np.ndarray, "items items"]]

# Linkage needs all pairs, so it sees at most this many items; the others join the nearest leaf.
_MOST_LINKED = 2000
_MOST_LEAVES = 250
_SAMPLES = 16
_KMEANS_STEPS = 10
# Linkage finds some gap in any cloud of noise, however large, so only so many partners count.
_MOST_PARTNERS = 12
# Samples that all have a gap may disagree on its width, which is no reason to doubt a tight node.
_MOST_DOUBT_BY_SPREAD = 4


def _linked(points: Points) -> tuple[Tree, Int[np.ndarray, " items"], Int[np.ndarray, "nodes 3"]]:
    """The binary tree, an order of the items, and where in it each node starts, parts and ends."""
    size = len(points)
    merges = linkage(pdist(points, "sqeuclidean"), "average")[::-1]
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


def _scaled(points: Points) -> Points:
    """Answers that never contradict each other leave the overall scale open, but not the tree."""
    centred = points - points.mean(axis=0)
    return centred / np.sqrt(centred.var(axis=0).sum() + 1e-12)


def _softened(points: Points) -> Points:
    """Direction says more about kind than length does, but on a single axis there is nothing else."""
    scaled = _scaled(points)
    return scaled / np.sqrt(1 + np.sum(scaled**2, axis=1, keepdims=True))


def _of_pairs(coordinates: Points, samples: Float[np.ndarray, "samples items dim"]) -> OfPairs:
    """Half the squared distance; the same in the samples; and their inner products' standard deviation."""
    mean, squares = np.zeros((2, len(coordinates), len(coordinates)), np.float32)
    for points in map(_scaled, samples):
        products = points @ points.T
        mean += products / len(samples)
        squares += products**2 / len(samples)
    spreads = (mean.diagonal() + mean.diagonal()[:, None]) / 2 - mean
    distances = cdist(scaled := _scaled(coordinates), scaled, "sqeuclidean") / 2
    return [distances, spreads, np.sqrt(np.maximum(squares - mean**2, 0))]


def _dissolved(
    tree: Tree, totals: Float[np.ndarray, "4 nodes"], least_gaps: Float[np.ndarray, " nodes"]
) -> Bool[np.ndarray, " nodes"]:
    """Merges the node that falls furthest short of its least gap into its parent, until none falls short.

    `totals` holds the number of pairs that meet at each node, and the sums of `_of_pairs` over them. A
    node whose least gap is zero stays, and one whose least gap is infinite goes first.
    """
    parent, totals, gone = tree.parent.copy(), totals.copy(), np.zeros(len(tree.parent), bool)
    while True:
        distances, spreads, deviations = totals[1:] / totals[0]
        doubts = np.minimum(deviations[parent], _MOST_DOUBT_BY_SPREAD * spreads).clip(1e-6)
        gaps = (distances[parent] - distances) / (least_gaps * doubts + 1e-24)
        gaps[np.isinf(least_gaps)] = -np.inf
        gaps[gone | (least_gaps == 0) | (parent < 0)] = np.inf
        node = len(gaps) - 1 - np.argmin(gaps[::-1])
        if gaps[node] >= 1:
            return gone
        totals[:, parent[node]] += totals[:, node]
        parent[parent == node], gone[node] = parent[node], True


def _least_size(items: int) -> int:
    return max(2, items // _MOST_LEAVES)


def _pruned_linkage(
    points: Points,
    of_pairs: OfPairs,
    least_gap: float,
    leaves: Groups | None = None,
) -> Tree:
    """Any `leaves` stay, and each must be at one point."""
    binary, order, spans = _linked(points)
    sums = [
        [ordered[start:middle, middle:end].sum(dtype=float) for start, middle, end in spans]
        for ordered in (each[np.ix_(order, order)] for each in of_pairs)
    ]
    least_gaps = least_gap / np.minimum(binary.sizes - 1, _MOST_PARTNERS)
    least_gaps[binary.sizes < _least_size(len(points))] = np.inf
    if leaves is not None:
        first, last = leaves[order[spans[:, 0]]], leaves[order[spans[:, 2] - 1]]
        is_whole = binary.sizes == np.bincount(leaves)[first]
        least_gaps = np.where(first == last, np.where(is_whole, 0, np.inf), least_gaps)
    return binary.without(_dissolved(binary, np.stack([np.diff(spans).prod(axis=1), *sums]), least_gaps))


def _centres(points: Points, groups: Groups) -> Float[np.ndarray, "groups dim"]:
    """An item whose group is -1 belongs to none. The others' groups are numbered without gaps."""
    return np.stack([points[groups == group].mean(axis=0) for group in range(groups.max() + 1)])


def _nearest_centre(points: Points, groups: Groups) -> Groups:
    """Of the groups' centres. An item whose group is -1 belongs to none."""
    names, numbers = np.unique(np.r_[-1, groups], return_inverse=True)
    return names[1 + cdist(points, _centres(points, numbers[1:] - 1), "sqeuclidean").argmin(axis=1)]


def _refined(points: Points, groups: Groups) -> Groups:
    """K-means mends the early merges that linkage cannot undo. Groups that become too small give way."""
    for _ in range(_KMEANS_STEPS):
        sizes = np.bincount(groups)
        stands = sizes >= min(_least_size(len(points)), sizes.max())
        groups = _nearest_centre(points, np.where(stands[groups], groups, -1))
    return np.unique(groups, return_inverse=True)[1]


def _has_gap(tree: Tree, points: Points) -> Bool[np.ndarray, " nodes"]:
    """Whether the pairs that meet at each node are nearer than those that meet at its parent."""
    sizes, sums = tree.sizes, tree.totals(points)
    squares = sizes * tree.totals(np.sum(points**2, axis=1)) - np.sum(sums**2, axis=1)
    inside = np.c_[squares, sizes * (sizes - 1) / 2]
    meeting = inside.copy()
    np.subtract.at(meeting, tree.parent[1:], inside[1:])
    distances = meeting[:, 0] / np.maximum(meeting[:, 1], 1)
    return (distances < distances[tree.parent]) | (tree.parent < 0)


def _with_stability(tree: Tree, samples: Float[np.ndarray, "samples items dim"]) -> Tree:
    """Each sample puts every item in the leaf with the nearest centre. How far does that move them?"""
    homes = [_nearest_centre(_softened(points), tree.node_of_item) for points in samples]
    overlaps = []
    for home, points in zip(homes, samples, strict=True):
        shared = tree.sum_up(
            np.bincount(tree.common_node(home, tree.node_of_item), minlength=len(tree.parent))
        )
        overlaps.append(
            _has_gap(tree, points) * shared / (tree.sizes + Tree.of(tree.parent, home).sizes - shared)
        )
    stays = np.equal(homes, tree.node_of_item)
    return Tree.of(tree.parent, tree.node_of_item, np.mean(overlaps, axis=0), stays.mean(axis=0))


def smooth_tree(
    coordinates: Points,
    samples: Float[np.ndarray, "samples items dim"],
    asked: Int[np.ndarray, " asked"],
    least_gap: float,
) -> Tree:
    """The tree of the items that were `asked` about, with all others in their nearest leaves.

    A node's gap is how much nearer its pairs are than those across its edge. Summed over an item's partners
    in the node, it must be `least_gap` standard deviations of a similarity.

    A node's support is its mean Jaccard index with itself in the samples, or zero in those where it has no
    gap. An item's confidence is the share of samples in which its leaf has the nearest centre.
    """
    points, samples = _softened(coordinates), samples[:: max(len(samples) // _SAMPLES, 1)]
    linked = asked[np.linspace(0, len(asked), min(len(asked), _MOST_LINKED), False, dtype=int)]
    subset, of_pairs = points[linked], _of_pairs(coordinates[linked], samples[:, linked])

    leaves = _refined(subset, _pruned_linkage(subset, of_pairs, least_gap).node_of_item)
    tree = _pruned_linkage(_centres(subset, leaves)[leaves], of_pairs, least_gap, leaves)
    home = np.full(len(points), -1)
    home[linked] = np.where(tree.is_leaf[tree.node_of_item], tree.node_of_item, -1)
    home = np.where(home < 0, _nearest_centre(points, home), home)
    return _with_stability(Tree.of(tree.parent, home).compact(), samples)
