"""Reading the record of questions asked and answers given, and importing answers."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hke_jax.screens.answers import Answers, Kind, Triplets, in_answer_order
from hke_jax.screens.transcript import Transcript
from hke_jax.storage.database import Database
from hke_jax.storage.names import Names
from hke_jax.storage.people import PeopleChanges
from hke_jax.storage.rows import EVERYONE, Rows, Source, last_id
from hke_jax.storage.screens import ScreenLog

_ROWS_AT_ONCE = 100_000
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
        ("by_program", bool),
    ]
)


class Position(NamedTuple):
    """The last rows of the forced answers, screens' answers, statements and changes to people; 0 for none."""

    answer: int = 0
    screen_answer: int = 0
    statement: int = 0
    people: int = 0


class Log:
    """It keeps the forced triplets, and `screens` the screens. What reads answers reads both."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.screens = ScreenLog(database)
        self.people = PeopleChanges(database)
        self._answers = Rows(
            database,
            "SELECT id, kind = 'anchored', first, second, third, coalesce(choice, -1), state = 'given',"
            " coalesce(undoes, 0), participant, source = 'model' FROM answers WHERE id > ? ORDER BY id",
            _ANSWER_ROW,
        )

    def names(self) -> Names:
        return Names(self._database)

    def add_imported(
        self, answers: Answers, participants: Sequence[str], sources: Sequence[str] | None = None
    ) -> None:
        """Files seldom keep the order shown, so the items stand in the order of `answers`.

        `sources` has one for each participant. All the rows get one time, by which the import is known.
        """
        now, sources = time.time(), sources or ["imported"] * len(participants)
        with self._database.transaction() as connection:
            participants = list(map(self.names().current, participants))
            for start in range(0, answers.size, _ROWS_AT_ONCE):
                part = answers.take(slice(start, start + _ROWS_AT_ONCE))
                people = part.participant.tolist()
                connection.executemany(
                    "INSERT INTO answers"
                    " (kind, first, second, third, choice, participant, source, time, state)"
                    " VALUES (iif(?4, 'anchored', 'odd_one_out'), ?1, ?2, ?3, 2 - ?4, ?5, ?6, ?7, 'given')",
                    zip(
                        *part.triplets.T.tolist(),
                        part.anchored.astype(int).tolist(),
                        map(participants.__getitem__, people),
                        map(sources.__getitem__, people),
                        [now] * part.size,
                        strict=True,
                    ),
                )

    def imported(self) -> tuple[Answers, list[str], np.ndarray]:
        """The answers that may have come from files, their participants' names, and their times."""
        rows = self._answers.of(EVERYONE)
        found = self._database.query(
            "SELECT min(id), max(id), time FROM answers WHERE source IN ('imported', 'model')"
            " AND question IS NULL AND state = 'given' GROUP BY time ORDER BY 1"
        )
        parts = [rows[slice(*np.searchsorted(rows["id"], [first, last + 1]))] for first, last, _ in found]
        times = np.repeat([when for *_, when in found], list(map(len, parts)))
        rows, numbers = np.concatenate([rows[:0], *parts]), dict[str, int]()
        people = [numbers.setdefault(name, len(numbers)) for name in rows["participant"]]
        triplets = in_answer_order(_shown(rows), rows["choice"], rows["anchored"])
        return Answers.of(triplets, rows["anchored"], people), list(numbers), times

    def question_count(self) -> int:
        return int(self._database.query("SELECT coalesce(max(id), 0) FROM questions")[0][0])

    def last_kind(self) -> Kind | None:
        """That of the latest forced triplet that anybody was asked."""
        rows = self._database.query("SELECT kind FROM questions ORDER BY id DESC LIMIT 1")
        return rows[0][0] if rows else None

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

    def answer_count(self, participant: str) -> int:
        """The size of the `transcript`, without the cost of making one."""
        screens = self.screens.standing_ids(participant, None)
        return len(self._answers.standing(participant, None)) + len(screens)

    def transcript(self, participant: str, at: Position | None = None) -> Transcript:
        """The answers that stand, or that stood at a position."""
        rows = self._answers.standing(participant, None if at is None else at.answer)
        screens, screen_rows = self.screens.standing(participant, None if at is None else at.screen_answer)
        after = screen_rows["after_answer"]
        is_screen = np.insert(np.zeros(len(rows), bool), np.searchsorted(rows["id"], after, "right"), True)
        forced = Answers.of(in_answer_order(_shown(rows), rows["choice"], rows["anchored"]), rows["anchored"])
        names, by_program = (
            Transcript.none()._replace(is_screen=is_screen).in_order(rows[column], screen_rows[column])
            for column in ("participant", "by_program")
        )
        numbers: dict[str, int] = {}
        people = np.array([numbers.setdefault(name, len(numbers)) for name in names], int)
        return Transcript(
            forced._replace(participant=people[~is_screen]),
            screens._replace(participant=people[is_screen]),
            is_screen,
            list(numbers),
            by_program,
            tuple(np.flatnonzero(np.bincount(people, ~by_program) == 0).tolist()),
        )

    def uncounted(self, participant: str, at: Position | None = None) -> list[str]:
        """The people whose answers this participant's model leaves out; only the common one has any."""
        return self.people.excluded(None if at is None else at.people) if participant == EVERYONE else []

    def counted(self, participant: str, at: Position | None = None) -> Transcript:
        """Those that a model learns from: in the common one, none of an excluded person's."""
        told = self.transcript(participant, at)
        return told.where(~told.is_by(self.uncounted(participant, at)))

    def numbered_transcript(self, participant: str) -> tuple[Transcript, np.ndarray, np.ndarray]:
        """The answers that count, with the row of each forced one and of each screen's."""
        told = self.transcript(participant, at := Position(*self.last_answers(participant)))
        counts = ~told.is_by(self.uncounted(participant))
        return (
            told.where(counts),
            self._answers.standing(participant, at.answer)["id"][counts[~told.is_screen]],
            self.screens.standing_ids(participant, at.screen_answer)[counts[told.is_screen]],
        )

    def shown_items(self) -> np.ndarray:
        """Every item that anybody was asked about or has answered about, with repeats."""
        forced = [self.seen(kind, EVERYONE).ravel() for kind in ("odd_one_out", "anchored")]
        return np.concatenate([*forced, self.screens.shown_items()])

    def sources(self) -> set[Source]:
        rows = self._database.query("SELECT source FROM answers UNION SELECT source FROM screen_answers")
        return {source for (source,) in rows}


def _shown(rows: np.ndarray) -> Triplets:
    return np.stack([rows["first"], rows["second"], rows["third"]], axis=1)
