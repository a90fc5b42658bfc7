"""One tree of the leaves, from the sampled ones."""

import numpy as np
from jaxtyping import Bool, Float, Int, Num
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from hke_jax.hierarchy.tree import Tree
from hke_jax.models.concepts.trees.posterior import Trees
from hke_jax.models.concepts.trees.samples import TIE, TreeSamples

# Linkage needs all pairs. Past this many leaves, one sample's binary tree stands in for it.
_MOST_LINKED = 2000
_COSINE_WEIGHT = 4.0
_TRIPLES_PER_NODE = 12
# A node is faint if the cosine between its halves and that to its sibling differ by less than this share.
_LEAST_CONTRAST = 0.25
# A faint node is kept only if its halves pair up in this share of the sampled triples.
_FAINT_NODE_SHARE = 0.7

# As in SciPy, row i joins two nodes into node `leaves + i`.
Merges = Int[np.ndarray, "merges 2"]
Nodes = Int[np.ndarray, " nodes"]


def _linked(
    samples: TreeSamples, used: Int[np.ndarray, " used"], centres: Float[np.ndarray, "used dim"]
) -> Merges:
    """Average linkage on the expected log size of the lowest concept that holds two leaves."""
    total, squares = np.zeros((2, len(used), len(used)), np.float32)
    for sizes in samples.common_sizes(used):
        total += sizes
        squares += np.square(sizes, out=sizes)
    mean, mean_square = ((each + each.T) / samples.count for each in (total, squares))
    spread = np.sqrt(np.maximum(mean_square - mean**2, 0))
    # The features decide only as far as the samples disagree.
    distances = mean - (_COSINE_WEIGHT * spread + 1e-2) * (centres @ centres.T)
    return linkage(squareform(distances - distances.min(), checks=False), "average")[:, :2].astype(int)


def _last_sample(samples: TreeSamples, used: Int[np.ndarray, " used"]) -> Merges:
    """The last sample's binary tree over these leaves."""
    merges: list[tuple[int, int]] = []
    parent = samples.parent[-1].tolist()
    waiting: list[list[int]] = [[] for _ in parent]
    for leaf, node in enumerate(samples.node_of_leaf[-1, used].tolist()):
        waiting[max(node, 0)].append(leaf)
    for node, groups in reversed(list(enumerate(waiting))):
        while len(groups) > 1:
            merges.append((groups.pop(), groups.pop()))
            groups.append(len(used) + len(merges) - 1)
        if node:
            waiting[parent[node]] += groups
    return np.array(merges)


def _ranges(merges: Merges) -> tuple[Int[np.ndarray, " nodes"], Int[np.ndarray, " nodes"]]:
    """Each node's start and size, in an order of the leaves that keeps every node together."""
    leaves = len(merges) + 1
    size, start = [1] * leaves, [0] * (2 * leaves - 1)
    for first, second in merges.tolist():
        size.append(size[first] + size[second])
    for node, (first, second) in reversed(list(enumerate(merges.tolist(), leaves))):
        start[first], start[second] = start[node], start[node] + size[first]
    return np.array(start), np.array(size)


def _kept_nodes(
    samples: TreeSamples,
    merges: Merges,
    order: Int[np.ndarray, " used"],
    centres: Float[np.ndarray, "leaves dim"],
) -> Bool[np.ndarray, " nodes"]:
    """Which nodes of the binary tree are concepts. Each depends on the concept above: it goes by levels."""
    start, size = _ranges(merges)
    totals = np.cumsum(np.pad(np.c_[centres, samples.agreement()][order], ((1, 0), (0, 0))), axis=0)
    means = (totals[start + size] - totals[start]) / size[:, None]
    mean_centres, agreement = means[:, :-1], means[:, -1]
    strata = np.tile(np.arange(_TRIPLES_PER_NODE) + 0.5, (3, 1)) / _TRIPLES_PER_NODE
    fractions = np.random.default_rng(0).permuted(strata, axis=1)[..., None]

    def stands(node: Nodes, sibling: Nodes, concept: Nodes) -> Bool[np.ndarray, " nodes"]:
        first, second = merges[node - len(order)].T
        counts = np.stack([size[first], size[second], size[concept] - size[node]])
        places = start[np.stack([first, second, concept])][:, None] + (fractions * counts[:, None]).astype(
            int
        )
        places[2] += size[node] * (places[2] >= start[node])
        patterns = samples.patterns(order[places].reshape(3, -1).T).reshape(-1, len(node))
        paired, tied = np.sum(patterns == 2, axis=0), np.sum(patterns == TIE, axis=0)

        within, beside = np.vecdot(mean_centres[[first, node]], mean_centres[[second, sibling]])
        faint = abs(within - beside) < _LEAST_CONTRAST * abs(within)
        # Dissolving a node loses what it groups, so it takes samples that agree on what is there instead.
        least = np.where(faint, _FAINT_NODE_SHARE, agreement[node] ** 3 / 2 - 0.1)
        return paired >= least * (paired + tied)

    is_kept = np.ones(len(start), bool)
    node = concept = np.array([len(start) - 1])
    while (is_inner := (children := merges[node - len(order)]) >= len(order)).any():
        above = np.where(is_kept[node], node, concept)
        node, concept = children[is_inner], above[is_inner.nonzero()[0]]
        is_kept[node] = stands(node, children[:, ::-1][is_inner], concept)
    return is_kept


def leaf_tree(
    trees: Trees, centres: Float[np.ndarray, "leaves dim"], sizes: Num[np.ndarray, " leaves"]
) -> Tree:
    """A tree whose items are the slots. Each slot of positive size has its own node; others are at the root.

    The samples and the features give a binary tree. From the top down, its nodes dissolve where the samples
    say that a node's halves tie with the rest of the concept above. So the first tree is the features' own.
    Support is the share of samples with exactly that node.
    """
    used, node_of_slot = np.flatnonzero(np.asarray(sizes) > 0), np.zeros(len(sizes), int)
    if len(used) < 3:
        node_of_slot[used] = 1 + np.arange(len(used))
        return Tree.of([-1] + [0] * len(used), node_of_slot, support=1.0)
    samples, centres = TreeSamples(trees), np.asarray(centres, np.float32)
    # Features that the participant does not follow have no say.
    centres = centres * (float(trees.feature_trust) > 0.5)
    merges = (
        _linked(samples, used, centres[used]) if len(used) <= _MOST_LINKED else _last_sample(samples, used)
    )
    start, size = _ranges(merges)
    order = used[np.argsort(start[: len(used)])]
    is_kept = _kept_nodes(samples, merges, order, centres)

    root = len(start) - 1
    parent, source, pending = [-1], [root], [(root, 0)]
    while pending:
        node, concept = pending.pop()
        for child in merges[node - len(used)].tolist():
            lowest = concept
            if is_kept[child]:
                lowest = len(parent)
                parent.append(concept)
                source.append(child)
            if child < len(used):
                node_of_slot[used[child]] = lowest
            else:
                pending.append((child, lowest))
    return Tree.of(parent, node_of_slot, samples.support(order, start[source], (start + size)[source]))
