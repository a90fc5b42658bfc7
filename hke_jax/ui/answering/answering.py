"""Putting screens to people, and recording their replies."""

import contextlib
import copy
import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from hke_jax.errors import InputError, NotYetError
from hke_jax.hierarchy.labels import checked_label
from hke_jax.screens.checking import checked_answer
from hke_jax.screens.kind import seconds_of
from hke_jax.storage.records import Question, Reply
from hke_jax.study.arguments import checked_indices, checked_person
from hke_jax.study.learning.background import Background
from hke_jax.study.learning.model import Model
from hke_jax.study.scheduler.prefetching import Prefetcher
from hke_jax.study.study import Study
from hke_jax.ui.answering.asking import Asking
from hke_jax.ui.answering.focus import EVERYTHING, Focus, Topics
from hke_jax.ui.answering.labels import Labelled, Labels, sort_of, unlikely_offers
from hke_jax.ui.answering.naming import Naming, heading_of
from hke_jax.ui.media import describe, side_for
from hke_jax.ui.protocol import Json, check_small
from hke_jax.ui.tree.auditing import Auditing
from hke_jax.ui.tree.progress import estimates, keep_curve
from hke_jax.ui.tree.view import View
from hke_jax.ui.tree.views import Views

Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Answering:
    """A reply and the screen after it are one transaction, on disk before either is acknowledged.

    Any call may be sent twice without harm.
    """

    def __init__(self, study: Study, background: Background, views: Views, asking: Asking) -> None:
        self._study, self._background, self._views, self._asking = study, background, views, asking
        self._ledger, self._topics = study.ledger, Topics(views, asking.kinds)
        self._progress: dict[str, Json] = {}
        usual = self._topics.of(EVERYTHING)
        together = not usual.is_forced if asking.together is None else asking.together
        self._ahead = Prefetcher(study, background, usual, together, asking.checks, self._prepare)
        self._auditing = Auditing(study, background, views)
        self.budget = asking.budget
        self.is_done: Callable[[], bool] = lambda: False

    def until(self, is_done: Callable[[], bool]) -> Self:
        """The same screens, which also end once `is_done()`."""
        limited = copy.copy(self)
        limited.is_done = is_done
        return limited

    def is_spent(self, person: str) -> bool:
        budget = self.budget or math.inf
        return self._ledger.tally(person, self._asking.kinds).answered >= budget or self.is_done()

    def screen(self, person: str, focus: Focus = EVERYTHING, wanted: int | None = None) -> Json:
        """The screen that the person has before them, which stays the same until they reply.

        The question `wanted` comes first, if it still waits.
        """

        def find(person: str) -> Question | None:
            waiting = self._ledger.waiting(person) if wanted else []
            return next((each for each in waiting if each.id == wanted), None)

        return self._after(person, focus, find)

    def reply(
        self,
        person: str,
        question: int,
        answer: Any,
        seconds: Seconds,
        unsure: Sequence[int] = (),
        focus: Focus = EVERYTHING,
        labels: Labelled = (),
        heading: list[str] | None = None,
    ) -> Json:
        """No `answer` is a skip. If the reply does not count, `dropped` names any other that does.

        It says nothing of the items at the positions `unsure`. `labels` are stored with it, as a sort.
        `heading` is the label shown over a check.
        """
        check_small(answer, unsure, labels, heading)  # Before the transaction, for which others wait.
        outcome: Json = {"dropped": {"rival": None}}

        def record(person: str) -> None:
            if (asked := self._ledger.asked(person, question)) is None:
                return
            given = None if answer is None else checked_answer(asked.screen, answer)
            doubts = checked_indices(unsure, len(asked.screen.items), "position")
            screen = asked.screen
            if given and any(screen.offers):  # A tab that has not heard of a rename gives the old label.
                screen = self._labels(person).renamed(screen, but=given)
            reply = Reply(screen, given, seconds, question, heading=heading and checked_label(heading))
            self._ledger.record_once(person, reply := reply.unsure_of(doubts), *sort_of(screen, labels))
            if standing := self._ledger.reply_to(person, question):
                rival, said = standing
                is_same = (said.screen.items, said.answer) == (reply.screen.items, reply.answer)
                outcome["dropped"] = None if is_same else {"rival": rival}

        return self._after(person, focus, record) | outcome

    def take_back(self, person: str, reply: int, focus: Focus = EVERYTHING) -> Json:
        """Undoes a reply, and shows its screen again."""
        return self._after(person, focus, lambda person: self._ledger.undo(person, reply))

    def put_back(self, person: str, question: int, focus: Focus = EVERYTHING) -> Json:
        """Gives a question the reply again that was taken back from it."""

        def record(person: str) -> None:
            if earlier := self._ledger.taken_back(person, question):
                self._ledger.record_once(person, earlier[0]._replace(question=question), *earlier[1:])

        return self._after(person, focus, record)

    def label_details(self, person: str, label: list[str]) -> Json:
        view = self._view(person := self._present(person))
        newest = view and self._views.of(view.owner, view.model)
        return Labels(self._study, self._ahead.owner(person), newest).details(checked_label(label))

    def name_examples(
        self, person: str, examples: list[int], label: list[str], shown: list[str], merge: bool = False
    ) -> Json:
        """Labels the group that a check shows, in the tree that chose it, if its label is still `shown`."""
        return self._naming(person).name_examples(examples, label, tuple(shown), merge)

    def rename_label(self, person: str, label: list[str], name: str, merge: bool = False) -> Json:
        return self._naming(person).rename(label, name, merge)

    def leave_out_item(self, person: str, item: int) -> Json:
        return {"edits": self._study.editor(self._present(person)).leave_out([item])}

    def take_back_edits(self, person: str, edits: list[int]) -> Json:
        """Undoes edits that were made on a screen. `stood` says whether any of them still did."""
        stood = any(each.id in edits for each in self._study.curation.statements.standing())
        self._study.editor(person := self._present(person)).take_back(edits)
        if view := self._view(person):
            self._views.of(view.owner, view.model)
        return {"stood": stood}

    def news(self, person: str, focus: Focus = EVERYTHING, examples: Sequence[int] = ()) -> Json:
        """What changes while the person thinks. `examples` are those of a check whose group is not known."""
        person, topic = self._present(person), self._topics.of(focus)
        if not focus.audit:
            self._ahead.refill(person, topic)
        view, catalogue = self._view(person), self._study.catalogue
        return {
            "person": person,
            "budget": self.budget,
            "upcoming": describe(catalogue, self._ahead.upcoming(person, topic)),
            "group": heading_of(view, checked_indices(examples, len(catalogue), "item")),
            "model_ready": self._ahead.is_ready(person, topic),
            "progress": (view and view.progress_at_hand) or self._progress.get(self._ahead.owner(person)),
            "trouble": self._background.trouble,
            **(self._auditing.news(focus.owner) if focus.audit else {}),
        }

    def _prepare(self, owner: str, model: Model, questions: Sequence[Question]) -> None:
        """What the page will ask for is made in the background."""
        if model is self._background.learned.get(owner):
            if not self._background.is_large:
                self._progress[owner] = self._views.of(owner, model).progress
            keep_curve(
                self._study,
                owner,
                estimates(self._study, owner, self._background.labelled.get(owner))["curve"],
            )
        catalogue = self._study.catalogue
        if questions and catalogue.items.kind == "picture" and catalogue.items.files:
            for item in (items := questions[0].screen.items):
                with contextlib.suppress(InputError):  # The catalogue drops the item, and says so.
                    catalogue.thumbnail(item, side_for(len(items)))

    def _naming(self, person: str) -> Naming:
        if (view := self._view(person := self._present(person))) is None:
            raise NotYetError("The tree is being read again; wait a moment.")
        return Naming(self._study.editor(person, twins=False), self._views, view)

    def _labels(self, person: str) -> Labels:
        return Labels(self._study, self._ahead.owner(person), self._view(person))

    def _view(self, person: str) -> View | None:
        """The newest tree of the model that last chose the person's questions."""
        return self._views.at_hand(self._ahead.owner(person))

    def _present(self, person: str) -> str:
        return self._study.log.names().current(checked_person(person))

    def _after(self, person: str, focus: Focus, change: Callable[[str], Question | None]) -> Json:
        """Makes the change, which may give the screen to show, and otherwise finds the next one.

        A screen that is given shows even if some of its items have been left out since.
        """
        order = self._study.scheduler.order(person, topic := self._topics.of(focus))
        with self._study.database.transaction():
            # Under the lock, so that no rename comes between the name and the reply.
            order = order._replace(person=(person := self._present(person)))
            question, may_ask = change(person), not focus.audit and not self.is_spent(person)
            if not (question and (may_ask or question.audit is not None)):
                question = self._ahead.next(order) if may_ask else None
            tally = self._ledger.tally(person, topic.kinds)
        news = self.news(person, focus)
        if focus.audit and news["model_ready"]:
            question = question or self._auditing.question(order, focus.owner, focus.goal)
        return {
            "question": question and self._shown(person, question),
            "answered": tally.answered,
            "seconds": tally.seconds,
            "last_reply": tally.last_reply,
            "focus_lost": focus.node is not None and topic.within is None,
            **news,
        }

    def _shown(self, person: str, question: Question) -> Json:
        assert question.id is not None
        screen, catalogue, labels = question.screen, self._study.catalogue, self._labels(person)
        earlier = self._ledger.taken_back(person, question.id)
        return {
            "id": question.id,
            "kind": screen.kind,
            "examples": screen.examples,
            "offers": labels.renamed(screen).offers,
            "unlikely": unlikely_offers(question),
            "reading": seconds_of(screen, catalogue.clock),
            "items": describe(catalogue, screen.items),
            "group": heading_of(self._view(person), screen.items[: screen.examples]),
            "left_out": np.flatnonzero(self._study.curation.left_out()[list(screen.items)]).tolist(),
            "labels": labels.all(),
            "earlier": _undone(*earlier) if earlier else None,
        }


def _undone(reply: Reply, *parts: Reply) -> Json:
    """Its `answer` is about its `items`, which lack any that the person was unsure of."""
    labels = [pair for part in parts for pair in zip(part.screen.items, part.answer, strict=True)]
    said = {"answer": reply.answer, "unsure": reply.unsure, "seconds": reply.seconds}
    return {"items": reply.screen.items, "labels": labels, **said}
