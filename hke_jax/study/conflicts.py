"""Statements that later answers contradict. They hold all the same, until a person takes them back."""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from hke_jax.storage.log import Log
from hke_jax.storage.statements import Statement
from hke_jax.study.curated import CuratedTree
from hke_jax.study.history import in_words
from hke_jax.study.judgements import Judgements
from hke_jax.training.padding import padded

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
    """`answer` is a row of the screens' answers where `is_screen`, and else of the forced ones."""

    answer: Int[np.ndarray, " rows"]
    item: Int[np.ndarray, " rows"]
    partner: Int[np.ndarray, " rows"]
    agrees: np.ndarray
    is_screen: np.ndarray
    is_check: np.ndarray


def conflicts(curated: CuratedTree, log: Log) -> list[Conflict]:
    statements = [each for each in curated.statements if "groups" in each.detail]
    if not statements:
        return []
    verdicts, found = _verdicts(curated.confirmed, log), []
    reaffirmed = {each.detail["statement"]: each for each in curated.statements if each.action == "reaffirm"}
    latest = {each.detail["group"]: each for each in statements if each.action == "name"}
    for statement in statements:
        since = reaffirmed.get(statement.id, statement)
        is_later = verdicts.answer > np.where(
            verdicts.is_screen, since.after_screen_answer, since.after_answer
        )
        is_replaced = statement.action == "name" and latest[statement.detail["group"]] is not statement
        if is_later.any() and not is_replaced:
            later = _Verdicts(*(column[is_later] for column in verdicts))
            items = _doubted_items(curated, statement, later) or _doubted_group(curated, statement, later)
            if items:
                found.append(Conflict(statement.id, in_words(statement, curated.stated), items))
    return found


def _verdicts(curated: CuratedTree, log: Log) -> _Verdicts:
    told, forced_ids, screen_ids = log.numbered_transcript(curated.participant)
    # Answers may have come about items that joined after this tree was made.
    size = (
        max(told.forced.triplets.max(initial=0), told.screens.items.max(initial=0), len(curated.placed) - 1)
        + 1
    )
    tree = dataclasses.replace(curated.tree, node_of_item=padded(curated.tree.node_of_item, size))
    placed = padded(curated.placed, size)
    odd_ones, screen_rows = told.screens.odd_ones()
    parts = []
    for judged, ids, is_screen, is_check in (
        (Judgements.of_checks(tree, told.screens), screen_ids, True, True),
        (Judgements.of_triplets(tree, odd_ones), screen_ids[screen_rows], True, False),
        (Judgements.of_triplets(tree, told.forced), forced_ids, False, False),
    ):
        count = len(judged.answer)
        parts.append((ids[judged.answer], *judged[1:], np.full(count, is_screen), np.full(count, is_check)))
    verdicts = _Verdicts(*map(np.concatenate, zip(*parts, strict=True)))
    return _Verdicts(*(column[placed[verdicts.item] & placed[verdicts.partner]] for column in verdicts))


def _weights(verdicts: _Verdicts) -> Int[np.ndarray, " rows"]:
    return np.where(verdicts.is_check, _CHECK_WEIGHT, 1)


def _doubted_items(curated: CuratedTree, statement: Statement, later: _Verdicts) -> list[int]:
    is_own = curated.stated.placed_by == statement.id
    against, behind = (
        np.bincount(later.item, _weights(later) * mask, len(is_own)) for mask in (~later.agrees, later.agrees)
    )
    return np.flatnonzero(is_own & (against >= _ITEM_DOUBT) & (against > behind)).tolist()


def _doubted_group(curated: CuratedTree, statement: Statement, later: _Verdicts) -> list[int]:
    if statement.action in ("labels", "move_items"):
        return []
    nodes = np.flatnonzero(curated.tree.id == curated.stated.heir(statement.detail["group"]))
    if not nodes.any():
        return []
    members = curated.members(int(nodes[0]))
    is_about, is_inside = np.isin(later.item, members), np.isin(later.partner, members)
    if statement.action == "move_node":
        is_about &= ~is_inside & ~later.is_check
    elif statement.action != "merge":
        # That the group is apart from the rest is stated; that all of it is one concept is not.
        is_about &= np.where(later.agrees, is_inside, ~is_inside & later.is_check)
    against, behind = (_weights(later)[is_about & mask].sum() for mask in (~later.agrees, later.agrees))
    is_doubted = against >= _GROUP_DOUBT and 2 * against > behind
    return np.unique(later.item[is_about & ~later.agrees]).tolist() if is_doubted else []
