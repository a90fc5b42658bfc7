"""One round of a program's calls, side by side."""

import concurrent.futures
import threading
from collections.abc import Callable

from hke_jax.data.items import UnreadableItemError
from hke_jax.participants.calling import Caller, CancelledError, DeclinedError, StopError, UnavailableError
from hke_jax.participants.program import Program
from hke_jax.participants.shown import Shown
from hke_jax.screens.screen import Screen
from hke_jax.storage.records import Reply
from hke_jax.study.arguments import checked_person
from hke_jax.study.study import Study

# When this many screens fail and none beside them is answered, the fault lies with the program.
HOPELESS = 8
# Calls that are under way have been paid for, so Ctrl-C waits a little for their replies.
GRACE_SECONDS = 5


def present_name(study: Study, name: str) -> str:
    """The study's owner may rename a program, even while it runs."""
    return study.log.names().current(checked_person(name))


class Round:
    """A failure becomes a skip only once an answer shows that the program works, and an outage never does.

    Attributes:
        errors: one for each screen that failed.
        stopped: why no more calls were made, if the program could not go on.
    """

    def __init__(
        self, study: Study, program: Program, show: Callable[[Screen], Shown], stop: threading.Event
    ) -> None:
        self._study, self._program, self._show, self._stop = study, program, show, stop
        self._call, self._lock = Caller(program.retries, stop), threading.RLock()
        self._failed: list[Screen] = []
        self.answered = self.skipped = 0
        self.errors: list[Exception] = []
        self.stopped: StopError | None = None

    @property
    def _name(self) -> str:
        return present_name(self._study, self._program.name)

    def run(self, screens: list[Screen]) -> None:
        pool = concurrent.futures.ThreadPoolExecutor(self._program.workers, "hke-program")
        calls = [pool.submit(self._ask, screen) for screen in screens]
        try:
            for call in concurrent.futures.as_completed(calls):
                call.result()
        except BaseException:
            self._stop.set()
            concurrent.futures.wait(calls, GRACE_SECONDS)
            raise
        finally:
            pool.shutdown(wait=False)

    def skip_failures(self) -> None:
        with self._lock:
            if skips := [Reply(screen, None) for screen in self._failed]:
                self._study.ledger.record(self._name, skips, "model")
            self._failed, self.skipped = [], self.skipped + len(skips)

    def _ask(self, screen: Screen) -> None:
        if self.stopped:
            return
        try:
            answer = self._call(lambda: self._program.answer(screen, self._show(screen)))
        except CancelledError:
            return
        except StopError as error:
            self.stopped = error
        except Exception as error:  # The user's own code may fail in any way.
            self._fail(screen, error)
        else:
            with self._lock:
                self._study.tell_screens([screen], [answer], self._name, source="model")
                self.answered += 1
                self.skip_failures()

    def _fail(self, screen: Screen, error: Exception) -> None:
        """A sort is halved until the item that is at fault stands alone, or the rest is short enough."""
        count, is_hopeless = len(screen.items), not self.answered and len(self.errors) >= HOPELESS
        if screen.kind == "sort" and isinstance(error, DeclinedError | UnreadableItemError) and count > 1:
            for half in () if is_hopeless else (range(count // 2), range(count // 2, count)):
                self._ask(screen.at(half))
            return
        with self._lock:
            self.errors.append(error)
            self._failed += [] if isinstance(error, UnavailableError) else [screen]
            if self.answered:
                self.skip_failures()
