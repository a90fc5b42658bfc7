"""Reading the record of screens shown and answered."""

import json
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from hke_jax.screens.answers import Triplets
from hke_jax.screens.screen import WIDTH, Screen, ScreenAnswers
from hke_jax.storage.database import Database
from hke_jax.storage.rows import EVERYONE, Rows, last_id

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
    ("by_program", bool),
]


class AuditAnswer(NamedTuple):
    """`audit` says how the check was drawn."""

    id: int
    after_answer: int
    examples: int
    size: int
    marked: list[int]
    audit: dict[str, Any]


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
            f"SELECT {_SHOWN}, odd, coalesce(undoes, 0), after_answer, source = 'model'"
            " FROM screen_answers WHERE id > ? ORDER BY id",
            np.dtype(_SCREEN_FIELDS + _ANSWER_FIELDS),
            _parsed_answer,
        )

    def count(self) -> int:
        """The screens that were asked of anybody."""
        return int(self._database.query("SELECT coalesce(max(id), 0) FROM screens")[0][0])

    def seen_keys(self, participant: str) -> set[Hashable]:
        """The key of every screen that was asked of, or answered by, the participant."""
        return {*self._shown.of(participant)["key"], *self._answers.of(participant)["key"]}

    def seen_triplets(self, participant: str) -> Triplets:
        tables = self._shown.of(participant), self._answers.of(participant)
        return np.concatenate([rows["items"][rows["kind"] == "triplet", :3] for rows in tables])

    def shown_items(self) -> np.ndarray:
        """Every item on a screen that anybody was asked or has answered, with repeats and padding."""
        return np.r_[self._shown.of(EVERYONE)["items"], self._answers.of(EVERYONE)["items"]].ravel()

    def audit_answers(self) -> list[AuditAnswer]:
        """Those that stand, oldest first. A program's are left out: its check is no audit."""
        rows = self._database.query(
            "SELECT answer.id, after_answer, answer.examples, json_array_length(answer.items), odd, audit"
            " FROM screen_answers AS answer JOIN screens ON screens.id = screen"
            " WHERE audit IS NOT NULL AND state = 'given' AND source != 'model'"
            " AND answer.id NOT IN (SELECT undoes FROM screen_answers WHERE undoes IS NOT NULL)"
            " ORDER BY answer.id"
        )
        return [AuditAnswer(row[0], row[1], row[2], row[3], *map(json.loads, row[4:])) for row in rows]

    def unsure_items(self) -> dict[str, set[int]]:
        """For each person, the items that were on a screen, and that their answer to it leaves out."""
        rows = self._database.query(
            "SELECT answer.participant, shown.value FROM screen_answers AS answer"
            " JOIN screens ON screens.id = screen, json_each(screens.items) AS shown"
            " WHERE answer.items != screens.items"
            " AND answer.id NOT IN (SELECT undoes FROM screen_answers WHERE undoes IS NOT NULL)"
            " AND shown.value NOT IN (SELECT value FROM json_each(answer.items))"
        )
        unsure: dict[str, set[int]] = {}
        for person, item in rows:
            unsure.setdefault(person, set()).add(item)
        return unsure

    def standing_ids(self, participant: str, last: int | None) -> np.ndarray:
        return self._answers.standing(participant, last)["id"]

    def last_answer(self, participant: str) -> int:
        return last_id(self._answers.of(participant))

    def standing(self, participant: str, last: int | None) -> tuple[ScreenAnswers, np.ndarray]:
        """The answers that stood after row `last`, and their records."""
        rows = self._answers.standing(participant, last)
        items, examples, marked = (rows[column].copy() for column in ("items", "examples", "marked"))
        answers = ScreenAnswers(items, examples, marked, np.zeros(len(rows), int))
        return answers, rows


def _parsed_screen(row: tuple[Any, ...]) -> tuple[Any, ...]:
    number, participant, kind, items, examples = row
    screen = Screen(kind, json.loads(items), examples)
    return number, participant, kind, (*screen.items, *[-1] * WIDTH)[:WIDTH], examples, screen.key


def _parsed_answer(row: tuple[Any, ...]) -> tuple[Any, ...]:
    *shown, odd, undoes, after_answer, by_program = row
    positions = json.loads(odd or "[]")
    marked = [position in positions for position in range(WIDTH)]
    return *_parsed_screen(tuple(shown)), marked, odd is not None, undoes, after_answer, by_program
