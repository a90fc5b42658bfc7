"""Letting a program answer a study's screens."""

import concurrent.futures
import dataclasses
import functools
import itertools
import logging
import math
import numbers
import sys
import threading
from collections.abc import Iterator

from hke_jax.bars import progress_bar
from hke_jax.config import Config
from hke_jax.errors import InputError
from hke_jax.participants.program import Answer, Program, Shown
from hke_jax.screens.kind import seconds_of
from hke_jax.screens.screen import Screen
from hke_jax.storage.records import Reply
from hke_jax.study.arguments import checked_person
from hke_jax.study.scheduler.order import Topic
from hke_jax.study.scheduler.rounds import fits, round_size
from hke_jax.study.study import DEFAULT_KINDS, Study

# When this many screens fail and none beside them is answered, the fault lies with the program.
_HOPELESS = 8
# Calls that are under way have been paid for, so Ctrl-C waits a little for their replies.
_GRACE_SECONDS = 5


@dataclasses.dataclass(frozen=True)
class Replies:
    """A program's screens in a study so far, and the `seconds` that a person would be charged for them."""

    answered: int
    skipped: int
    seconds: float

    @property
    def screens(self) -> int:
        return self.answered + self.skipped


def ask_program(
    study: Study,
    function: Answer | str,
    screens: int | None = None,
    *,
    minutes: float | None = None,
    name: str | None = None,
    workers: int = 8,
    retries: int = 2,
) -> Replies:
    """Has a function answer screens. Its answers are model-labelled: their source is "model".

    Each reply is stored as it arrives. Those that the study holds count, so the same call resumes.

    Args:
        study: a new one, or one that people have answered.
        function: gets a screen's `kind`, `items`, `examples`, `instructions`, `numbers` and `names`, and
            returns the positions that do not belong. It may be named as "my_module:my_function".
        screens: how many it is to have had in all, answered or skipped.
        minutes: instead, as many screens as would take a person this long.
        name: the participant's; by default "my_module:my_function".
        workers: the calls that run at once, each on a thread.
        retries: the further tries after an exception or a malformed reply, before a screen is skipped.

    Returns:
        The numbers of its screens that are `answered` and `skipped`, in all.

    Raises:
        InputError: with the function's own error, if a whole round fails. Those screens stay open.
    """
    if (screens is None) == (minutes is None):
        raise InputError("Give either the number of `screens` or the `minutes`.")
    if screens is not None and not (isinstance(screens, numbers.Integral) and screens >= 1):
        raise InputError(f"`screens` must be a whole number of at least 1, not {screens!r}.")
    if minutes is not None and not (isinstance(minutes, numbers.Real) and 0 < minutes < math.inf):
        raise InputError(f"`minutes` must be a number above 0, not {minutes!r}.")
    program = Program.of(function, name, workers, retries)
    replies = replies_of(study, program.name)
    with progress_bar(total=screens, initial=replies.screens, unit="screen") as bar:
        for replies in program_rounds(study, program, screens or sys.maxsize, minutes or math.inf):
            bar.update(replies.screens - bar.n)
    return replies


def _present_name(study: Study, name: str) -> str:
    """The study's owner may rename a program, even while it runs."""
    return study.log.names().current(checked_person(name))


def replies_of(study: Study, name: str) -> Replies:
    replies = study.ledger.replies(_present_name(study, name), DEFAULT_KINDS).values()
    answered, clock = sum(each.answer is not None for each in replies), study.catalogue.clock
    return Replies(answered, len(replies) - answered, sum(seconds_of(each.screen, clock) for each in replies))


def program_rounds(study: Study, program: Program, screens: int, minutes: float) -> Iterator[Replies]:
    """Yields after each round, until the program has had these screens or minutes, or none is left."""
    if (told := study.log.transcript(_present_name(study, program.name))).size and not told.programs:
        raise InputError(f"Somebody else has answered as {program.name!r}; give the program another name.")
    had = replies_of(study, program.name)
    while had.screens < screens and had.seconds < 60 * minutes:
        size = max(round_size(study.config, had.screens, of_screens=True), program.workers)
        due = _open_screens(study, program.name, min(size, screens - had.screens))
        ends = itertools.accumulate(
            (seconds_of(each, study.catalogue.clock) for each in due), initial=had.seconds
        )
        seconds = [end for end in ends if fits(end, minutes)]
        due = due[: len(seconds) - 1]
        if not due:
            return
        current = _Round(study, program)
        current.run(due)
        if not current.answered and (len(due) >= _HOPELESS or not had.answered):
            raise InputError(
                f"The participant {program.name} failed on {len(due)} screens in a row, which stay open."
                f" Its last error: {program.described(current.errors[-1])}"
            ) from current.errors[-1]
        current.skip_failures()
        if current.errors:
            logging.getLogger("hke_jax").warning(
                "Skipped %d of a round's screens; the last after %s",
                len(current.errors),
                program.described(current.errors[-1]),
            )
        yield (
            had := Replies(had.answered + current.answered, had.skipped + len(current.errors), seconds[-1])
        )


def _open_screens(study: Study, name: str, size: int) -> list[Screen]:
    """Those that an earlier run left open, and then new ones by the common model."""
    while True:
        order = study.scheduler.order(_present_name(study, name), Topic(DEFAULT_KINDS), size)
        waiting = study.scheduler.waiting(order)
        if len(waiting) >= size or not study.ask_screens(size - len(waiting), order.person):
            return [each.screen for each in waiting[:size]]


class _Round:
    """Calls side by side. A failure becomes a skip only once an answer shows that the program works."""

    def __init__(self, study: Study, program: Program) -> None:
        self._study, self._program = study, program
        question = None if study.config.question == Config.question else study.config.question
        self._show = functools.partial(Shown.of, items=study.catalogue.items, question=question)
        self._lock, self._stop = threading.RLock(), threading.Event()
        self._failed: list[Screen] = []
        self.answered = 0
        self.errors: list[Exception] = []

    @property
    def _name(self) -> str:
        return _present_name(self._study, self._program.name)

    def run(self, screens: list[Screen]) -> None:
        pool = concurrent.futures.ThreadPoolExecutor(self._program.workers, "hke-program")
        calls = [pool.submit(self._ask, screen) for screen in screens]
        try:
            for call in concurrent.futures.as_completed(calls):
                call.result()
        finally:
            self._stop.set()
            pool.shutdown(wait=False)
            concurrent.futures.wait(calls, _GRACE_SECONDS)

    def skip_failures(self) -> None:
        with self._lock:
            if skips := [Reply(screen, None) for screen in self._failed]:
                self._study.ledger.record(self._name, skips, "model")
            self._failed = []

    def _ask(self, screen: Screen) -> None:
        if self._stop.is_set():
            return
        odd, error = self._program.outcome(screen, self._show, self._stop)
        with self._lock:
            if odd is not None:
                self._study.tell_screens([screen], [odd], self._name, source="model")
                self.answered += 1
            elif error is not None and not self._stop.is_set():
                self._failed.append(screen)
                self.errors.append(error)
            if self.answered:
                self.skip_failures()
