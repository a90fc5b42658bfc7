"""The one loop under every front end: next, reply and undo."""

import collections
from collections.abc import Callable, Collection, Hashable, Sequence

from hke_jax.storage.database import Database
from hke_jax.storage.ledgers import Form, Ledger, Question, Reply, ledger
from hke_jax.storage.people import PeopleChanges
from hke_jax.storage.rows import EVERYONE, Source
from hke_jax.study.scheduler.proposing import Order

# Gives new questions for an order, and is told of those that are out. It alone may wait for a model.
Supply = Callable[[Order, list[Question]], list[Question]]


class Loop:
    """A question is written down before it is shown, and a reply before it is acknowledged."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._handed_out: set[tuple[Form, int | None]] = set()

    def ledger(self, person: str, form: Form) -> Ledger:
        return ledger(self._database, person, form)

    def waiting(self, order: Order) -> list[Question]:
        """The person's unanswered questions that could be asked now. An audit's are always drawn afresh."""
        questions = self.ledger(order.person, order.form).waiting()
        return [each for each in questions if each.audit is None and order.can_ask(each.screen)]

    def out_with_anybody(self, order: Order) -> list[Question]:
        """The unanswered screens of all but excluded people, whose answers would tell the others nothing."""
        rows = self._database.query(
            "SELECT DISTINCT participant FROM screens"
            " WHERE NOT EXISTS (SELECT 1 FROM screen_answers WHERE screen = screens.id)"
        )
        people = {person for (person,) in rows} - set(PeopleChanges(self._database).excluded())
        return [each for person in sorted(people) for each in self.waiting(order._replace(person=person))]

    def next(self, order: Order, supply: Supply, again: bool = False) -> list[Question]:
        """Unanswered questions, and then new ones; fewer than ordered only when none are left.

        An unanswered question is handed out once each time the study is opened, the oldest first. With
        `again` it comes until it has a reply, the newest first: after an undo, the one that was taken back.
        """
        waiting = self.waiting(order)
        due = waiting[::-1] if again else [q for q in waiting if (order.form, q.id) not in self._handed_out]
        questions = order.wanted_of(due)[: order.size]
        if missing := order.size - len(questions):
            new = supply(order._replace(size=missing), waiting)
            questions += self.ledger(order.person, order.form).show(new)
        if not again:
            self._handed_out.update((order.form, each.id) for each in questions)
        return questions

    def reply(self, person: str, form: Form, replies: Sequence[Reply], source: Source = "person") -> None:
        """Records replies to any questions, all or none. Each closes a waiting question that it fits."""
        with self._database.transaction():
            waiting = collections.defaultdict[Hashable, list[int | None]](list)
            for owner in dict.fromkeys([EVERYONE, person]):
                for question in self.ledger(owner, form).waiting():
                    waiting[question.screen.key].append(question.id)

            def linked(reply: Reply) -> Reply:
                ids = waiting and reply.question is None and waiting.get(reply.screen.key)
                return reply._replace(question=ids.pop()) if ids else reply

            self.ledger(person, form).record(map(linked, replies), source)

    def reply_to(
        self,
        person: str,
        form: Form,
        question: int,
        marked: Sequence[int] | None,
        seconds: float,
        unsure: Collection[int] = (),
    ) -> None:
        """A reply to the person's own question, if that still waits. One that is sent twice counts once.

        It says nothing of the items at the positions `unsure`.
        """
        with self._database.transaction():
            asked = [each for each in self.ledger(person, form).waiting() if each.id == question]
            replies = [Reply(each.screen, marked, seconds, question).without(unsure) for each in asked]
            self.reply(person, form, replies)

    def undo(self, person: str, form: Form, reply: int) -> Question | None:
        """Takes back one of the person's replies, and returns its question, which then waits again."""
        return self.ledger(person, form).undo(reply)
