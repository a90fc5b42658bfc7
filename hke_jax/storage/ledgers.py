"""Writing down what people are shown and how they reply, in the same way for every form of question."""

import abc
import json
import time
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from hke_jax.screens.screen import Screen
from hke_jax.storage.database import Database
from hke_jax.storage.rows import Source

# Forced triplets of either kind, or screens.
Form = Literal["odd_one_out", "anchored", "screens"]

# Whoever took longer over one reply was away.
LONGEST_SECONDS = 120


class Question(NamedTuple):
    """Whatever is put to a person. A forced triplet is a `Screen` whose kind is its form.

    Attributes:
        forecast: each position's probability, as the model saw it; empty for a screen, and None if no model
            chose it.
        repeats: the earlier question that this one asks again: the same person's to measure consistency, or
            another's to measure agreement.
        audit: how it was drawn, if it audits the labels.
        id: its row, once it has been shown. It is good for one reply.
    """

    screen: Screen
    forecast: list[float] | None = None
    repeats: int | None = None
    audit: dict[str, Any] | None = None
    id: int | None = None


class Reply(NamedTuple):
    """`marked` are positions, or None for a skip. `question` is None for what nobody was shown."""

    screen: Screen
    marked: Sequence[int] | None
    seconds: float | None = None
    question: int | None = None

    def without(self, positions: Collection[int]) -> "Reply":
        """As if the items at these positions had not been shown. A skip, if the rest then says nothing."""
        if self.marked is None or not positions:
            return self
        kept = [position for position in range(len(self.screen.items)) if position not in positions]
        examples = sum(position < self.screen.examples for position in kept)
        if self.screen.kind != "check" or not 0 < examples < len(kept):
            return self._replace(marked=None)
        return self._replace(
            screen=Screen("check", [self.screen.items[position] for position in kept], examples),
            marked=[place for place, position in enumerate(kept) if position in self.marked],
        )


class Tally(NamedTuple):
    """A person's answers that stand, their own questions asked again, the reply to undo, and their time."""

    answered: int
    repeats: int
    last_reply: int | None
    seconds: float


def forced_screen(form: str, items: Iterable[int]) -> Screen:
    """An anchor counts as an example, so that the screen's key keeps it apart from the options."""
    return Screen(form, items, int(form == "anchored"))


def standing(answers: str) -> str:
    """SQL for the replies in this table that were not taken back."""
    return f"state != 'undone' AND id NOT IN (SELECT undoes FROM {answers} WHERE undoes IS NOT NULL)"


class Ledger(abc.ABC):
    """One person's side of a table of questions and of its table of answers. Rows are only appended."""

    _questions: str
    _answers: str
    _link: str
    _content: str
    _notes: str
    _marks: str
    _ordering: tuple[str, str] = ("", "")

    def __init__(self, database: Database, participant: str, kinds: str) -> None:
        self._database, self._participant = database, participant
        self._of_form = f"kind IN ({kinds})"
        self._own = f"participant = ?1 AND {self._of_form}"
        self._theirs = f"participant IN (SELECT value FROM json_each(?1)) AND {self._of_form}"
        self._stands = f"{self._own} AND {standing(self._answers)}"

    def show(self, questions: Iterable[Question]) -> list[Question]:
        shown = []
        with self._database.transaction() as connection:
            for question in questions:
                row = [self._participant, *self._cells(question.screen), *self._noted(question), time.time()]
                [(number,)] = connection.execute(
                    f"INSERT INTO {self._questions} (participant, {self._content}, {self._notes}, time)"
                    f" VALUES ({', '.join('?' * len(row))}) RETURNING id",
                    row,
                )
                shown.append(question._replace(id=number))
        return shown

    def waiting(self) -> list[Question]:
        """Those put to this very person that have no answer and no skip, oldest first."""
        return self._read(
            f"{self._own} AND NOT EXISTS"
            f" (SELECT 1 FROM {self._answers} WHERE {self._link} = {self._questions}.id) ORDER BY id"
        )

    def asked(self, question: int) -> Question | None:
        """The question of this id, if it was put to this very person."""
        return next(iter(self._read(f"{self._own} AND id = {question:d}")), None)

    def standing_reply(self, reply: Reply) -> tuple[int | None, bool]:
        """The reply that stands to the same question, if any, and whether it says the same."""
        said = [*self._cells(reply.screen), None if reply.marked is None else self._marked(reply.marked)]
        rows = self._database.query(
            f"SELECT id, {self._content}, {self._marks} FROM {self._answers}"
            f" WHERE {self._stands} AND {self._link} = ?2",
            [self._participant, reply.question],
        )
        return (rows[0][0], list(rows[0][1:]) == said) if rows else (None, False)

    def record(self, replies: Iterable[Reply], source: Source) -> None:
        now, (column, value) = time.time(), self._ordering
        rows = [
            [
                *(self._participant, reply.question, *self._cells(reply.screen)),
                *((None, "skipped") if reply.marked is None else (self._marked(reply.marked), "given")),
                *(source, reply.seconds, now),
            ]
            for reply in replies
        ]
        if rows:
            with self._database.transaction() as connection:
                connection.executemany(
                    f"INSERT INTO {self._answers} (participant, {self._link}, {self._content}, {self._marks},"
                    f" state, source, seconds, time{column}) VALUES ({', '.join('?' * len(rows[0]))}{value})",
                    rows,
                )

    def undo(self, reply: int) -> Question | None:
        """Takes back a reply that stands, and opens its question again under a new id."""
        copied, (column, value) = f"participant, {self._content}", self._ordering
        with self._database.transaction() as connection:
            undone = connection.execute(
                f"INSERT INTO {self._answers} ({self._link}, {copied}, source, state, undoes, time{column})"
                f" SELECT {self._link}, {copied}, source, 'undone', id, ?2{value} FROM {self._answers}"
                f" WHERE {self._stands} AND id = ?3 RETURNING {self._link}",
                [self._participant, time.time(), reply],
            ).fetchall()
            connection.executemany(
                f"INSERT INTO {self._questions} ({copied}, {self._notes}, time)"
                f" SELECT {copied}, {self._notes}, ? FROM {self._questions} WHERE id = ?",
                [(time.time(), question) for (question,) in undone],
            )
            return self.waiting()[-1] if any(question for (question,) in undone) else None

    def tally(self) -> Tally:
        [row] = self._database.query(
            f"SELECT count({self._marks}),"
            f" count((SELECT earlier.id FROM {self._questions} AS later JOIN {self._questions} AS earlier"
            f" ON earlier.id = later.repeats WHERE later.id = {self._link} AND earlier.participant = ?1)),"
            f" max(id) FILTER (WHERE seconds IS NOT NULL), total(min(seconds, {LONGEST_SECONDS}))"
            f" FROM {self._answers} WHERE {self._stands}",
            [self._participant],
        )
        return Tally(*row)

    def repeatable(self, count: int) -> list[Question]:
        """The latest answered ones that are no repeat and that they have not repeated, newest first."""
        return self._read(self._latest(self._own, "given", count, self._not_repeated))

    def answered_by_others(self, but: Collection[str], count: int) -> list[Question]:
        """The latest that this person has not repeated, `but` for some people's. No audit or repeat."""
        others = f"participant NOT IN (SELECT value FROM json_each(?2)) AND {self._of_form}"
        condition = self._latest(others, "given", count, self._not_repeated)
        found = self._read(condition, self._participant, json.dumps([self._participant, *but]))
        return [each for each in found if each.audit is None]

    def shared_count(self) -> int:
        """How many of other people's questions were put to this person."""
        [(count,)] = self._database.query(
            f"SELECT count(DISTINCT earlier.id) FROM {self._questions} AS earlier WHERE participant != ?1"
            f" AND id IN (SELECT repeats FROM {self._questions} WHERE {self._own})",
            [self._participant],
        )
        return int(count)

    def response_times(self, people: Sequence[str], count: int) -> list[tuple[str, float]]:
        """The kind and the seconds of these people's latest answers that were timed."""
        return self._database.query(
            f"SELECT kind, seconds FROM {self._answers} WHERE {self._theirs} AND {standing(self._answers)}"
            f" AND state = 'given' AND seconds > 0 ORDER BY id DESC LIMIT {count:d}",
            [json.dumps(people)],
        )

    def unlearned(self, people: Sequence[str], last_answer: int) -> list[Question]:
        """These people's questions that had no reply up to this row, oldest first. No audit's."""
        replies = f"SELECT 1 FROM {self._answers} WHERE {self._link} = {self._questions}.id AND id <= ?2"
        found = self._read(
            f"{self._theirs} AND NOT EXISTS ({replies}) ORDER BY id", json.dumps(people), last_answer
        )
        return [each for each in found if each.audit is None]

    def skipped(self, people: Sequence[str], count: int) -> list[Question]:
        return self._read(self._latest(self._theirs, "skipped", count), json.dumps(people))

    @property
    def _not_repeated(self) -> str:
        repeated = f"SELECT repeats FROM {self._questions} WHERE participant = ?1 AND repeats IS NOT NULL"
        return f"repeats IS NULL AND id NOT IN ({repeated})"

    def _latest(self, whose: str, state: str, count: int, condition: str = "TRUE") -> str:
        replies = f"{whose} AND {standing(self._answers)} AND state = '{state}'"
        replied = f"SELECT {self._link} FROM {self._answers} WHERE {replies}"
        return f"id IN ({replied}) AND {condition} ORDER BY id DESC LIMIT {count:d}"

    def _read(self, condition: str, *parameters: object) -> list[Question]:
        """By default, the one parameter is the person."""
        query = f"SELECT id, {self._content}, {self._notes} FROM {self._questions} WHERE {condition}"
        rows = self._database.query(query, parameters or [self._participant])
        return [self._question(*row) for row in rows]

    @abc.abstractmethod
    def _cells(self, screen: Screen) -> Sequence[Any]: ...

    @abc.abstractmethod
    def _noted(self, question: Question) -> Sequence[Any]: ...

    @abc.abstractmethod
    def _marked(self, positions: Sequence[int]) -> Any: ...

    @abc.abstractmethod
    def _question(self, *row: Any) -> Question: ...


class _ForcedLedger(Ledger):
    _questions, _answers, _link = "questions", "answers", "question"
    _content, _notes, _marks = "kind, first, second, third", "repeats, forecast", "choice"

    def _cells(self, screen: Screen) -> Sequence[Any]:
        return screen.kind, *screen.items

    def _noted(self, question: Question) -> Sequence[Any]:
        return question.repeats, _dumped(question.forecast)

    def _marked(self, positions: Sequence[int]) -> int:
        return positions[0]

    def _question(self, *row: Any) -> Question:
        number, kind, *items, repeats, forecast = row
        return Question(forced_screen(kind, items), forecast and json.loads(forecast), repeats, id=number)


class _ScreenLedger(Ledger):
    _questions, _answers, _link = "screens", "screen_answers", "screen"
    _content, _notes, _marks = "kind, items, examples", "repeats, forecast, audit", "odd"
    _ordering = ", after_answer", ", (SELECT coalesce(max(id), 0) FROM answers)"

    def _cells(self, screen: Screen) -> Sequence[Any]:
        return screen.kind, json.dumps(screen.items), screen.examples

    def _noted(self, question: Question) -> Sequence[Any]:
        return question.repeats, _dumped(question.forecast), _dumped(question.audit)

    def _marked(self, positions: Sequence[int]) -> str:
        return json.dumps(positions)

    def _question(self, *row: Any) -> Question:
        number, kind, items, examples, repeats, *notes = row
        forecast, audit = (note and json.loads(note) for note in notes)
        return Question(Screen(kind, json.loads(items), examples), forecast, repeats, audit, number)


def ledger(database: Database, participant: str, form: Form) -> Ledger:
    if form == "screens":
        return _ScreenLedger(database, participant, "'triplet', 'check'")
    return _ForcedLedger(database, participant, "'anchored'" if form == "anchored" else "'odd_one_out'")


def _dumped(value: Any) -> str | None:
    return None if value is None else json.dumps(value)
