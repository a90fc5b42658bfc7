"""All the work that may wait for a model, on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor

from hke_jax.errors import InputError
from hke_jax.strategies.progress import listening
from hke_jax.study.model import Model
from hke_jax.study.study import Study

_log = logging.getLogger("hke_jax")


class _UnwantedError(Exception):
    """Ends an update for which nobody waits any more."""


class Background:
    """Jobs run in turn, so nobody's model starves. `trouble` says why the last one failed, if it did.

    `learned` holds each owner's latest model, whose tree, embedding and status cost nothing to read.
    """

    def __init__(self, study: Study) -> None:
        self.learned: dict[str, Model] = {}
        self.trouble: str | None = None
        self._study = study
        self._executor = ThreadPoolExecutor(1, "hke-learning")
        self._lock = threading.Lock()
        self._waiting: set[Hashable] = set()
        self._reported: set[str] = set()
        self._closed = False

    def submit(self, key: Hashable, job: Callable[[], object], delay: float = 0.0) -> None:
        """It starts after at least `delay` seconds, unless a job of this key is waiting already."""
        with self._lock:
            if key not in self._waiting and not self._closed:
                self._waiting.add(key)
                self._executor.submit(self._run, key, job, time.monotonic() + delay)

    def latest(self, owner: str) -> Model | None:
        """Returns at once with what is there, and has it brought up to date."""
        self.submit(
            ("learn", owner), lambda: self.publish(owner, self._study.learner.current(owner, wait=False))
        )
        return self.learned.get(owner)

    def is_behind(self, owner: str) -> bool:
        return owner not in self.learned or self.learned[owner].position[:2] < self._study.log.last_answers(
            owner
        )

    def publish(self, owner: str, model: Model) -> Model:
        """For jobs alone: it waits."""
        _ = model.tree, model.embeddings, model.status
        self.learned[owner] = model
        return model

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._executor.shutdown(cancel_futures=True)

    def _stop_if_closed(self, learned: int, answers: int) -> None:
        if self._closed:
            raise _UnwantedError

    def _run(self, key: Hashable, job: Callable[[], object], due: float) -> None:
        time.sleep(max(due - time.monotonic(), 0))
        with self._lock:
            self._waiting.remove(key)
        try:
            with listening(self._stop_if_closed):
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
