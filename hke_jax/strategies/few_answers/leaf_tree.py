"""One tree of the leaves, from the sampled ones."""

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, Num
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from hke_jax.core.concepts.trees import Trees
from hke_jax.hierarchy.tree import Tree
from hke_jax.strategies.few_answers.tree_samples import TreeSamples

# Linkage needs all pairs. Past this many leaves, one sample's binary tree stands in for it.
_MOST_LINKED = 2000
_TRIPLES_PER_NODE = 12

Merges = Int[np.ndarray, "merges 2"]


def _linked(samples: TreeSamples, used: Int[np.ndarray, " used"], centres: Float[np.ndarray, "used dim"]) -> Merges:
    """Average linkage on the expected log size of the lowest concept that holds two leaves."""
    total, squares = np.zeros((2, len(used), len(used)), np.float32)
    for sizes in samples.common_sizes(used):
        total += sizes
        squares += sizes**2
    mean = total / samples.count
    spread = np.sqrt(np.maximum(squares / samples.count - mean**2, 0))
    # The features decide only as far as the samples disagree.
    distances = mean - (FEAT * spread + 1e-2) * (centres @ centres.T)
    return linkage(squareform(distances - distances.min(), checks=False), "average")[:, :2].astype(int)

FEAT = 2.0
TIE = 0.5
UNLIKE = 0.4

def _first_sample(samples: TreeSamples, used: Int[np.ndarray, " used"]) -> Merges:
    """The first sample's binary tree over these leaves."""
    top_of = {}
    pending = [(max(node, 0), leaf) for leaf, node in enumerate(samples.node_of_leaf[0, used].tolist())]
    merges: list[tuple[int, int]] = []
    waiting: list[list[int]] = [[] for _ in samples.parent[0]]
    for node, leaf in pending:
        waiting[node].append(leaf)
    for node in reversed(range(len(waiting))):
        groups = waiting[node]
        while len(groups) > 1:
            merges.append((groups.pop(), groups.pop()))
            groups.append(len(used) + len(merges) - 1)
        if node:
            waiting[samples.parent[0, node]] += groups
    return np.array(merges)


def _ranges(merges: Merges) -> tuple[Int[np.ndarray, " nodes"], Int[np.ndarray, " nodes"]]:
    """Where each node starts and stops, in an order of the leaves that keeps every node together."""
    leaves = len(merges) + 1
    size, start = [1] * leaves, [0] * (2 * leaves - 1)
    for first, second in merges.tolist():
        size.append(size[first] + size[second])
    for node, (first, second) in reversed(list(enumerate(merges.tolist(), leaves))):
        start[first], start[second] = start[node], start[node] + size[first]
    return np.array(start), np.add(start, size)


def leaf_tree(trees: Trees, centres: Float[np.ndarray, "leaves dim"], sizes: Num[np.ndarray, " leaves"]) -> Tree:
    """A tree whose items are the slots. Each slot of positive size has its own node; others are at the root.

    The samples give a binary tree. From the top down, a node of it stands unless the samples mostly say that
    its two halves tie with the rest of the concept above. Support is the share of samples with the node.
    """
    used, node_of_slot = np.flatnonzero(np.asarray(sizes) > 0), np.zeros(len(sizes), int)
    if len(used) < 3:
        node_of_slot[used] = 1 + np.arange(len(used))
        return Tree.of([-1] + [0] * len(used), node_of_slot, support=1.0)
    samples, centres = TreeSamples(trees), np.asarray(centres, np.float32)
    merges = _linked(samples, used, centres[used]) if len(used) <= _MOST_LINKED else _first_sample(samples, used)
    start, stop = _ranges(merges)
    order = used[np.argsort(start[: len(used)])]
    sums = np.cumsum(np.pad(centres[order], ((1, 0), (0, 0))), axis=0)
    fractions = (np.random.default_rng(0).permuted(np.tile(np.arange(_TRIPLES_PER_NODE), (3, 1)), axis=1) + 0.5) / _TRIPLES_PER_NODE

    def stands(node: int, sibling: int, concept: int) -> bool:
        first, second = merges[node - len(used)]
        size = stop[node] - start[node]
        counts = [stop[first] - start[first], stop[second] - start[second], stop[concept] - start[concept] - size]
        places = (fractions * np.c_[counts]).astype(int) + np.c_[start[[first, second, concept]]]
        places[2] += size * (places[2] >= start[node])
        patterns = samples.patterns(order[places.T])
        a, b, c = ((sums[stop[part]] - sums[start[part]]) / (stop[part] - start[part]) for part in (first, second, sibling))
        gap = (a @ b - (a + b) @ c / 2)
        tied, paired = np.mean(patterns == 3), np.mean(patterns == 2)
        return bool(tied < (TIE + UNLIKE * np.clip(gap / 0.15, 0, 1) * (gap > 0)) * (tied + paired))

    root = len(start) - 1
    parent, source, pending = [-1], [root], [(root, 0)]
    while pending:
        node, concept = pending.pop()
        children = merges[node - len(used)].tolist()
        for child, sibling in (children, children[::-1]):
            own = concept
            if child < len(used) or stands(child, sibling, source[concept]):
                own = len(parent)
                parent.append(concept)
                source.append(child)
            if child < len(used):
                node_of_slot[used[child]] = own
            else:
                pending.append((child, own))
    return Tree.of(parent, node_of_slot, samples.support(order, start[source], stop[source]))
