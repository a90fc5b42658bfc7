"""All the work that may wait for a model, on threads of its own."""

import logging
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Executor, ThreadPoolExecutor

from hke_jax.bars import checking
from hke_jax.errors import InputError
from hke_jax.study.learning.model import Model
from hke_jax.study.study import Study

_log = logging.getLogger("hke_jax")


class _UnwantedError(Exception):
    """Ends an update for which nobody waits any more."""


class Background:
    """Jobs that learn run in turn, so nobody's model starves. Those that only read have a second thread,
    and the training of an encoder a third.

    `learned` holds each owner's latest model, whose tree, embedding and status cost nothing to read.
    """

    def __init__(self, study: Study) -> None:
        self.learned: dict[str, Model] = {}
        self._study = study
        self._learning = ThreadPoolExecutor(1, "hke-learning")
        self._reading = ThreadPoolExecutor(1, "hke-reading")
        self._adapting = ThreadPoolExecutor(1, "hke-adapting")
        self._troubles: dict[Executor, str | None] = {self._learning: None, self._reading: None}
        self._lock = threading.Lock()
        self._waiting: set[Hashable] = set()
        self._reported: set[str] = set()
        self._closed = False

    @property
    def trouble(self) -> str | None:
        """Why a thread's last job failed, if it did."""
        return self._troubles[self._learning] or self._troubles[self._reading]

    def submit(self, key: Hashable, job: Callable[[], object], delay: float = 0.0) -> None:
        """It starts after at least `delay` seconds, unless a job of this key is waiting already."""
        self._submit(self._learning, key, job, delay)

    def submit_reading(self, key: Hashable, job: Callable[[], object]) -> None:
        """For a job that uses only the models at hand, and so need not wait for an update."""
        self._submit(self._reading, key, job, 0)

    def adapt_if_due(self, owner: str, model: Model) -> None:
        """By the time of its turn, the owner may have a newer model."""
        adapter = self._study.adapter
        if adapter.is_due(owner, model):
            self._submit(
                self._adapting, ("adapt", owner), lambda: adapter.offer_if_due(owner, self.learned[owner]), 0
            )

    def latest(self, owner: str) -> Model | None:
        """Returns at once with what is there, and has it brought up to date."""
        self.submit(
            ("learn", owner), lambda: self.publish(owner, self._study.learner.current(owner, wait=False))
        )
        return self.learned.get(owner)

    def is_behind(self, owner: str) -> bool:
        return owner not in self.learned or not self._study.learner.is_current(owner, self.learned[owner])

    def publish(self, owner: str, model: Model) -> Model:
        """For jobs alone: it waits."""
        _ = model.tree, model.embeddings, model.status
        self.learned[owner] = model
        return model

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for thread in (self._reading, self._learning, self._adapting):
            thread.shutdown(cancel_futures=True)

    def _submit(self, thread: Executor, key: Hashable, job: Callable[[], object], delay: float) -> None:
        with self._lock:
            if key not in self._waiting and not self._closed:
                self._waiting.add(key)
                thread.submit(self._run, thread, key, job, time.monotonic() + delay)

    def _stop_if_closed(self) -> None:
        if self._closed:
            raise _UnwantedError

    def _run(self, thread: Executor, key: Hashable, job: Callable[[], object], due: float) -> None:
        time.sleep(max(due - time.monotonic(), 0))
        with self._lock:
            self._waiting.remove(key)
        try:
            with checking(self._stop_if_closed):
                job()
            self._troubles[thread] = None
        except Exception as error:  # Whatever fails, people can go on with random questions.
            is_mistake = isinstance(error, InputError)
            trouble = str(error) if is_mistake else repr(error)
            if trouble not in self._reported and not self._closed:
                self._reported.add(trouble)
                _log.warning(
                    "The model cannot learn; answers are still saved. %s", trouble, exc_info=not is_mistake
                )
            self._troubles[thread] = trouble
