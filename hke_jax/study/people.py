"""Several people: their trees, where those differ, and how steadily each one answers."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hke_jax.hierarchy.tree import Tree
from hke_jax.storage.rows import EVERYONE
from hke_jax.strategies.sampling import draw_triplets
from hke_jax.study.study import Study

_SAMPLED_QUESTIONS = 5000
# Two nodes are the same concept from this intersection over union.
_SHARED = 2 / 3


class Consistency(NamedTuple):
    """Of the questions that a person was asked again, how many got the same answer."""

    same: int
    repeated: int


class Disagreement(NamedTuple):
    """A node of one person's tree, and the people whose trees have nothing like it."""

    person: str
    node: int
    lacking: list[str]


def people(study: Study) -> list[str]:
    """Those who have answered under a name, in the order of their first answers."""
    return [name for name in study.log.transcript(EVERYONE).names if name != EVERYONE]


def trees(study: Study) -> dict[str, Tree]:
    """Each person's tree. The common one is `study.tree()`."""
    return {person: study.tree(person) for person in people(study)}


def consistency(study: Study, person: str) -> Consistency:
    pairs = [*study.log.repeated_choices(person), *study.log.screens.repeated_marks(person)]
    return Consistency(sum(first == second for first, second in pairs), len(pairs))


def agreement(first: Tree, second: Tree) -> float:
    """Of random questions that both trees decide, the share they answer alike; NaN if there are none."""
    items = np.arange(len(first.node_of_item))
    questions = draw_triplets(np.random.default_rng(0), items, _SAMPLED_QUESTIONS)
    depths = np.stack([tree.pair_depths(questions) for tree in (first, second)])
    ours, theirs = depths[:, np.ptp(depths, axis=2).all(axis=0)].argmax(axis=2)
    return float(np.mean(ours == theirs)) if len(ours) else np.nan


def disagreements(trees: Mapping[str, Tree]) -> list[Disagreement]:
    """The nodes that somebody lacks, the largest first."""
    lacking: dict[tuple[str, int], list[str]] = {}
    for (person, own), (other, theirs) in itertools.permutations(trees.items(), 2):
        homes = np.zeros((len(own.parent), len(theirs.parent)), np.int32)
        np.add.at(homes, (own.node_of_item, theirs.node_of_item), 1)
        both = theirs.sum_up(own.sum_up(homes).T).T
        overlap = both / np.maximum(own.sizes[:, None] + theirs.sizes - both, 1)
        for node in np.flatnonzero((overlap.max(axis=1) < _SHARED) & (own.sizes > 1)):
            lacking.setdefault((person, int(node)), []).append(other)
    found = [Disagreement(person, node, others) for (person, node), others in lacking.items()]
    return sorted(found, key=lambda each: -trees[each.person].sizes[each.node])
