"""How well a found tree matches the participant's. Every measure is in percent."""

import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import linear_sum_assignment

from hke_jax.hierarchy.tree import Tree

_MATCHING_JACCARD = 0.9


def _overlaps(found: Tree, truth: Tree) -> Float[np.ndarray, "found true"]:
    """The number of items that each found node shares with each true node."""
    if len(found.node_of_item) != len(truth.node_of_item):
        raise ValueError(f"The trees have {len(found.node_of_item)} and {len(truth.node_of_item)} items.")
    direct = np.zeros((len(found.parent), len(truth.parent)))
    np.add.at(direct, (found.node_of_item, truth.node_of_item), 1)
    return truth.sum_up(found.sum_up(direct).T).T


def jaccard(found: Tree, truth: Tree) -> Float[np.ndarray, "found true"]:
    shared = _overlaps(found, truth)
    return shared / np.maximum(found.sizes[:, None] + truth.sizes - shared, 1)


def _purity(found: Tree, members: Float[np.ndarray, "found groups"]) -> float:
    pairs = members * (members - 1) / 2
    meeting_here = pairs.copy()
    np.subtract.at(meeting_here, found.parent[1:], pairs[1:])
    shares = members / np.maximum(found.sizes, 1)[:, None]
    total = pairs[0].sum()
    return float(100 * np.sum(meeting_here * shares) / total) if total else 100.0


def hierarchy_purity(found: Tree, truth: Tree) -> float:
    """Dendrogram purity, pooled over the pairs inside every true node but the root (Yin et al., Table 1)."""
    return _purity(found, _overlaps(found, truth)[:, 1:])


def class_purity(found: Tree, truth: Tree) -> float:
    """The textbook dendrogram purity, over the pairs inside each true leaf."""
    return _purity(found, _overlaps(found, truth)[:, truth.is_leaf])


def best_matches(found: Tree, truth: Tree) -> Int[np.ndarray, " found"]:
    """For each found node, the true node with the largest Jaccard index."""
    return jaccard(found, truth).argmax(axis=1)


def node_accuracy(found: Tree, truth: Tree) -> Float[np.ndarray, " found"]:
    """The share of each node's items that are in its best match."""
    shared = _overlaps(found, truth)[np.arange(len(found.parent)), best_matches(found, truth)]
    return 100 * shared / np.maximum(found.sizes, 1)


def node_f1(found: Tree, truth: Tree) -> float:
    """F1 of the nodes, roots aside, matched one to one at a Jaccard index of 0.9 or more."""
    matches = jaccard(found, truth)[1:, 1:] >= _MATCHING_JACCARD
    matched = matches[linear_sum_assignment(matches, maximize=True)].sum()
    return float(200 * matched / sum(matches.shape)) if sum(matches.shape) else 100.0


def scores(found: Tree, truth: Tree) -> dict[str, float]:
    """Both purities and node F1, which are reported together because each is blind to something."""
    return {measure.__name__: measure(found, truth) for measure in (hierarchy_purity, class_purity, node_f1)}
