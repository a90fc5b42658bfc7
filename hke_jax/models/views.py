"""Costly views of a state, which are made only when they are read."""

import collections
import dataclasses
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from hke_jax.models.strategy import Crowd, Evidence

State = TypeVar("State")
View = TypeVar("View")

_RECENT_STATES = 4


def _same_crowd(first: Crowd | None, second: Crowd | None) -> bool:
    if first is None or second is None:
        return first is second
    return np.array_equal(first.answers.triplets, second.answers.triplets)


@dataclasses.dataclass
class _Entry(Generic[View]):
    state: object
    crowd: Crowd | None
    view: View | None = None
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)


class Remembered(Generic[State, View]):
    """Makes a view once for each of the last few states. A second thread waits for the first one's."""

    def __init__(self, view: Callable[[State, Evidence], View]) -> None:
        self._view = view
        self._recent: collections.deque[_Entry[View]] = collections.deque(maxlen=_RECENT_STATES)

    def __call__(self, state: State, evidence: Evidence) -> View:
        for entry in list(self._recent):
            if entry.state is state and _same_crowd(entry.crowd, evidence.crowd):
                break
        else:
            self._recent.append(entry := _Entry(state, evidence.crowd))
        with entry.lock:
            if entry.view is None:
                entry.view = self._view(state, evidence)
            return entry.view
