"""What a person is asked next, for every front end."""

import collections
from collections.abc import Callable, Collection, Sequence

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from hke_jax.models.strategy import host_rng
from hke_jax.screens.answers import Triplets
from hke_jax.screens.kind import key_of
from hke_jax.screens.kinds.triplet import TRIPLET_KINDS
from hke_jax.storage.ledger import Ledger
from hke_jax.storage.log import Log
from hke_jax.storage.records import EVERYONE, Question
from hke_jax.study.catalogue import Catalogue
from hke_jax.study.curation.audit import Audits
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.curation.curation import Curation
from hke_jax.study.learning.learner import Learner
from hke_jax.study.learning.model import Model
from hke_jax.study.scheduler import pace
from hke_jax.study.scheduler.order import Order, Topic
from hke_jax.study.scheduler.proposing import proposals

_SKIPS_AVOIDED = 5
# The model learns nothing of an unsure item, and would ask about it for ever. It gets a second opinion.
_OPINIONS = 2


class Scheduler:
    """Questions that wait come first, and then new ones that `choose` finds.

    `ask` learns and chooses while its caller waits. The page must not wait, so `Prefetcher` calls `choose`
    ahead of time.
    """

    def __init__(
        self,
        seed: int,
        ledger: Ledger,
        log: Log,
        learner: Learner,
        curation: Curation,
        audits: Audits,
        catalogue: Callable[[], Catalogue],
    ) -> None:
        self._seed, self._ledger, self._log, self._learner = seed, ledger, log, learner
        self._curation, self._audits, self._catalogue = curation, audits, catalogue
        self._handed_out: set[int | None] = set()

    def order(
        self, person: str, topic: Topic, size: int = 1, together: bool = False, pool: Triplets | None = None
    ) -> Order:
        present = self._catalogue().present
        askable = present & ~self._curation.left_out(len(present))
        if topic.within is not None:
            askable &= np.isin(np.arange(len(askable)), list(topic.within))
        return Order(person, topic, size, askable, together and topic.audited is None, pool)

    def ask(self, order: Order) -> list[Question]:
        """An unanswered question is handed out once each time the study is opened, the oldest first."""
        owner = EVERYONE if order.together else order.person
        # An audit is of the labels as they are read.
        model = self._learner.advance(owner) if order.topic.audited is None else self._learner.current(owner)
        order = order._replace(askable=order.askable & model.for_items(len(order.askable)).known)
        questions = [each for each in self.waiting(order) if each.id not in self._handed_out][: order.size]
        if missing := order.size - len(questions):
            people = set(self._log.everybody()) - set(self._log.people.excluded())
            key = jax.random.fold_in(
                jax.random.split(jax.random.key(self._seed))[1], self._log.screen_count()
            )
            new = self.choose(
                key, order._replace(size=missing), owner, model, people if order.together else [owner]
            )
            questions += self._ledger.show(order.person, new)
        self._handed_out.update(each.id for each in questions)
        self._curation.store_identities()
        return questions

    def waiting(self, order: Order) -> list[Question]:
        """The person's unanswered questions that suit the order. An audit's are always drawn afresh."""
        questions = [] if order.topic.audited is not None else self._ledger.waiting(order.person)
        questions = [each for each in questions if each.audit is None and order.wants(each.screen)]
        if order.pool is None or not questions:
            return questions
        allowed = set(TRIPLET_KINDS[order.topic.kinds[0]].keys(order.pool).tolist())
        return [each for each in questions if key_of(each.screen) in allowed]

    def choose(
        self,
        key: PRNGKeyArray,
        order: Order,
        owner: str,
        model: Model,
        people: Collection[str],
        promised: Sequence[Question] = (),
    ) -> list[Question]:
        """New questions by the owner's model, for these people to share.

        They suit those people's pace, and are about other things than they have before them, have lately
        skipped, or are `promised`.
        """

        def curated() -> CuratedTree:
            return self._curation.apply(owner, model).confirmed

        if order.topic.audited is not None:
            return self._audits.draw(host_rng(key), curated(), order.askable, order.topic.kinds, order.size)
        catalogue, ledger, size = self._catalogue(), self._ledger, len(order.askable)
        # Counting skipped screens as pending steers the strategy away from more like them.
        out = *ledger.unanswered(people, model.position.answer), *promised
        pending = [each.screen for each in out] + [
            each.screen for each in ledger.latest(people, "skipped", _SKIPS_AVOIDED)
        ]
        is_new = np.arange(size) >= catalogue.first_newcomer
        if is_new.any():
            is_new &= ~np.isin(np.arange(size), self._log.shown_items(catalogue.first_newcomer))
        return proposals(
            key,
            order._replace(askable=order.askable & ~np.isin(np.arange(size), self._given_up(people))),
            model.for_items(size),
            curated,
            self._log.seen(EVERYONE if order.together else order.person),
            [each for each in pending if order.wants(each)],
            pace.own_clock(catalogue.clock, ledger.latest(people, "given", pace.RECENT)),
            is_new,
        )

    def _given_up(self, people: Collection[str]) -> list[int]:
        """The items of which these people are unsure."""
        unsure, answering = self._ledger.unsure_items(), set(people) - {EVERYONE} or {EVERYONE}
        doubters = collections.Counter(item for person in answering for item in unsure.get(person, ()))
        return [item for item, count in doubters.items() if count >= min(_OPINIONS, len(answering))]
