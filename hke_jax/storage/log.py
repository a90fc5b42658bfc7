"""The ledger as arrays for the models. They are kept in memory, so that each row is parsed once."""

import dataclasses
from collections.abc import Iterable, Iterator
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

_FORCED = {"odd_one_out", "anchored"}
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

    def answer_count(self, participant: str) -> int:
        """The size of the `transcript`, without the cost of making one."""
        return int(self._standing(self._read(), participant, None).sum())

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

        for rows in self._after(read.told.ids, _ANSWERS):
            ids, states, undone, audits, people, sources, answers, _, forecasts, kinds, items, *_ = zip(
                *rows, strict=True
            )
            if set(kinds) <= _FORCED and all(answers) and not any(forecasts):
                # Files bring these by the million, so they are read by columns.
                triplets, odd = (np.fromstring(_bare(each), int, sep=",") for each in (items, answers))
                columns = ids, list(map(number, people)), list(map(SOURCES.index, sources))
                told.append(
                    Transcript.of_forced(columns, np.equal(kinds, "anchored"), triplets.reshape(-1, 3), odd)
                )
            else:
                told.append(Transcript.of(_told(number, *row) for row in rows))
            is_given.append(np.equal(states, "given"))
            is_audit.append(np.array(audits, bool))
            undoes.append(np.array([row or 0 for row in undone]))
        for rows in self._after(read.asked["id"], f"SELECT id, participant, {SCREEN} FROM screens AS row"):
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

    def _after(self, ids: Int[np.ndarray, " rows"], query: str) -> Iterator[list[tuple[Any, ...]]]:
        query += " WHERE row.id > ? ORDER BY row.id"
        return self._database.pages(query, after=int(ids.max(initial=0)))


# Formats 3 and 4 learned from an audit at once, so its answers there count as ordinary ones.
_ANSWERS = (
    "SELECT row.id, state, undoes, json_extract(audit, '$.labels') IS NOT NULL, row.participant, source,"
    " answer, screens.items, iif(part_of IS NULL, forecast, NULL), row.kind, row.items, row.examples,"
    " row.offers FROM answers AS row LEFT JOIN screens"
    " ON screens.id = coalesce(screen, (SELECT screen FROM answers WHERE id = row.part_of))"
)


def _bare(lists: Iterable[str]) -> str:
    return ",".join(lists).replace("[", "").replace("]", "")


def _told(number: Any, row: int, *cells: Any) -> Told:
    _, _, _, person, source, answer, shown, forecast, *screen = cells
    # By item, since an answer may have the items of its screen in another order.
    by_item = forecast and dict(zip(loaded(shown), loaded(forecast), strict=True))
    return Told(row, number(person), source, screen_of(*screen), answer_of(screen[0], answer), by_item)
