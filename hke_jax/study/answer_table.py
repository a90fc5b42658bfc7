"""`answers.csv`: the answers as a table, for a spreadsheet or another program."""

import datetime
from pathlib import Path
from typing import Any

from hke_jax.data.writing import write_spreadsheet
from hke_jax.screens.kind import KINDS
from hke_jax.storage.activity import Response, responses
from hke_jax.storage.records import EVERYONE
from hke_jax.study.study import Study

_COLUMNS = "person kind state marked examples unsure seconds time source purpose excluded numbers".split()  # noqa: SIM905


def write_answers(study: Study, path: Path, participant: str = EVERYONE) -> None:
    """One row for each answer or skip that stands, oldest first, with its items in the order shown."""
    names, excluded = study.item_names, study.excluded()

    def row(reply: Response) -> dict[str, Any]:
        shown, screen = reply.shown, reply.screen
        return {
            "person": reply.person,
            "kind": screen.kind,
            "state": "skipped" if reply.answer is None else "given",
            "examples": " ".join(str(shown.index(item) + 1) for item in screen.items[: screen.examples]),
            "unsure": " ".join(map(str, sorted(shown.index(item) + 1 for item in reply.unsure))),
            "seconds": None if reply.seconds is None else round(reply.seconds, 3),
            "time": datetime.datetime.fromtimestamp(reply.time, datetime.UTC).isoformat(timespec="seconds"),
            "source": reply.source,
            "purpose": reply.purpose,
            "excluded": "yes" if reply.person in excluded else "no",
            "numbers": " ".join(map(str, shown)),
            **{f"item_{position}": names[item] for position, item in enumerate(shown, start=1)},
            **({} if reply.answer is None else KINDS[screen.kind].cells(screen, reply.answer, shown)),
        }

    rows = list(map(row, responses(study.database, participant)))
    width = max((cells["numbers"].count(" ") + 1 for cells in rows), default=3)
    header = [*_COLUMNS, *(f"item_{position + 1}" for position in range(width))]
    header = list(dict.fromkeys([*header, *(column for cells in rows for column in cells)]))
    write_spreadsheet(path, header, ([cells.get(column) for column in header] for cells in rows))
