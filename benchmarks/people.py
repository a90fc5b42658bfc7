"""Every reliability of a panel of about 200 people, each way in a new process with no compilation cache."""

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import Clock, alone
from hke_jax.experiments.tables import markdown_table


def _import_panel(things: Path, folder: Path) -> None:
    from hke_jax import Study
    from hke_jax.data.answer_files.reading import read_answers

    answers = read_answers([things / "panel.csv.gz"]).answers
    with Study.create(folder, things / "features_clip.npy") as study:
        study.ledger.record_imported(answers, [f"p{each}" for each in range(answers.participant.max() + 1)])


def _all_at_once(folder: Path) -> None:
    from hke_jax import Study

    with Study.open(folder) as study:
        study.reliabilities()


def _in_turn(folder: Path) -> None:
    from hke_jax import Study

    with Study.open(folder) as study:
        for person in study.log.everybody():
            study.status(person)


def _command(folder: Path) -> None:
    from hke_jax.cli.main import main

    os.environ["HKE_CACHE_DIR"] = str(folder / "user_cache")
    with contextlib.redirect_stdout(io.StringIO()):
        main(["people", "--reliability", f"--workdir={folder}"])


def _seconds(way: Callable[[Path], None], folder: Path, clock: Clock) -> float:
    started = clock()
    way(folder)
    return clock() - started


def run(data: str | None, clock: Clock) -> str:
    if data is None or not (things := Path(data, "things")).is_dir():
        return "The part `people` needs `things` in --data."
    ways = {
        "`reliabilities()`": _all_at_once,
        "`status(person)` for each": _in_turn,
        "`hke people --reliability`": _command,
    }
    with tempfile.TemporaryDirectory() as scratch:
        alone(_import_panel, things, imported := Path(scratch, "imported"))
        copies = (shutil.copytree(imported, Path(scratch, way.__name__)) for way in ways.values())
        times = [alone(_seconds, way, copy, clock) for way, copy in zip(ways.values(), copies, strict=True)]
    rows = [[name, f"{each:.0f} s"] for name, each in zip(ways, times, strict=True)]
    return markdown_table(["every reliability by", "with the common model"], rows)
