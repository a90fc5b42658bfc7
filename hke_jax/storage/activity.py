"""Reading what everyone has done, forced triplets and screens alike, in one pass over each table."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from hke_jax.storage.database import Database
from hke_jax.storage.ledgers import LONGEST_SECONDS, standing
from hke_jax.storage.rows import EVERYONE, Source


class _Tables(NamedTuple):
    """One form's tables, and SQL for what they store differently. `{}` stands for a table's name."""

    questions: str
    answers: str
    link: str
    items: str
    marked: str
    examples: str
    audit: str
    turn: str

    @property
    def replies(self) -> str:
        """Those that stand, with the items and the marked positions as JSON lists."""
        return (
            f"(SELECT id, participant, {self.link} AS question, kind, source, seconds, time,"
            f" {self.items.format(self.answers)} AS items, {self.examples} AS examples,"
            f" {self.marked} AS marked, {self.turn} AS turn"
            f" FROM {self.answers} WHERE {standing(self.answers)})"
        )


_FORCED = _Tables(
    *("questions", "answers", "question", "json_array({0}.first, {0}.second, {0}.third)"),
    *("'[' || choice || ']'", "kind = 'anchored'", "NULL", "id"),
)
_SCREENS = _Tables(
    "screens", "screen_answers", "screen", "{0}.items", "odd", "examples", "audit", "after_answer"
)


class Effort(NamedTuple):
    """A person's replies of one form.

    Attributes:
        seconds: in all, with skips and without breaks; None if nothing was timed.
        times: the response times of their answers.
    """

    person: str
    answered: int
    seconds: float | None
    times: list[float]
    sources: list[Source]


class Repeat(NamedTuple):
    """One question that was answered twice, by one person or by two."""

    first: str
    second: str
    is_same: bool


class Response(NamedTuple):
    """A reply that stands, beside the question as it was shown.

    Attributes:
        marked: items; None for a skip.
        unsure: the items that were shown, and that the answer leaves out.
        purpose: "learning", "consistency", "agreement" or "audit".
    """

    person: str
    kind: str
    shown: list[int]
    examples: list[int]
    marked: list[int] | None
    unsure: list[int]
    seconds: float | None
    time: float
    source: Source
    purpose: str


def efforts(database: Database) -> Iterator[Effort]:
    for tables in (_FORCED, _SCREENS):
        rows = database.query(
            f"SELECT participant, count(marked), sum(min(seconds, {LONGEST_SECONDS})),"
            " json_group_array(seconds) FILTER (WHERE marked IS NOT NULL AND seconds IS NOT NULL),"
            f" json_group_array(DISTINCT source) FROM {tables.replies} GROUP BY participant"
        )
        for person, answered, seconds, times, sources in rows:
            yield Effort(person, answered, seconds, json.loads(times), json.loads(sources))


def repeats(database: Database) -> Iterator[Repeat]:
    """Two answers are the same if they mark the same items, of those that neither was unsure of."""
    for tables in (_FORCED, _SCREENS):
        # As one row: fetching gives up the GIL at every row, which is slow while another thread learns.
        [(rows,)] = database.query(
            "SELECT json_group_array(json_array(earlier.participant, later.participant,"
            " json(earlier.items), json(earlier.marked), json(later.items), json(later.marked)))"
            f" FROM {tables.questions} AS asked"
            f" JOIN {tables.replies} AS earlier ON earlier.question = asked.repeats"
            f" JOIN {tables.replies} AS later ON later.question = asked.id"
            " WHERE earlier.marked IS NOT NULL AND later.marked IS NOT NULL"
        )
        for first, second, items, marked, later_items, later_marked in json.loads(rows):
            differing = {items[each] for each in marked} ^ {later_items[each] for each in later_marked}
            yield Repeat(first, second, not differing.intersection(items, later_items))


def responses(database: Database, participant: str) -> Iterator[Response]:
    """In the order given."""
    forced, screens = (
        f"SELECT turn, {rank}, reply.id, reply.participant, reply.kind, reply.items, reply.examples, marked,"
        f" iif(asked.id, {tables.items.format('asked')}, reply.items), seconds, reply.time, source,"
        f" CASE WHEN {tables.audit} IS NOT NULL THEN 'audit' WHEN repeats IS NULL THEN 'learning'"
        f" WHEN (SELECT participant FROM {tables.questions} WHERE id = asked.repeats) = reply.participant"
        f" THEN 'consistency' ELSE 'agreement' END FROM {tables.replies} AS reply"
        f" LEFT JOIN {tables.questions} AS asked ON asked.id = question WHERE ?1 IN (reply.participant, ?2)"
        for rank, tables in enumerate((_FORCED, _SCREENS))
    )
    rows = database.query(f"{forced} UNION ALL {screens} ORDER BY 1, 2, 3", [participant, EVERYONE])
    for _, _, _, person, kind, judged, examples, positions, asked, *rest in rows:
        items, shown = json.loads(judged), json.loads(asked)
        marked = positions and [items[position] for position in json.loads(positions)]
        unsure = [item for item in shown if item not in items]
        # A program may tell a question in another order than it was handed out in, and has then shown it so.
        yield Response(person, kind, shown if unsure else items, items[:examples], marked, unsure, *rest)
