"""Timing work in a process of its own, so that its memory and its first call are its own too."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np

Result = TypeVar("Result")
Clock = Callable[[], float]

_LEAST_REPEATS, _MOST_REPEATS, _ENOUGH_SECONDS = 3, 15, 4.0


class Timing(NamedTuple):
    """`first` is the first call's seconds, with any compilation; `later` holds the others'."""

    first: float
    later: list[float]

    @property
    def median(self) -> float:
        return float(np.median(self.later))

    def __str__(self) -> str:
        return "{} ms ({} to {})".format(*map(milliseconds, np.percentile(self.later, [50, 0, 100])))


def milliseconds(seconds: float) -> str:
    """An accelerator's kernels take a fraction of one."""
    return f"{1000 * seconds:,.0f}" if seconds >= 0.0095 else f"{1000 * seconds:.2g}"


def timed(work: Callable[[], Result], clock: Clock = time.perf_counter) -> tuple[Timing, Result]:
    seconds: list[float] = []
    while len(seconds) <= _LEAST_REPEATS or (
        len(seconds) <= _MOST_REPEATS and sum(seconds[1:]) < _ENOUGH_SECONDS
    ):
        result, started = None, clock()
        result = work()
        seconds.append(clock() - started)
    return Timing(seconds[0], seconds[1:]), result


def peak_megabytes() -> float:
    """Of this whole process, its libraries included."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e6 / 1024
    )


def alone(function: Callable[..., Result], *arguments: Any) -> Result:
    # A process inherits its parent's peak memory, so it is forked from a small server.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()
