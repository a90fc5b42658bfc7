"""Several people's trees, side by side."""

from typing import NamedTuple

import numpy as np

from hke_jax.report.outline import Branch, outline
from hke_jax.report.tree_formats import node_title
from hke_jax.storage.rows import EVERYONE
from hke_jax.strategies.base import Status
from hke_jax.study import people
from hke_jax.study.curated import CuratedTree
from hke_jax.study.study import Study

# Each person's tree needs a model of its own, and a crowd may have hundreds of people.
_MOST_PEOPLE = 12
_MOST_DIFFERENCES = 8
_NODES_PER_PERSON = 20
_ITEMS_PER_NODE = 8


class Person(NamedTuple):
    name: str
    answers: int
    consistency: people.Consistency
    agreement: float
    status: Status
    tree: Branch


class Difference(NamedTuple):
    """A node of one person's tree, and the people whose trees have nothing like it."""

    person: str
    lacking: list[str]
    title: str
    size: int
    typical: list[int]


class Comparison(NamedTuple):
    """Those who answered most, of `headcount` people, and the largest of `difference_count` differences."""

    people: list[Person]
    headcount: int
    differences: list[Difference]
    difference_count: int


def compare(study: Study, common: CuratedTree) -> Comparison | None:
    """None unless several people have answered."""
    told = study.log.transcript(EVERYONE)
    counts = dict(zip(told.names, np.bincount(told.participant).tolist(), strict=True))
    counts.pop(EVERYONE, None)
    if len(counts) < 2:
        return None
    trees = {
        name: study.curated(name) for name in sorted(counts, key=lambda name: -counts[name])[:_MOST_PEOPLE]
    }
    persons = [
        Person(
            name,
            counts[name],
            people.consistency(study, name),
            people.agreement(own.tree, common.tree),
            own.model.status,
            outline(own, _NODES_PER_PERSON, _ITEMS_PER_NODE),
        )
        for name, own in trees.items()
    ]
    found = people.disagreements({name: own.tree for name, own in trees.items()})
    differences = [
        Difference(
            name,
            lacking,
            node_title(trees[name], node),
            len(trees[name].members(node)),
            trees[name].typical_items(node, _ITEMS_PER_NODE).tolist(),
        )
        for name, node, lacking in found[:_MOST_DIFFERENCES]
    ]
    return Comparison(persons, len(counts), differences, len(found))
