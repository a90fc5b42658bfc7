"""Asking a question again: of the same person to measure consistency, or of another to measure agreement."""

import numpy as np

from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.screen import Screen
from hke_jax.storage.ledgers import Ledger, Question, Tally
from hke_jax.study.scheduler.proposing import Order

_ANSWERS_BETWEEN = 25
# A repeat is of what was answered this many questions ago: not so lately as to be remembered.
_AGO = slice(12, 24)
# Someone else's screen comes first after this many answers, so that a short sitting has one too.
_FIRST_SHARED = 10
# It is drawn from so many of the latest.
SHARED_AMONG = 100


def is_due(tally: Tally, most: int) -> bool:
    return tally.repeats < min(most, tally.answered // _ANSWERS_BETWEEN)


def is_sharing_due(ledger: Ledger) -> bool:
    return ledger.shared_count() <= (ledger.tally().answered - _FIRST_SHARED) // _ANSWERS_BETWEEN


def repeat(ledger: Ledger, order: Order, tree: Tree | None) -> list[Question]:
    """A triplet that the tree decides, if any: among three equally distant items, any choice is right."""

    def is_decided(question: Question) -> bool:
        items = np.array([question.screen.items])
        return tree is not None and question.screen.kind != "check" and bool(np.ptp(tree.pair_depths(items)))

    earlier = ledger.repeatable(_AGO.stop)[_AGO]
    if not (earlier := [each for each in earlier if order.can_ask(each.screen) and each.audit is None]):
        return []
    return [turned(max(earlier, key=is_decided))]


def turned(earlier: Question) -> Question:
    """Its repeat, in another order: always picking the same position must not look steady."""
    kind, items, examples = earlier.screen.kind, earlier.screen.items, earlier.screen.examples
    screen = Screen(kind, [*items[:examples], *np.roll(items[examples:], 1)], examples)
    return Question(screen, repeats=earlier.id)
