"""One tree from the sampled ones."""

import numpy as np
from jaxtyping import Float
from scipy.cluster.hierarchy import ClusterNode, linkage, to_tree
from scipy.spatial.distance import squareform

from hke_jax.hierarchy.tree import Tree
from hke_jax.strategies.base import Placement
from hke_jax.strategies.few_answers.beliefs import Beliefs
from hke_jax.strategies.few_answers.blocks import halves
from hke_jax.strategies.few_answers.features import FeatureSpace
from hke_jax.strategies.few_answers.state import Belief

_MATCHING_JACCARD = 0.9
_LEAST_SUGGESTED = 3
# A node dissolves at this probability of a tie, and later by up to `_UNLIKE` if its sibling looks different.
_TIED, _UNLIKE = 0.5, 0.35
# Early ties between unlike groups are often undone, so such nodes stand longer, to this many answers a block.
_EARLY_UNLIKE, _EARLY_ANSWERS = 0.45, 10
_SETTLED_SUPPORT, _SETTLED_WHOLENESS, _SETTLED_DOUBT = 0.9, 0.8, 0.005


def _binary_tree(
    samples: Float[np.ndarray, "samples blocks blocks"],
    shares: Float[np.ndarray, " blocks"],
    feature_distances: Float[np.ndarray, "blocks blocks"],
) -> ClusterNode:
    """Average linkage on the expected size of the smallest concept that holds two blocks."""
    sizes = np.stack([(depths[:, None, :] >= depths[:, :, None]) @ shares for depths in samples])
    # The features decide only as far as the samples disagree.
    distances = sizes.mean(axis=0) + (sizes.std(axis=0) + 1e-6) * (feature_distances - 0.8) + 1
    return to_tree(linkage(squareform(distances, checks=False), "average"))


def _support(
    samples: Float[np.ndarray, "samples blocks blocks"],
    shares: Float[np.ndarray, " blocks"],
    group: list[int],
) -> float:
    """The share of samples with a concept that matches this group of blocks."""
    inside = np.isin(np.arange(len(shares)), group)
    rows = samples[:, group[np.argmax(shares[group])]]
    concepts = rows[:, None, :] >= np.arange(rows.max() + 1)[:, None]
    jaccard = (concepts & inside) @ shares / ((concepts | inside) @ shares)
    return float(np.mean(jaccard.max(axis=1) >= _MATCHING_JACCARD))


def block_tree(belief: Belief) -> Tree:
    """A tree whose items are the blocks.

    A node stands until the samples say that its halves tie with its sibling. So with few answers the tree is
    the features' own, and each node's support says how little it has been tested.
    """
    mass = np.bincount(belief.posterior.argmax(axis=1), minlength=belief.capacity)
    used = np.flatnonzero(mass)
    node_of_block = np.zeros(belief.capacity, int)
    if len(used) < 2:
        return Tree.of([-1], node_of_block, support=1.0)
    samples, shares = belief.cold_samples[:, used[:, None], used], mass[used] / mass.sum()
    shown = belief.shown[:, used[:, None], used]
    paired = np.mean([depths[:, :, None] > depths[:, None, :] for depths in shown], axis=0)
    tied = 1 - paired - paired.transpose(0, 2, 1) - paired.transpose(2, 0, 1)
    early = np.exp(-((len(belief.learned) / (_EARLY_ANSWERS * len(used))) ** 4))

    def stands(node: ClusterNode, sibling: ClusterNode) -> bool:
        if node.is_leaf() and mass[used[node.id]] == 1:
            return False
        parts = [part.pre_order() for part in (node.left or node, node.right or node, sibling)]
        weights = np.einsum("a,b,c->abc", *(shares[part] for part in parts))
        unlike = np.clip(belief.layout.distances[np.ix_(used[node.pre_order()], used[parts[2]])].min(), 0, 1)
        limit = _TIED if belief.itemwise else _TIED + (_UNLIKE + _EARLY_UNLIKE * early) * unlike
        return bool(np.average(tied[np.ix_(*parts)], weights=weights) < limit)

    parent, support = [-1], [1.0]
    pending = [(_binary_tree(shown, shares, belief.layout.distances[np.ix_(used, used)]), 0)]
    while pending:
        above, owner = pending.pop()
        for node, sibling in ((above.left, above.right), (above.right, above.left)):
            own = owner
            if stands(node, sibling):
                own = len(parent)
                parent.append(owner)
                support.append(_support(samples, shares, node.pre_order()))
            if node.is_leaf():
                node_of_block[used[node.id]] = own
            else:
                pending.append((node, own))
    # Blocks that lie loose beside other concepts make a leaf together.
    for node in sorted(set(parent[1:])):
        loose = np.flatnonzero(node_of_block[used] == node)
        if len(loose):
            node_of_block[used[loose]] = len(parent)
            parent.append(node)
            support.append(_support(samples, shares, loose.tolist()))
    unused = np.flatnonzero(mass == 0)
    node_of_block[unused] = node_of_block[used[belief.same_leaf[np.ix_(unused, used)].argmax(axis=1)]]
    return Tree.of(parent, node_of_block, support)


def _placement(blocks: Tree, beliefs: Beliefs) -> Placement:
    """Each item's likeliest leaf of the blocks' tree, and its probability."""
    of_node = beliefs @ (blocks.node_of_item[:, None] == np.arange(len(blocks.parent))).astype(np.float32)
    return Placement(of_node.argmax(axis=1), np.minimum(of_node.max(axis=1), 1))


def _filled(blocks: Tree, belief: Belief) -> Tree:
    node, confidence = _placement(blocks, belief.posterior)
    return Tree.of(blocks.parent, node, blocks.support, confidence * (1 - belief.stray))


def item_tree(belief: Belief) -> Tree:
    return _filled(block_tree(belief), belief).compact()


def place(belief: Belief, beliefs: Beliefs) -> Placement:
    """Nodes of `item_tree` for other items."""
    blocks = block_tree(belief)
    tree, (node, confidence) = _filled(blocks, belief), _placement(blocks, beliefs)
    return Placement(tree.renumbering(tree.needless)[node], confidence)


def _wholeness(belief: Belief) -> float:
    """In the least sure leaf, the probability that no concept parts two items of different blocks."""
    used, mass = np.unique(belief.posterior.argmax(axis=1), return_counts=True)
    leaf = block_tree(belief).node_of_item[used]
    samples = belief.cold_samples[:, used[:, None], used]
    if belief.itemwise:  # A concept of one item cannot show in any answer.
        samples = np.where(np.eye(len(used), dtype=bool), 0, samples)
    deepest = samples.max(axis=2)
    whole = np.mean((samples == deepest[:, :, None]) & (samples == deepest[:, None, :]), axis=0)
    pairs = np.outer(mass, mass) * (leaf[:, None] == leaf) * ~np.eye(len(used), dtype=bool)
    together, total = (np.bincount(leaf, each.sum(axis=1)) for each in (pairs * whole, pairs))
    return float(np.min(together[total > 0] / total[total > 0], initial=1))


def is_settled(belief: Belief) -> bool:
    """Whether every node is well supported, no leaf may split, and few items are in doubt."""
    tree = item_tree(belief)
    sure = tree.support.min() >= _SETTLED_SUPPORT and 1 - tree.confidence.mean() <= _SETTLED_DOUBT
    return bool(sure and _wholeness(belief) >= _SETTLED_WHOLENESS)


def with_suggestions(tree: Tree, belief: Belief, space: FeatureSpace | None) -> Tree:
    """The tree with groups that only the features tell apart: each leaf's blocks, or else its halves."""
    if space is None:
        return tree
    parent, node_of_item = tree.parent.tolist(), tree.node_of_item.copy()
    block = belief.posterior.argmax(axis=1)
    for leaf, children in enumerate(tree.children):
        members = np.flatnonzero(tree.node_of_item == leaf)
        if children or len(members) < 2 * _LEAST_SUGGESTED:
            continue
        for labels in (block[members], halves(space, members)):
            groups = [members[labels == label] for label in np.unique(labels)]
            groups = [group for group in groups if len(group) >= _LEAST_SUGGESTED]
            if len(groups) > 1:
                for group in groups:
                    node_of_item[group] = len(parent)
                    parent.append(leaf)
                break
    added = len(parent) - len(tree.parent)
    support = np.r_[tree.support, np.zeros(added)]
    return Tree.of(parent, node_of_item, support, tree.confidence, np.arange(len(parent)) >= len(tree.parent))
