"""A race's table, its figure and its curves as CSV."""

import collections
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hke_jax.data.writing import write_csv
from hke_jax.experiments import tables

Curve = list[dict[str, float]]
# Each course's entrants, with a curve for each seed.
Grouped = dict[str, dict[str, list[Curve]]]

_MOST_TIMES_SHOWN = 4
_FINAL_SCORES = {
    "leaves": "leaves",
    "nmi": "NMI",
    "hierarchy_purity": "hierarchy purity",
    "node_f1": "node F1",
}


class Lap(NamedTuple):
    """One trial's scores at each mark."""

    course: str
    entrant: str
    seed: int
    curve: Curve


def summarise(workdir: Path, laps: Sequence[Lap]) -> str:
    """Writes `tables.md`, `race.png` and `curves.csv`, and returns the tables."""
    grouped: Grouped = collections.defaultdict(lambda: collections.defaultdict(list))
    for lap in laps:
        grouped[lap.course][lap.entrant].append(lap.curve)
    columns, seeds = list(laps[0].curve[0]), len({lap.seed for lap in laps})
    rows = ([*lap[:3], *(point[name] for name in columns)] for lap in laps for point in lap.curve)
    write_csv(workdir / "curves.csv", ["course", "strategy", "seed", *columns], rows)
    plots = [
        tables.Plot(
            course, "label accuracy (%)", {name: _accuracies(each) for name, each in entrants.items()}
        )
        for course, entrants in grouped.items()
    ]
    legend = f"mean and range of {seeds} seeds" if seeds > 1 else "one seed"
    tables.write_plots(workdir / "race.png", plots, "an expert's minutes, as charged", legend=legend)
    spread = f"the mean ± the standard deviation of {seeds} seeds" if seeds > 1 else "of one seed"
    sections = [f"Label accuracy by an expert's minutes, and the other scores at the end: {spread}."]
    for course, entrants in grouped.items():
        sections += [f"## {course}", _table(entrants)]
    return tables.write_tables(workdir, sections, quick=False)


def _accuracies(curves: Sequence[Curve]) -> tuple[list[float], list[list[float]]]:
    values = [[point["label_accuracy"] for point in curve] for curve in curves]
    return [point["minutes"] for point in curves[0]], values


def _table(entrants: dict[str, list[Curve]]) -> str:
    minutes = [point["minutes"] for point in next(iter(entrants.values()))[0]]
    shown = sorted({0, *range(len(minutes) - 1, 0, -2)[:_MOST_TIMES_SHOWN]})
    cells = [*((mark, "label_accuracy") for mark in shown), *((-1, score) for score in _FINAL_SCORES)]
    rows = (
        [name, *(tables.spread(curve[mark][score] for curve in curves) for mark, score in cells)]
        for name, curves in entrants.items()
    )
    header = ["strategy", *(f"{minutes[mark]:g} min" for mark in shown), *_FINAL_SCORES.values()]
    return tables.markdown_table(header, rows)
