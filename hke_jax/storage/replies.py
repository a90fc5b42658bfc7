"""One person's side of the log, a question at a time: what they were shown, and how they replied."""

import json
import time
from collections.abc import Sequence
from typing import NamedTuple

from hke_jax.data.answers import Kind
from hke_jax.storage.database import Database
from hke_jax.storage.log import Question

_SHOWN = "participant, kind, first, second, third"
_STANDS = "state != 'undone' AND answers.id NOT IN (SELECT undoes FROM answers WHERE undoes IS NOT NULL)"
_OWN = "answers.participant = ? AND answers.kind = ?"


class Tally(NamedTuple):
    """A person's answers that stand, the checks among their replies, and the reply to undo next."""

    answered: int
    checks: int
    last_reply: int | None


class Replies:
    """A question's id is good for one reply, so a request that is sent twice records nothing more."""

    def __init__(self, database: Database, participant: str, kind: Kind) -> None:
        self._database, self._own = database, (participant, kind)

    def show(
        self, items: Sequence[int], forecast: Sequence[float] | None = None, repeats: int | None = None
    ) -> Question:
        first, second, third = map(int, items)
        with self._database.transaction() as connection:
            [(number,)] = connection.execute(
                f"INSERT INTO questions ({_SHOWN}, repeats, forecast, time)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                [*self._own, first, second, third, repeats, forecast and json.dumps(forecast), time.time()],
            )
        return Question(number, (first, second, third))

    def reply(self, question: int, choice: int | None, seconds: float) -> None:
        """Answers, or without a `choice` skips, a question that is this person's and still open."""
        state = "skipped" if choice is None else "given"
        with self._database.transaction() as connection:
            connection.execute(
                f"INSERT INTO answers (question, {_SHOWN}, source, choice, state, seconds, time)"
                f" SELECT id, {_SHOWN}, 'person', ?, ?, ?, ? FROM questions"
                " WHERE id = ? AND participant = ? AND kind = ?"
                " AND NOT EXISTS (SELECT 1 FROM answers WHERE question = questions.id)",
                [choice, state, seconds, time.time(), question, *self._own],
            )

    def undo(self, reply: int) -> None:
        """Takes back a reply that stands, and opens its question again under a new id."""
        with self._database.transaction() as connection:
            undone = connection.execute(
                f"INSERT INTO answers (question, {_SHOWN}, source, state, undoes, time)"
                f" SELECT question, {_SHOWN}, source, 'undone', id, ? FROM answers"
                f" WHERE id = ? AND {_OWN} AND {_STANDS} RETURNING question",
                [time.time(), reply, *self._own],
            ).fetchall()
            connection.executemany(
                f"INSERT INTO questions ({_SHOWN}, repeats, forecast, time)"
                f" SELECT {_SHOWN}, repeats, forecast, ? FROM questions WHERE id = ?",
                [(time.time(), question) for (question,) in undone],
            )

    def tally(self) -> Tally:
        [row] = self._database.query(
            "SELECT count(choice), count(repeats), max(answers.id) FILTER (WHERE seconds IS NOT NULL)"
            f" FROM answers LEFT JOIN questions ON questions.id = question WHERE {_OWN} AND {_STANDS}",
            self._own,
        )
        return Tally(*row)

    def repeatable(self, count: int) -> list[Question]:
        """The latest answered questions that are no check and have had none, newest first."""
        return self._latest(
            count,
            "state = 'given' AND question IN (SELECT id FROM questions WHERE repeats IS NULL"
            " EXCEPT SELECT repeats FROM questions)",
        )

    def skipped(self, count: int) -> list[Question]:
        return self._latest(count, "state = 'skipped'")

    def _latest(self, count: int, condition: str) -> list[Question]:
        rows = self._database.query(
            f"SELECT question, first, second, third FROM answers WHERE {_OWN} AND {_STANDS} AND {condition}"
            " ORDER BY id DESC LIMIT ?",
            [*self._own, count],
        )
        return [Question(row[0], row[1:]) for row in rows]


def repeated_choices(database: Database, participant: str) -> list[tuple[int, int]]:
    """For each consistency check that stands, the item chosen the first time and the second."""
    return database.query(
        "WITH chosen AS (SELECT question,"
        " CASE choice WHEN 0 THEN first WHEN 1 THEN second ELSE third END AS item"
        f" FROM answers WHERE participant = ? AND state = 'given' AND {_STANDS})"
        " SELECT earlier.item, later.item FROM questions JOIN chosen AS earlier ON earlier.question = repeats"
        " JOIN chosen AS later ON later.question = questions.id",
        [participant],
    )
