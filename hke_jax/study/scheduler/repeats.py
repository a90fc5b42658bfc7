"""Asking a question again: of the same person to measure consistency, or of another to measure agreement."""

import math
from collections.abc import Collection

import numpy as np

from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.kind import key_of
from hke_jax.screens.kinds.sort import SORT
from hke_jax.screens.kinds.triplet import TRIPLET_KINDS
from hke_jax.storage.ledger import Ledger, Tally
from hke_jax.storage.records import Question
from hke_jax.study.scheduler.order import Order
from hke_jax.study.scheduler.refreshing import Said

_ANSWERS_BETWEEN = 25
# A repeat is of what was answered this many questions ago: not so lately as to be remembered.
_AGO = slice(12, 24)
# Someone else's screen comes first after this many answers, so that a short sitting has one too.
_FIRST_SHARED = 10
# It is drawn from so many of the latest.
_SHARED_AMONG = 100
# Of a sort, so many items are asked again: a repeat teaches little, and one slip among many would fail it.
_SORTED_AGAIN = 3


def is_repeat_due(tally: Tally, most: int) -> bool:
    return tally.repeats < min(most, tally.answered // _ANSWERS_BETWEEN)


def is_sharing_due(tally: Tally, shared: int) -> bool:
    return shared <= (tally.answered - _FIRST_SHARED) // _ANSWERS_BETWEEN


def own_repeat(ledger: Ledger, order: Order, tree: Tree | None, said: Said) -> list[Question]:
    """A triplet that the tree decides, since any answer to a tie is right; or else the shortest screen.

    A sort comes last, here and in `shared_repeat`, since its offers are out of date.
    """

    def merit(question: Question) -> tuple[bool, bool, int]:
        items = question.screen.items
        is_triplet = tree is not None and question.screen.kind in TRIPLET_KINDS
        is_decided = bool(is_triplet and tree and np.ptp(tree.pair_depths(np.array([items]))))
        return is_decided, question.screen.kind != SORT.name, -len(items)

    earlier = ledger.repeatable(order.person, [order.person], order.topic.kinds, _AGO.stop)[_AGO]
    earlier = [each for each in earlier if order.can_show(each.screen) and not said.rejects(each.screen)]
    return [_turned(max(earlier, key=merit))] if earlier else []


def shared_repeat(
    rng: np.random.Generator, ledger: Ledger, order: Order, others: Collection[str], seen: set[int]
) -> list[Question]:
    theirs = ledger.repeatable(order.person, others, order.topic.kinds, _SHARED_AMONG)
    new = [each for each in theirs if order.can_show(each.screen) and key_of(each.screen) not in seen]
    new = [each for each in new if each.screen.kind != SORT.name] or new
    return [_turned(new[rng.integers(len(new))])] if new else []


def _turned(earlier: Question) -> Question:
    """Its repeat, in another order: always picking the same position must not look steady."""
    screen = earlier.screen
    others = np.roll(range(screen.examples, len(screen.items)), 1).tolist()
    if screen.kind == SORT.name:
        others = others[:: math.ceil(len(others) / _SORTED_AGAIN)]
    return Question(screen.at([*range(screen.examples), *others]), repeats=earlier.id)
