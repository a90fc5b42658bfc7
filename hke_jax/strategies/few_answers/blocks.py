"""Blocks: groups of items that look alike, finer than the participant's concepts.

Each item is seeded in one block. The seeds only say what a block looks like: answers may move any item.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.cluster.hierarchy import fcluster, linkage, to_tree
from scipy.spatial.distance import pdist, squareform

from hke_jax.hierarchy.builders import silhouette
from hke_jax.strategies.few_answers.features import FeatureSpace, unit_rows

Seeds = Int[np.ndarray, " items"]

# Arrays have one of these numbers of blocks, some unused, so that few shapes compile.
CAPACITIES = (32, 48, 64, 104, 136, 160)
_USUAL_BLOCKS = 24
_SPLIT_SAMPLE = 512

# The features' opinion of the tree, in nats: for and against each node of their own tree; for a block
# to go with those that look like it; and for a block that looks like no other to be a concept.
_AGREEMENT, _DISAGREEMENT, _ATTRACTION, _DISTINCTION = 1.0, 1.5, 10.0, 1.0


def capacity_for(blocks: int) -> int:
    return next(capacity for capacity in CAPACITIES if capacity >= blocks)


def first_seeds(space: FeatureSpace | None, size: int, rng: np.random.Generator) -> Seeds:
    """Ward's clusters, more than the features suggest there are concepts; -1 for an item with no block."""
    if size <= (CAPACITIES[-1] if space is None else CAPACITIES[0]):
        return np.arange(size)
    if space is None:
        return rng.permutation(np.where(np.arange(size) < CAPACITIES[0], np.arange(size), -1))
    merges, distances = linkage(space.smoothed, "ward"), squareform(pdist(space.smoothed))
    counts = [count for count in (8, 12, 16, 24, 32, 40, 48, 56, 64, 80, 96) if count <= size / 4]
    natural = max(counts, key=lambda count: silhouette(distances, fcluster(merges, count, "maxclust")))
    count = max(_USUAL_BLOCKS, round(1.2 * natural))
    return fcluster(merges, count, "maxclust")[space.nearest_sampled()] - 1


def halves(space: FeatureSpace, members: Int[np.ndarray, " members"]) -> Bool[np.ndarray, " members"]:
    """The two groups that the features make of a block."""
    points = space.points[members]
    sample = points[:: len(points) // _SPLIT_SAMPLE + 1]
    first = fcluster(linkage(sample, "ward"), 2, "maxclust") == 1
    if first.all():
        return np.arange(len(members)) % 2 == 0
    a, b = sample[first].mean(axis=0), sample[~first].mean(axis=0)
    return (points - (a + b) / 2) @ (a - b) > 0


class Layout(NamedTuple):
    """What follows from the seeds.

    Attributes:
        sizes: the items seeded in each block; zero for an unused one.
        distances: between the blocks' features, from 0 to 2.
        prior: the features' opinion of the tree, as a table for the sampler.
        strong_prior: a table that holds the tree to the features' own.
    """

    sizes: Int[np.ndarray, " blocks"]
    distances: Float[np.ndarray, "blocks blocks"]
    prior: Float[np.ndarray, "blocks blocks blocks"]
    strong_prior: Float[np.ndarray, "blocks blocks blocks"]

    @classmethod
    def of(cls, space: FeatureSpace | None, seeds: Seeds, capacity: int) -> Self:
        sizes = np.bincount(seeds[seeds >= 0], minlength=capacity)
        distances = 2 - 2 * np.eye(capacity)
        prior, strong_prior = np.zeros((2, capacity, capacity, capacity), np.float32)
        used = np.flatnonzero(sizes)
        if space is not None and len(used) > 1:
            centres = unit_rows(np.stack([space.points[seeds == block].mean(axis=0) for block in used]))
            between = pdist(centres, "sqeuclidean") / 2
            distances[np.ix_(used, used)] = squareform(between)
            merges, cube = linkage(between, "average"), np.ix_(used, used, used)
            alike = squareform(np.maximum(1 - between, 0) ** 2)
            alike /= np.maximum(np.sqrt(np.outer(alike.sum(1), alike.sum(1))), 1)
            prior[cube] = _imagined_answers(merges, False) + _ATTRACTION * alike[:, :, None] / len(used)
            unlike = squareform(np.clip(2 * between - 1, 0, 1))
            prior[used[:, None], used[:, None], used] += _DISTINCTION * unlike
            strong_prior[cube] = _imagined_answers(merges, True)
        return cls(sizes, distances, prior, strong_prior)


def _imagined_answers(
    merges: Float[np.ndarray, "merges 4"], strong: bool
) -> Float[np.ndarray, "blocks blocks blocks"]:
    """Half an answer's weight for each node of the features' tree or, if `strong`, for each block under it.

    The weight is spread over the triples with a block in each half of the node and one in its sibling. It is
    less where the sibling looks much the same, since both are then probably one concept.
    """
    root, nodes = to_tree(merges, rd=True)
    table = np.zeros((len(merges) + 1,) * 3, np.float32)
    for parent in nodes[len(table) :]:
        clarity = min(parent.dist / (0.8 * root.dist + 1e-9), 1)
        for node, sibling in ((parent.left, parent.right), (parent.right, parent.left)):
            a, b, c = (part.pre_order() for part in (node.left or node, node.right or node, sibling))
            share = (parent.count if strong else 1) / (len(a) * len(b) * len(c))
            table[np.ix_(a, b, c)] += share * clarity * _AGREEMENT * (strong / 2 if node.is_leaf() else 1)
            table[np.ix_(a, c, b)] -= share * _DISAGREEMENT
            table[np.ix_(b, c, a)] -= share * _DISAGREEMENT
    return (table + table.swapaxes(0, 1)) / 2
