"""Statements that later answers contradict. They hold all the same, until a person takes them back."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.hierarchy.kmeans import distances_to
from hke_jax.models.padding import padded
from hke_jax.storage.log import Log
from hke_jax.storage.statements import Statement
from hke_jax.study.curation.curated import LARGE, CuratedTree
from hke_jax.study.curation.history import history
from hke_jax.study.curation.judgements import Judgements
from hke_jax.study.curation.stated_groups import Mask, Members

# A check asks about an item's group outright, and a triplet only in passing.
_CHECK_WEIGHT = 2
# The weight of contrary answers from which an item, or a whole group, is worth a person's second look.
_ITEM_DOUBT, _GROUP_DOUBT = 2, 6


class Conflict(NamedTuple):
    """A statement, in `words`, and those of its `items` that answers given after it speak against."""

    statement: int
    words: str
    items: list[int]


class _Verdicts(NamedTuple):
    """`Judgements` whose `answer` is an id."""

    answer: Int[np.ndarray, " rows"]
    item: Int[np.ndarray, " rows"]
    partner: Int[np.ndarray, " rows"]
    agrees: Bool[np.ndarray, " rows"]
    is_check: Bool[np.ndarray, " rows"]

    @classmethod
    def of(
        cls,
        judged: Judgements,
        counts: Bool[np.ndarray, " judged"],
        ids: Int[np.ndarray, " answers"],
        is_check: bool,
    ) -> Self:
        answer, item, partner, agrees = (column[counts] for column in judged)
        return cls(ids[answer], item, partner, agrees, np.full(len(item), is_check))

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in self))

    def about(self, items: Members, since: Statement) -> Self:
        """Those after a statement. The rows must be in the order of their items."""
        starts, ends = np.searchsorted(self.item, [items, items + 1])
        counts = ends - starts
        of_items = self.take(np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum()))
        return of_items.take(of_items.answer > since.after_answer)


def conflicts(curated: CuratedTree, log: Log) -> list[Conflict]:
    statements = [each for each in curated.statements if "groups" in each.detail]
    if not statements:
        return []
    # Any inferred item may be the one that is out of place, so it takes two to speak for a group.
    certain = _verdicts(curated.confirmed, log, curated.is_stated, least_witnesses=1)
    likely = _verdicts(curated.confirmed, log, curated.placed, least_witnesses=2)
    reaffirmed = {each.detail["statement"]: each for each in curated.statements if each.action == "reaffirm"}
    latest = {each.detail["group"]: each for each in statements if each.action == "name"}
    certain_own, likely_own = (_within_parts(curated, each) for each in (certain, likely))
    found, words = [], {each.id: each.words for each in history(curated.record.statements.rows)}
    for statement in statements:
        if statement.action == "name" and latest[statement.detail["group"]] is not statement:
            continue
        since, placed = reaffirmed.get(statement.id, statement), _placed_items(curated, statement)
        items = _doubted_items(certain_own.about(placed, since))
        # Whoever gives known labels has seen no inferred item, and has said nothing of any.
        if not items and statement.action not in ("labels", "confirm"):
            items = _doubted_items(likely_own.about(placed, since))
            items = items or _doubted_group(curated, statement, likely, since)
        if items:
            found.append(Conflict(statement.id, words[statement.id], items))
    return found


def _verdicts(curated: CuratedTree, log: Log, among: Mask, least_witnesses: int) -> _Verdicts:
    """What the answers say of these items and the stated groups. The model's own nodes may be wrong."""
    told = log.counted(curated.participant)
    # A program gives way to a person, so its answers put no statement in doubt.
    told = told.where(~np.isin(told.participant, told.programs))
    # Answers may have come about items that joined after this tree was made.
    size = max(told.forced.triplets.max(initial=0), told.screens.items.max(initial=0), len(among) - 1) + 1
    shown, among = curated.tree, padded(among, size)
    merged = {number for number, group in curated.stated.groups.items() if group.is_merged}
    is_unstated = ~np.isin(shown.id, list(curated.stated.groups))
    homes = padded(shown.node_of_item, size).copy()
    for node in np.flatnonzero([each in merged for each in shown.id.tolist()]):
        homes[_marked_out(curated, shown.id[node])] = node
    tree = dataclasses.replace(shown, node_of_item=homes).without(is_unstated)

    screens = told.screens._replace(items=np.where(among[told.screens.items], told.screens.items, -1))
    checks = Judgements.of_checks(tree, screens, least_witnesses)
    # Two items of a group that has parts may well be of different concepts.
    homes, has_parts = tree.node_of_item, ~shown.is_leaf[~is_unstated]
    is_told = checks.agrees | (homes[checks.item] != homes[checks.partner]) | ~has_parts[homes[checks.item]]
    parts = [_Verdicts.of(checks, is_told, screens.answer, is_check=True)]
    odd_ones, screen_rows = told.screens.odd_ones()
    for answers, ids in ((odd_ones, screens.answer[screen_rows]), (told.forced, told.forced_ids)):
        judged = Judgements.of_triplets(tree, answers)
        is_among = among[answers.triplets[judged.answer]].all(axis=1)
        parts.append(_Verdicts.of(judged, is_among, ids, is_check=False))
    verdicts = _Verdicts(*map(np.concatenate, zip(*parts, strict=True)))
    return verdicts.take(np.argsort(verdicts.item))


def _marked_out(curated: CuratedTree, group: int) -> list[int]:
    """They have left a merged group, and so speak against the merge."""
    stated = curated.stated
    is_merged = stated.groups[group].is_merged
    return [
        item
        for item, groups in stated.refused.items()
        if is_merged and group in groups and not stated.said[item]
    ]


def _within_parts(curated: CuratedTree, verdicts: _Verdicts) -> _Verdicts:
    """Without those across a merge, which speak of the merge and not of where an item was put before it."""
    for merge in (each for each in curated.statements if each.action == "merge"):
        is_later = curated.stated.placed_by[verdicts.item] > merge.id
        verdicts = verdicts.take(is_later | ~_is_across(merge, verdicts))
    return verdicts


def _placed_items(curated: CuratedTree, statement: Statement) -> Members:
    """Those that no later statement has placed again."""
    given = np.unique(np.array(statement.detail.get("items", []) + statement.detail.get("staying", []), int))
    return given[curated.stated.placed_by[given] == statement.id]


def _weights(verdicts: _Verdicts) -> Int[np.ndarray, " rows"]:
    return np.where(verdicts.is_check, _CHECK_WEIGHT, 1)


def _doubted_items(later: _Verdicts) -> list[int]:
    items, place = np.unique(later.item, return_inverse=True)
    against, behind = (np.bincount(place, _weights(later) * mask) for mask in (~later.agrees, later.agrees))
    return items[(against >= _ITEM_DOUBT) & (against > behind)].tolist()


def _doubted_group(
    curated: CuratedTree, statement: Statement, every: _Verdicts, since: Statement
) -> list[int]:
    if statement.action in ("move_items", "delete") or not len(every.item):
        return []
    nodes = np.flatnonzero(curated.tree.id == curated.stated.groups.heir(statement.detail["group"]))
    if not nodes.any():
        return []
    members = curated.members(int(nodes[0]))
    members = np.union1d(members, _marked_out(curated, int(curated.tree.id[nodes[0]]))).astype(int)
    later = every.about(members, since)
    is_inside = np.isin(later.partner, members)
    if statement.action == "move_node":
        is_about = ~is_inside & ~later.is_check
    elif statement.action == "merge":
        # Answers about one part alone say nothing for it, nor does a triplet make two items one concept.
        is_about = _is_across(statement, later) & (later.is_check | ~curated.tree.is_leaf[nodes[0]])
    else:
        # That the group is apart from the rest is stated; that all of it is one concept is not.
        is_about = np.where(later.agrees, is_inside, ~is_inside & later.is_check)
    against, behind = (_weights(later)[is_about & mask].sum() for mask in (~later.agrees, later.agrees))
    is_doubted = against >= _GROUP_DOUBT and 2 * against > behind
    return np.unique(later.item[is_about & ~later.agrees]).tolist() if is_doubted else []


def _is_across(merge: Statement, verdicts: _Verdicts) -> Bool[np.ndarray, " rows"]:
    """True where the item and its partner came from different ones of the merged nodes."""
    parts = [group["items"] for group in merge.detail["groups"][: len(merge.detail["others"]) + 1]]
    one, other = (
        np.array([np.isin(items, part) for part in parts]) for items in (verdicts.item, verdicts.partner)
    )
    return np.all([one.any(axis=0), other.any(axis=0), ~(one & other).any(axis=0)], axis=0)


def suggested_nodes(curated: CuratedTree, log: Log, items: list[int]) -> list[int | None]:
    """For items in dispute: the node that each was last accepted in, or else the nearest other one."""
    homes, placed, points = curated.tree.node_of_item, curated.placed, curated.model.points
    verdicts = _verdicts(curated, log, placed, least_witnesses=1)
    verdicts = verdicts.take(verdicts.is_check & (homes[verdicts.item] != homes[verdicts.partner]))

    def suggested(item: int) -> int | None:
        if len((own := verdicts.take(verdicts.item == item)).item):
            return int(homes[own.partner[own.answer.argmax()]])
        others = np.flatnonzero(placed & (homes != homes[item]) & (homes > 0))
        others = others[:: len(others) // LARGE + 1]
        distances = distances_to(points(item), points, others)
        return int(homes[others[distances.argmin()]]) if len(others) else None

    return list(map(suggested, items))
