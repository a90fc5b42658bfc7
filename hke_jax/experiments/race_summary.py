"""A race's table, its figure and its curves as CSV."""

import collections
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from hke_jax.data.writing import write_csv
from hke_jax.experiments import tables

Curve = list[dict[str, float]]
# Each course's entrants, with a curve for each seed.
Grouped = dict[str, dict[str, list[Curve]]]

_MOST_TIMES_SHOWN = 4
_PANELS_ACROSS = 3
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
    tables.write_figure(workdir / "race.png", _figure(grouped, seeds))
    spread = f"the mean ± the standard deviation of {seeds} seeds" if seeds > 1 else "of one seed"
    sections = [f"Label accuracy by an expert's minutes, and the other scores at the end: {spread}."]
    for course, entrants in grouped.items():
        sections += [f"## {course}", _table(entrants)]
    return tables.write_tables(workdir, sections, quick=False)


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


def _figure(grouped: Grouped, seeds: int) -> Figure:
    across, down = min(len(grouped), _PANELS_ACROSS), -(-len(grouped) // _PANELS_ACROSS)
    figure = Figure(figsize=(2 + 4.5 * across, 1 + 3.8 * down), layout="constrained")
    for place, (course, entrants) in enumerate(grouped.items(), start=1):
        panel = figure.add_subplot(down, across, place)
        for name, curves in entrants.items():
            values = [[point["label_accuracy"] for point in curve] for curve in curves]
            tables.draw_curve(panel, [point["minutes"] for point in curves[0]], values, name)
        panel.set_title(textwrap.fill(course, 50), fontsize="medium", parse_math=False)
        panel.set(xlabel="an expert's minutes, as charged", ylabel="label accuracy (%)")
        panel.margins(x=0)
        panel.grid(alpha=0.3)
    title = f"mean and range of {seeds} seeds" if seeds > 1 else "one seed"
    legend = figure.legend(
        panel.lines, list(entrants), loc="outside lower center", ncols=across + 2, frameon=False, title=title
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
