"""What a person waits for in a small study. No part has a compilation cache."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.measure import Clock, alone, timed
from benchmarks.screens import Size, generated
from hke_jax.experiments.tables import markdown_table

_KINDS = ("triplet", "check", "sort")
_SMALL, _MEDIUM = Size(3000, 150, 10), Size(15_638, 100, 10)


def _rounds(size: Size, folder: str, clock: Clock) -> list[float]:
    """The first screen; then the median round, ours and the rival's, and the minutes that each fills."""
    from hke_jax import Config, Study, VirtualParticipant
    from hke_jax.experiments.minutes import screen_rounds
    from hke_jax.experiments.simulation import Simulation
    from hke_jax.experiments.suggestions import Suggester

    features, classes = generated(size, rng := np.random.default_rng(1))
    participant, config = (
        VirtualParticipant(list(range(size.concepts)), classes),
        Config(minutes=size.minutes),
    )
    started = clock()
    with Study.create(folder, features, config) as study:
        study.ask_screens(1, kinds=_KINDS)
        first = clock() - started
        ours = [clock() for each in screen_rounds(Simulation(study, participant, config)) if not each.mark]
        labels, reading = len(study.log.transcript("").labels), study.catalogue.clock
        study.tree()
    rival, theirs, told = Suggester(features), [clock()], 0
    while told < labels:
        for item in rival.choose(reading):
            rival.tell(item, participant.answer_screens([rival.screen(item)], rng)[0][0])
            told += 1
        rival.learn()
        theirs.append(clock())
    return [
        first,
        *(x for ends in (ours, theirs) for x in (np.median(np.diff(ends)), labels / (len(ends) - 1))),
    ]


def _reopening(folder: str, clock: Clock) -> float:
    from hke_jax import Study

    started = clock()
    with Study.open(folder) as study:
        study.tree()
        return clock() - started


def rounds(data: str | None, clock: Clock) -> str:
    rows = []
    for size in (_SMALL, _MEDIUM):
        with tempfile.TemporaryDirectory() as folder:
            first, *both = alone(_rounds, size, folder, clock)
            cells = "{:.2f} s for {:.0f} labels|{:.2f} s for {:.0f} labels".format(*both).split("|")
            rows.append(
                [f"{size.items:,}", f"{first:.1f} s", *cells, f"{alone(_reopening, folder, clock):.2f} s"]
            )
    return markdown_table(["items", "first screen", "a round", "the rival's", "reopening, to the tree"], rows)


def _statements(count: int, clock: Clock) -> float:
    """A move and the tree after it, once there are so many. No edit makes a model learn."""
    from hke_jax import Strategy, Study, Tree

    size, rng = _SMALL.items, np.random.default_rng(0)
    tree = Tree.from_groups(size, np.split(np.arange(size), _SMALL.concepts))
    fixed = Strategy(
        lambda key, items: np.zeros(1),
        lambda key, state, evidence: state,
        lambda key, state, evidence, request: np.zeros((0, 3), int),
        lambda state, evidence: tree,
        lambda state, evidence, new: evidence.items.features,
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        Study.create(folder, rng.normal(size=(size, 16)), strategy=fixed) as study,
    ):
        seen, items, statements = study.curated(), rng.permutation(size).tolist(), study.curation.statements
        with study.database.transaction():
            for _ in range(count):
                group = seen.described(int(rng.integers(1, len(tree.parent))))
                statements.add("move_items", "", "", groups=[group], group=group["id"], items=[items.pop()])

        def move() -> None:
            study.move_item(items.pop(), 1)
            study.tree()

        return timed(move, clock)[0].median


def statements(data: str | None, clock: Clock) -> str:
    few, many = (alone(_statements, count, clock) for count in (100, 1000))
    return f"A move after 100 and 1,000 statements: {few:.3f} and {many:.3f} s (x {many / few:.1f})"


def _reliabilities(things: Path, clock: Clock) -> float:
    from hke_jax import Study

    table = np.loadtxt(things / "panel.csv.gz", str, delimiter=",", skiprows=1)
    with tempfile.TemporaryDirectory() as folder, Study.create(folder, things / "features_clip.npy") as study:
        for person in np.unique(table[:, 3]).tolist():
            rows = table[table[:, 3] == person, :3].astype(int)
            study.tell(rows, np.full(len(rows), 2), person, source="imported")
        started = clock()
        study.reliabilities()
        return clock() - started


def reliabilities(data: str | None, clock: Clock) -> str:
    if data is None or not (things := Path(data, "things")).is_dir():
        return "The reliabilities need `things` in --data."
    return (
        f"Every reliability of the panel, with its common model: {alone(_reliabilities, things, clock):.0f} s"
    )


PARTS: dict[str, Callable[[str | None, Clock], str]] = {
    each.__name__: each for each in (rounds, statements, reliabilities)
}
