"""What a person waits for: the first screen, a round beside the rival's, and a study that is opened again."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Clock, alone
from benchmarks.newcomer import READING_SECONDS
from benchmarks.screens import Size, generated
from hke_jax.experiments.tables import markdown_table

# Each with the file in `data` that takes the place of generated items.
SIZES = {
    "waiting": (Size(3000, 150, 120), "clinc150/items.csv"),
    "waiting_medium": (Size(15_638, 102, 30), "mtop/large_items.csv"),
}


def _collection(size: Size, table: Path | None) -> tuple[np.ndarray, np.ndarray]:
    from hke_jax.experiments.many_concepts_data import load_collection
    from hke_jax.experiments.tasks import encoded_sample

    if table is None:
        return generated(size, np.random.default_rng(1))
    is_encoded = table.name == "items.csv"
    return (
        load_collection(table.parent.name, 0, table.parents[1]).sample
        if is_encoded
        else encoded_sample(str(table))
    )


def _laps(clock: Clock, *arguments: object) -> list[float]:
    """The seconds between the laps of a new process with empty caches, from its start to its end."""
    with tempfile.TemporaryDirectory() as cache:
        settings = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
        command, began = (
            [sys.executable, "-m", "benchmarks.newcomer", *map(str, arguments)],
            time.perf_counter(),
        )
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, env=settings | {"HKE_CACHE_DIR": cache}
        ) as process:
            laps = [(time.perf_counter() - began, float(line)) for line in process.stdout]
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} has failed.")
    laps.append((time.perf_counter() - began, usage.ru_utime + usage.ru_stime))
    return np.diff([0, *(lap[clock is time.process_time] for lap in laps)]).tolist()


def _starts(features: Path, clock: Clock) -> Iterator[tuple[str, float]]:
    folders = (features.with_name(f"start{number}") for number in itertools.count())
    first, _, second, _ = _laps(clock, "first_screen", next(folders), features, READING_SECONDS)
    yield "the first screen", first
    yield f"the second, after {READING_SECONDS} s of reading", second
    yield "the second, at once", _laps(clock, "first_screen", next(folders), features, 0)[2]
    batch, _, ending = _laps(clock, "first_batch", next(folders), features)
    yield "the first 20 triplets and checks", batch
    yield "ending the program 3 s later", ending
    yield "the page's first screen from the model", _laps(clock, "first_on_page", next(folders), features)[0]


def _reopenings(folder: Path, clock: Clock) -> Iterator[tuple[str, float]]:
    imports, opening, _ = _laps(clock, "reopened", folder)
    yield "reopening, to the tree", imports + opening
    yield "of which imports", imports
    tree, model, _ = _laps(clock, "reopened_on_page", folder)
    yield "reopening, to the page's tree", tree
    yield "and until it can be edited", tree + model


def _rounds(
    folder: Path, features: Path, classes: np.ndarray, minutes: float, clock: Clock
) -> dict[str, str]:
    """The rival goes on until it has as many labels. The study is closed with its last answers unread."""
    from hke_jax import Config, Study, VirtualParticipant
    from hke_jax.experiments.minutes import screen_rounds
    from hke_jax.experiments.simulation import Simulation
    from hke_jax.experiments.suggestions import Suggester

    participant, config = VirtualParticipant(np.unique(classes).tolist(), classes), Config(minutes=minutes)
    with Study.create(folder, features, config) as study:
        ours = [
            clock() for each in screen_rounds(Simulation(study, participant, config)) if each.mark is None
        ]
        screens, _ = study.screen_answers()
        labels, reading = sum(len(each.items) - each.examples for each in screens), study.catalogue.clock
        closing = clock()
    began = clock()
    rival, rng, told = Suggester(np.load(features)), np.random.default_rng(0), 0
    theirs = [clock()]
    while told < labels:
        for item in rival.choose(reading):
            rival.tell(item, participant.answer_screens([rival.screen(item)], rng)[0][0])
            told += 1
        rival.learn()
        theirs.append(clock())

    def usual(ends: list[float], rounds: int) -> str:
        return f"{np.median(np.diff(ends)):.2f} s for {labels / rounds:.0f} items"

    return {
        "the median round": usual(ours, len(ours)),
        "the rival's": usual(theirs, len(theirs) - 1),
        "the rival's first screen, less imports": f"{theirs[0] - began:.1f} s",
        "closing": f"{began - closing:.1f} s",
    }


def run(size: Size, name: str, data: str | None, clock: Clock) -> str:
    table = Path(data, name) if data and Path(data, name).is_file() else None
    with tempfile.TemporaryDirectory() as folder:
        features, study = Path(folder, "features.npy"), Path(folder, "study")
        vectors, classes = alone(_collection, size, table)
        np.save(features, vectors)
        cells = {what: f"{seconds:.1f} s" for what, seconds in _starts(features, clock)}
        cells |= alone(_rounds, study, features, classes, size.minutes, clock)
        cells |= {what: f"{seconds:.1f} s" for what, seconds in _reopenings(study, clock)}
    title = f"{table.parent.name if table else 'generated'}: {size.items:,} items, {size.minutes:g} minutes"
    return markdown_table(["with empty caches", title], [list(row) for row in cells.items()])
