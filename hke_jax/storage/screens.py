"""The record of screens shown and answered. Rows are only ever appended."""

import json
import time
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hke_jax.data.answers import Triplets
from hke_jax.data.screens import WIDTH, Screen, ScreenAnswers
from hke_jax.storage.database import Database
from hke_jax.storage.rows import Rows, Source, last_id

_SHOWN = "id, participant, kind, items, examples"
_SCREEN_FIELDS: list[Any] = [
    ("id", int),
    ("participant", object),
    ("kind", object),
    ("items", int, WIDTH),
    ("examples", int),
    ("key", object),
]
_ANSWER_FIELDS: list[Any] = [
    ("marked", bool, WIDTH),
    ("given", bool),
    ("undoes", int),
    ("after_answer", int),
]


class OpenScreen(NamedTuple):
    id: int
    screen: Screen


class ScreenLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._shown = Rows(
            database,
            f"SELECT {_SHOWN} FROM screens WHERE id > ? ORDER BY id",
            np.dtype(_SCREEN_FIELDS),
            _parsed_screen,
        )
        self._answers = Rows(
            database,
            f"SELECT {_SHOWN}, odd, coalesce(undoes, 0), after_answer"
            " FROM screen_answers WHERE id > ? ORDER BY id",
            np.dtype(_SCREEN_FIELDS + _ANSWER_FIELDS),
            _parsed_answer,
        )

    def add_screens(self, screens: Sequence[Screen], participant: str) -> list[OpenScreen]:
        added = []
        with self._database.transaction() as connection:
            for screen in screens:
                [(number,)] = connection.execute(
                    "INSERT INTO screens (kind, items, examples, participant, time)"
                    " VALUES (?, ?, ?, ?, ?) RETURNING id",
                    [*_columns(screen), participant, time.time()],
                )
                added.append(OpenScreen(number, screen))
        return added

    def add_answers(
        self,
        screens: Sequence[Screen],
        odd: Sequence[Sequence[int]],
        participant: str,
        source: Source,
        screen_ids: Sequence[int | None],
    ) -> None:
        now, rows = time.time(), zip(screen_ids, screens, odd, strict=True)
        with self._database.transaction() as connection:
            connection.executemany(
                "INSERT INTO screen_answers"
                " (screen, kind, items, examples, odd, participant, source, time, state, after_answer)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'given', (SELECT coalesce(max(id), 0) FROM answers))",
                (
                    [number, *_columns(screen), json.dumps(positions), participant, source, now]
                    for number, screen, positions in rows
                ),
            )

    def count(self) -> int:
        """The screens that were asked of anybody."""
        return int(self._database.query("SELECT coalesce(max(id), 0) FROM screens")[0][0])

    def open_screens(self, participant: str) -> list[OpenScreen]:
        """Screens put to this very participant that have no answer and no skip."""
        rows = self._database.query(
            "SELECT id, kind, items, examples FROM screens WHERE participant = ?"
            " AND NOT EXISTS (SELECT 1 FROM screen_answers WHERE screen = screens.id) ORDER BY id",
            [participant],
        )
        return [
            OpenScreen(number, Screen(kind, json.loads(items), examples))
            for number, kind, items, examples in rows
        ]

    def seen_keys(self, participant: str) -> set[Hashable]:
        """The key of every screen that was asked of, or answered by, the participant."""
        return {*self._shown.of(participant)["key"], *self._answers.of(participant)["key"]}

    def seen_triplets(self, participant: str) -> Triplets:
        tables = self._shown.of(participant), self._answers.of(participant)
        return np.concatenate([rows["items"][rows["kind"] == "triplet", :3] for rows in tables])

    def last_answer(self, participant: str) -> int:
        return last_id(self._answers.of(participant))

    def standing(self, participant: str, last: int | None) -> tuple[ScreenAnswers, np.ndarray, np.ndarray]:
        """The answers that stood after row `last`, each one's person by name, and its `after_answer`."""
        rows = self._answers.standing(participant, last)
        items, examples, marked = (rows[column].copy() for column in ("items", "examples", "marked"))
        answers = ScreenAnswers(items, examples, marked, np.zeros(len(rows), int))
        return answers, rows["participant"], rows["after_answer"]


def _columns(screen: Screen) -> tuple[str, str, int]:
    return screen.kind, json.dumps(screen.items), screen.examples


def _parsed_screen(row: tuple[Any, ...]) -> tuple[Any, ...]:
    number, participant, kind, items, examples = row
    screen = Screen(kind, json.loads(items), examples)
    return number, participant, kind, (*screen.items, *[-1] * WIDTH)[:WIDTH], examples, screen.key


def _parsed_answer(row: tuple[Any, ...]) -> tuple[Any, ...]:
    *shown, odd, undoes, after_answer = row
    positions = json.loads(odd or "[]")
    marked = [position in positions for position in range(WIDTH)]
    return *_parsed_screen(tuple(shown)), marked, odd is not None, undoes, after_answer
