"""Choosing questions ahead of time, so that a person who is answering never waits for a model."""

import dataclasses
import functools
import itertools
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np

from hke_jax.screens.kind import key_of
from hke_jax.storage.records import EVERYONE, Question
from hke_jax.study.learning.background import Background
from hke_jax.study.learning.model import Model
from hke_jax.study.scheduler import repeats
from hke_jax.study.scheduler.order import Order, Topic
from hke_jax.study.scheduler.proposing import unseen
from hke_jax.study.scheduler.refreshing import Said
from hke_jax.study.scheduler.stand_ins import lookalike_checks, random_screens, short_sorts
from hke_jax.study.study import Study

_READY_EACH = 6
# The least that a shared queue holds, for those who may arrive in the same moment, and the most.
_SHARED_SIZES = 64, 512
# An open page is heard from every second.
_PRESENT_SECONDS = 120
# While each person has a model of their own, the common one is kept when it lacks this many answers.
_COMMON_LAG = 100
# Learning takes every core, so it lets the next screen be sent and drawn first.
_PAINT_SECONDS = 0.08
# The items among which a stand-in finds lookalikes, while its person waits.
_MOST_COMPARED = 20_000


class _Audience(NamedTuple):
    """Those who draw on one queue: one person, or `EVERYONE` who has this topic."""

    person: str
    topic: Topic


@dataclasses.dataclass
class _Queue:
    """What the owner's model proposed and nobody has taken, best first. Threads may share it.

    Attributes:
        statement: the last one when it was filled; None if the model had not learned all that came before.
        unsure: by person, the items that they are not asked about again.
    """

    owner: str
    model: Model
    statement: int | None
    questions: list[Question]
    unsure: Mapping[str, set[int]]
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)

    def taken_by(self, person: str) -> Iterator[Question]:
        """Each leaves the queue as it is drawn."""
        unsure = self.unsure.get(person, set())
        while True:
            with self.lock:
                found = next((each for each in self.questions if unsure.isdisjoint(each.screen.items)), None)
                if found is None:
                    return
                self.questions.remove(found)
            yield found


class _Promise(NamedTuple):
    """A person's next question, whose pictures the page fetches. `model` chose it, if any did."""

    topic: Topic
    model: Model | None
    questions: list[Question]


class Prefetcher:
    """A question enters the ledger only when it is shown, so a newer model replaces a queue at no cost.

    The ledger also decides whether a question is new, in the transaction that shows it. So a question that
    is in two queues, or is proposed again after a restart, is still asked once.

    Args:
        usual: the topic that people are expected to start with.
        together: whether everyone draws on the common model's queue, or each on their own model's.
        most_repeats: how many of their own questions each person is asked again.
        prepare: gets each queue's owner, model and questions in the background, before any is taken.
    """

    def __init__(
        self,
        study: Study,
        background: Background,
        usual: Topic,
        together: bool,
        most_repeats: int,
        prepare: Callable[[str, Model, Sequence[Question]], None],
    ) -> None:
        self._study, self._background, self._prepare = study, background, prepare
        self._usual, self._together, self._most_repeats = usual, together, most_repeats
        self._queues: dict[_Audience, _Queue] = {}
        self._heard: dict[str, tuple[_Audience, float]] = {}
        self._promised: dict[str, _Promise] = {}
        self._rng = np.random.default_rng([study.seed, study.log.screen_count()])
        self._common_kept_at = 0
        self._kept: Model | None = None
        self._features: tuple[np.ndarray, np.ndarray] | None = None
        background.submit(("start", self), self._start)

    def next(self, order: Order) -> Question | None:
        """The person's newest question that waits, or else a new one. None only when none are left.

        It never waits for a model, and is called in the transaction of the reply before it.
        """
        waiting = self._study.scheduler.waiting(order)[::-1]
        return next(iter(waiting or self._study.ledger.show(order.person, self._due(order))), None)

    def upcoming(self, person: str, topic: Topic) -> list[int]:
        """The items of the next question, which stays the next until this is called again."""
        audience, promise = self._audience(person, topic), self._promise(person, topic)
        queue = self._queues.get(audience)
        if queue and (promise.model is not queue.model or not promise.questions):
            if audience.person == EVERYONE and person in self._study.excluded():
                return []
            if taken := list(itertools.islice(queue.taken_by(person), 1)):
                promise = self._promised[person] = _Promise(topic, queue.model, taken)
        return [item for each in promise.questions for item in each.screen.items]

    def is_ready(self, person: str, topic: Topic) -> bool:
        """Whether a model is choosing."""
        return self._audience(person, topic) in self._queues

    def owner(self, person: str) -> str:
        """Whose model last chose the person's questions."""
        queue = self._queues.get(self._last_audience(person))
        return EVERYONE if queue is None else queue.owner

    def refill(self, person: str, topic: Topic) -> None:
        """Learning may take a minute when it compiles, so a queue that runs low does not wait for it."""
        audience, before = self._audience(person, topic), self._last_audience(person)
        self._heard[person] = audience, time.monotonic()
        if before not in (audience, _Audience(EVERYONE, self._usual)) and not self._people(before):
            self._queues.pop(before, None)
        self._background.submit(
            ("learn", self, audience), functools.partial(self._learn, audience), _PAINT_SECONDS
        )
        if self._is_low(audience):
            self._background.submit_reading(
                ("top up", self, audience), functools.partial(self._top_up, audience)
            )

    def _due(self, order: Order) -> list[Question]:
        study, person, audience = self._study, order.person, self._audience(order.person, order.topic)
        tally = study.ledger.tally(person, order.topic.kinds)
        if repeats.is_repeat_due(tally, self._most_repeats):
            model = self._background.labelled.get(self.owner(person))
            tree = model.for_items(len(order.askable)).tree if model else None
            if repeated := repeats.own_repeat(study.ledger, order, tree, self._said(person)):
                return repeated
        if audience.person != EVERYONE:
            return self._new(order, audience)

        def shared() -> list[Question]:
            others = set(study.log.everybody()) - {person, *study.excluded()}
            return repeats.shared_repeat(self._rng, study.ledger, order, others, self._seen(person))

        # Someone who is excluded goes over other people's questions, which takes none from them.
        if person in study.excluded():
            self._promised.pop(person, None)
            return shared() or self._stand_ins(order, self._seen(EVERYONE))
        is_due = not order.topic.is_forced and repeats.is_sharing_due(
            tally, study.ledger.shared_count(person)
        )
        return (shared() if is_due else []) or self._new(order, audience) or shared()

    def _new(self, order: Order, audience: _Audience) -> list[Question]:
        """One that nobody in the audience has seen. The one after it is promised."""
        person, queue, seen = order.person, self._queues.get(audience), self._seen(audience.person)
        said = self._said(person)
        ready: list[tuple[Question, Model | None]] = []
        promise = self._promise(person, order.topic)
        queued = ((each, queue.model) for each in queue.taken_by(person)) if queue else ()
        promised = ((each, promise.model or (queue.model if queue else None)) for each in promise.questions)
        for chosen, model in itertools.chain(promised, queued):
            each = said.trimmed(chosen, model)
            if each and order.can_show(each.screen) and key_of(each.screen) not in seen:
                seen.add(key_of(each.screen))
                if len(ready := [*ready, (each, model)]) == 2:
                    break
        labelled = said.labelled_since(queue.model) if queue else []
        labelled += [item for each, _ in ready if each.screen.kind == "sort" for item in each.screen.items]
        is_labelled = np.isin(np.arange(len(order.askable)), labelled)
        rest = order._replace(size=2 - len(ready), askable=order.askable & ~is_labelled)
        ready += [(each, None) for each in self._stand_ins(rest, seen)]
        if not ready and "triplet" in order.topic.kinds:  # The last sorts have labelled nearly every item.
            ready = [(each, None) for each in self._stand_ins(order, seen)]
        self._promised.pop(person, None)
        for each, model in ready[1:]:
            self._promised[person] = _Promise(order.topic, model, [each])
        return [said.with_new_offers(*each) for each in ready[:1]]

    def _stand_ins(self, order: Order, seen: set[int]) -> list[Question]:
        if not order.size:
            return []
        screens = random_screens(self._rng, order, seen, self._study.catalogue.clock)
        if self._features and "check" in order.topic.kinds and not self._queues:
            screens = itertools.chain(lookalike_checks(self._rng, order, *self._features), screens)
        elif "sort" in order.topic.kinds and not self._queues and self._study.catalogue.spec:
            labelled = self._study.log.transcript(EVERYONE).labels["item"]
            screens = itertools.chain(short_sorts(self._rng, order, labelled), screens)
        return list(map(Question, itertools.islice(unseen(order, seen, screens), order.size)))

    def _start(self) -> None:
        """The first model may take a while to compile, and the features stand in until then."""
        catalogue = self._study.catalogue
        items, inputs = catalogue.inputs(wait=False)
        if inputs.features is not None and len(items) == catalogue.present.sum():
            step = math.ceil(len(items) / _MOST_COMPARED)
            self._features = items[::step], np.ascontiguousarray(inputs.features[::step])
        if self._together and not self._usual.is_forced:
            self._open(_Audience(EVERYONE, self._usual), EVERYONE)
        # Reading a blank model may compile, which two threads should not both do.
        if (kept := self._study.learner.kept(EVERYONE, wait=False)).has_evidence:
            self._kept = kept

    def _open(self, audience: _Audience, owner: str) -> None:
        """The first queue is of the model as it was kept, which is at hand long before the next one."""
        if audience not in self._queues:
            self._queues[audience] = self._filled(
                audience, owner, self._study.learner.kept(owner, wait=False)
            )

    def _learn(self, audience: _Audience) -> None:
        study, told = self._study, self._study.log.transcript(EVERYONE)
        study.rescan()
        # While one person answers, the common model is theirs, and it knows their statements too.
        owner = EVERYONE if set(told.names) <= {audience.person} else audience.person
        self._open(audience, owner)
        model = self._background.publish(owner, study.learner.advance(owner, wait=False))
        queue, statement = self._queues.get(audience), study.curation.statements.last()
        if queue is None or (queue.model, queue.statement) != (model, statement):
            self._queues[audience] = self._filled(audience, owner, model, statement)
        if not self._background.is_large:  # A large tree is stored only when it is labelled anew.
            study.curation.store_identities()
        self._background.adapt_if_due(owner, model)
        if told.size >= self._common_kept_at + _COMMON_LAG:
            self._common_kept_at = told.size
            study.learner.advance(EVERYONE, wait=False)

    def _top_up(self, audience: _Audience) -> None:
        """By the queue's own model. Until an audience has one, the common model stands in."""
        queue, common = self._queues.get(audience), self._background.learned.get(EVERYONE, self._kept)
        if not self._is_low(audience):
            return
        promised = [
            q for person in self._people(audience) for q in self._promise(person, audience.topic).questions
        ]
        if queue is not None:
            fresh = self._filled(audience, queue.owner, queue.model, queue.statement, promised)
        elif common:
            fresh = self._filled(audience, EVERYONE, common)
        else:
            return
        if self._queues.get(audience) is queue:
            self._queues[audience] = fresh

    def _filled(
        self,
        audience: _Audience,
        owner: str,
        model: Model,
        statement: int | None = None,
        promised: Sequence[Question] = (),
    ) -> _Queue:
        study, (person, topic) = self._study, audience
        people = set(self._people()) - set(study.excluded()) if person == EVERYONE else {person}
        order = study.scheduler.order(person, topic, self._size(audience), together=person == EVERYONE)
        key = jax.random.key(self._rng.integers(2**31))
        questions = study.scheduler.choose(key, order, owner, model, people, promised)
        self._prepare(owner, model, questions)
        return _Queue(owner, model, statement, questions, study.ledger.unsure_items())

    def _size(self, audience: _Audience) -> int:
        """A power of two for a shared queue, since a strategy may compile for each size."""
        if audience.person != EVERYONE:
            return _READY_EACH
        least, most = _SHARED_SIZES
        return min(max(1 << (_READY_EACH * len(self._people(audience))).bit_length(), least), most)

    def _is_low(self, audience: _Audience) -> bool:
        queue = self._queues.get(audience)
        return queue is None or len(queue.questions) < self._size(audience) / 2

    def _people(self, audience: _Audience | None = None) -> list[str]:
        """Those who are answering now; with `audience`, in that one."""
        since, heard = time.monotonic() - _PRESENT_SECONDS, self._heard.copy().items()
        return [person for person, (theirs, last) in heard if last > since and audience in (None, theirs)]

    def _said(self, person: str) -> Said:
        return Said(self._study.log.transcript(person), self._study.ledger.unsure_items().get(person, ()))

    def _seen(self, person: str) -> set[int]:
        return set(self._study.log.seen(person).tolist())

    def _audience(self, person: str, topic: Topic) -> _Audience:
        return _Audience(EVERYONE if self._together else person, topic)

    def _last_audience(self, person: str) -> _Audience:
        return self._heard.get(person, (self._audience(person, self._usual), None))[0]

    def _promise(self, person: str, topic: Topic) -> _Promise:
        promise = self._promised.get(person)
        return promise if promise and promise.topic == topic else _Promise(topic, None, [])
