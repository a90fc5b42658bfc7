"""Everyone who has answered, and some of their trees side by side."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from hke_jax.report.outline import WEAK, Row, few, outline
from hke_jax.report.tree_formats import node_title
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.people import comparison as people
from hke_jax.study.people.reliability import CARELESS, IN_DOUBT, tree_score
from hke_jax.study.study import Study

_MOST_DIFFERENCES = 8
_GROUPS_PER_PERSON = 12


class Person(NamedTuple):
    """With `is_lower_bound`, their own model might show a higher reliability, and was not learned."""

    name: str
    record: people.Record
    reliability: float
    is_lower_bound: bool
    tree_score: float
    is_excluded: bool


class OwnTree(NamedTuple):
    """`rows` has `shown` of its `groups`, and the branches above those."""

    person: str
    rows: list[Row]
    shown: int
    groups: int


class Side(NamedTuple):
    """A node of a person's tree, and its items that show a difference."""

    person: str
    title: str
    size: int
    examples: list[int]


class Difference(NamedTuple):
    """What one person keeps apart, and what another puts it with. The `others` go against the first too."""

    own: Side
    rival: Side
    others: list[str]


class Comparison(NamedTuple):
    """All people, the trees of those `compared` who are not careless, and the largest differences."""

    people: list[Person]
    compared: int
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
        score = tree_score(common, study.log.transcript(name, common.model.position))
        return Person(name, records[name], reliability, is_lower_bound, score, name in excluded)

    def side(name: str, node: int, shown: np.ndarray) -> Side:
        return Side(
            name, node_title(curated[name], node), len(curated[name].members(node)), few(shown, items)
        )

    def difference(found: people.Difference) -> Difference:
        (shared, outside), (rival, *others) = people.both_sides(found, curated), found.rivals
        return Difference(
            side(found.person, found.node, shared), side(rival, found.rivals[rival], outside), others
        )

    compared = people.compared(records, excluded)
    careful = [name for name in compared if len(compared) > 1 and not reliabilities.get(name, 0) < CARELESS]
    curated = {name: study.curated(name) for name in careful}
    found = people.differences({name: personal.tree for name, personal in curated.items()}, study)
    return Comparison(
        list(map(person, names)),
        len(compared),
        [_own_tree(study, personal) for personal in curated.values()],
        list(map(difference, found[:_MOST_DIFFERENCES])),
        len(found),
    )


def _own_tree(study: Study, curated: CuratedTree) -> OwnTree:
    """The person's groups are those that they named, and the leaves of which they judged most items.

    Nodes that their answers do not support are passed over.
    """
    full, told = curated.tree, study.log.transcript(curated.participant, curated.model.position)
    is_weak = (full.support < WEAK) & ~np.isin(full.id, list(curated.stated.groups)) & (full.parent >= 0)
    firm = dataclasses.replace(curated, tree=full.without(is_weak))
    tree, numbers = firm.tree, np.flatnonzero(~is_weak)
    judged_items = np.r_[told.marks["items"].ravel(), told.labels["item"]]
    judged = tree.totals(np.isin(np.arange(len(tree.node_of_item)), judged_items))
    is_named = np.isin(np.arange(len(numbers)), list(firm.node_names))
    is_group = (is_named | (tree.is_leaf & (judged > 0))) & (tree.parent >= 0)
    groups = [node for node in np.lexsort([-judged, ~is_named]).tolist() if is_group[node]]
    rows = outline(firm, study.catalogue.items, shown := groups[:_GROUPS_PER_PERSON])
    rows = [row._replace(title=node_title(curated, numbers[row.node])) for row in rows]
    return OwnTree(curated.participant, rows, len(shown), len(groups))
