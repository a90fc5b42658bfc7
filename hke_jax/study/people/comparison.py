"""Several people: their trees, where those differ, and how steadily each one answers."""

import collections
import functools
import itertools
import statistics
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Int

from hke_jax.hierarchy.tree import Tree
from hke_jax.models.sampling import draw_triplets
from hke_jax.screens.transcript import Source
from hke_jax.storage import activity
from hke_jax.storage.records import EVERYONE
from hke_jax.study.curation.groups import ROOT
from hke_jax.study.curation.stated_groups import Said
from hke_jax.study.people.reliability import CARELESS
from hke_jax.study.people.support import Claims, Side, contested

if TYPE_CHECKING:
    from hke_jax.study.curation.curated import CuratedTree
    from hke_jax.study.study import Study

# Each tree needs a model of its own, and a crowd may have hundreds of people.
MOST_MODELLED = 12
_SAMPLED_QUESTIONS = 5000
# Two nodes are the same concept from this intersection over union.
_SHARED = 2 / 3


class Consistency(NamedTuple):
    """Of the questions that were asked again, how many got the same answer."""

    same: int
    repeated: int


class Record(NamedTuple):
    """What a person has done. Times are NaN if none of their answers was timed.

    Attributes:
        minutes: spent on answers and skips, less any breaks.
        seconds_each: their median response time.
        consistency: with their own earlier answers.
        agreement: with other people's answers to the same questions, but for excluded people's. For a
            program, also with their labels for the items that it has sorted.
    """

    answered: int
    minutes: float
    seconds_each: float
    consistency: Consistency
    agreement: Consistency
    sources: list[Source]


class Disagreement(NamedTuple):
    """A node of one person's tree, and the people whose trees have nothing like it."""

    person: str
    node: int
    lacking: list[str]


class Difference(NamedTuple):
    """A node of one person's tree. `rivals` has, by person, the nodes of others that go against it."""

    person: str
    node: int
    rivals: dict[str, int]


def people(study: "Study") -> list[str]:
    """Those who have answered under a name, in the order of their first answers."""
    return [name for name in study.log.transcript(EVERYONE).names if name != EVERYONE]


def trees(study: "Study") -> dict[str, Tree]:
    """Each person's tree. The common one is `study.tree()`."""
    return {person: study.tree(person) for person in people(study)}


def consistency(study: "Study", person: str) -> Consistency:
    return _share([same for *both, same in _repeats(study) if both == [person, person]])


def records(study: "Study") -> dict[str, Record]:
    """Those of all `people`. It needs no model."""
    repeated, shared = (collections.defaultdict[str, list[bool]](list) for _ in range(2))
    efforts = activity.efforts(study.database)
    excluded = study.excluded()
    for first, second, is_same in _repeats(study):
        if first == second:
            repeated[first].append(is_same)
        else:
            for person, other in ((first, second), (second, first)):
                if other not in excluded:
                    shared[person].append(is_same)
    for program, are_same in _labels_beside_people(study):
        shared[program] += are_same
    return {
        name: _record(efforts[name], repeated[name], shared[name])
        for name in people(study)
        if name in efforts
    }


def by_activity(records: Mapping[str, Record], excluded: Collection[str]) -> list[str]:
    """Those who answered most come first, and excluded people last."""
    return sorted(records, key=lambda name: (name in excluded, -records[name].answered))


def compared(records: Mapping[str, Record], excluded: Collection[str]) -> list[str]:
    """Those whose trees are set side by side."""
    return [name for name in by_activity(records, excluded)[:MOST_MODELLED] if name not in excluded]


def _repeats(study: "Study") -> Iterator[activity.Repeat]:
    groups = functools.cache(lambda: study.curation.stated(EVERYONE).groups)
    return activity.repeats(study.database, lambda label: groups().today(label))


def _labels_beside_people(study: "Study") -> Iterator[tuple[str, list[bool]]]:
    """For each program: whether its last label for an item lies within that of people, if they gave one."""
    told = study.log.transcript(EVERYONE)
    if not len(told.where(told.by_program).labels):
        return
    stated = study.curation.stated(EVERYONE)
    groups, by_people = stated.groups, np.flatnonzero(stated.said > Said.BY_PROGRAM)
    for program in told.programs:
        rows = told.where(told.participant == program).labels
        rows = rows[np.isin(rows["item"], by_people)][["item", "label"]].tolist()
        given = {item: groups.find(label, was_offered=True) or ROOT for item, label in rows if label}
        yield told.names[program], [groups.is_within(each, stated.home[item]) for item, each in given.items()]


def _record(effort: activity.Effort, repeated: list[bool], shared: list[bool]) -> Record:
    minutes = np.nan if effort.seconds is None else effort.seconds / 60
    speed = statistics.median(effort.times or [np.nan])
    return Record(effort.answered, minutes, speed, _share(repeated), _share(shared), effort.sources)


def _share(are_same: list[bool]) -> Consistency:
    return Consistency(sum(are_same), len(are_same))


def agreement(first: Tree, second: Tree) -> float:
    """Of random questions that both trees decide, the share they answer alike; NaN if there are none."""
    items = np.arange(len(first.node_of_item))
    questions = draw_triplets(np.random.default_rng(0), items, _SAMPLED_QUESTIONS)
    depths = np.stack([tree.pair_depths(questions) for tree in (first, second)])
    ours, theirs = depths[:, np.ptp(depths, axis=2).all(axis=0)].argmax(axis=2)
    return float(np.mean(ours == theirs)) if len(ours) else np.nan


def disagreements(trees: Mapping[str, Tree], study: "Study | None" = None) -> list[Disagreement]:
    """The nodes that somebody lacks, the largest first.

    With the `study`, only where the one's answers bear the node out, and the other's go against it.
    Without it, also where somebody was never asked.
    """
    return [Disagreement(person, node, list(rivals)) for person, node, rivals in differences(trees, study)]


def differences(trees: Mapping[str, Tree], study: "Study | None" = None) -> list[Difference]:
    """`disagreements` with both sides. A careless person's answers bear nothing out."""
    sides = {}
    if study:
        common = study.curation.stated(EVERYONE).groups
        for person, reliability in study.reliabilities(trees).items():
            if reliability >= CARELESS:
                told = study.log.transcript(person).relabelled(common.today)
                sides[person] = Side(trees[person], told, Claims.of(told), reliability)
        trees = {person: tree for person, tree in trees.items() if person in sides}
    found: dict[tuple[str, int], dict[str, int]] = {}
    for (person, tree), (other, theirs) in itertools.permutations(trees.items(), 2):
        homes = np.zeros((len(tree.parent), len(theirs.parent)), np.int32)
        np.add.at(homes, (tree.node_of_item, theirs.node_of_item), 1)
        both = theirs.sum_up(tree.sum_up(homes).T).T
        overlap = both / np.maximum(tree.sizes[:, None] + theirs.sizes - both, 1)
        rivals = contested(sides[person], sides[other]) if study else dict(enumerate(overlap.argmax(axis=1)))
        for node, rival in rivals.items():
            if overlap[node].max() < _SHARED and tree.sizes[node] > 1:
                found.setdefault((person, node), {})[other] = int(rival)
    listed = [Difference(person, node, rivals) for (person, node), rivals in found.items()]
    return sorted(listed, key=lambda each: -trees[each.person].sizes[each.node])


def both_sides(
    difference: Difference, trees: Mapping[str, "CuratedTree"]
) -> tuple[Int[np.ndarray, " shared"], Int[np.ndarray, " others"]]:
    """The items that the first rival takes from the node, and those that it puts them with. Typical first."""
    (other, rival), own = next(iter(difference.rivals.items())), trees[difference.person]
    members, rivals = own.members(difference.node), trees[other].members(rival)
    # Those of one group of the person's, which show better than a mixture what they keep apart.
    outside = np.setdiff1d(rivals, members)
    homes = own.tree.node_of_item[outside]
    outside = outside[homes == np.bincount(homes, minlength=1).argmax()]
    return own.typical_first(np.intersect1d(members, rivals)), trees[other].typical_first(outside)
