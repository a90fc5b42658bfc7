"""Handing out questions and screens, and matching answers to those that are out."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence

import jax
import numpy as np
from jaxtyping import Bool, Int, PRNGKeyArray

from hke_jax.data.answers import Kind, Triplets, is_anchored, question_keys
from hke_jax.data.screens import Screen
from hke_jax.hierarchy.tree import Tree
from hke_jax.storage.database import Database
from hke_jax.storage.log import Log, Question
from hke_jax.storage.rows import EVERYONE, Source
from hke_jax.study.model import Model
from hke_jax.study.screening import Order, choose_screens

Askable = Bool[np.ndarray, " items"]

# A question's key is folded from the number of questions, which never comes to this.
_SCREEN_STREAM = 2**32 - 1


class Asking:
    """What is unanswered is handed out once each time the study is opened. One thread asks at a time."""

    def __init__(self, database: Database, log: Log, key: PRNGKeyArray) -> None:
        self._database, self._log, self._key = database, log, key
        self._questions_out: set[int] = set()
        self._screens_out: set[int] = set()

    def questions(
        self, model: Model, count: int, name: str, kind: Kind, askable: Askable, pool: Triplets | None
    ) -> Triplets:
        log, anchored = self._log, is_anchored(kind)
        pending = [q for q in log.open_questions(kind, name) if askable[list(q.items)].all()]
        questions = [question for question in pending if question.id not in self._questions_out]
        if pool is not None and questions:
            pooled = np.isin(question_keys(_items_of(questions), anchored), question_keys(pool, anchored))
            questions = list(itertools.compress(questions, pooled))
        questions = questions[:count]
        if missing := count - len(questions):
            key = jax.random.fold_in(self._key, log.question_count())
            new = model.questions(
                key, missing, anchored, askable, log.seen(kind, name), _items_of(pending), pool
            )
            questions += log.add_questions(new, kind, name, model.predict(new, anchored, quick=True))
        self._questions_out.update(question.id for question in questions)
        return _items_of(questions)

    def screens(
        self,
        model: Model,
        count: int,
        name: str,
        kinds: tuple[str, ...],
        askable: Askable,
        tree: Callable[[], Tree],
    ) -> list[Screen]:
        log = self._log.screens
        pending = [each for each in log.open_screens(name) if model.known[list(each.screen.items)].all()]
        seen = self._log.seen("odd_one_out", name), log.seen_keys(name)
        order = Order(count, kinds, askable, *seen, [each.screen for each in pending])
        out = [each for each in pending if each.id not in self._screens_out and order.shows(each.screen)][
            :count
        ]
        if missing := count - len(out):
            key = jax.random.fold_in(jax.random.fold_in(self._key, _SCREEN_STREAM), log.count())
            out += log.add_screens(choose_screens(key, model, order._replace(size=missing), tree), name)
        self._screens_out.update(each.id for each in out)
        return [each.screen for each in out]

    def record_answers(
        self, questions: Triplets, choices: Int[np.ndarray, " rows"], name: str, kind: Kind, source: Source
    ) -> None:
        anchored = is_anchored(kind)
        with self._database.transaction():
            waiting = self._log.open_questions(kind, EVERYONE) + self._log.open_questions(kind, name)
            keys = question_keys(_items_of(waiting), anchored)
            ids = _matched(
                zip(keys, (q.id for q in waiting), strict=True), question_keys(questions, anchored)
            )
            self._log.add_answers(questions, choices, kind, name, source, ids)

    def record_screens(
        self, screens: Sequence[Screen], odd: Sequence[Sequence[int]], name: str, source: Source
    ) -> None:
        log = self._log.screens
        with self._database.transaction():
            waiting = [each for owner in dict.fromkeys([EVERYONE, name]) for each in log.open_screens(owner)]
            ids = _matched(((each.screen.key, each.id) for each in waiting), (each.key for each in screens))
            log.add_answers(screens, odd, name, source, ids)


def _matched(waiting: Iterable[tuple[Hashable, int]], keys: Iterable[Hashable]) -> list[int | None]:
    """For each key, the id of what waits under it. An id is good for one answer."""
    id_of_key = dict(waiting)
    return [id_of_key.pop(key, None) for key in keys]


def _items_of(questions: list[Question]) -> Triplets:
    return np.array([question.items for question in questions], int).reshape(-1, 3)
