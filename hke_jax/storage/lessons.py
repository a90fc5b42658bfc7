"""The points at which each model learned."""

from typing import NamedTuple

from hke_jax.storage.database import Database


class Lesson(NamedTuple):
    """A model learned from everything up to these rows of the answers, the edits and the screens' answers."""

    last_answer: int
    last_edit: int
    last_screen_answer: int = 0


def read_lessons(database: Database, participant: str, inputs: str) -> list[Lesson]:
    rows = database.query(
        "SELECT last_answer, last_edit, last_screen_answer FROM lessons"
        " WHERE participant = ? AND inputs = ? ORDER BY id",
        [participant, inputs],
    )
    return [Lesson(*row) for row in rows]


def add_lesson(database: Database, participant: str, inputs: str, lesson: Lesson) -> None:
    with database.transaction() as connection:
        connection.execute(
            "INSERT INTO lessons (participant, inputs, last_answer, last_edit, last_screen_answer)"
            " VALUES (?, ?, ?, ?, ?)",
            [participant, inputs, *lesson],
        )
