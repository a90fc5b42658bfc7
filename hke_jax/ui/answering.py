"""Putting questions to people, and recording their replies."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hke_jax.data.answers import Kind, is_anchored
from hke_jax.errors import InputError
from hke_jax.storage.log import Question
from hke_jax.storage.replies import Replies, Tally
from hke_jax.strategies.base import Request
from hke_jax.study.curation import checked_index, checked_name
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
        self._supply = Supply(study, background, kind, together)

    def question(self, person: str) -> Reply:
        """The question that the person has before them, which stays the same until they reply."""
        return self._after(person, lambda replies: None)

    def answer(self, person: str, question: int, choice: int | None, seconds: float) -> Reply:
        """No `choice` is a skip."""
        checked_index(question, _MAX_ID, "question")
        if choice is not None and checked_index(choice, 3, "position") == 0 and self._anchored:
            raise InputError("The first item is the anchor; choose position 1 or 2.")
        if not isinstance(seconds, int | float) or not 0 <= seconds < _MAX_ID:
            raise InputError(f"A response time must be a number of seconds, not {seconds!r}.")

        def record(replies: Replies) -> None:
            if replies.tally().answered < self._budget:
                replies.reply(question, choice, seconds)

        return self._after(person, record)

    def undo(self, person: str, reply: int) -> Reply:
        return self._after(person, lambda replies: replies.undo(checked_index(reply, _MAX_ID, "reply")))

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

    def _after(self, person: str, change: Callable[[Replies], None]) -> Reply:
        person = _checked_person(person)
        replies, request = Replies(self._study.database, person, self._kind), self._supply.request(person)
        with self._study.database.transaction():
            change(replies)
            tally = replies.tally()
            question = self._next(person, replies, tally, request) if tally.answered < self._budget else None
        shown = question and {"id": question.id, "items": describe(self._study.catalogue, question.items)}
        return {
            "question": shown,
            "answered": tally.answered,
            "last_reply": tally.last_reply,
            **self.progress(person),
        }

    def _next(self, person: str, replies: Replies, tally: Tally, request: Request) -> Question | None:
        # The newest first, which after an undo is the question that was taken back.
        for question in reversed(self._study.log.open_questions(self._kind, person)):
            if request.askable[list(question.items)].all():
                return question
        is_due = tally.checks < min(self._checks, tally.answered // _ANSWERS_BETWEEN_CHECKS)
        if is_due and (earlier := self._to_repeat(person, replies, request)):
            first, second, third = earlier.items
            turned = (first, third, second) if self._anchored else (third, first, second)
            return replies.show(turned, repeats=earlier.id)
        proposal = self._supply.take(person, request)
        return replies.show(*proposal) if proposal else None

    def _to_repeat(self, person: str, replies: Replies, request: Request) -> Question | None:
        """One that the tree decides, if any: where three items are equally far apart, any answer is right."""
        model = self._supply.model(person)
        earlier = replies.repeatable(_CHECKED.stop)[_CHECKED]
        return max(
            (question for question in earlier if request.askable[list(question.items)].all()),
            key=lambda question: bool(model and np.ptp(model.tree.pair_depths(np.array([question.items])))),
            default=None,
        )


def _checked_person(person: object) -> str:
    if not (name := checked_name(person)):
        raise InputError("Answers are kept under a name; give one.")
    return name
