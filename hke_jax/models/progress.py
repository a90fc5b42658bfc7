"""How a long `update` tells of its progress, and gives whoever waits for it the chance to stop it."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator

Listener = Callable[[int, int], None]

_listeners = contextvars.ContextVar[tuple[Listener, ...]]("listeners", default=())


def report_progress(learned: int, answers: int) -> None:
    """For a strategy to call between the stages of an update. It raises if the update is no longer wanted."""
    for listener in _listeners.get():
        listener(learned, answers)


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """`listener` hears the progress of this thread's updates."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)
