"""Calls to a program: what may go wrong, and when to try again."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, TypeVar

from werkzeug.http import parse_date

from hke_jax.errors import InputError

Result = TypeVar("Result")

# A busy service wants to be left alone for a while, and for longer after each failure.
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0
# A rate limit is waited out, unless that would make this many seconds without an answer.
_PATIENCE = 3600.0


class MalformedReplyError(ValueError):
    """What a program returned is no answer. The next try may be."""


class DeclinedError(ValueError):
    """The same request would fail again, though a part of it might not."""


class UnavailableError(OSError):
    """The service failed, and not the request. It has the attributes by which HTTP clients say how."""

    def __init__(
        self, words: str, status_code: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(words)
        self.status_code, self.headers = status_code, headers


class StopError(InputError):
    """No further call can succeed until the user acts."""


class BudgetSpentError(StopError):
    """The run is over, and nothing is wrong."""


class CancelledError(Exception):
    """The run was stopped before the call was made."""


def asked_pause(error: Exception) -> float | None:
    """For an HTTP client's error that is a rate limit, the seconds to wait: 0 if it names none."""
    response: Any = getattr(error, "response", error)
    status = getattr(response, "status_code", None) or getattr(response, "status", None)
    after = str((getattr(response, "headers", None) or {}).get("Retry-After", ""))
    if status != HTTPStatus.TOO_MANY_REQUESTS and not (status == HTTPStatus.SERVICE_UNAVAILABLE and after):
        return None
    try:
        return 0 if math.isnan(float(after)) else float(after)
    except ValueError:
        return date.timestamp() - time.time() if (date := parse_date(after)) else 0


def _backoff(failures: int) -> float:
    return min(_FIRST_PAUSE * 2 ** min(failures, 10), _LONGEST_PAUSE)


class Caller:
    """Makes calls from any number of threads. A rate limit pauses all of them, and uses up no retry."""

    def __init__(self, retries: int, stop: threading.Event) -> None:
        self._retries, self._stop, self._lock = retries, stop, threading.Lock()
        self._answered_at = self._resume_at = time.monotonic()

    def __call__(self, call: Callable[[], Result]) -> Result:
        """Raises the last try's error."""
        failures = limits = 0
        while not self._stop.wait(max(self._resume_at - time.monotonic(), 0)):
            if self._resume_at > time.monotonic():
                continue
            try:
                result = call()
            except (StopError, DeclinedError):
                raise
            except Exception as error:  # The user's own code may fail in any way.
                if (pause := asked_pause(error)) is not None:
                    self._pause(max(pause, _backoff(limits)))
                    limits += 1
                    continue
                if failures == self._retries:
                    raise
                self._stop.wait(0 if isinstance(error, MalformedReplyError) else _backoff(failures))
                failures += 1
            else:
                self._answered_at = time.monotonic()
                return result
        raise CancelledError

    def _pause(self, seconds: float) -> None:
        with self._lock:
            if (end := time.monotonic() + seconds) - self._answered_at > _PATIENCE:
                raise StopError(
                    f"The rate limit lasts for over {_PATIENCE / 60:.0f} minutes. No screen is lost; run the"
                    " same command later."
                )
            self._resume_at = max(self._resume_at, end)
