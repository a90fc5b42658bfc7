"""Putting questions to people, and recording their replies."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hke_jax.data.answers import Kind, is_anchored
from hke_jax.errors import InputError
from hke_jax.storage.ledgers import Question, forced_screen
from hke_jax.study.arguments import checked_index, checked_name
from hke_jax.study.proposing import Order
from hke_jax.study.study import Study
from hke_jax.ui.background import Background
from hke_jax.ui.media import describe
from hke_jax.ui.supply import Supply

Reply = dict[str, Any]

_ANSWERS_BETWEEN_CHECKS = 25
# A check asks again what was answered this many questions ago: not so lately as to be remembered.
_CHECKED = slice(12, 24)
_MAX_ID = 2**63


class Answering:
    """A reply and the question after it are one transaction, on disk before either is acknowledged."""

    def __init__(
        self,
        study: Study,
        background: Background,
        kind: Kind,
        budget: int | None,
        checks: int,
        together: bool,
    ) -> None:
        self._study, self._background, self._kind, self._checks = study, background, kind, checks
        self._budget, self._anchored = budget or math.inf, is_anchored(kind)
        self._loop, self._supply = study.loop, Supply(study, background, kind, together)

    def question(self, person: str) -> Reply:
        """The question that the person has before them, which stays the same until they reply."""
        return self._after(person, lambda person: None)

    def answer(self, person: str, question: int, choice: int | None, seconds: float) -> Reply:
        """No `choice` is a skip."""
        checked_index(question, _MAX_ID, "question")
        if choice is not None and checked_index(choice, 3, "position") == 0 and self._anchored:
            raise InputError("The first item is the anchor; choose position 1 or 2.")
        if not isinstance(seconds, int | float) or not 0 <= seconds < _MAX_ID:
            raise InputError(f"A response time must be a number of seconds, not {seconds!r}.")

        def record(person: str) -> None:
            if self._loop.ledger(person, self._kind).tally().answered < self._budget:
                self._loop.reply_to(
                    person, self._kind, question, None if choice is None else [choice], seconds
                )

        return self._after(person, record)

    def undo(self, person: str, reply: int) -> Reply:
        checked_index(reply, _MAX_ID, "reply")
        return self._after(person, lambda person: self._loop.undo(person, self._kind, reply))

    def progress(self, person: str) -> Reply:
        """What changes while the person thinks."""
        person = _checked_person(person)
        self._supply.restock(person)
        model = self._supply.model(person)
        return {
            "upcoming": describe(self._study.catalogue, self._supply.upcoming(person)),
            "settled": model is not None and bool(model.status.settled),
            "encoded": self._study.catalogue.encoding_progress(),
            "trouble": self._background.trouble,
        }

    def _after(self, person: str, change: Callable[[str], None]) -> Reply:
        order = self._supply.order(person := _checked_person(person))
        with self._study.database.transaction():
            change(person)
            tally = self._loop.ledger(person, self._kind).tally()
            is_due = tally.repeats < min(self._checks, tally.answered // _ANSWERS_BETWEEN_CHECKS)

            def supply(order: Order, pending: list[Question]) -> list[Question]:
                return (self._repeat(order) if is_due else []) or self._supply.take(order)

            questions = self._loop.next(order, supply, again=True) if tally.answered < self._budget else []
        shown = next(
            ({"id": q.id, "items": describe(self._study.catalogue, q.screen.items)} for q in questions), None
        )
        return {
            "question": shown,
            "answered": tally.answered,
            "last_reply": tally.last_reply,
            **self.progress(person),
        }

    def _repeat(self, order: Order) -> list[Question]:
        """One that the tree decides, if any: where three items are equally far apart, any answer is right."""
        model = self._supply.model(order.person)
        tree = model and model.for_items(len(order.askable)).tree
        earlier = self._loop.ledger(order.person, self._kind).repeatable(_CHECKED.stop)[_CHECKED]
        if not (earlier := [each for each in earlier if order.can_ask(each.screen)]):
            return []
        chosen = max(
            earlier, key=lambda each: bool(tree and np.ptp(tree.pair_depths(np.array([each.screen.items]))))
        )
        first, second, third = chosen.screen.items
        turned = (first, third, second) if self._anchored else (third, first, second)
        return [Question(forced_screen(self._kind, turned), repeats=chosen.id)]


def _checked_person(person: object) -> str:
    if not (name := checked_name(person)):
        raise InputError("Answers are kept under a name; give one.")
    return name
