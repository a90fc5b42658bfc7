"""`answers.csv`: the answers as a table, for a spreadsheet or another program."""

import datetime
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hke_jax.data.writing import write_spreadsheet
from hke_jax.screens.kind import KINDS
from hke_jax.screens.marking import MarkingKind
from hke_jax.storage.activity import Response, most_shown, responses
from hke_jax.storage.records import EVERYONE
from hke_jax.study.study import Study

_COLUMNS = "person kind state marked examples unsure seconds time source purpose excluded numbers".split()  # noqa: SIM905


def write_answers(study: Study, path: Path, participant: str = EVERYONE) -> None:
    """One row for each answer or skip that stands, oldest first, with its items in the order shown."""
    names, excluded, database = study.item_names, study.excluded(), study.database
    width = most_shown(database, participant)
    # In two passes, since the answers may be millions. Only kinds that do not mark have columns of their own.
    kinds = [name for name, kind in KINDS.items() if not isinstance(kind, MarkingKind)]
    titles = (title for reply in responses(database, participant, kinds) for title in _cells(reply))
    further = [title for title in dict.fromkeys(titles) if title != "marked"]

    def row(reply: Response) -> list[Any]:
        shown, screen, cells = reply.shown, reply.screen, _cells(reply)
        return [
            reply.person,
            screen.kind,
            "skipped" if reply.answer is None else "given",
            cells.get("marked"),
            _positions(screen.items[: screen.examples], shown) if screen.examples else None,
            _positions(reply.unsure, shown) if reply.unsure else None,
            None if reply.seconds is None else round(reply.seconds, 3),
            _in_utc(reply.time),
            reply.source,
            reply.purpose,
            "yes" if reply.person in excluded else "no",
            " ".join(map(str, shown)),
            *map(names.__getitem__, shown),
            *[None] * (width - len(shown)),
            *map(cells.get, further),
        ]

    header = [*_COLUMNS, *(f"item_{at + 1}" for at in range(width)), *further]
    write_spreadsheet(path, header, map(row, responses(database, participant)))


def _cells(reply: Response) -> dict[str, Any]:
    screen = reply.screen
    return {} if reply.answer is None else KINDS[screen.kind].cells(screen, reply.answer, reply.shown)


def _positions(items: Sequence[int], shown: list[int]) -> str:
    return " ".join(map(str, sorted(shown.index(item) + 1 for item in items)))


@functools.lru_cache(1)
def _in_utc(time: float) -> str:
    return datetime.datetime.fromtimestamp(time, datetime.UTC).isoformat(timespec="seconds")
