"""Everyone who has answered, and some of their trees side by side."""

import math
from typing import NamedTuple

from hke_jax.models.strategy import Status
from hke_jax.report.outline import Row, examples, outline
from hke_jax.report.tree_formats import node_title
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.people import comparison as people
from hke_jax.study.people.reliability import IN_DOUBT
from hke_jax.study.study import Study

_MOST_DIFFERENCES = 8
_NODES_PER_PERSON = 20


class Person(NamedTuple):
    """With `is_lower_bound`, their own model might show a higher reliability, and was not learned."""

    name: str
    record: people.Record
    reliability: float
    is_lower_bound: bool
    is_excluded: bool


class OwnTree(NamedTuple):
    """`rows` has the largest of its `groups`."""

    person: str
    agreement: float
    status: Status
    rows: list[Row]
    groups: int


class Difference(NamedTuple):
    """A node of one person's tree, and the people whose answers go against it."""

    person: str
    against: list[str]
    title: str
    size: int
    examples: list[int]


class Comparison(NamedTuple):
    """All people, the trees of those who answered most, and the largest of `difference_count` differences."""

    people: list[Person]
    trees: list[OwnTree]
    differences: list[Difference]
    difference_count: int


def compare(study: Study, common: CuratedTree) -> Comparison | None:
    """None unless several people have answered, or somebody is excluded."""
    records, excluded, items = people.records(study), set(study.excluded()), study.catalogue.items
    if len(records) < 2 and not excluded.intersection(records):
        return None
    names = people.by_activity(records, excluded)
    modelled = names[: people.MOST_MODELLED]
    reliabilities = study.least_reliabilities() | study.reliabilities(modelled)

    def person(name: str) -> Person:
        reliability = reliabilities.get(name, math.nan)
        is_lower_bound = name not in modelled and reliability < IN_DOUBT
        return Person(name, records[name], reliability, is_lower_bound, name in excluded)

    compared = people.compared(records, excluded)
    curated = {name: study.curated(name) for name in compared if len(compared) > 1}
    trees = [
        OwnTree(
            name,
            people.agreement(personal.tree, common.tree),
            personal.model.status,
            outline(personal, items, _NODES_PER_PERSON),
            len(personal.tree.parent) - 1,
        )
        for name, personal in curated.items()
    ]
    found = people.disagreements({name: personal.tree for name, personal in curated.items()}, study)
    differences = [
        Difference(
            name,
            against,
            node_title(curated[name], node),
            len(curated[name].members(node)),
            examples(curated[name], node, items),
        )
        for name, node, against in found[:_MOST_DIFFERENCES]
    ]
    return Comparison(list(map(person, names)), trees, differences, len(found))
