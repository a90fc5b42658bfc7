"""Letting a program answer a study's screens: before people do, or beside them."""

import contextlib
import logging
import math
import numbers
import sys
import threading
import time
from collections.abc import Iterator

from hke_jax.bars import progress_bar
from hke_jax.config import RETRIES, WORKERS
from hke_jax.errors import InputError
from hke_jax.participants.program import Answer, Program
from hke_jax.storage.records import EVERYONE
from hke_jax.study.programs.rounds import GRACE_SECONDS
from hke_jax.study.programs.run import OutageError, ProgramRun, Replies
from hke_jax.study.study import Study

# Beside people, the seconds between looks for their corrections, between proposals, and after an outage.
_LOOK_SECONDS, _PROPOSING_SECONDS, _OUTAGE_SECONDS = 5.0, 60.0, 60.0

_log = logging.getLogger("hke_jax")


def ask_program(
    study: Study,
    function: Answer | str,
    screens: int | None = None,
    *,
    minutes: float | None = None,
    name: str | None = None,
    workers: int = WORKERS,
    retries: int = RETRIES,
    sorts: bool | None = None,
    group_by: str | None = None,
) -> Replies:
    """Has a function, or a `Chat`, answer screens. Its answers are model-labelled: their source is "model".

    Each reply is stored as it arrives. Those that the study holds count, so the same call resumes.

    Args:
        study: a new one, or one that people have answered.
        function: gets a screen's `kind`, `items`, `examples`, `instructions`, `numbers`, `names` and
            `labels`, and returns the positions that do not belong or, for a sort, each item's label or None.
            It may be named as "my_module:my_function".
        screens: how many it is to have had in all, answered or skipped.
        minutes: instead, as many screens as would take a person this long. Sorts need neither.
        name: the participant's; by default "my_module:my_function", or the chat's model.
        workers: the calls that run at once, each on a thread.
        retries: the further tries after an exception or a malformed reply, before a screen is skipped.
        sorts: whether it labels every item, in place of triplets and checks. By default only a `Chat` does.
        group_by: what makes items one concept, in a sentence. It joins the instructions.

    Returns:
        The numbers of its screens that are `answered` and `skipped`, in all.

    Raises:
        InputError: with the function's own error, if a whole round fails. Those screens stay open.
    """
    if screens is not None and not (isinstance(screens, numbers.Integral) and screens >= 1):
        raise InputError(f"`screens` must be a whole number of at least 1, not {screens!r}.")
    if minutes is not None and not (isinstance(minutes, numbers.Real) and 0 < minutes < math.inf):
        raise InputError(f"`minutes` must be a number above 0, not {minutes!r}.")
    run = ProgramRun(study, Program.of(function, name, workers, retries, sorts, group_by))
    if (screens and minutes) or not (screens or minutes or run.sorts):
        raise InputError("Give either the number of `screens` or the `minutes`.")
    return finish(run, screens or sys.maxsize, minutes or math.inf)


def finish(run: ProgramRun, screens: int, minutes: float) -> Replies:
    with progress_bar(total=run.expected(screens), initial=run.replies().screens, unit="screen") as bar:
        for replies in run.rounds(screens, minutes):
            bar.update(replies.screens - bar.n)
    run.propose()
    return run.replies()


@contextlib.contextmanager
def working_beside(study: Study, program: Program | None) -> Iterator[None]:
    """On a thread, the program sorts what is left, and then what people's corrections put in doubt."""
    if program is None:
        yield
        return
    if not (run := ProgramRun(study, program)).sorts:
        raise InputError("Beside people, a program only sorts; give --sorts.")
    run.expected()
    thread = threading.Thread(target=_keep_up, args=[run], name="hke-beside", daemon=True)
    thread.start()
    try:
        yield
    finally:
        run.stop.set()
        thread.join(GRACE_SECONDS)


def _must_wait(run: ProgramRun) -> bool:
    """An audit measures labels that hold still, and nobody wants an excluded program's."""
    log = run.study.log
    told, audits = log.transcript(EVERYONE), log.audit_answers()
    is_audited = bool(audits) and audits[-1].id >= told.ids[~told.by_program].max(initial=0)
    return is_audited or run.name in run.study.excluded()


def _keep_up(run: ProgramRun) -> None:
    study, pause, propose_at = run.study, 0.0, 0.0
    sorted_for = proposed_for = None
    while not (run.is_spent or run.stop.wait(pause)):
        pause = _LOOK_SECONDS
        try:
            if (stamp := study.curation.stamp(EVERYONE)) != sorted_for and not _must_wait(run):
                if not any(_must_wait(run) for _ in run.rounds(sys.maxsize, math.inf)):
                    sorted_for = stamp
            elif stamp != proposed_for and time.monotonic() >= propose_at and not _must_wait(run):
                done, total = study.catalogue.encoding_progress()
                if done >= total:  # Or the page's learning would wait for the encoding too.
                    run.propose()
                    proposed_for, propose_at = stamp, time.monotonic() + _PROPOSING_SECONDS
        except OutageError as error:
            _log.warning("%s It tries again in a minute.", error)
            pause = _OUTAGE_SECONDS
        except Exception as error:  # Whatever fails, people can go on.
            if not run.stop.is_set():
                is_mistake = isinstance(error, InputError)
                _log.warning(
                    "%s has stopped; people can go on. %s", run.program.name, error, exc_info=not is_mistake
                )
            return
