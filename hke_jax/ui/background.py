"""All the work that may wait for a model, on a thread of its own."""

import functools
import logging
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from hke_jax.errors import InputError
from hke_jax.study.model import Model
from hke_jax.study.study import Study

_log = logging.getLogger("hke_jax")


class Learned(NamedTuple):
    """A model whose tree, embedding and status cost nothing to read, and the last answers that it knows."""

    model: Model
    last_answers: tuple[int, int]


class Background:
    """Jobs run in turn, so nobody's model starves. `trouble` says why the last one failed, if it did."""

    def __init__(self, study: Study) -> None:
        self.learned: dict[str, Learned] = {}
        self.trouble: str | None = None
        self._study = study
        self._executor = ThreadPoolExecutor(1, "hke-learning")
        self._lock = threading.Lock()
        self._waiting: set[Hashable] = set()
        self._reported: set[str] = set()
        self._closed = False

    def submit(self, key: Hashable, job: Callable[[], object]) -> None:
        """Does nothing if a job of this key is waiting already."""
        with self._lock:
            if key not in self._waiting and not self._closed:
                self._waiting.add(key)
                self._executor.submit(self._run, key, job)

    def latest(self, owner: str) -> Learned | None:
        """Returns at once with what is there, and has it brought up to date."""
        self.submit(("learn", owner), functools.partial(self.learn, owner))
        return self.learned.get(owner)

    def learn(self, owner: str) -> Model:
        """For jobs alone: it waits."""
        last_answers = self._study.log.last_answers(owner)
        model = self._study.model(owner, wait=False)
        _ = model.tree, model.embeddings, model.status
        self.learned[owner] = Learned(model, last_answers)
        return model

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._executor.shutdown(cancel_futures=True)

    def _run(self, key: Hashable, job: Callable[[], object]) -> None:
        with self._lock:
            self._waiting.remove(key)
        try:
            job()
            self.trouble = None
        except Exception as error:  # Whatever fails, people can go on with random questions.
            is_mistake = isinstance(error, InputError)
            trouble = str(error) if is_mistake else repr(error)
            if trouble not in self._reported and not self._closed:
                self._reported.add(trouble)
                _log.warning(
                    "The model cannot learn; answers are still saved. %s", trouble, exc_info=not is_mistake
                )
            self.trouble = trouble
