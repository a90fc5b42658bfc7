"""A program at work on a study."""

import dataclasses
import itertools
import logging
import sys
import threading
from collections.abc import Iterator
from typing import Any

from hke_jax.config import Config
from hke_jax.errors import InputError
from hke_jax.participants.calling import BudgetSpentError, Caller, CancelledError, UnavailableError
from hke_jax.participants.chat import LONGEST_ITEM, PICTURE_TOKENS, TOKENS_A_NAME, text_tokens
from hke_jax.participants.meter import Usage
from hke_jax.participants.program import Program
from hke_jax.participants.shown import KINDS, Showing
from hke_jax.screens.kind import seconds_of
from hke_jax.screens.screen import Screen
from hke_jax.storage.records import EVERYONE, Reply
from hke_jax.study.programs.proposals import Proposals
from hke_jax.study.programs.rounds import HOPELESS, Round, present_name
from hke_jax.study.programs.sorting import Sorting
from hke_jax.study.scheduler.order import Topic
from hke_jax.study.scheduler.rounds import fits, round_size
from hke_jax.study.study import DEFAULT_KINDS, Study

# For the estimate: a prompt's instructions, the labels that a pass may come to, and a check's items.
_RULES_TOKENS, _USUAL_LABELS, _USUAL_ITEMS = 200, 100, 8

_log = logging.getLogger("hke_jax")


@dataclasses.dataclass(frozen=True)
class Replies:
    """A program's screens in a study so far, and the `seconds` that a person would be charged for them."""

    answered: int
    skipped: int
    seconds: float

    @property
    def screens(self) -> int:
        return self.answered + self.skipped


class OutageError(InputError):
    """The service may come back by itself."""


class ProgramRun:
    """The study keeps the program's sentence, and what it has used, from one run to the next.

    Attributes:
        stop: ends the run from another thread.
        is_spent: whether a language model has reached its budget.
    """

    def __init__(self, study: Study, program: Program) -> None:
        self.study, self.program, self.stop, self.is_spent = study, program, threading.Event(), False
        if (told := study.log.transcript(self.name)).size and not told.programs:
            raise InputError(
                f"Somebody else has answered as {program.name!r}; give the program another name."
            )
        own = study.config.kinds.split(",") if program.chat else DEFAULT_KINDS
        self.sorts = "sort" in own if program.sorts is None else program.sorts
        self._kinds = tuple(kind for kind in own if kind in KINDS and kind != "sort") or DEFAULT_KINDS
        self._notes: dict[str, Any] = study.database.setting(self._setting, {"group_by": "", "used": []})
        if program.group_by not in (None, self._notes["group_by"]):
            if told.size:
                raise InputError(
                    f"{self.name} has answered with --group_by={self._notes['group_by']!r}. Leave that flag"
                    " out; or give another --name, and leave the first out with `hke people exclude`."
                )
            self._keep(group_by=program.group_by)
        if chat := program.chat:
            if (items := study.catalogue.items).kind not in ("text", "picture") and items.names[-1].isdigit():
                raise InputError("A chat model reads texts and pictures, and these items are only numbered.")
            if items.kind in ("audio", "video"):
                raise InputError(
                    "A chat model gets no clips; give a function of your own as the participant."
                )
            chat.meter.used, chat.meter.keep = Usage(*self._notes["used"]), lambda used: self._keep(used=used)

    @property
    def name(self) -> str:
        return present_name(self.study, self.program.name)

    def replies(self) -> Replies:
        return self._counted(self._given())

    def _given(self) -> dict[int, Reply]:
        return self.study.ledger.replies(self.name, KINDS)

    def _counted(self, given: dict[int, Reply]) -> Replies:
        replies, clock = given.values(), self.study.catalogue.clock
        answered = sum(each.answer is not None for each in replies)
        return Replies(
            answered, len(replies) - answered, sum(seconds_of(each.screen, clock) for each in replies)
        )

    def expected(self, screens: int = sys.maxsize) -> int | None:
        """The screens that it will have had in the end, if that is known. A chat says what they will use."""
        had, sorting = len(given := self._given()), Sorting(self.study)
        due = list(itertools.islice(sorting.screens(given), max(screens - had, 0))) if self.sorts else []
        left = len(due) if self.sorts else None if screens == sys.maxsize else max(screens - had, 0)
        if chat := self.program.chat:
            use = "" if left is None else f" will take about {self._estimate(sorting, due, left)}, and"
            _log.warning(
                f"{self.name} at {chat.endpoint.host}{use} has used {chat.meter.used}. It stops at"
                f" {chat.meter.budget}."
            )
        return None if left is None else had + left

    def rounds(self, screens: int, minutes: float) -> Iterator[Replies]:
        """Yields after each round, until the program has had these screens or minutes, or none is left."""
        study, program, had = self.study, self.program, self._counted(given := self._given())
        while (
            had.screens < screens and had.seconds < 60 * minutes and not (self.is_spent or self.stop.is_set())
        ):
            sorting = Sorting(study)
            size = min(
                max(round_size(study.config, had.screens, True), program.workers), screens - had.screens
            )
            # Calls that run side by side cannot see each other's new labels, so the first rounds are small.
            due = (
                [*itertools.islice(sorting.screens(given), min(size, had.screens or 1))]
                if self.sorts
                else self._chosen(size)
            )
            ends = itertools.accumulate(seconds_of(each, study.catalogue.clock) for each in due)
            if not (
                due := [each for each, end in zip(due, ends, strict=True) if fits(had.seconds + end, minutes)]
            ):
                return
            current = Round(
                study, program, Showing(study.catalogue.items, self._criterion, sorting.labels()), self.stop
            )
            current.run(due)
            self._settle(current, had)
            yield (had := self._counted(given := self._given()))

    def propose(self) -> None:
        """Has a chat propose names and parents, within its budget."""
        if (chat := self.program.chat) and not self.is_spent:
            study, call = self.study, Caller(self.program.retries, self.stop)
            try:
                Proposals(study.database).ask(
                    chat, call, study.curated(), study.catalogue.items, self._criterion
                )
            except BudgetSpentError as error:
                self._end(error)
            except (UnavailableError, CancelledError) as error:
                _log.warning("Some groups have no proposal yet. %s", error)

    @property
    def _setting(self) -> str:
        return f"program {self.program.name}"

    @property
    def _criterion(self) -> str:
        group_by, question = self._notes["group_by"], self.study.config.question
        asked = [f'Judge as for the question "{question}"'] * (question != Config.question)
        return " ".join([f"Group by {group_by.rstrip('.')}."] * bool(group_by) + asked)

    def _keep(self, **notes: Any) -> None:
        self._notes |= notes
        self.study.database.store_setting(self._setting, self._notes)

    def _estimate(self, sorting: Sorting, due: list[Screen], calls: int) -> Usage:
        items, labels = self.study.catalogue.items, sorting.labels()

        def tokens(item: int) -> int:
            return PICTURE_TOKENS if items.kind == "picture" else text_tokens(items.text(item)[:LONGEST_ITEM])

        prompt = _RULES_TOKENS + sum(tokens(item) for examples in labels.values() for item in examples)
        if not self.sorts:
            sample = range(0, len(items), len(items) // 100 + 1)
            return Usage(calls, calls * (prompt + _USUAL_ITEMS * sum(map(tokens, sample)) // len(sample)))
        prompt += TOKENS_A_NAME * max(len(labels), min(_USUAL_LABELS, len(items) // 10))
        return Usage(
            calls, calls * prompt + sum(tokens(i) + TOKENS_A_NAME for each in due for i in each.items)
        )

    def _chosen(self, size: int) -> list[Screen]:
        """Those that an earlier run left open, and then new ones by the common model."""
        self.study.adapter.before_asking(EVERYONE)
        while True:
            order = self.study.scheduler.order(self.name, Topic(self._kinds), size)
            waiting = self.study.scheduler.waiting(order)
            if len(waiting) >= size or not self.study.ask_screens(
                size - len(waiting), order.person, self._kinds
            ):
                return [each.screen for each in waiting[:size]]

    def _settle(self, current: Round, had: Replies) -> None:
        if isinstance(current.stopped, BudgetSpentError):
            return self._end(current.stopped)
        if current.stopped:
            raise current.stopped
        if not current.errors or self.stop.is_set():
            return
        last, failed = current.errors[-1], len(current.errors)
        words, is_outage = self.program.described(last), isinstance(last, UnavailableError)
        if not current.answered and (failed >= HOPELESS or is_outage or not had.answered):
            raise (OutageError if is_outage else InputError)(
                f"The participant {self.program.name} failed on {failed} screens in a row, which stay open."
                f" Its last error: {words}"
            ) from last
        current.skip_failures()
        _log.warning(
            "%d screens failed, of which %d are skipped. The last error: %s", failed, current.skipped, words
        )

    def _end(self, error: BudgetSpentError) -> None:
        self.is_spent = True
        _log.warning("%s", error)
