"""Asking a question again, to measure a person's consistency."""

import numpy as np

from hke_jax.data.screens import Screen
from hke_jax.hierarchy.tree import Tree
from hke_jax.storage.ledgers import Ledger, Question, Tally
from hke_jax.study.proposing import Order

_ANSWERS_BETWEEN = 25
# A repeat is of what was answered this many questions ago: not so lately as to be remembered.
_AGO = slice(12, 24)


def is_due(tally: Tally, most: int) -> bool:
    return tally.repeats < min(most, tally.answered // _ANSWERS_BETWEEN)


def repeat(ledger: Ledger, order: Order, tree: Tree | None) -> list[Question]:
    """A triplet that the tree decides, if any: among three equally distant items, any choice is right."""

    def is_decided(question: Question) -> bool:
        items = np.array([question.screen.items])
        return tree is not None and question.screen.kind != "check" and bool(np.ptp(tree.pair_depths(items)))

    earlier = ledger.repeatable(_AGO.stop)[_AGO]
    if not (earlier := [each for each in earlier if order.can_ask(each.screen) and each.audit is None]):
        return []
    chosen = max(earlier, key=is_decided)
    kind, items, examples = chosen.screen.kind, chosen.screen.items, chosen.screen.examples
    turned = Screen(kind, [*items[:examples], *np.roll(items[examples:], 1)], examples)
    return [Question(turned, repeats=chosen.id)]
