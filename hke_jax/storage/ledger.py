"""Writing down what each person is shown and how they reply. Rows are only appended."""

import collections
import time
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from hke_jax.hierarchy.labels import Label
from hke_jax.screens.answers import Answers
from hke_jax.screens.kind import key_of, verdicts
from hke_jax.screens.transcript import Source
from hke_jax.storage.database import Database
from hke_jax.storage.records import (
    EVERYONE,
    SCREEN,
    SECONDS_AT_WORK,
    Question,
    Reply,
    answer_of,
    dumped,
    loaded,
    screen_cells,
    screen_of,
)

_QUESTION = f"participant, {SCREEN}, forecast, repeats, audit"
_LISTED = "IN (SELECT value FROM json_each(?))"
_IS_OPEN = "NOT EXISTS (SELECT 1 FROM answers WHERE screen = screens.id)"
_ROWS_AT_ONCE = 100_000


class Tally(NamedTuple):
    """A person's answers that stand, their own questions asked again, the reply to undo, and their time."""

    answered: int
    repeats: int
    last_reply: int | None
    seconds: float


class Ledger:
    """A question is on disk before it is shown, and a reply before it is acknowledged."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def show(self, person: str, questions: Iterable[Question]) -> list[Question]:
        shown = []
        with self._database.transaction() as connection:
            for each in questions:
                notes = dumped(each.forecast), each.repeats, dumped(each.audit)
                [(number,)] = connection.execute(
                    f"INSERT INTO screens ({_QUESTION}, time) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
                    " RETURNING id",
                    [person, *screen_cells(each.screen), *notes, time.time()],
                )
                shown.append(each._replace(id=number))
        return shown

    def record(
        self, person: str, replies: Iterable[Reply], source: Source = "person", part_of: int | None = None
    ) -> None:
        """Replies to any screens, all or none. Each closes a waiting question that it fits."""
        now, waiting = time.time(), collections.defaultdict[int, list[int | None]](list)

        def row(reply: Reply) -> list[object]:
            screen, answer, seconds, question, unsure, heading = reply
            if question is None and waiting and (fitting := waiting.get(key_of(screen))):
                question = fitting.pop()
            if answer is not None:
                unsure = sorted({*unsure, *screen.items} - verdicts(screen, answer).keys())
            said = dumped(answer), dumped(unsure or None), "skipped" if answer is None else "given"
            return [
                question,
                *screen_cells(screen),
                *said,
                person,
                source,
                seconds,
                now,
                part_of,
                dumped(heading),
            ]

        with self._database.transaction() as connection:
            for owner in () if part_of else dict.fromkeys([EVERYONE, person]):
                for question in self.waiting(owner):
                    waiting[key_of(question.screen)].append(question.id)
            connection.executemany(
                f"INSERT INTO answers (screen, {SCREEN}, answer, unsure, state, participant, source,"
                " seconds, time, part_of, heading) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                list(map(row, replies)),
            )

    def record_once(self, person: str, reply: Reply, *parts: Reply) -> None:
        """A reply to the person's own question, if that still waits. One that is sent twice counts once.

        `parts` are further answers that were given on its screen. They are taken back with it.
        """
        with self._database.transaction():
            if self._questions(f"participant = ? AND id = ? AND {_IS_OPEN}", person, reply.question):
                self.record(person, [reply])
                [(row,)] = self._database.query("SELECT max(id) FROM answers")
                self.record(person, parts, part_of=row)

    def record_imported(self, answers: Answers, people: Sequence[str], sources: Sequence[str] = ()) -> None:
        """Files seldom keep the order shown, so the item that is marked stands last.

        `sources` has one for each of `people`. All the rows get one time, by which the import is known.
        """
        now, sources = time.time(), sources or ["imported"] * len(people)
        with self._database.transaction() as connection:
            for start in range(0, answers.size, _ROWS_AT_ONCE):
                part = answers.take(slice(start, start + _ROWS_AT_ONCE))
                columns = *part.triplets.T.tolist(), part.anchored.tolist(), part.participant.tolist()
                connection.executemany(
                    "INSERT INTO answers (kind, items, examples, answer, state, participant, source, time)"
                    " VALUES (iif(?4, 'anchored', 'odd_one_out'), json_array(?1, ?2, ?3), ?4, '[2]', 'given',"
                    " ?5, ?6, ?7)",
                    ((*row, people[who], sources[who], now) for *row, who in zip(*columns, strict=True)),
                )

    def undo(self, person: str, reply: int) -> Question | None:
        """Takes back a reply of the person's, and returns its question, which waits under a new id."""
        copied = f"screen, participant, {SCREEN}, source, part_of"
        with self._database.transaction() as connection:
            for (question,) in connection.execute(
                f"INSERT INTO answers ({copied}, state, undoes, time) SELECT {copied}, 'undone', id, ?"
                " FROM replies WHERE participant = ? AND ? IN (id, part_of) RETURNING screen",
                [time.time(), person, reply],
            ).fetchall():
                for (reopened,) in connection.execute(
                    f"INSERT INTO screens ({_QUESTION}, time, reopens) SELECT {_QUESTION}, ?, ? FROM screens"
                    " WHERE id = ? RETURNING id",
                    [time.time(), reply, question],
                ).fetchall():
                    return self.asked(person, reopened)
        return None

    def taken_back(self, person: str, question: int) -> list[Reply]:
        """The reply, and then its parts, whose undoing opened this question; none for any other question."""
        [(reply,)] = self._database.query("SELECT max(reopens) FROM screens WHERE id = ?", [question])
        condition = "participant = ?1 AND id >= ?2 AND ?2 IN (id, part_of) AND undoes IS NULL ORDER BY id"
        return list(self._replies(condition, person, reply, table="answers").values()) if reply else []

    def undone_labels(self) -> set[Label]:
        """Those that were typed, not offered, on sorts that were taken back."""
        undone = "id IN (SELECT undoes FROM answers WHERE undoes IS NOT NULL) AND kind = 'sort'"
        replies = self._replies(undone, table="answers").values()
        typed = (set(filter(None, reply.answer or ())).difference(*reply.screen.offers) for reply in replies)
        return set().union(*typed)

    def waiting(self, person: str) -> list[Question]:
        """Those put to this very person that have no answer and no skip, oldest first."""
        return self._questions(f"participant = ? AND {_IS_OPEN} ORDER BY id", person)

    def asked(self, person: str, question: int) -> Question | None:
        """The question of this id, if it was put to this very person."""
        return next(iter(self._questions("participant = ? AND id = ?", person, question)), None)

    def unanswered(self, people: Collection[str], last_answer: int) -> list[Question]:
        """These people's questions that had no reply up to this row, oldest first. No audit's."""
        return self._questions(
            f"participant {_LISTED} AND audit IS NULL"
            " AND NOT EXISTS (SELECT 1 FROM answers WHERE screen = screens.id AND id <= ?) ORDER BY id",
            *(dumped(list(people)), last_answer),
        )

    def repeatable(
        self, person: str, authors: Collection[str], kinds: Collection[str], count: int
    ) -> list[Question]:
        """The latest that `authors` answered and `person` has not repeated. No audit or repeat."""
        return self._questions(
            f"id IN (SELECT screen FROM replies WHERE participant {_LISTED} AND state = 'given')"
            f" AND kind {_LISTED} AND audit IS NULL AND repeats IS NULL AND id NOT IN"
            " (SELECT repeats FROM screens WHERE participant = ? AND repeats IS NOT NULL)"
            " ORDER BY id DESC LIMIT ?",
            *(dumped(list(authors)), dumped(list(kinds)), person, count),
        )

    def shared_count(self, person: str) -> int:
        """How many of other people's questions were put to this person."""
        [(count,)] = self._database.query(
            "SELECT count(*) FROM screens WHERE participant != ?1"
            " AND id IN (SELECT repeats FROM screens WHERE participant = ?1)",
            [person],
        )
        return int(count)

    def reply_to(self, person: str, question: int) -> tuple[int, Reply] | None:
        """The person's reply that stands, with its id."""
        return next(iter(self._replies("participant = ? AND screen = ?", person, question).items()), None)

    def replies(self, person: str, kinds: Collection[str]) -> dict[int, Reply]:
        """Those that stand, by id and oldest first. `EVERYONE` gives all people's."""
        condition = f"? IN (participant, ?) AND kind {_LISTED} ORDER BY id"
        return self._replies(condition, person, EVERYONE, dumped(list(kinds)))

    def latest(self, people: Collection[str], state: str, count: int) -> list[Reply]:
        """These people's latest replies to questions, of those 'given' or of those 'skipped'."""
        condition = f"participant {_LISTED} AND state = ? AND screen IS NOT NULL ORDER BY id DESC LIMIT ?"
        return list(self._replies(condition, dumped(list(people)), state, count).values())

    def tally(self, person: str, kinds: Collection[str]) -> Tally:
        [row] = self._database.query(
            "SELECT count(answer), count((SELECT earlier.id FROM screens AS later JOIN screens AS earlier"
            " ON earlier.id = later.repeats WHERE later.id = screen AND earlier.participant = ?1)),"
            f" max(id) FILTER (WHERE seconds IS NOT NULL), total({SECONDS_AT_WORK})"
            f" FROM replies WHERE participant = ?1 AND kind {_LISTED} AND part_of IS NULL",
            [person, dumped(list(kinds))],
        )
        return Tally(*row)

    def unsure_items(self) -> dict[str, set[int]]:
        """By person."""
        unsure = collections.defaultdict[str, set[int]](set)
        query = "SELECT participant, unsure FROM replies WHERE unsure IS NOT NULL"
        for person, items in self._database.query(query):
            unsure[person].update(loaded(items))
        return dict(unsure)

    def _questions(self, condition: str, *parameters: object) -> list[Question]:
        query = f"SELECT {SCREEN}, forecast, repeats, audit, id FROM screens WHERE {condition}"
        return [
            Question(screen_of(*screen), loaded(forecast), repeats, loaded(audit), number)
            for *screen, forecast, repeats, audit, number in self._database.query(query, parameters)
        ]

    def _replies(self, condition: str, *parameters: object, table: str = "replies") -> dict[int, Reply]:
        query = (
            f"SELECT id, {SCREEN}, answer, seconds, screen, unsure, heading FROM {table} WHERE {condition}"
        )
        return {
            number: Reply(
                screen_of(*screen),
                answer_of(screen[0], answer),
                seconds,
                question,
                loaded(unsure) or (),
                loaded(heading),
            )
            for number, *screen, answer, seconds, question, unsure, heading in self._database.query(
                query, parameters
            )
        }
