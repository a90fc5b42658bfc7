"""Handing out ready questions, and keeping their stocks full while the models learn."""

import functools
import itertools
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hke_jax.storage.ledgers import Question
from hke_jax.storage.rows import EVERYONE
from hke_jax.study.learning.background import Background
from hke_jax.study.learning.model import Model
from hke_jax.study.scheduler import repeats
from hke_jax.study.scheduler.proposing import Order
from hke_jax.study.scheduler.unseen import lookalike_checks, random_triplets, unseen
from hke_jax.study.study import Study
from hke_jax.ui.answering.focus import EVERYTHING, Focus, Orders
from hke_jax.ui.answering.stocking import Stock, drawn_audit, stocked
from hke_jax.ui.protocol import Json
from hke_jax.ui.tree.view import View
from hke_jax.ui.tree.views import Views

_READY_EACH = 6
# The least that a shared stock holds, for those who may arrive in the same moment, and the most.
_SHARED_SIZES = 64, 512
# An open page is heard from every second.
_PRESENT_SECONDS = 120
# While each person has a model of their own, the common one is kept when it lacks this many answers.
_COMMON_LAG = 100
# Learning takes every core, so it lets the next screen be sent and drawn first.
_PAINT_SECONDS = 0.08


class _Line(NamedTuple):
    """Those who draw on one stock: one person, or `EVERYONE` who has this focus."""

    person: str
    focus: Focus


class _Promise(NamedTuple):
    """A person's next question, whose pictures the page fetches. `model` chose it, if any did."""

    focus: Focus
    model: Model | None
    questions: list[Question]


class Supply:
    """A question enters the log only when it is shown, so a newer model replaces a stock at no cost.

    The log also decides whether a question is new, in the transaction that shows it. So a question that is
    in two stocks, or is proposed again after a restart, is still asked once.

    Args:
        together: whether everyone draws on the common model's stock, or each on their own model's. By
            default they do for screens, and not for forced triplets.
    """

    def __init__(
        self, study: Study, background: Background, views: Views, orders: Orders, together: bool | None
    ) -> None:
        self._study, self._background, self._views, self._orders = study, background, views, orders
        asks_screens = orders.form(EVERYTHING) == "screens"
        self._together = asks_screens if together is None else together
        self._stocks: dict[_Line, Stock] = {}
        self._heard: dict[str, tuple[_Line, float]] = {}
        self._promised: dict[str, _Promise] = {}
        self._progress: dict[str, Json] = {}
        self._rng = np.random.default_rng([study.seed, study.log.question_count(), study.log.screens.count()])
        self._common_kept_at = 0
        self._kept: Model | None = None
        self._features: tuple[np.ndarray, np.ndarray] | None = None
        background.submit(("start", self), lambda: self._start(self._together and asks_screens))

    def take(self, order: Order, focus: Focus) -> list[Question]:
        """The question whose pictures the page has fetched, or the best that is ready, or else a random one.

        It never waits, and gives none when none are left. It is called in the transaction that shows it.
        """
        line = self._line(order.person, focus)
        if line.person != EVERYONE:
            return self._new(order, line)
        # Someone who is excluded goes over other people's questions, which takes none from them.
        if order.person in self._study.excluded():
            self._promised.pop(order.person, None)
            return self._shared(order) or self._drawn(order._replace(person=EVERYONE), focus, [], 1)
        ledger = self._study.loop.ledger(order.person, order.form)
        is_due = order.form == "screens" and repeats.is_sharing_due(ledger)
        return (self._shared(order) if is_due else []) or self._new(order, line) or self._shared(order)

    def upcoming(self, person: str, focus: Focus) -> list[int]:
        """The items of the next question, which stays the next until this is called again."""
        line, promise = self._line(person, focus), self._promise(person, focus)
        stock = self._stocks.get(line)
        if stock and (promise.model is not stock.model or not promise.questions):
            if line.person == EVERYONE and person in self._study.excluded():
                return []
            if claimed := list(itertools.islice(stock.claims(person), 1)):
                promise = self._promised[person] = _Promise(focus, stock.model, claimed)
        return [item for each in promise.questions for item in each.screen.items]

    def is_stocked(self, person: str, focus: Focus) -> bool:
        return self._line(person, focus) in self._stocks

    def view(self, person: str) -> View | None:
        """The newest tree of the model that last chose the person's questions."""
        stock = self._stocks.get(self._last_line(person))
        return self._views.at_hand(EVERYONE if stock is None else stock.owner)

    def progress(self, person: str) -> Json | None:
        """As it was last counted."""
        return self._progress.get(self._last_line(person).person) or self._progress.get(EVERYONE)

    def forget(self, person: str) -> None:
        line, _ = self._heard.pop(person, (None, None))
        if line and line.person == person:
            self._stocks.pop(line, None)
        self._promised.pop(person, None)

    def restock(self, person: str, focus: Focus) -> None:
        """Learning may take a minute when it compiles, so a stock that runs low does not wait for it."""
        line, before = self._line(person, focus), self._last_line(person)
        self._heard[person] = line, time.monotonic()
        if before not in (line, _Line(EVERYONE, EVERYTHING)) and not self._people(before):
            self._stocks.pop(before, None)
        self._background.submit(("learn", self, line), functools.partial(self._learn, line), _PAINT_SECONDS)
        if self._is_low(line):
            self._background.submit_reading(("refill", self, line), functools.partial(self._refill, line))

    def _new(self, order: Order, line: _Line) -> list[Question]:
        """One that nobody in the line has seen. The one after it is promised."""
        person, order = order.person, order._replace(person=line.person)
        stock = self._stocks.get(line)
        offered = itertools.chain(
            self._promise(person, line.focus).questions, stock.claims(person) if stock else ()
        )
        ready = list(itertools.islice(unseen(self._study.log, order, offered), 2))
        model = stock.model if stock is not None and len(ready) == 2 else None
        ready += self._drawn(order, line.focus, ready, 2 - len(ready))
        self._promised[person] = _Promise(line.focus, model, ready[1:])
        return ready[:1]

    def _shared(self, order: Order) -> list[Question]:
        ledger = self._study.loop.ledger(order.person, order.form)
        theirs = ledger.answered_by_others(self._study.excluded(), repeats.SHARED_AMONG)
        new = list(unseen(self._study.log, order, theirs))
        return [repeats.turned(new[self._rng.integers(len(new))])] if new else []

    def _start(self, is_expected: bool) -> None:
        """The first model may take half a minute to compile, and the features stand in until then."""
        self._study.log.screens.seen_keys(EVERYONE)  # What `take` reads in its transaction is not kept.
        catalogue = self._study.catalogue
        items, inputs = catalogue.inputs(wait=False)
        if inputs.features is not None and len(items) == catalogue.present.sum():
            self._features = items, inputs.features
        if is_expected:
            self._open(_Line(EVERYONE, EVERYTHING), EVERYONE)
        # Reading a blank model may compile, which two threads should not both do.
        if (kept := self._study.learner.kept(EVERYONE, wait=False)).has_evidence:
            self._kept = kept

    def _open(self, line: _Line, owner: str) -> None:
        """The first stock is of the model as it was kept, which is at hand long before the next one."""
        if line not in self._stocks and not line.focus.audit:
            model = self._study.learner.kept(owner, wait=False)
            self._stocks[line] = self._stocked(line, owner, model, None)

    def _learn(self, line: _Line) -> None:
        study, told = self._study, self._study.log.transcript(EVERYONE)
        study.rescan()
        # While one person answers, the common model is theirs, and it knows their statements too.
        usual_owner = EVERYONE if set(told.names) <= {line.person} else line.person
        owner = line.focus.owner if line.focus.audit else usual_owner
        self._open(line, owner)
        model = self._background.publish(owner, study.learner.advance(owner, wait=False))
        view, stock = self._views.of(owner, model), self._stocks.get(line)
        self._progress[line.person] = view.progress
        if stock is None or view is not stock.view:
            self._stocks[line] = self._stocked(line, owner, model, view)
        study.curation.store_identities()
        if told.size >= self._common_kept_at + _COMMON_LAG:
            self._common_kept_at = told.size
            study.learner.advance(EVERYONE, wait=False)

    def _refill(self, line: _Line) -> None:
        """By the stock's own model. Until a line has one, the common model stands in."""
        stock, common = self._stocks.get(line), self._background.learned.get(EVERYONE, self._kept)
        if not self._is_low(line):
            return
        promised = [q for person in self._people(line) for q in self._promise(person, line.focus).questions]
        if stock is not None:
            fresh = self._stocked(line, stock.owner, stock.model, stock.view, promised)
        elif common and not line.focus.audit:
            fresh = self._stocked(line, EVERYONE, common, None)
        else:
            return
        if self._stocks.get(line) is stock:
            self._stocks[line] = fresh

    def _stocked(
        self, line: _Line, owner: str, model: Model, view: View | None, promised: Sequence[Question] = ()
    ) -> Stock:
        order = self._orders.order(line.person, line.focus, self._size(line))
        people = [line.person]
        if line.person == EVERYONE:
            people = sorted(set(self._people()) - set(self._study.excluded()))
        return stocked(self._study, self._rng, order, people, owner, model, view, promised)

    def _size(self, line: _Line) -> int:
        """A power of two for a shared stock, since a strategy may compile for each size."""
        if line.person != EVERYONE:
            return _READY_EACH
        least, most = _SHARED_SIZES
        return min(max(1 << (_READY_EACH * len(self._people(line))).bit_length(), least), most)

    def _is_low(self, line: _Line) -> bool:
        return len(self._stocks.get(line, ())) < self._size(line) / 2

    def _people(self, line: _Line | None = None) -> list[str]:
        """Those who are answering now; with `line`, in that one."""
        since = time.monotonic() - _PRESENT_SECONDS
        heard = self._heard.copy().items()
        return [person for person, (their_line, last) in heard if last > since and line in (None, their_line)]

    def _drawn(self, order: Order, focus: Focus, ready: list[Question], count: int) -> list[Question]:
        """Questions that need no model."""
        if count <= 0:
            return []
        order = order._replace(size=count)
        if order.is_audit:
            return drawn_audit(self._rng, order, self._views.at_hand(focus.owner))
        log, features = self._study.log, self._features
        if features and order.form == "screens" and not self._stocks:
            checks = itertools.chain(ready, lookalike_checks(self._rng, order, *features))
            new = list(itertools.islice(unseen(log, order, checks), len(ready), len(ready) + count))
            if len(new) == count:
                return new
        return random_triplets(self._rng, log, order, ready)

    def _line(self, person: str, focus: Focus) -> _Line:
        return _Line(EVERYONE if self._together and not focus.audit else person, focus)

    def _last_line(self, person: str) -> _Line:
        return self._heard.get(person, (self._line(person, EVERYTHING), None))[0]

    def _promise(self, person: str, focus: Focus) -> _Promise:
        promise = self._promised.get(person)
        return promise if promise and promise.focus == focus else _Promise(focus, None, [])
