"""`answers.csv`: the answers as a table, for a spreadsheet or another program."""

import datetime
import functools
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
            "time": _in_utc(reply.time),
            "source": reply.source,
            "purpose": reply.purpose,
            "excluded": "yes" if reply.person in excluded else "no",
            "numbers": " ".join(map(str, shown)),
            **{f"item_{position}": names[item] for position, item in enumerate(shown, start=1)},
            **({} if reply.answer is None else KINDS[screen.kind].cells(screen, reply.answer, shown)),
        }

    # In two passes, since the answers may be millions. Only kinds that do not mark have columns of their own.
    kinds = [name for name, kind in KINDS.items() if not isinstance(kind, MarkingKind)]
    header = dict.fromkeys(
        [*_COLUMNS, *(f"item_{at + 1}" for at in range(most_shown(study.database, participant)))]
    )
    for reply in responses(study.database, participant, kinds):
        header |= row(reply)
    rows = map(row, responses(study.database, participant))
    write_spreadsheet(path, list(header), (list(map(cells.get, header)) for cells in rows))


@functools.lru_cache(1)
def _in_utc(time: float) -> str:
    return datetime.datetime.fromtimestamp(time, datetime.UTC).isoformat(timespec="seconds")
