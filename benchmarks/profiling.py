"""Where a compiled function's time goes, by the source file of each operation that XLA runs."""

import collections
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax

_CALLS = 3
# Their events span those of the operations inside.
_CONTROL = ("while", "cond", "call")


class Profile(NamedTuple):
    """The operations that one call runs, and each file's share of their time, largest first."""

    operations: int
    shares: list[tuple[str, float]]


def _files(program: str) -> dict[str, str]:
    """By operation, from the tables at the head of XLA's text. Those that XLA itself adds have none."""
    names = dict(re.findall(r'^(\d+) "(.*\.py)"$', program, re.MULTILINE))
    places = dict(re.findall(r"^(\d+) \{file_name_id=(\d+)", program, re.MULTILINE))
    frames = dict(re.findall(r"^(\d+) \{file_location_id=(\d+)", program, re.MULTILINE))
    operations = re.findall(r"%(\S+) = .*stack_frame_id=(\d+)", program)
    return {name: Path(names.get(places[frames[frame]], "")).stem for name, frame in operations}


def profile(work: Callable[[], Any], program: str) -> Profile:
    """`program` is the text of the compiled function that `work` calls."""
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            for _ in range(_CALLS):
                work()
        trace = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    files, times, count = _files(program), collections.Counter[str](), 0
    for event in (event for plane in trace.planes for line in plane.lines for event in line.events):
        name = dict(event.stats).get("hlo_op")
        if name and not name.startswith(_CONTROL):
            times[files.get(name) or re.sub(r"\.\d+$", "", name)] += event.duration_ns
            count += 1
    return Profile(count // _CALLS, [(name, time / times.total()) for name, time in times.most_common()])
