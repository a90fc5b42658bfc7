"""The record of questions asked and answers given. Rows are only ever appended."""

import json
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from hke_jax.data.answers import Answers, Kind, Triplets, in_answer_order
from hke_jax.data.transcript import Transcript
from hke_jax.storage.database import Database
from hke_jax.storage.lessons import Lesson
from hke_jax.storage.rows import EVERYONE, Rows, Source, last_id
from hke_jax.storage.screens import ScreenLog

_ANSWER_ROW = np.dtype(
    [
        ("id", int),
        ("anchored", bool),
        ("first", int),
        ("second", int),
        ("third", int),
        ("choice", int),
        ("given", bool),
        ("undoes", int),
        ("participant", object),
    ]
)


class Question(NamedTuple):
    id: int
    items: tuple[int, int, int]


class Log:
    """It keeps the forced triplets, and `screens` the screens. What reads answers reads both."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.screens = ScreenLog(database)
        self._answers = Rows(
            database,
            "SELECT id, kind = 'anchored', first, second, third, coalesce(choice, -1), state = 'given',"
            " coalesce(undoes, 0), participant FROM answers WHERE id > ? ORDER BY id",
            _ANSWER_ROW,
        )

    def add_questions(
        self, questions: Triplets, kind: Kind, participant: str, forecasts: Float[np.ndarray, "rows 3"]
    ) -> list[Question]:
        added = []
        with self._database.transaction() as connection:
            for items, forecast in zip(questions.tolist(), forecasts.tolist(), strict=True):
                [(number,)] = connection.execute(
                    "INSERT INTO questions (kind, first, second, third, participant, forecast, time)"
                    " VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id",
                    [kind, *items, participant, json.dumps(forecast), time.time()],
                )
                added.append(Question(number, tuple(items)))
        return added

    def add_answers(
        self,
        questions: Triplets,
        choices: Int[np.ndarray, " rows"],
        kind: Kind,
        participant: str,
        source: Source,
        question_ids: Sequence[int | None],
    ) -> None:
        rows = zip(question_ids, questions.tolist(), choices.tolist(), strict=True)
        self._append(([number, kind, *items, choice, participant] for number, items, choice in rows), source)

    def add_imported(self, answers: Answers, participants: Sequence[str]) -> None:
        """Files seldom keep the order shown, so the items stand in the order of `answers`."""
        rows = zip(
            answers.triplets.tolist(), answers.anchored.tolist(), answers.participant.tolist(), strict=True
        )
        self._append(
            (
                [None, "anchored" if anchored else "odd_one_out", *items, 2 - anchored, participants[person]]
                for items, anchored, person in rows
            ),
            "imported",
        )

    def _append(self, rows: Iterable[list[Any]], source: Source) -> None:
        now = time.time()
        with self._database.transaction() as connection:
            connection.executemany(
                "INSERT INTO answers "
                "(question, kind, first, second, third, choice, state, participant, source, time)"
                " VALUES (?, ?, ?, ?, ?, ?, 'given', ?, ?, ?)",
                ([*row, source, now] for row in rows),
            )

    def question_count(self) -> int:
        return int(self._database.query("SELECT coalesce(max(id), 0) FROM questions")[0][0])

    def open_questions(self, kind: Kind, participant: str) -> list[Question]:
        """Questions put to this very participant that have no answer and no skip."""
        rows = self._database.query(
            "SELECT id, first, second, third FROM questions WHERE kind = ? AND participant = ?"
            " AND NOT EXISTS (SELECT 1 FROM answers WHERE question = questions.id) ORDER BY id",
            [kind, participant],
        )
        return [Question(row[0], row[1:]) for row in rows]

    def seen(self, kind: Kind, participant: str) -> Triplets:
        """Every question that was asked of, or answered by, the participant; also as a triplet screen."""
        # As one row: fetching gives up the GIL at every row, which is slow while another thread learns.
        [(asked,)] = self._database.query(
            "SELECT group_concat(first || ' ' || second || ' ' || third, ' ') FROM questions"
            " WHERE kind = ? AND ? IN (participant, ?)",
            [kind, participant, EVERYONE],
        )
        rows = self._answers.of(participant)
        seen = np.r_[
            np.fromstring(asked or "", int, sep=" ").reshape(-1, 3),
            _shown(rows[rows["anchored"] == (kind == "anchored")]),
        ]
        return seen if kind == "anchored" else np.r_[seen, self.screens.seen_triplets(participant)]

    def last_answers(self, participant: str) -> tuple[int, int]:
        """The participant's last rows among the forced triplets' answers and among the screens', or 0."""
        return last_id(self._answers.of(participant)), self.screens.last_answer(participant)

    def transcript(self, participant: str, at: Lesson | None = None) -> Transcript:
        """The answers that stand, or that stood at a lesson."""
        rows = self._answers.standing(participant, None if at is None else at.last_answer)
        screens, screen_people, after = self.screens.standing(
            participant, None if at is None else at.last_screen_answer
        )
        is_screen = np.insert(np.zeros(len(rows), bool), np.searchsorted(rows["id"], after, "right"), True)
        forced = Answers.of(in_answer_order(_shown(rows), rows["choice"], rows["anchored"]), rows["anchored"])
        names = Transcript(forced, screens, is_screen, ()).in_order(rows["participant"], screen_people)
        numbers: dict[str, int] = {}
        people = np.array([numbers.setdefault(name, len(numbers)) for name in names], int)
        return Transcript(
            forced._replace(participant=people[~is_screen]),
            screens._replace(participant=people[is_screen]),
            is_screen,
            list(numbers),
        )

    def sources(self) -> set[Source]:
        rows = self._database.query("SELECT source FROM answers UNION SELECT source FROM screen_answers")
        return {source for (source,) in rows}


def _shown(rows: np.ndarray) -> Triplets:
    return np.stack([rows["first"], rows["second"], rows["third"]], axis=1)
