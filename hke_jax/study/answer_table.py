"""The answers as a table for a spreadsheet."""

import datetime
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hke_jax.data.writing import write_spreadsheet
from hke_jax.storage.activity import Response, responses
from hke_jax.storage.rows import EVERYONE
from hke_jax.study.study import Study

_COLUMNS = ("person", "kind", "state", "marked", "examples", "unsure", "seconds", "time", "source", "purpose")


def write_answers(study: Study, path: Path, participant: str = EVERYONE) -> None:
    """One row for each answer or skip that stands, oldest first, with its items in the order shown."""
    replies, names, excluded = (
        list(responses(study.database, participant)),
        study.item_names,
        study.excluded(),
    )
    width = max((len(each.shown) for each in replies), default=3)

    def row(reply: Response) -> list[Any]:
        def positions(items: Iterable[int]) -> str:
            return " ".join(str(reply.shown.index(item) + 1) for item in items)

        return [
            *(reply.person, reply.kind, "skipped" if reply.marked is None else "given"),
            *map(positions, (reply.marked or (), reply.examples, reply.unsure)),
            None if reply.seconds is None else round(reply.seconds, 3),
            datetime.datetime.fromtimestamp(reply.time, datetime.UTC).isoformat(timespec="seconds"),
            *(reply.source, reply.purpose, "yes" if reply.person in excluded else "no"),
            " ".join(map(str, reply.shown)),
            *(names[item] for item in reply.shown),
            *[None] * (width - len(reply.shown)),
        ]

    header = [*_COLUMNS, "excluded", "numbers", *(f"item_{position + 1}" for position in range(width))]
    write_spreadsheet(path, header, map(row, replies))
