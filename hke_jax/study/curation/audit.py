"""Measuring labels on items drawn at random. An audit speaks only while they are as it measured them."""

import collections
import functools
import itertools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from hke_jax.hierarchy.labels import Label
from hke_jax.screens.kind import KINDS
from hke_jax.storage.activity import AuditAnswer
from hke_jax.storage.database import Database
from hke_jax.storage.log import Log
from hke_jax.storage.records import EVERYONE, Question
from hke_jax.study.curation.audited import PAIRS, SORT_ITEMS, Audited
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.curation.intervals import Share, from_clusters, from_items
from hke_jax.study.curation.stated_groups import Mask

# Ten sorts measure labels that are 90% right to within about six points.
_SORTS, _CHECKS = 10, 30
# Changes to this share of the items only widen the interval.
_MOST_CHANGED = 0.02


class Accuracy(NamedTuple):
    """The percentage of items that are right, with its 95% interval.

    Attributes:
        value: NaN without an audit, and once the labels are no longer those that it measured.
        screens: the audit's answered screens.
        answers_since: the ordinary answers after it.
    """

    value: float = np.nan
    low: float = 0.0
    high: float = 100.0
    screens: int = 0
    answers_since: int = 0


class Audit(NamedTuple):
    """The latest audit of a tree.

    Attributes:
        audited: the labels that it measures.
        replies: to its screens, with the skips.
        twins: the labels that it found to be one concept and that are still apart, the larger first.
        corrected: how many items the auditor found wrong on its sorts.
        changed: how many other items have changed since.
        is_outdated: whether there was one, of labels that have changed too much. It then has nothing else.
    """

    accuracy: Accuracy = Accuracy()
    audited: Audited | None = None
    replies: Sequence[AuditAnswer] = ()
    twins: Sequence[tuple[Label, Label]] = ()
    corrected: int = 0
    changed: int = 0
    is_outdated: bool = False

    @property
    def is_of_labels(self) -> bool:
        """Otherwise it measures whether items belong with their leaf."""
        return bool(self.audited and self.audited.labels)

    @property
    def done(self) -> int:
        """The screens that count towards its goal. A pair that is skipped does not come again."""
        return sum(each.answer is not None or "pair" in each.audit for each in self.replies)


class Audits:
    """An audit keeps a copy of the labels that it began with, and each of its screens names that copy."""

    def __init__(self, database: Database, log: Log) -> None:
        self._database, self._log = database, log
        self._audited = functools.lru_cache(4)(
            lambda name: Audited.restored(database.setting(f"audited:{name}"))
        )
        self._latest = functools.lru_cache(2)(self._read)
        self._of_labels = functools.lru_cache(1)(Audited.of_labels)

    def latest(self, curated: CuratedTree) -> Audit:
        return self._latest(curated, self._log.last_answer(EVERYONE), self._log.people.last())

    def under_way(self, curated: CuratedTree, kinds: Collection[str]) -> Audit | None:
        """The one that these kinds of screen go on with. With sorts, it is of the labels if there are any."""
        audit = self.latest(curated)
        return audit if audit.audited and audit.is_of_labels == is_of_labels(curated, kinds) else None

    def resumed(self, curated: CuratedTree, kinds: Collection[str]) -> Audit:
        """That, or else a new one."""
        begin = self._of_labels if is_of_labels(curated, kinds) else Audited.of_leaves
        return self.under_way(curated, kinds) or Audit(audited=begin(curated))

    def draw(
        self,
        rng: np.random.Generator,
        curated: CuratedTree,
        askable: Mask,
        kinds: Collection[str],
        count: int,
    ) -> list[Question]:
        """Sorts up to the goal, then the pairs, and then more sorts; or else checks of leaves."""
        audit = self.resumed(curated, kinds)
        audited = audit.audited
        assert audited
        items = _grouped(audited, curated)
        items = items[askable[items]]
        # The labels stand still during an audit, so they still hold the items that it has found wrong.
        given = [each for each in audit.replies if each.answer is not None and "pair" not in each.audit]
        doubted = [item for each in given for item in (*_disputed(each), *each.unsure)]
        if audited.labels:
            sorted_before = [each for each in audit.replies if each.screen.kind == "sort" and each.answer]
            sorts = audited.sorts(rng, items[~np.isin(items, list(_verdicts(sorted_before)))])
            asked = [each.audit.get("pair", []) for each in audit.replies]
            pairs = audited.pair_checks(curated, items, doubted, asked)
            first = itertools.islice(sorts, max(_SORTS - len(sorted_before), 0))
            drawn = itertools.chain(first, pairs if "check" in kinds else (), sorts)
        else:
            drawn = itertools.chain(
                audited.leaf_checks(rng, curated, items, doubted, count) if "check" in kinds else ()
            )
        if self._database.setting(key := f"audited:{audited.digest}") is None:
            self._database.store_setting(key, audited.stored())
        return [
            Question(
                screen,
                KINDS[screen.kind].forecast(screen, curated.tree).round(6).tolist(),
                audit={"tree": curated.participant, "labels": audited.digest, **notes},
            )
            for screen, notes in itertools.islice(drawn, count)
        ]

    def exists(self, participant: str) -> bool:
        return bool(self._replies(participant))

    def _read(self, curated: CuratedTree, *last_rows: int) -> Audit:
        if not (replies := self._replies(curated.participant)):
            return Audit()
        ordinary = np.setdiff1d(
            self._log.ordinary_answers(curated.participant), [each.id for each in replies]
        )
        name, since = replies[-1].audit.get("labels"), int(np.sum(ordinary > replies[-1].id))
        if name is None:  # Formats 3 and 4 kept no copy, so any answer or edit may have changed the labels.
            last = max([*ordinary[-1:], *(each.after_answer + 0.5 for each in curated.statements), 0])
            audited, replies = Audited.of_leaves(curated), [each for each in replies if each.id > last]
        else:
            audited, replies = (
                self._audited(name),
                [each for each in replies if each.audit.get("labels") == name],
            )
        if not replies:
            return Audit(is_outdated=True)
        given = [each for each in replies if each.answer is not None]
        twins = [each.audit["pair"] for each in given if "pair" in each.audit and _is_one_concept(each)]
        merged = [pair for pair in twins if _is_merged(audited, curated, pair)]
        twins = [pair for pair in twins if pair not in merged]

        differing = audited.changed(curated)
        expected = [item for pair in merged for group in pair for item in audited.members(group)]
        # Once the model has learned from the audit, its corrections are changes like any other.
        if not np.any(ordinary > replies[0].id):
            expected += [item for each in given for item in _disputed(each)]
        changed = int(np.sum(~np.isin(differing, expected)))
        if changed > _MOST_CHANGED * audited.size:
            return Audit(is_outdated=True)

        accuracy = Accuracy()
        if share := _of_labels(audited, given, twins) if audited.labels else _of_leaves(given):
            low, high = share.low - changed / audited.size, share.high + len(differing) / audited.size
            accuracy = Accuracy(100 * share.value, 100 * max(low, 0), 100 * min(high, 1), len(given), since)
        names = [(audited.labels[larger], audited.labels[smaller]) for larger, smaller in twins]
        corrected = sum(verdict is False for verdict in _verdicts(given).values())
        return Audit(accuracy, audited, replies, names, corrected, changed)

    def _replies(self, participant: str) -> list[AuditAnswer]:
        """Those to any audit of this tree. An excluded person's do not count for the common one."""
        if not (replies := self._log.audit_answers()):
            return []
        people, current = self._log.counted(participant).names, self._log.names().current
        # While one person answers, the common tree is theirs.
        trees = {participant, *people} if participant == EVERYONE and len(people) == 1 else {participant}
        uncounted = self._log.uncounted(participant)
        return [
            each for each in replies if current(each.audit["tree"]) in trees and each.person not in uncounted
        ]


def goal(audit: Audit, curated: CuratedTree) -> tuple[int, float]:
    """The number of screens after which it is complete, and the most that it could have."""
    audited = audit.audited
    assert audited
    items = _grouped(audited, curated)
    if not audited.labels:
        checks = min(_CHECKS, math.ceil(len(audited.checkable(items)) / 4))
        return checks, math.inf if checks else 0
    pairs = int(np.isin(audited.pairs, audited.group[items]).reshape(-1, 2).all(axis=1).sum())
    sorts = math.ceil(len(items) / SORT_ITEMS)
    return pairs + min(_SORTS, sorts), pairs + sorts


def longest(of_labels: bool) -> int:
    """The greatest goal that an audit may have."""
    return _SORTS + PAIRS if of_labels else _CHECKS


def is_of_labels(curated: CuratedTree, kinds: Collection[str]) -> bool:
    return "sort" in kinds and bool(curated.tree.totals(curated.placed)[list(curated.node_names)].any())


def _grouped(audited: Audited, curated: CuratedTree) -> Int[np.ndarray, " items"]:
    """The items that it can ask about."""
    size = min(len(audited.group), len(curated.placed))
    return np.flatnonzero((audited.group[:size] >= 0) & curated.placed[:size])


def _verdicts(answers: Sequence[AuditAnswer]) -> dict[int, bool | None]:
    """Whether each item of the sorts kept its label, of which the last names are enough; None for unsure."""
    return {
        item: label and offers[0][-len(label) :] == label
        for each in answers
        if each.screen.kind == "sort"
        for item, offers, label in zip(each.screen.items, each.screen.offers, each.answer, strict=True)
    } | {item: None for each in answers if each.screen.kind == "sort" for item in each.unsure}


def _disputed(answer: AuditAnswer) -> list[int]:
    """The items to which this answer itself may give another place."""
    if answer.screen.kind == "sort":
        return [item for item, is_right in _verdicts([answer]).items() if not is_right]
    return [
        item for at, item in enumerate(answer.screen.items) if at in answer.answer or "pair" in answer.audit
    ]


def _is_one_concept(answer: AuditAnswer) -> bool:
    is_kept = ~np.isin(np.arange(len(answer.screen.items)), answer.answer)
    return all(part.mean() > 1 / 2 for part in np.split(is_kept, [answer.screen.examples]))


def _is_merged(audited: Audited, curated: CuratedTree, pair: list[int]) -> bool:
    labels = curated.labels()
    one, other = (
        collections.Counter(
            labels[item] if item < len(labels) else None for item in audited.members(each).tolist()
        )
        for each in pair
    )
    return one.most_common(1)[0][0] == other.most_common(1)[0][0] and len(other) == 1


def _of_labels(audited: Audited, answers: Sequence[AuditAnswer], twins: list[list[int]]) -> Share | None:
    """An item without a label is wrong, and so is one in the smaller part of a concept that is split."""
    may_be_right = (audited.group >= 0) & ~np.isin(audited.group, [smaller for _, smaller in twins])
    found = collections.Counter(verdict for item, verdict in _verdicts(answers).items() if may_be_right[item])
    if not found[True] + found[False]:
        return None
    size = int(may_be_right.sum())
    return Share(
        *(each * size / audited.size for each in from_items(found[True], found[False], found[None], size))
    )


def _of_leaves(answers: Sequence[AuditAnswer]) -> Share | None:
    if not answers:
        return None
    shares = from_clusters(list(map(_share_right, answers)), sum(len(each.screen.items) for each in answers))
    checkable = float(np.mean([each.audit["checkable"] for each in answers]))
    return Share(*(1 - checkable * (1 - each) for each in shares))


def _share_right(answer: AuditAnswer) -> float:
    """Of the leaf: each example stands for itself, and the other items for all the rest."""
    size, marked, examples = answer.audit["leaf_size"], np.array(answer.answer, int), answer.screen.examples
    if examples == len(answer.screen.items):  # The examples were refused as a group.
        return 0
    weight = (size - examples) / (len(answer.screen.items) - examples)
    return float(1 - np.where(marked < examples, 1, weight).sum() / size)
