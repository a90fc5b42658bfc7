"""The tables and curves of `hke reproduce many_concepts`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hke_jax.experiments import tables
from hke_jax.experiments.many_concepts_trials import (
    FOUND_JACCARD,
    MISREAD,
    REPORTED_TRIPLETS,
    ManyConceptsRun,
    Point,
)
from hke_jax.hierarchy.matching import calibration_gap

Result = dict[str, Any]
# By collection, then by method in words: one result a seed.
Grouped = dict[str, dict[str, list[Result]]]

_SHOWN_MINUTES = (0, 15, 60)
_SETTLED_ACCURACY = 98
_PANELS_ACROSS = 3
_METHODS = {
    "screens": "screens",
    "misread": f"screens, {MISREAD:.0%} misread",
    "forced": "forced triplets",
    "kmeans": "k-means, told the class count",
    "hand": "labelling by hand, {:g} s a label",
}
_FINAL_SCORES = {
    "leaves": "leaves",
    "nmi": "NMI",
    "hierarchy_purity": "hierarchy purity",
    "node_f1": "node F1",
    "concepts_found": "concepts that are leaves",
}
_REPORTED_SCORES = {
    "label_accuracy": "label accuracy",
    "leaves": "leaves",
    "nmi": "NMI",
    "lapse_rate": "lapse rate",
}
_LEGEND = f"""Answers are simulated, except in the part `model_labelled`. A triplet is charged \
3 s and a check an assumed 11 s. Cells are the mean ± the \
standard deviation over seeds, in percent.

- The columns of minutes hold label accuracy. Those after them are of the last minute. A concept is a leaf \
if some leaf matches it at a Jaccard index of {FOUND_JACCARD}.
- Labelling by hand never errs, and is told the classes and that they are equally large. It has no seed.
- The dip is the most that the mean label accuracy, after any round, is below that with no answers.
- The calibration gap is the most that confidence and the share right differ, in any tenth of confidence \
that holds 50 items. The seeds' items are pooled, and an item is right if it is of its leaf's commonest class.
- "Settled too soon" counts the seeds that said so while more than {100 - _SETTLED_ACCURACY}% were wrong."""


def _grouped(results: dict[ManyConceptsRun, Result]) -> Grouped:
    grouped: Grouped = {}
    for run, result in results.items():
        method = _METHODS[run.method].format(run.seconds)
        grouped.setdefault(run.collection, {}).setdefault(method, []).append(result)
    return grouped


def _cell(points: Sequence[Point], score: str) -> str:
    return tables.spread(point.get(score) for point in points)


def _at(results: Sequence[Result], minutes: float) -> list[Point]:
    return [point for result in results for point in result["curve"] if point["minutes"] == minutes]


def worst_dip(results: Sequence[Result]) -> float:
    """Seeds end their rounds at different times, so each one's score holds until its next round."""
    runs = [np.array(result["rounds"]) for result in results]
    times = np.unique(np.concatenate([rounds[:, 0] for rounds in runs]))
    mean = np.mean([rounds[np.searchsorted(rounds[:, 0], times, "right") - 1, 1] for rounds in runs], axis=0)
    return float(mean[0] - mean.min())


def _scores(results: Sequence[Result], minutes: Sequence[float]) -> list[str]:
    return [
        *(_cell(_at(results, each), "label_accuracy") for each in minutes),
        *(_cell(_at(results, minutes[-1]), score) for score in _FINAL_SCORES),
    ]


def _conduct(results: Sequence[Result], minutes: Sequence[float]) -> list[str]:
    tenths = [np.array([point["calibration"] for point in _at(results, each)]) for each in minutes]
    alone = [calibration_gap(table) for of_seeds in tenths for table in of_seeds]
    cells = [
        *(tables.spread([calibration_gap(of_seeds.sum(axis=0))]) for of_seeds in tenths),
        tables.spread([max((gap for gap in alone if gap is not None), default=None)]),
        *(
            _cell(_at(results, minutes[-1]), score)
            for score in ("confidence", "with_commonest", "lapse_rate")
        ),
    ]
    if "rounds" not in results[0]:
        return [*cells, "", ""]
    too_soon = sum(
        any(settled and accuracy < _SETTLED_ACCURACY for _, accuracy, settled in result["rounds"])
        for result in results
    )
    return [*cells, f"{worst_dip(results):.1f}", str(too_soon)]


def _tables(grouped: Grouped, last: float) -> list[str]:
    minutes = [*(each for each in _SHOWN_MINUTES if each < last), last]
    scores, conduct, reported = [], [], []
    for collection, by_method in grouped.items():
        for method, results in by_method.items():
            scores.append([collection, method, len(results), *_scores(results, minutes)])
            if "calibration" in results[0]["curve"][0]:
                conduct.append([collection, method, *_conduct(results, minutes)])
            if points := [result["reported"] for result in results if "reported" in result]:
                reported.append([collection, *(_cell(points, each) for each in _REPORTED_SCORES)])
    times = [f"{each:g} min" for each in minutes]
    conduct_header = [
        *(f"calibration gap, {time}" for time in times),
        "worst of one seed",
        "confidence",
        "right",
    ]
    headed = (
        (["collection", "method", "seeds", *times, *_FINAL_SCORES.values()], scores),
        (["collection", "method", *conduct_header, "lapse rate", "dip", "settled too soon"], conduct),
        ([f"after {REPORTED_TRIPLETS:,} forced triplets", *_REPORTED_SCORES.values()], reported),
    )
    return [tables.markdown_table(header, rows) for header, rows in headed if rows]


def _curves(grouped: Grouped) -> Figure:
    across, down = min(len(grouped), _PANELS_ACROSS), -(-len(grouped) // _PANELS_ACROSS)
    figure = Figure(figsize=(1 + 4 * across, 3.8 * down), layout="constrained")
    for place, (collection, by_method) in enumerate(grouped.items(), start=1):
        panel = figure.add_subplot(down, across, place)
        for method, results in by_method.items():
            values = [[point["label_accuracy"] for point in result["curve"]] for result in results]
            tables.draw_curve(panel, [point["minutes"] for point in results[0]["curve"]], values, method)
        panel.set(title=collection, xlabel="simulated minutes", ylabel="label accuracy")
    figure.axes[0].legend(frameon=False, fontsize="small")
    return figure


def summarise(workdir: Path, parts: dict[str, dict[ManyConceptsRun, Result]], quick: bool) -> str:
    """Writes `tables.md` and a figure for each simulated part, and returns the tables."""
    sections = [_LEGEND]
    for part, results in parts.items():
        sections += [f"## {part}", *_tables(_grouped(results), next(iter(results)).minutes)]
        if part != "model_labelled":
            tables.write_figure(workdir / f"{part}.png", _curves(_grouped(results)))
    return tables.write_tables(workdir, sections, quick)
