"""How well each item's own node matches its class, as clustering papers measure it. In percent."""

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.special import entr

from hke_jax.hierarchy.tree import Tree

Labelling = Tree | ArrayLike
Labels = Int[np.ndarray, " items"]

_LEAST_PER_TENTH = 50


def _numbered(found: Labelling, truth: Labelling) -> tuple[Labels, Labels]:
    first, second = (
        np.asarray(each.node_of_item if isinstance(each, Tree) else each) for each in (found, truth)
    )
    if first.ndim != 1 or first.shape != second.shape or not first.size:
        raise ValueError(f"Give one label an item in both, not the shapes {first.shape} and {second.shape}.")
    return np.unique(first, return_inverse=True)[1], np.unique(second, return_inverse=True)[1]


def _counts(found: Labels, truth: Labels) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.ones(len(truth)), (truth, found)))


def is_matched(found: Labelling, truth: Labelling) -> Bool[np.ndarray, " items"]:
    """True for the items whose node is matched to their class, in the best one-to-one matching."""
    nodes, classes = _numbered(found, truth)
    weights = _counts(nodes, classes)
    # Every class must be matched, so each has a spare node; one more on every edge favours none.
    weights.data += 1
    graph = sparse.hstack([weights, sparse.identity(weights.shape[0])], format="csr")
    _, node_of_class = min_weight_full_bipartite_matching(graph, maximize=True)
    return node_of_class[classes] == nodes


def label_accuracy(found: Labelling, truth: Labelling) -> float:
    """The percentage of items that are right, when nodes and classes are matched one to one (Hungarian).

    Each argument is a `Tree`, in which an item goes by its deepest node, or one label an item. Too many
    leaves cost as much as too few.
    """
    return float(100 * is_matched(found, truth).mean())


def normalised_mutual_information(found: Labelling, truth: Labelling) -> float:
    """NMI: the mutual information of nodes and classes, over the mean of their entropies."""
    nodes, classes = _numbered(found, truth)
    first, second, joint = (
        entr(counts / len(nodes)).sum()
        for counts in (np.bincount(nodes), np.bincount(classes), _counts(nodes, classes).data)
    )
    return float(200 * (1 - joint / (first + second))) if first + second else 100.0


def label_scores(found: Labelling, truth: Labelling) -> dict[str, float]:
    """Label accuracy, with the number of leaves and NMI."""
    return {
        "label_accuracy": label_accuracy(found, truth),
        "leaves": int(found.is_leaf.sum()) if isinstance(found, Tree) else len(np.unique(found)),
        "nmi": normalised_mutual_information(found, truth),
    }


def is_commonest(found: Labelling, truth: Labelling) -> Bool[np.ndarray, " items"]:
    """True for the items that are of their node's commonest class."""
    nodes, classes = _numbered(found, truth)
    return np.asarray(_counts(nodes, classes).argmax(axis=0))[0, nodes] == classes


def calibration(found: Tree, truth: Labelling) -> Float[np.ndarray, "2 10"]:
    """In each tenth of confidence: the items, and their summed confidence less the number that are right.

    An item is right as label accuracy counts it. The tables of several runs can be added.
    """
    known = ~np.isnan(found.confidence)
    confidence, right = found.confidence[known], is_matched(found, truth)[known]
    tenth = np.minimum(10 * confidence, 9).astype(int)
    return np.stack([np.bincount(tenth, weights, 10) for weights in (None, confidence - right)])


def calibration_gap(table: Float[np.ndarray, "2 10"]) -> float | None:
    """The most that confidence and the share right differ, in a tenth of confidence with 50 items or more."""
    sizes, excess = table
    full = sizes >= _LEAST_PER_TENTH
    return float(100 * np.max(np.abs(excess[full]) / sizes[full])) if full.any() else None
