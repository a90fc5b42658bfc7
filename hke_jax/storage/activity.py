"""Reading what everyone has done, for people to look at."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from hke_jax.hierarchy.labels import Label
from hke_jax.screens.kind import KINDS, verdicts
from hke_jax.screens.screen import Answer, Screen
from hke_jax.screens.transcript import Source
from hke_jax.storage.database import Database
from hke_jax.storage.records import EVERYONE, SECONDS_AT_WORK, answer_of, dumped, loaded, screen_of

_SAID = "{0}.answer, {0}.kind, {0}.items, {0}.examples, {0}.offers"
_AS_ASKED = "replies AS reply LEFT JOIN screens AS asked ON asked.id = screen"
_SHOWN = "iif(unsure IS NULL OR asked.id IS NULL, reply.items, asked.items)"


class Effort(NamedTuple):
    """A person's replies.

    Attributes:
        seconds: in all, with skips and without breaks; None if nothing was timed.
        times: the response times of their answers.
    """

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
    """A reply that stands.

    Attributes:
        screen: what it judges.
        shown: those items and any that the person was unsure of, in the order shown.
        purpose: "learning", "consistency", "agreement" or "audit".
    """

    person: str
    screen: Screen
    answer: Answer
    shown: list[int]
    unsure: list[int]
    seconds: float | None
    time: float
    source: Source
    purpose: str


class AuditAnswer(NamedTuple):
    """`answer` is None for a skip, and `audit` says how its screen was drawn."""

    id: int
    person: str
    screen: Screen
    answer: Answer
    unsure: list[int]
    audit: dict[str, Any]


def efforts(database: Database) -> dict[str, Effort]:
    rows = database.query(
        f"SELECT participant, count(answer), sum({SECONDS_AT_WORK}),"
        " json_group_array(seconds) FILTER (WHERE answer IS NOT NULL AND seconds IS NOT NULL),"
        " json_group_array(DISTINCT source) FROM replies WHERE part_of IS NULL GROUP BY participant"
    )
    return {
        person: Effort(answered, seconds, loaded(times), sorted(loaded(sources)))
        for person, answered, seconds, times, sources in rows
    }


def seconds_at_work(database: Database, people: Collection[str], last_answer: int) -> float:
    """What these people's replies took in all, up to this row and without an audit's."""
    [(seconds,)] = database.query(
        f"SELECT total({SECONDS_AT_WORK}) FROM replies AS reply WHERE seconds IS NOT NULL AND id <= ?"
        " AND participant IN (SELECT value FROM json_each(?))"
        " AND (SELECT audit FROM screens WHERE id = reply.screen) IS NULL",
        [last_answer, dumped(list(people))],
    )
    return float(seconds)


def repeats(database: Database, today: Callable[[Label], Label]) -> Iterator[Repeat]:
    """Two answers are the same if they say the same of the items that neither was unsure of.

    Each item of a sort is a question of its own. `today` gives a label's present form.
    """
    # As one row: fetching gives up the GIL at every row, which is slow while another thread learns.
    [(rows,)] = database.query(
        "SELECT json_group_array(json_array(earlier.participant, later.participant,"
        f" json_array({_SAID.format('earlier')}), json_array({_SAID.format('later')}))) FROM screens"
        " JOIN replies AS earlier ON earlier.screen = screens.repeats"
        " JOIN replies AS later ON later.screen = screens.id"
        " WHERE earlier.answer IS NOT NULL AND later.answer IS NOT NULL"
    )
    for first, second, *both in loaded(rows):
        earlier, later = (verdicts(*_said(*cells)) for cells in both)
        pairs = [(said, later[item]) for item, said in earlier.items() if item in later]
        if labels := [(a, b) for a, b in pairs if isinstance(a, tuple) and isinstance(b, tuple)]:
            yield from (Repeat(first, second, today(a) == today(b)) for a, b in labels)
        elif pairs:
            yield Repeat(first, second, all(a == b for a, b in pairs))


def responses(database: Database, participant: str, kinds: Collection[str] = KINDS) -> Iterator[Response]:
    """In the order given."""
    query = (
        f"SELECT reply.id, reply.participant, {_SHOWN}, unsure, seconds, reply.time, source,"
        " CASE WHEN asked.audit IS NOT NULL THEN 'audit' WHEN asked.repeats IS NULL THEN 'learning'"
        " WHEN earlier.participant = reply.participant THEN 'consistency' ELSE 'agreement' END,"
        f" {_SAID.format('reply')} FROM {_AS_ASKED}"
        " LEFT JOIN screens AS earlier ON earlier.id = asked.repeats"
        " WHERE ? IN (reply.participant, ?) AND reply.kind IN (SELECT value FROM json_each(?))"
        " AND reply.id > ? ORDER BY reply.id"
    )
    for rows in database.pages(query, [participant, EVERYONE, dumped(list(kinds))]):
        for _, person, shown, unsure, seconds, time, source, purpose, *said in rows:
            screen, answer = _said(*said)
            shown, unsure = (loaded(shown), loaded(unsure)) if unsure else (list(screen.items), [])
            yield Response(person, screen, answer, shown, unsure, seconds, time, source, purpose)


def most_shown(database: Database, participant: str) -> int:
    """The most items that any of their `responses` shows."""
    query = f"SELECT max(json_array_length({_SHOWN})) FROM {_AS_ASKED} WHERE ? IN (reply.participant, ?)"
    return database.query(query, [participant, EVERYONE])[0][0] or 3


def audit_answers(database: Database) -> list[AuditAnswer]:
    """Those that stand, oldest first. A program's are left out: its answer is no audit."""
    rows = database.query(
        f"SELECT reply.id, reply.participant, unsure, audit, {_SAID.format('reply')} FROM screens"
        " JOIN replies AS reply ON screen = screens.id"
        " WHERE audit IS NOT NULL AND source != 'model' ORDER BY reply.id"
    )
    return [
        AuditAnswer(number, person, *_said(*said), loaded(unsure) or [], loaded(audit))
        for number, person, unsure, audit, *said in rows
    ]


def _said(answer: str | None, kind: str, *screen: Any) -> tuple[Screen, Answer]:
    return screen_of(kind, *screen), answer_of(kind, answer)
