"""Each person's queue of ready questions."""

import contextlib
import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from hke_jax.data.answers import question_keys
from hke_jax.data.screens import Screen
from hke_jax.errors import InputError
from hke_jax.storage.ledgers import Question
from hke_jax.storage.rows import EVERYONE
from hke_jax.strategies.base import Request
from hke_jax.strategies.sampling import fill_request
from hke_jax.study.audit import audit_checks
from hke_jax.study.proposing import Order, triplets_of
from hke_jax.study.study import Study
from hke_jax.ui import pace
from hke_jax.ui.background import Background
from hke_jax.ui.focus import Focus, Orders
from hke_jax.ui.media import SIDES
from hke_jax.ui.protocol import Json
from hke_jax.ui.view import View
from hke_jax.ui.views import Views

_READY = 6
_RUNNING_LOW = 2
_SKIPS_AVOIDED = 5
# While each person has a model of their own, the common one is kept when it lacks this many answers.
_COMMON_LAG = 100
# Learning takes every core, so it lets the next screen be sent and drawn first.
_PAINT_SECONDS = 0.08


class _Queue(NamedTuple):
    """The questions that the model of `view` proposed, and that nobody has shown."""

    view: View | None = None
    questions: tuple[Question, ...] = ()


_EMPTY = _Queue()


class Supply:
    """A question enters the log only when it is shown, so a newer model replaces a queue at no cost.

    Queues are replaced whole, and need no lock: a question that is in one twice is still asked once.
    """

    def __init__(
        self, study: Study, background: Background, views: Views, orders: Orders, together: bool
    ) -> None:
        self._study, self._background, self._views, self._orders = study, background, views, orders
        self._together = together
        self._queues: dict[str, tuple[Focus, _Queue]] = {}
        self._promised: dict[str, tuple[Focus, list[Question]]] = {}
        self._progress: dict[str, Json] = {}
        self._rng = np.random.default_rng([study.seed, study.log.question_count(), study.log.screens.count()])
        self._common_kept_at = 0

    def take(self, order: Order, focus: Focus) -> list[Question]:
        """The question whose pictures the page has fetched, or the best that is ready, or else a random one.

        It never waits, and gives none when none are left.
        """
        queue = self._queue(order.person, focus)
        promised = self._promise(order.person, focus)
        ready = [*promised, *(each for each in queue.questions if each not in promised)]
        ready = self._unseen(order, [each for each in ready if order.can_ask(each.screen)])
        ready += self._drawn(order, focus, ready, 2 - len(ready))
        if self._queue(order.person, focus) is queue:
            rest = tuple(each for each in ready[1:] if each in queue.questions)
            self._queues[order.person] = focus, queue._replace(questions=rest)
        self._promised[order.person] = focus, ready[1:2]
        return ready[:1]

    def upcoming(self, person: str, focus: Focus) -> list[int]:
        """The items of the next question, which stays the next until this is called again."""
        promised = list(self._queue(person, focus).questions[:1]) or self._promise(person, focus)
        self._promised[person] = focus, promised
        return [item for each in promised for item in each.screen.items]

    def is_stocked(self, person: str, focus: Focus) -> bool:
        return self._queue(person, focus).view is not None

    def view(self, person: str) -> View | None:
        """The newest tree of the model that last chose the person's questions."""
        _, queue = self._queues.get(person, (None, _EMPTY))
        return self._views.at_hand(queue.view.owner if queue.view else EVERYONE)

    def progress(self, person: str) -> Json | None:
        """As it was last counted."""
        return self._progress.get(person)

    def forget(self, person: str) -> None:
        self._queues.pop(person, None)
        self._promised.pop(person, None)

    def restock(self, person: str, focus: Focus) -> None:
        job = functools.partial(self._restock, person, focus)
        self._background.submit(("restock", self, person, focus), job, _PAINT_SECONDS)

    def _restock(self, person: str, focus: Focus) -> None:
        study, told = self._study, self._study.log.transcript(EVERYONE)
        study.rescan()
        # While one person answers, the common model is theirs, and it knows their statements too.
        own = EVERYONE if self._together or set(told.names) <= {person} else person
        owner = focus.owner if focus.audit else own
        view = self._views.of(
            owner, self._background.publish(owner, study.learner.advance(owner, wait=False))
        )
        queue = self._queue(person, focus)
        if view is not queue.view or len(queue.questions) <= _RUNNING_LOW:
            questions = self._proposed(self._orders.order(person, focus, _READY), view)
            self._make_thumbnails(questions[:1])
            self._queues[person] = focus, _Queue(view, tuple(questions))
        self._progress[person] = view.progress
        study.curation.store_identities()
        if told.size >= self._common_kept_at + _COMMON_LAG:
            self._common_kept_at = told.size
            study.learner.advance(EVERYONE, wait=False)

    def _proposed(self, order: Order, view: View) -> list[Question]:
        if order.is_audit:
            return self._audit_checks(order, view, order.size)
        study, ledger = self._study, self._study.loop.ledger(order.person, order.form)
        # Counting skipped questions as pending steers the strategy away from more of their kind.
        pending = study.loop.waiting(order) + ledger.skipped(_SKIPS_AVOIDED)
        if order.form == "screens":
            # The model learns nothing of an unsure item, and so would ask about it for ever.
            order.askable[study.log.screens.unsure_items(order.person)] = False
            order = order._replace(seconds=pace.own_seconds(ledger.response_times(pace.RECENT)))
        proposer = study.proposer(view.owner, view.model)
        return proposer.propose(jax.random.key(self._rng.integers(2**31)), order, pending)

    def _unseen(self, order: Order, questions: list[Question]) -> list[Question]:
        """An audit draws with replacement."""
        if order.is_audit or not questions:
            return questions
        if order.form == "screens":
            seen = self._study.log.screens.seen_keys(order.person)
            return list({q.screen.key: q for q in questions if q.screen.key not in seen}.values())
        is_new = self._request(order, 0).allows(triplets_of(each.screen for each in questions))
        return list(itertools.compress(questions, is_new))

    def _drawn(self, order: Order, focus: Focus, ready: list[Question], count: int) -> list[Question]:
        """Questions that need no model."""
        if count <= 0:
            return []
        if order.is_audit:
            view = self._views.at_hand(focus.owner)
            return self._audit_checks(order, view, count) if view else []
        request, first = self._request(order, count), int(order.anchored)
        taken = question_keys(triplets_of(each.screen for each in ready), order.anchored)
        drawn = fill_request(self._rng, request._replace(seen=np.r_[request.seen, taken]), triplets_of([]))
        drawn[:, first:] = self._rng.permuted(drawn[:, first:], axis=1)
        kind = "triplet" if order.form == "screens" else order.form
        return [Question(Screen(kind, items, first)) for items in drawn]

    def _request(self, order: Order, size: int) -> Request:
        seen = self._study.log.seen("anchored" if order.anchored else "odd_one_out", order.person)
        return Request(
            size, order.anchored, order.askable, question_keys(seen, order.anchored), triplets_of([])
        )

    def _audit_checks(self, order: Order, view: View, count: int) -> list[Question]:
        placed = view.curated.placed
        return audit_checks(self._rng, view.curated.confirmed, order.askable[: len(placed)] & placed, count)

    def _make_thumbnails(self, questions: Sequence[Question]) -> None:
        catalogue = self._study.catalogue
        if catalogue.items.kind == "picture" and catalogue.items.files:
            for item in (item for each in questions for item in each.screen.items):
                with contextlib.suppress(InputError):  # The catalogue drops the item, and says so.
                    catalogue.thumbnail(item, SIDES["card"])

    def _queue(self, person: str, focus: Focus) -> _Queue:
        made_for, queue = self._queues.get(person, (None, _EMPTY))
        return queue if made_for == focus else _EMPTY

    def _promise(self, person: str, focus: Focus) -> list[Question]:
        made_for, questions = self._promised.get(person, (None, []))
        return questions if made_for == focus else []
