"""What people's labels say of a program's.

A program repeats its mistakes, so one correction tells of others. Its slips on single items are regressed on
how well the features bear each label out. A whole label is wrong if it is a part of another, or joins two.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import expit, logit

from hke_jax.core.geometry import unit_rows
from hke_jax.data.stated import NO_GROUP
from hke_jax.models.strategy import Evidence

Groups = Int[np.ndarray, " rows"]
Points = Float[np.ndarray, "rows dim"]

# Before any correction, a label is this likely to be right at the least margin and at the greatest.
_LEAST_RIGHT, _MOST_RIGHT = 0.6, 0.95
# And this is the probability that another label is right, where the features prefer it.
_RIVAL_RIGHT = 0.3
# The regression has this many bumps over the ranks of each score. The prior counts for `_RIDGE` answers.
_BUMPS, _RIDGE = 6, 10.0
# Each label also has a rate of its own, for which the regression counts as this many answers.
_OWN_RIDGE = 4.0
# The prior log odds that a label hides the nearest one, and that it hides one that the program never gave.
_HIDES_NEAREST, _HIDES_NEW = -3.0, -3.5
# What an item that keeps its label takes from those odds, if the other would have all of its items or some.
_AGAINST_ALL, _AGAINST_SOME = 3.0, 0.7
# The share of a label's slips that go one way, and the most that one correction adds to the log odds.
_SAME_SLIP, _MOST_FOR = 0.25, 3.0
# The probability that the most crowded label is wrong as a whole, and what a judged item leaves of it.
_WRONG_LABEL, _LEFT_BY_ITEM = 0.06, 0.3


class Review(NamedTuple):
    """For each item that only a program has labelled; `group` is `NO_GROUP` for the others.

    Attributes:
        group: the label that a person would most likely give, and `confidence` its probability.
        at_stake: the other items that a person's label for this one is expected to set right.
    """

    group: Int[np.ndarray, " items"]
    confidence: Float[np.ndarray, " items"]
    at_stake: Float[np.ndarray, " items"]


def last_labels(evidence: Evidence, of_programs: bool) -> Int[np.ndarray, " items"]:
    """The group that programs, or people, last put each item in; or `NO_GROUP`."""
    labelled, given = evidence.labelled, np.full(evidence.items.inputs.size, NO_GROUP)
    rows = (labelled.group >= 0) & (np.isin(labelled.participant, evidence.programs) == of_programs)
    given[labelled.item[rows]] = labelled.group[rows]
    for groups in () if of_programs else (evidence.stated.seen_in, evidence.stated.group_of_item):
        given[np.flatnonzero(groups >= 0)] = groups[groups >= 0]
    return given


def _ranks(values: Float[np.ndarray, " rows"]) -> Float[np.ndarray, " rows"]:
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / (2 * len(values))


def _regressed(
    ranks: Float[np.ndarray, "rows scores"],
    residuals: Float[np.ndarray, "rows outcomes"],
    is_known: Bool[np.ndarray, " rows"],
) -> Float[np.ndarray, "rows outcomes"]:
    """Ridge regression on bumps, since slips may gather at any margin."""
    bumps = np.exp(-((ranks[..., None] * (_BUMPS - 1) - np.arange(_BUMPS)) ** 2) / 2).reshape(len(ranks), -1)
    known, ridge = bumps[is_known], _RIDGE * np.eye(bumps.shape[1])
    return bumps @ np.linalg.solve(known.T @ known + ridge, known.T @ residuals[is_known])


def _shared_out(points: Points, judged: Groups, groups: Groups) -> Groups:
    """Each item's nearest group, after one step of k-means from the items that people put there."""
    centres = unit_rows((judged == groups[:, None]) @ points)
    centres += (np.argmax(points @ centres.T, axis=1) == np.arange(len(groups))[:, None]) @ points
    return groups[np.argmax(points @ unit_rows(centres).T, axis=1)]


def _revised(points: Points, said: Groups, judged: Groups, count: int) -> Review:
    """`said` is the program's group for each row, and `judged` a person's or `NO_GROUP`."""
    sizes, order = np.bincount(said, minlength=count), np.argsort(said, kind="stable")
    members = {int(said[rows[0]]): rows for rows in np.split(order, sizes.cumsum()) if len(rows)}
    totals = np.zeros((count, points.shape[1]), points.dtype)
    totals[list(members)] = [points[rows].sum(axis=0) for rows in members.values()]
    centres, (own, margin, at_stake), rival = unit_rows(totals), np.zeros((3, len(said))), said.copy()
    for group, rows in members.items():
        own[rows] = np.sum(points[rows] * unit_rows(totals[group] - points[rows]), axis=1)
        cosines = np.where((sizes > 0) & (np.arange(count) != group), points[rows] @ centres.T, -1)
        rival[rows], margin[rows] = cosines.argmax(axis=1), own[rows] - cosines.max(axis=1)
    ranks, meant = np.c_[_ranks(margin), _ranks(own)], said.copy()
    prior = np.c_[_LEAST_RIGHT + (_MOST_RIGHT - _LEAST_RIGHT) * ranks[:, 0], _RIVAL_RIGHT * (margin < 0)]
    surprise = (logit(prior[:, 0]) - np.log(_SAME_SLIP)).clip(0, _MOST_FOR)

    crowding = _ranks(np.sort(centres[list(members)] @ centres.T)[:, -2])
    for (group, rows), crowded in zip(members.items(), crowding, strict=True):
        given, nearness = judged[rows], centres @ centres[group]
        others, kept = np.setdiff1d(given, [group, NO_GROUP]), np.sum(given == group)
        rank = np.sum(nearness > nearness[others, None], axis=1).clip(1)
        of_known = _HIDES_NEAREST - 2 * np.log(rank) - _AGAINST_ALL * kept
        odds = np.where(sizes[others] > 0, of_known, _HIDES_NEW - _AGAINST_SOME * kept)
        hides = expit(odds + (given == others[:, None]) @ surprise[rows])
        doubt = np.max(np.minimum(hides, 1 - hides) / 2, initial=0)
        untested = _WRONG_LABEL * crowded * _LEFT_BY_ITEM ** np.sum(given >= 0)
        at_stake[rows] = max(doubt, untested) * len(rows) * _ranks(own[rows])
        if len(hidden := others[hides > 0.5]):
            meant[rows] = _shared_out(points[rows], given, np.append(hidden, group) if kept else hidden)

    # A label that the program never gave may be the person's own word for the same thing, and so no slip.
    is_known = (judged >= 0) & ((sizes[judged] > 0) | (judged == meant))
    residuals = np.c_[judged == meant, (judged == rival) & (rival != meant)] - prior
    fitted = _regressed(ranks, residuals, is_known)
    rest = np.bincount(said, (residuals - fitted)[:, 0] * is_known)
    fitted[:, 0] += (rest / (np.bincount(said, is_known) + _OWN_RIDGE))[said]
    chances = (prior + fitted).clip(0.02, 0.98)
    return Review(np.where(chances[:, 1] > chances[:, 0], rival, meant), chances.max(axis=1), at_stake)


def reviewed(evidence: Evidence) -> Review:
    said, judged = last_labels(evidence, of_programs=True), last_labels(evidence, of_programs=False)
    review = Review(np.full(len(said), NO_GROUP), *np.zeros((2, len(said))))
    if len(items := np.flatnonzero(said > 0)):
        stated, points = evidence.stated, np.asarray(evidence.items.graph.points)[items]
        finest = np.where((judged < 0) | stated.is_inner[judged], NO_GROUP, judged)[items]
        for whole, part in zip(review, _revised(points, said[items], finest, len(stated.id)), strict=True):
            whole[items] = part
        checks = evidence.screens
        by_people = (checks.examples > 0) & ~np.isin(checks.participant, evidence.programs)
        is_open = (judged < 0) & ~np.isin(
            np.arange(len(said)), checks.items[checks.marked & by_people[:, None]]
        )
        review.group[~is_open], review.at_stake[~is_open] = NO_GROUP, 0
    return review
