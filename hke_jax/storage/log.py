"""The ledger as arrays for the models. They are kept in memory, so that each row is parsed once."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.screens.answers import Answers
from hke_jax.screens.kind import key_of
from hke_jax.screens.transcript import SOURCES, Source, Told, Transcript
from hke_jax.storage.activity import AuditAnswer, audit_answers
from hke_jax.storage.database import Database
from hke_jax.storage.names import Names, last_renaming
from hke_jax.storage.people import PeopleChanges
from hke_jax.storage.records import EVERYONE, SCREEN, answer_of, loaded, screen_of

_ASKED = np.dtype([("id", int), ("participant", np.int32), ("key", int)])


class Position(NamedTuple):
    """The last rows of the answers, the statements and the changes to people; 0 for none."""

    answer: int = 0
    statement: int = 0
    people: int = 0


@dataclasses.dataclass(frozen=True)
class _Read:
    """Both tables as far as they were read.

    Attributes:
        renaming: the last change to people's names before that.
        told: every row of the answers, also skips and rows that undo. Its `names` serve `asked` too.
        asked: every screen that was handed out.
    """

    renaming: int
    told: Transcript
    is_given: Bool[np.ndarray, " answers"]
    is_audit: Bool[np.ndarray, " answers"]
    undoes: Int[np.ndarray, " answers"]
    asked: np.ndarray

    @classmethod
    def nothing(cls, renaming: int) -> "_Read":
        none = np.zeros(0, bool)
        return cls(renaming, Transcript.of(), none, none, np.zeros(0, int), np.zeros(0, _ASKED))

    def is_of(self, rows: np.ndarray, participant: str) -> Bool[np.ndarray, " rows"]:
        is_wanted = np.array([participant in (name, EVERYONE) for name in self.told.names], bool)
        return is_wanted[rows["participant"]]


class Log:
    def __init__(self, database: Database) -> None:
        self._database, self._kept = database, _Read.nothing(0)
        self.people = PeopleChanges(database)

    def names(self) -> Names:
        return Names(self._database)

    def transcript(self, participant: str, at: Position | None = None) -> Transcript:
        """The answers that stand, or that stood at a position."""
        read = self._read()
        return read.told.where(self._standing(read, participant, at)).with_own_people()

    def counted(self, participant: str, at: Position | None = None) -> Transcript:
        """Those that a model learns from: in the common one, none of an excluded person's."""
        told = self.transcript(participant, at)
        return told.where(~told.is_by(self.uncounted(participant, at)))

    def uncounted(self, participant: str, at: Position | None = None) -> list[str]:
        """The people whose answers this participant's model leaves out; only the common one has any."""
        return self.people.excluded(None if at is None else at.people) if participant == EVERYONE else []

    def last_answer(self, participant: str) -> int:
        """The participant's last row of any state, or 0."""
        read = self._read()
        return int(read.told.ids[read.is_of(read.told.answers, participant)].max(initial=0))

    def last_ordinary(self, participant: str, at: Position | None = None) -> int:
        """The participant's last row of any state that is not an audit's, or 0."""
        read = self._read()
        ids = read.told.ids[read.is_of(read.told.answers, participant) & ~read.is_audit]
        return int(ids[ids <= (np.inf if at is None else at.answer)].max(initial=0))

    def ordinary_answers(self, participant: str) -> Int[np.ndarray, " answers"]:
        """The ids of those that count, and are not an audit's."""
        read = self._read()
        return np.setdiff1d(self.counted(participant).ids, read.told.ids[read.is_audit])

    def screen_count(self) -> int:
        """The screens that were handed to anybody."""
        return len(self._read().asked)

    def everybody(self) -> list[str]:
        """All who were handed a screen or have replied, `EVERYONE` too if that was nobody in particular."""
        return list(self._read().told.names)

    def sources(self) -> set[Source]:
        return {SOURCES[source] for source in np.unique(self._read().told.answers["source"])}

    def seen(self, participant: str) -> Int[np.ndarray, " seen"]:
        """The key of every screen that the participant was handed, or has replied to."""
        read = self._read()
        tables = read.asked, read.told.answers
        return np.concatenate([rows["key"][read.is_of(rows, participant)] for rows in tables])

    def shown_items(self, first: int) -> list[int]:
        """Of the items from this number on, those that anybody was asked about or has answered about."""
        shown = "SELECT value FROM {}, json_each(items) WHERE value >= ?1"
        query = f"{shown.format('screens')} UNION {shown.format('answers')}"
        return [item for (item,) in self._database.query(query, [first])]

    def headings(self) -> dict[int, tuple[str, ...]]:
        """By answer, the label that the page showed over a check."""
        rows = self._database.query("SELECT id, heading FROM answers WHERE heading IS NOT NULL")
        return {answer: tuple(loaded(heading)) for answer, heading in rows}

    def audit_answers(self) -> list[AuditAnswer]:
        return audit_answers(self._database)

    def imported(self) -> tuple[Answers, list[str], np.ndarray]:
        """The forced answers that may have come from files, their participants' names, and their times."""
        told = self._read().told
        times = np.full(told.size, np.nan)
        for first, last, time in self._database.query(
            "SELECT min(id), max(id), time FROM answers WHERE source IN ('imported', 'model')"
            " AND screen IS NULL AND state = 'given' GROUP BY time"
        ):
            times[slice(*told.rows_of(np.array([first, last + 1])))] = time
        imported = told.where(np.isfinite(times)).with_own_people()
        return imported.forced, list(imported.names), times[told.rows_of(imported.forced_ids)]

    @staticmethod
    def _standing(read: _Read, participant: str, at: Position | None) -> Bool[np.ndarray, " answers"]:
        ids = read.told.ids
        was_written = ids <= (np.inf if at is None else at.answer)
        is_undone = np.isin(ids, read.undoes[was_written & (read.undoes > 0)])
        return was_written & read.is_given & ~is_undone & read.is_of(read.told.answers, participant)

    def _read(self) -> _Read:
        # No lock, which a caller inside a transaction would take in the other order; a race only reads twice.
        read, renaming = self._kept, last_renaming(self._database)
        if read.renaming != renaming:
            read = _Read.nothing(renaming)
        numbers = {name: number for number, name in enumerate(read.told.names)}
        told, undoes, asked = [read.told], [read.undoes], [read.asked]
        is_given, is_audit = [read.is_given], [read.is_audit]

        def number(name: str) -> int:
            return numbers.setdefault(name, len(numbers))

        last = int(read.told.ids.max(initial=0))
        while (page := self._database.query(_PAGE, [last])[0])[0]:
            first, (last, is_plain, *columns) = last, page
            if is_plain:
                told.append(_forced(number, *columns))
                flags = np.tile([1, 0, 0], (told[-1].size, 1))
            else:
                rows = self._database.query(_ANSWERS, [first, last])
                told.append(Transcript.of(_told(number, *row[3:]) for row in rows))
                flags = np.array([row[:3] for row in rows])
            is_given.append(flags[:, 0] > 0)
            is_audit.append(flags[:, 1] > 0)
            undoes.append(flags[:, 2])
        query = f"SELECT id, participant, {SCREEN} FROM screens WHERE id > ? ORDER BY id"
        for rows in self._database.pages(query, after=int(read.asked["id"].max(initial=0))):
            asked.append(
                np.array([(row[0], number(row[1]), key_of(screen_of(*row[2:]))) for row in rows], _ASKED)
            )
        if len(told) + len(asked) > 2:
            joined = Transcript.joined(told, list(numbers))
            read = _Read(renaming, joined, *map(np.concatenate, (is_given, is_audit, undoes, asked)))
        # What is read inside a transaction may yet be undone.
        if not self._database.is_writing():
            self._kept = read
        return read


# Files bring forced triplets by the million, so a page that has nothing else is read by columns.
_PAGE = (
    "SELECT max(id), min(kind IN ('odd_one_out', 'anchored') AND state = 'given' AND screen IS NULL),"
    " json_group_array(participant), json_group_array(source), group_concat(id),"
    " group_concat(kind = 'anchored'), group_concat(items), group_concat(answer)"
    " FROM (SELECT id, kind, state, screen, participant, source, items, answer FROM answers"
    " WHERE id > ? ORDER BY id LIMIT 50000)"
)
# Formats 3 and 4 learned from an audit at once, so its answers there count as ordinary ones.
_ANSWERS = (
    "SELECT state = 'given', json_extract(audit, '$.labels') IS NOT NULL, coalesce(undoes, 0), row.id,"
    " row.participant, source, answer, screens.items, iif(part_of IS NULL, forecast, NULL), row.kind,"
    " row.items, row.examples, row.offers FROM answers AS row LEFT JOIN screens"
    " ON screens.id = coalesce(screen, (SELECT screen FROM answers WHERE id = row.part_of))"
    " WHERE row.id > ? AND row.id <= ? ORDER BY row.id"
)


def _forced(number: Callable[[str], int], people: str, sources: str, *lists: str) -> Transcript:
    ids, anchored, items, odd = (
        np.fromstring(each.replace("[", "").replace("]", ""), int, sep=",") for each in lists
    )
    answers = ids, _numbered(loaded(people), number), _numbered(loaded(sources), SOURCES.index)
    return Transcript.of_forced(answers, anchored > 0, items.reshape(-1, 3), odd)


def _numbered(texts: list[str], number: Callable[[Any], int]) -> list[int]:
    return list(map({text: number(text) for text in dict.fromkeys(texts)}.__getitem__, texts))


def _told(number: Callable[[str], int], row: int, *cells: Any) -> Told:
    person, source, answer, shown, forecast, *screen = cells
    # By item, since an answer may have the items of its screen in another order.
    by_item = forecast and dict(zip(loaded(shown), loaded(forecast), strict=True))
    return Told(row, number(person), source, screen_of(*screen), answer_of(screen[0], answer), by_item)
