"""Putting screens to people, and recording their replies."""

import collections
import copy
import math
from collections.abc import Callable, Sequence
from typing import Self

from hke_jax.errors import InputError
from hke_jax.screens.screen import Screen, checked_positions
from hke_jax.storage.ledgers import Form, Question, Reply, Tally
from hke_jax.study.arguments import checked_index, checked_indices, checked_person
from hke_jax.study.learning.background import Background
from hke_jax.study.scheduler import repeats
from hke_jax.study.scheduler.proposing import Order
from hke_jax.study.study import Study
from hke_jax.ui.answering.asking import Asking
from hke_jax.ui.answering.focus import EVERYTHING, Focus, Orders
from hke_jax.ui.answering.supply import Supply
from hke_jax.ui.media import describe
from hke_jax.ui.protocol import Json, NotYetError
from hke_jax.ui.tree.view import View, audit_result
from hke_jax.ui.tree.views import Views


class Answering:
    """A reply and the screen after it are one transaction, on disk before either is acknowledged.

    Any call may be sent twice without harm.
    """

    def __init__(self, study: Study, background: Background, views: Views, asking: Asking) -> None:
        self._study, self._background, self._views, self._asking = study, background, views, asking
        self._loop, self._orders = study.loop, Orders(study, views, asking.kind)
        self._supply = Supply(study, background, views, self._orders, asking.together)
        self.is_done: Callable[[], bool] = lambda: False

    def until(self, is_done: Callable[[], bool]) -> Self:
        """The same screens, which also end once `is_done()`."""
        limited = copy.copy(self)
        limited.is_done = is_done
        return limited

    def is_spent(self, person: str) -> bool:
        return not self._has_room(self._loop.ledger(person, self._asking.kind).tally())

    def screen(self, person: str, focus: Focus = EVERYTHING, wanted: int | None = None) -> Json:
        """The screen that the person has before them, which stays the same until they reply.

        The question `wanted` comes first, if it still waits.
        """
        if focus.audit:  # What was drawn before may be of a tree that has been edited since.
            self._supply.forget(self._present(person))

        def find(person: str) -> Question | None:
            waiting = self._loop.ledger(person, self._orders.form(focus)).waiting() if wanted else []
            return next((each for each in waiting if each.id == wanted), None)

        return self._after(person, focus, find)

    def reply(
        self,
        person: str,
        form: Form,
        question: int,
        marked: list[int] | None,
        seconds: float,
        unsure: Sequence[int] = (),
        focus: Focus = EVERYTHING,
    ) -> Json:
        """No `marked` is a skip. If the reply does not count, `dropped` names any other that does."""
        if seconds < 0:
            raise InputError(f"A response time must be a number of seconds, not {seconds!r}.")
        outcome: Json = {"dropped": {"rival": None}}

        def record(person: str) -> None:
            ledger = self._loop.ledger(person, form)
            if (asked := ledger.asked(question)) is None:
                return
            marks = _checked_marks(asked.screen, marked)
            doubts = checked_indices(unsure, len(asked.screen.items), "position")
            if asked.audit is not None or self._has_room(ledger.tally()):
                self._loop.reply_to(person, form, question, marks, seconds, doubts)
            rival, is_same = ledger.standing_reply(
                Reply(asked.screen, marks, seconds, question).without(doubts)
            )
            outcome["dropped"] = None if is_same else {"rival": rival}

        return self._after(person, focus, record) | outcome

    def take_back(self, person: str, form: Form, reply: int, focus: Focus = EVERYTHING) -> Json:
        """Undoes a reply, and shows its screen again."""
        return self._after(person, focus, lambda person: self._loop.undo(person, form, reply))

    def name_examples(self, person: str, examples: list[int], name: str) -> Json:
        """Names the group that a check shows, in the tree that chose it."""
        if (view := self._supply.view(person := self._present(person))) is None:
            raise NotYetError("The tree is being read again; wait a moment.")
        owner, model = view.owner, view.model
        view = self._views.of(owner, model)
        if not (node := _node_of(view, checked_indices(examples, len(view.homes), "item"))):
            raise InputError("These examples are no longer a group; name them in the tree.")
        edit = self._study.editor(person).name(view.curated, node, name)
        self._views.of(owner, model)  # The very next screen may show the same group.
        return {"edits": [edit] if edit else []}

    def leave_out_item(self, person: str, item: int) -> Json:
        return {"edits": self._study.editor(self._present(person)).leave_out([item])}

    def take_back_edits(self, person: str, edits: list[int]) -> Json:
        """Undoes `name_examples` or `leave_out_item`."""
        self._study.editor(person := self._present(person)).take_back(edits)
        if view := self._supply.view(person):
            self._views.of(view.owner, view.model)
        return {}

    def news(self, person: str, focus: Focus = EVERYTHING, examples: Sequence[int] = ()) -> Json:
        """What changes while the person thinks. `examples` are those of a check whose group is not known."""
        if focus.audit:
            self._views.check_owner(focus.owner)
        self._supply.restock(person := self._present(person), focus)
        view, catalogue = self._supply.view(person), self._study.catalogue
        return {
            "person": person,
            "upcoming": describe(catalogue, self._supply.upcoming(person, focus)),
            "group": _group_name(view, checked_indices(examples, len(catalogue), "item")),
            "stocked": self._supply.is_stocked(person, focus),
            "progress": self._supply.progress(person),
            "audit": audit_result(self._study, focus.owner) if focus.audit else None,
            "settled": view is not None and bool(view.model.status.settled),
            "encoded": catalogue.encoding_progress(),
            "trouble": self._background.trouble,
        }

    def _has_room(self, tally: Tally) -> bool:
        return tally.answered < (self._asking.budget or math.inf) and not self.is_done()

    def _present(self, person: str) -> str:
        return self._study.log.names().current(checked_person(person))

    def _after(self, person: str, focus: Focus, change: Callable[[str], Question | None]) -> Json:
        """Makes the change, which may give the screen to show, and otherwise finds the next one."""
        order = self._orders.order(person := self._present(person), focus)
        view = self._supply.view(person)
        with self._study.database.transaction():
            # Again under the lock, so that no rename comes between the name and the reply.
            order = order._replace(person=(person := self._present(person)))
            ledger = self._loop.ledger(person, order.form)
            reopened, tally = change(person), ledger.tally()

            def supply(order: Order, pending: list[Question]) -> list[Question]:
                if not order.is_audit and repeats.is_due(tally, self._asking.checks):
                    tree = view.model.for_items(len(order.askable)).tree if view else None
                    if repeated := repeats.repeat(ledger, order, tree):
                        return repeated
                return self._supply.take(order, focus)

            may_ask = order.is_audit or self._has_room(tally)
            if reopened and order.can_ask(reopened.screen) and (may_ask or reopened.audit is not None):
                questions = [reopened]
            else:
                questions = self._loop.next(order, supply, again=True) if may_ask else []
        return {
            "question": next((self._shown(each, view) for each in questions), None),
            "form": order.form,
            "answered": tally.answered,
            "seconds": tally.seconds,
            "last_reply": tally.last_reply,
            "focus_lost": self._orders.is_lost(focus),
            **self.news(person, focus),
        }

    def _shown(self, question: Question, view: View | None) -> Json:
        screen = question.screen
        return {
            "id": question.id,
            "kind": screen.kind,
            "examples": screen.examples,
            "items": describe(self._study.catalogue, screen.items),
            "group": _group_name(view, screen.items[: screen.examples]) if screen.kind == "check" else None,
        }


def _group_name(view: View | None, examples: Sequence[int]) -> str | None:
    """It may be empty, and is None if the examples are in no group."""
    if view is None or not (node := _node_of(view, examples)):
        return None
    return view.curated.node_names.get(node, "")


def _node_of(view: View, examples: Sequence[int]) -> int:
    """The node that most of them are in."""
    homes = collections.Counter(int(view.homes[item]) for item in examples if item < len(view.homes))
    return max(homes, key=homes.__getitem__, default=0)


def _checked_marks(screen: Screen, marked: list[int] | None) -> list[int] | None:
    if marked is None:
        return None
    if screen.kind in ("triplet", "check"):
        return checked_positions([screen], [marked])[0]
    if len(marked) != 1:
        raise InputError(f"A forced triplet takes one position, not {marked}.")
    if checked_index(marked[0], 3, "position") < screen.examples:
        raise InputError("The first item is the anchor; choose position 1 or 2.")
    return marked
