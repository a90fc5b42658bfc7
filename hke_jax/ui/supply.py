"""Each person's queue of ready questions."""

import contextlib
import functools
import itertools
from typing import NamedTuple

import jax
import numpy as np

from hke_jax.data.answers import Kind, question_keys
from hke_jax.errors import InputError
from hke_jax.storage.ledgers import Question, forced_screen
from hke_jax.storage.rows import EVERYONE
from hke_jax.strategies.base import Request
from hke_jax.strategies.sampling import fill_request
from hke_jax.study.model import Model
from hke_jax.study.proposing import Order, triplets_of
from hke_jax.study.study import Study
from hke_jax.ui.background import Background
from hke_jax.ui.media import SIDES

_READY = 6
_RUNNING_LOW = 2
_SKIPS_AVOIDED = 5
# While each person has a model of their own, the common one is kept when it lacks this many answers.
_COMMON_LAG = 100


class _Queue(NamedTuple):
    """The questions that `model` proposed and nobody has shown; one drawn at random has no forecast."""

    model: Model | None = None
    questions: tuple[Question, ...] = ()


class Supply:
    """A question enters the log only when it is shown, so a newer model replaces a queue at no cost.

    Queues are replaced whole, and need no lock: a question that is in one twice is still asked once.
    """

    def __init__(self, study: Study, background: Background, kind: Kind, together: bool) -> None:
        self._study, self._background, self._kind, self._together = study, background, kind, together
        self._queues: dict[str, _Queue] = {}
        self._rng = np.random.default_rng([study.seed, study.log.question_count()])
        self._common_kept_at = 0

    def order(self, person: str, size: int = 1) -> Order:
        return Order(person, self._kind, size, self._study.askable())

    def take(self, order: Order) -> list[Question]:
        """The best question that is ready, or else a random one; none when none are left. Never waits."""
        seen = question_keys(self._study.log.seen(self._kind, order.person), order.anchored)
        queue = self._queue(order.person)
        # One to show now, and one to prefetch.
        request = Request(2, order.anchored, order.askable, seen, triplets_of([]))
        ready = [each for each in queue.questions if order.can_ask(each.screen)]
        ready = list(itertools.compress(ready, request.allows(triplets_of(each.screen for each in ready))))
        drawn = fill_request(self._rng, request, triplets_of(each.screen for each in ready))[len(ready) :]
        drawn[:, int(order.anchored) :] = self._rng.permuted(drawn[:, int(order.anchored) :], axis=1)
        ready += [Question(forced_screen(self._kind, items)) for items in drawn.tolist()]
        if self._queue(order.person) is queue:
            self._queues[order.person] = queue._replace(questions=tuple(ready[1:]))
        return ready[:1]

    def upcoming(self, person: str) -> list[int]:
        """The items that are likely to be shown next."""
        return [item for each in self._queue(person).questions[:1] for item in each.screen.items]

    def model(self, person: str) -> Model | None:
        """The one that last chose the person's questions."""
        return self._queue(person).model

    def restock(self, person: str) -> None:
        self._background.submit(("restock", person), functools.partial(self._restock, person))

    def _restock(self, person: str) -> None:
        study, told = self._study, self._study.log.transcript(EVERYONE)
        study.rescan()
        # While one person answers, the common model is theirs, and it knows their statements too.
        owner = EVERYONE if self._together or set(told.names) <= {person} else person
        model = self._background.publish(owner, study.learner.advance(owner, wait=False))
        queue = self._queue(person)
        if (
            model is not queue.model
            or sum(each.forecast is not None for each in queue.questions) <= _RUNNING_LOW
        ):
            self._queues[person] = _Queue(model, self._proposed(person, owner, model))
        study.curation.store_identities()
        if told.size >= self._common_kept_at + _COMMON_LAG:
            self._common_kept_at = told.size
            study.learner.advance(EVERYONE, wait=False)

    def _proposed(self, person: str, owner: str, model: Model) -> tuple[Question, ...]:
        study, order = self._study, self.order(person, _READY)
        # Counting skipped questions as pending steers the strategy away from more of their kind.
        pending = study.loop.waiting(order) + study.loop.ledger(person, self._kind).skipped(_SKIPS_AVOIDED)
        questions = study.proposer(owner, model).propose(
            jax.random.key(self._rng.integers(2**31)), order, pending
        )
        if study.catalogue.items.kind == "picture" and study.catalogue.items.files:
            for item in triplets_of(each.screen for each in questions[:1]).ravel().tolist():
                with contextlib.suppress(InputError):  # The catalogue drops the item, and says so.
                    study.catalogue.thumbnail(item, SIDES["card"])
        return tuple(questions)

    def _queue(self, person: str) -> _Queue:
        return self._queues.setdefault(person, _Queue())
