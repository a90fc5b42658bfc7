"""How long work tells of its progress: in a terminal or a notebook, and to the page, which can stop it."""

import contextlib
import contextvars
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

from tqdm.auto import tqdm

_UNSEEN_SECONDS, _TICK_SECONDS = 2, 1
# A log keeps every redrawing.
_LOGGED_SECONDS = 60
_CLOCK = "{desc} [{elapsed}]"


class Step(NamedTuple):
    """Work that is under way. `total` is None where it cannot tell how far it has come."""

    what: str
    done: float
    total: float | None


class Bar:
    """To use as a context, or to iterate over."""

    def __init__(self, iterable: Iterable[Any], desc: str, options: dict[str, Any]) -> None:
        self.n: float = options.get("initial", 0)
        self.total: float | None = options.get("total")
        self._iterable, self._what, self._options = iterable, desc, options
        self._began, self._ended = time.monotonic(), threading.Event()
        self._clock = threading.Thread(target=self._draw, name="hke-bar", daemon=True)

    def __enter__(self) -> Self:
        _open[self] = threading.get_ident()
        with contextlib.suppress(RuntimeError):  # Python may start no thread at its exit.
            self._clock.start()
        return self

    def __exit__(self, *exception: object) -> None:
        del _open[self]
        self._ended.set()
        if self._clock.is_alive():
            self._clock.join()

    def __iter__(self) -> Iterator[Any]:
        with self:
            for each in self._iterable:
                yield each
                self.update()

    def update(self, more: float = 1) -> None:
        """It raises if the work is no longer wanted."""
        self.n += more
        _check.get()()

    def step(self) -> Step | None:
        is_seen = self._what and time.monotonic() >= self._began + _UNSEEN_SECONDS
        return Step(self._what, self.n, self.total) if is_seen else None

    def _draw(self) -> None:
        """By the clock, since a compilation tells nothing of its progress."""
        is_watched = (sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules
        first, tick = (_UNSEEN_SECONDS, _TICK_SECONDS) if is_watched else (_LOGGED_SECONDS, _LOGGED_SECONDS)
        if self._ended.wait(first):
            return
        options = {"desc": self._what, "leave": False, "mininterval": 0, "miniters": 0, "smoothing": 0}
        options["nrows"] = shutil.get_terminal_size().lines  # tqdm hides in a terminal that reports no size.
        with tqdm(**options | self._options | {"delay": first}) as drawn:
            if drawn.disable:
                return
            drawn.start_t -= first  # The work began earlier.
            while not self._ended.is_set():
                drawn.total = self.total
                drawn.bar_format = self._options.get("bar_format", None if self.total else _CLOCK)
                drawn.update(self.n - drawn.n)
                self._ended.wait(tick)


# Each with its thread, the oldest first.
_open: dict[Bar, int] = {}
_check = contextvars.ContextVar[Callable[[], None]]("check", default=lambda: None)


def progress_bar(iterable: Iterable[Any] = (), desc: str = "", **options: Any) -> Bar:
    """With the arguments of `tqdm`. It shows after two seconds, and on the page too if it has a `desc`."""
    total = len(iterable) if hasattr(iterable, "__len__") else None  # type: ignore[arg-type]
    return Bar(iterable, desc, {"total": total or None} | options)


def under_way() -> list[Step]:
    return [step for bar in _open.copy() if (step := bar.step())]


def report_progress(learned: int, answers: int) -> None:
    """For a strategy to call between the stages of an update. It raises if the update is no longer wanted."""
    for bar in [bar for bar, thread in _open.copy().items() if thread == threading.get_ident()][-1:]:
        bar.n, bar.total = learned, answers
    _check.get()()


@contextlib.contextmanager
def checking(check: Callable[[], None]) -> Iterator[None]:
    """Whenever this thread's work makes progress, `check` may stop it by raising."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)
