"""Each person's queue of ready questions."""

import contextlib
import dataclasses
import functools
import threading
from typing import NamedTuple

import jax
import numpy as np

from hke_jax.data.answers import Kind, Triplets, is_anchored, question_keys
from hke_jax.errors import InputError
from hke_jax.hierarchy.draft import Mask
from hke_jax.storage.replies import Replies
from hke_jax.storage.rows import EVERYONE
from hke_jax.strategies.base import Request
from hke_jax.strategies.sampling import fill_request
from hke_jax.study.model import Model
from hke_jax.study.study import Study
from hke_jax.ui.background import Background
from hke_jax.ui.media import SIDES

_READY = 6
_RUNNING_LOW = 2
_SKIPS_AVOIDED = 5
_NO_QUESTIONS = np.zeros((0, 3), int)


class Proposal(NamedTuple):
    """`forecast` is the model's, and None for a question drawn at random."""

    items: list[int]
    forecast: list[float] | None


@dataclasses.dataclass
class _Queue:
    model: Model | None = None
    proposals: list[Proposal] = dataclasses.field(default_factory=list)


class Supply:
    """A question enters the log only when it is shown, so a newer model replaces a queue at no cost."""

    def __init__(self, study: Study, background: Background, kind: Kind, together: bool) -> None:
        self._study, self._background, self._kind, self._together = study, background, kind, together
        self._anchored = is_anchored(kind)
        self._queues: dict[str, _Queue] = {}
        self._lock = threading.Lock()
        self._rng = np.random.default_rng([study.seed, study.log.question_count()])

    def request(self, person: str) -> Request:
        """What the person may be asked: one question to show now, and one to prefetch."""
        seen = question_keys(self._study.log.seen(self._kind, person), self._anchored)
        return Request(2, self._anchored, self._askable(), seen, _NO_QUESTIONS)

    def take(self, person: str, request: Request) -> Proposal | None:
        """The best question that is ready, or else a random one; None when none are left. Never waits."""
        with self._lock:
            queue = self._queue(person)
            allowed = request.allows(_items_of(queue.proposals))
            ready = [
                proposal for proposal, is_allowed in zip(queue.proposals, allowed, strict=True) if is_allowed
            ]
            drawn = fill_request(self._rng, request, _items_of(ready))[len(ready) :]
            drawn[:, int(self._anchored) :] = self._rng.permuted(drawn[:, int(self._anchored) :], axis=1)
            ready += [Proposal(items, None) for items in drawn.tolist()]
            queue.proposals = ready[1:]
            return ready[0] if ready else None

    def upcoming(self, person: str) -> list[int]:
        """The items that are likely to be shown next."""
        return _items_of(self._queue(person).proposals[:1]).ravel().tolist()

    def model(self, person: str) -> Model | None:
        """The one that last chose the person's questions."""
        return self._queue(person).model

    def restock(self, person: str) -> None:
        self._background.submit(("restock", person), functools.partial(self._restock, person))

    def _restock(self, person: str) -> None:
        study, queue = self._study, self._queue(person)
        # While one person answers, the common model is theirs, and it knows their corrections too.
        is_alone = set(study.log.transcript(EVERYONE).names) <= {person}
        owner = EVERYONE if self._together or is_alone else person
        model = self._background.learn(owner)
        if model is queue.model and sum(each.forecast is not None for each in queue.proposals) > _RUNNING_LOW:
            return
        # Counting skipped questions as pending steers the strategy away from more of their kind.
        avoided = Replies(study.database, person, self._kind).skipped(_SKIPS_AVOIDED)
        pending = [question.items for question in study.log.open_questions(self._kind, person) + avoided]
        questions = model.questions(
            jax.random.key(self._rng.integers(2**31)),
            _READY,
            self._anchored,
            self._askable() & model.known,
            study.log.seen(self._kind, person),
            np.array(pending, int).reshape(-1, 3),
        )
        forecasts = model.predict(questions, self._anchored, quick=True)
        if study.catalogue.items.kind == "picture" and study.catalogue.items.files:
            for item in questions[:1].ravel().tolist():
                with contextlib.suppress(InputError):  # The catalogue drops the item, and says so.
                    study.catalogue.thumbnail(item, SIDES["card"])
        with self._lock:
            queue.model = model
            queue.proposals = list(map(Proposal, questions.tolist(), forecasts.tolist()))

    def _queue(self, person: str) -> _Queue:
        return self._queues.setdefault(person, _Queue())

    def _askable(self) -> Mask:
        return self._study.catalogue.present & ~self._study.curation.left_out()


def _items_of(proposals: list[Proposal]) -> Triplets:
    return np.array([proposal.items for proposal in proposals], int).reshape(-1, 3)
