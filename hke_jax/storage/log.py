"""The record of questions asked and answers given. Rows are only ever appended."""

import json
import threading
import time
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from hke_jax.data.answers import Answers, Kind, Triplets, in_answer_order
from hke_jax.storage.database import Database

Source = Literal["person", "simulated", "imported"]

# As a participant's name: nobody in particular when writing, and everyone when reading.
EVERYONE = ""

_ANSWER_ROW = np.dtype(
    [
        ("id", int),
        ("anchored", bool),
        ("first", int),
        ("second", int),
        ("third", int),
        ("choice", int),
        ("undoes", int),
        ("participant", object),
    ]
)


class Question(NamedTuple):
    id: int
    items: tuple[int, int, int]


class Log:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._rows = np.zeros(0, _ANSWER_ROW)
        self._reading = threading.Lock()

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
        """Every question that was asked of, or answered by, the participant."""
        # As one row: fetching gives up the GIL at every row, which is slow while another thread learns.
        [(asked,)] = self._database.query(
            "SELECT group_concat(first || ' ' || second || ' ' || third, ' ') FROM questions"
            " WHERE kind = ? AND ? IN (participant, ?)",
            [kind, participant, EVERYONE],
        )
        rows = self._answer_rows(participant)
        return np.r_[
            np.fromstring(asked or "", int, sep=" ").reshape(-1, 3),
            _shown(rows[rows["anchored"] == (kind == "anchored")]),
        ]

    def last_answer(self, participant: str) -> int:
        return int(self._answer_rows(participant)["id"].max(initial=0))

    def answers(self, participant: str, last: int | None = None) -> tuple[Answers, list[str]]:
        """The answers that stood after row `last`, and the names that their participant numbers index."""
        rows = self._answer_rows(participant)
        if last is not None:
            rows = rows[rows["id"] <= last]
        rows = rows[(rows["choice"] >= 0) & ~np.isin(rows["id"], rows["undoes"])]
        numbers: dict[str, int] = {}
        people = [numbers.setdefault(name, len(numbers)) for name in rows["participant"]]
        triplets = in_answer_order(_shown(rows), rows["choice"], rows["anchored"])
        return Answers.of(triplets, rows["anchored"], people), list(numbers)

    def sources(self) -> set[Source]:
        return {source for (source,) in self._database.query("SELECT DISTINCT source FROM answers")}

    def _answer_rows(self, participant: str) -> np.ndarray:
        with self._reading:
            newer = self._database.query(
                "SELECT id, kind = 'anchored', first, second, third, coalesce(choice, -1),"
                " coalesce(undoes, 0), participant FROM answers WHERE id > ? ORDER BY id",
                [int(self._rows["id"].max(initial=0))],
            )
            if newer:
                self._rows = np.concatenate([self._rows, np.array(newer, _ANSWER_ROW)])
            rows = self._rows
        return rows if participant == EVERYONE else rows[rows["participant"] == participant]


def _shown(rows: np.ndarray) -> Triplets:
    return np.stack([rows["first"], rows["second"], rows["third"]], axis=1)
