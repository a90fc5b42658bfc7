"""All the work that may wait for a model, on threads of its own."""

import logging
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Executor, ThreadPoolExecutor

from hke_jax.bars import checking
from hke_jax.errors import InputError
from hke_jax.study.curation.curated import is_large
from hke_jax.study.learning.model import Model
from hke_jax.study.study import Study

_log = logging.getLogger("hke_jax")

# A page that shows the tree is heard from every second.
_WATCHED_SECONDS = 5
# While none does, a large collection is labelled for this share of the time.
_UNWATCHED_SHARE = 0.1


class _UnwantedError(Exception):
    """Ends an update for which nobody waits any more."""


class Background:
    """Jobs that learn run in turn, so nobody's model starves. Those that only read have a second thread,
    the training of an encoder a third, and the labelling of a large collection a fourth.

    Attributes:
        learned: each owner's latest model, whose `status_of_rows` costs nothing to read.
        labelled: the latest whose tree and status cost nothing either. It lags only in a large collection.
        lay: what is done with an owner's labelled model of a large collection after each update.
    """

    def __init__(self, study: Study) -> None:
        self.learned: dict[str, Model] = {}
        self.labelled: dict[str, Model] = {}
        self.lay: Callable[[str, Model], object] = lambda owner, model: None
        self._study = study
        self._learning = ThreadPoolExecutor(1, "hke-learning")
        self._reading = ThreadPoolExecutor(1, "hke-reading")
        self._adapting = ThreadPoolExecutor(1, "hke-adapting")
        self._labelling = ThreadPoolExecutor(1, "hke-labelling")
        self._troubles: dict[Executor, str | None] = {}
        self._watched_until: dict[str, float] = {}
        self._resting_until = 0.0
        self._lock = threading.Lock()
        self._waiting: set[Hashable] = set()
        self._reported: set[str] = set()
        self._closed = False

    @property
    def is_large(self) -> bool:
        return is_large(len(self._study.catalogue))

    @property
    def trouble(self) -> str | None:
        """Why a thread's last job failed, if it did."""
        return next(
            filter(None, map(self._troubles.get, (self._learning, self._reading, self._labelling))), None
        )

    def submit(self, key: Hashable, job: Callable[[], object], delay: float = 0.0) -> None:
        """It starts after at least `delay` seconds, unless a job of this key is waiting already."""
        self._submit(self._learning, key, job, delay)

    def submit_reading(self, key: Hashable, job: Callable[[], object]) -> None:
        """For a job that uses only the models at hand, and so need not wait for an update."""
        self._submit(self._reading, key, job, 0)

    def submit_labelling(self, key: Hashable, job: Callable[[], object]) -> None:
        """For a job that reads the tree of a new model."""
        self._submit(self._labelling if self.is_large else self._learning, key, job, 0)

    def adapt_if_due(self, owner: str, model: Model) -> None:
        """By the time of its turn, the owner may have a newer model."""
        adapter = self._study.adapter
        if adapter.is_due(owner, model):
            self._submit(
                self._adapting, ("adapt", owner), lambda: adapter.offer_if_due(owner, self.learned[owner]), 0
            )

    def latest(self, owner: str) -> Model | None:
        """Returns at once with the labelled model that is there, and has it brought up to date."""
        self._watched_until[owner] = time.monotonic() + _WATCHED_SECONDS
        self.submit(
            ("learn", owner), lambda: self.publish(owner, self._study.learner.current(owner, wait=False))
        )
        return self.labelled.get(owner)

    def is_behind(self, owner: str) -> bool:
        return owner not in self.labelled or not self._study.learner.is_current(owner, self.labelled[owner])

    def publish(self, owner: str, model: Model) -> Model:
        """For jobs alone: it waits, though not for the labels of a large collection."""
        _ = model.status_of_rows
        if self.is_large:
            self.learned[owner] = model
            self.submit_labelling(("label", owner), lambda: self._label(owner))
        else:
            _ = model.tree, model.embeddings, model.status
            self.learned[owner] = self.labelled[owner] = model
        return model

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for thread in (self._reading, self._learning, self._labelling, self._adapting):
            thread.shutdown(cancel_futures=True)

    def _label(self, owner: str) -> None:
        started, model, last = time.monotonic(), self.learned[owner], self.labelled.get(owner)
        is_due = started >= self._resting_until or started < self._watched_until.get(owner, 0)
        if last and (last is model or not is_due):
            self.lay(owner, last)
            return
        _ = model.tree
        self.lay(owner, model)
        self.labelled[owner] = model
        self._resting_until = started + (time.monotonic() - started) / _UNWATCHED_SHARE
        if self._study.database.changes():  # Reads alone leave the file as it was.
            self._study.curation.store_identities()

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
