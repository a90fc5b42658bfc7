"""Estimating the share of items that belong with their leaf, from checks of items drawn at random."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from hke_jax.screens.kinds.check import CHECK
from hke_jax.screens.marking import MOST_EXAMPLES, MOST_OTHERS
from hke_jax.screens.screen import Screen
from hke_jax.storage.activity import AuditAnswer
from hke_jax.storage.log import Log
from hke_jax.storage.records import EVERYONE, Question
from hke_jax.storage.statements import Statement
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.curation.inferring import Mask, members_by_node

# A few bad leaves may all escape the draws, so the spread counts one more screen this far from the mean.
_UNSEEN_DEVIATION = 0.5
# An audit goes on past ordinary answers and statements until they have touched this share of the items.
_MOST_TOUCHED = 0.02


class Accuracy(NamedTuple):
    """The share of items that belong with their leaf, in percent, with its 95% interval.

    Attributes:
        value: NaN without an audit.
        screens: the audit's answered checks.
        answers_since: the ordinary answers after it, which may have changed the labels.
    """

    value: float = np.nan
    low: float = 0.0
    high: float = 100.0
    screens: int = 0
    answers_since: int = 0


def audit_checks(rng: np.random.Generator, curated: CuratedTree, askable: Mask, count: int) -> list[Question]:
    """Each shows the leaf of an item drawn at random: its most typical items, and a sample of its others.

    An item that is alone in its leaf belongs there, and needs no check.
    """
    homes = curated.tree.node_of_item
    members = members_by_node(homes, askable)
    shared = [items for items in members.values() if len(items) > 1]
    if not shared:
        return []
    items, questions = np.concatenate([shared[turn] for turn in rng.permutation(len(shared))]), []
    # Evenly spaced from a random start, which gives every item the same chance and covers more leaves.
    drawn = items[((rng.random() + np.arange(count)) * len(items) / count).astype(int)]
    for item in rng.permutation(drawn):
        leaf = curated.typical_first(members[homes[item]])
        examples = MOST_EXAMPLES if len(leaf) > MOST_EXAMPLES else 1
        screen = Screen(
            "check", np.r_[leaf[:examples], rng.permutation(leaf[examples:])[:MOST_OTHERS]], examples
        )
        audit = {
            "tree": curated.participant,
            "leaf_size": len(leaf),
            "checkable": len(items) / int(askable.sum()),
        }
        questions.append(
            Question(screen, CHECK.forecast(screen, curated.tree).round(6).tolist(), audit=audit)
        )
    return questions


def accuracy(log: Log, participant: str, statements: Sequence[Statement], size: int) -> Accuracy:
    """By the latest audit of this tree of `size` items."""
    answers, since = latest_audit(log, participant, statements, size)
    return Accuracy(*_estimate(answers), len(answers), since) if answers else Accuracy()


def latest_audit(
    log: Log, participant: str, statements: Sequence[Statement], size: int
) -> tuple[list[AuditAnswer], int]:
    """The checks since the labels were last reworked, and the number of ordinary answers after them."""
    told = log.counted(participant)
    # While one person answers, the common tree is theirs.
    trees = {participant, *told.names} if participant == EVERYONE and len(told.names) == 1 else {participant}
    every = log.audit_answers()
    counted = set(told.ids.tolist()) if participant == EVERYONE else {each.id for each in every}
    answers = [each for each in every if each.audit["tree"] in trees and each.id in counted]
    if not answers:
        return [], 0
    ordinary, last = told.where(~np.isin(told.ids, [each.id for each in every])), answers[-1]
    marks, labels = ordinary.marks, ordinary.labels
    by_id = {each.id: each for each in statements if each.participant in trees}
    stated_after = np.array([each.after_answer for each in by_id.values()], int)
    regrouped = np.array([_regrouped(each, by_id) for each in by_id.values()], int)

    def touched_before(check: AuditAnswer) -> int:
        shown = np.sum(marks["items"][marks["answer"] < check.id] >= 0) + np.sum(labels["answer"] < check.id)
        return int(shown + regrouped[stated_after < check.id].sum())

    least = touched_before(last) - _MOST_TOUCHED * size
    answers = [each for each in answers if touched_before(each) >= least]
    return answers, int(np.sum(ordinary.ids > last.id))


def _regrouped(statement: Statement, by_id: dict[int, Statement]) -> int:
    """The number of items to which it gave other companions in their leaf."""
    if statement.action == "withdraw":
        statement = by_id[statement.detail["statement"]]
    groups = statement.detail["groups"][1:] if statement.action in ("split", "merge") else []
    return sum(len(each.get("items", ())) for each in (statement.detail, *groups))


def _estimate(answers: list[AuditAnswer]) -> tuple[float, float, float]:
    """A Clopper-Pearson interval at the sample's effective size (Korn and Graubard 1998)."""
    wrong = np.array(list(map(_share_wrong, answers)))
    share, count = 1 - wrong.mean(), len(wrong)
    variance = (np.sum((wrong - wrong.mean()) ** 2) + _UNSEEN_DEVIATION**2) / count**2
    size = np.clip(share * (1 - share) / variance, count, sum(len(each.screen.items) for each in answers))
    right = share * size
    low = betaincinv(right, size - right + 1, 0.025) if share > 0 else 0
    high = betaincinv(right + 1, size - right, 0.975) if share < 1 else 1
    checkable = np.mean([each.audit["checkable"] for each in answers])
    value, low, high = (float(100 - 100 * checkable * (1 - each)) for each in (share, low, high))
    return value, low, high


def _share_wrong(answer: AuditAnswer) -> float:
    """Of the leaf: each example stands for itself, and the other items for all the rest."""
    size, marked, examples = answer.audit["leaf_size"], np.array(answer.answer, int), answer.screen.examples
    weight = (size - examples) / (len(answer.screen.items) - examples)
    return float(np.where(marked < examples, 1, weight).sum() / size)
