"""The tables and curves of `hke reproduce many_concepts`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hke_jax.experiments import tables
from hke_jax.experiments.many_concepts_trials import FOUND_JACCARD, METHODS, ManyConceptsTrial, Point
from hke_jax.hierarchy.matching import calibration_gap

Result = dict[str, Any]
# By collection, then by method: one result a seed.
Grouped = dict[str, dict[str, list[Result]]]

_SHOWN_MINUTES = (0, 15, 60)
_CALIBRATED_FROM, _GAIN_MINUTES = 15, 10
_FINAL_SCORES = {
    "leaves": "leaves",
    "hierarchy_purity": "hierarchy purity",
    "concepts_found": "concepts that are leaves",
    "confidence": "mean confidence",
}
_LEGEND = f"""Answers are simulated, except in the part `model_labelled`. Minutes are on the reading clock. \
Cells are the mean ± the standard deviation over seeds, in percent.

- The columns of minutes hold label accuracy. Those after them are of the last minute. A concept is a leaf \
if some leaf matches it at a Jaccard index of {FOUND_JACCARD}.
- The least lead is the mean label accuracy less the rival's, at the time when that is lowest.
- The errors are the largest at any time from {_CALIBRATED_FROM} minutes on, with the seeds pooled: of the \
mean confidence, of the confidence in any tenth that holds 50 items a seed, and of the estimate of what ten \
more minutes gain."""


def _at(results: Sequence[Result], minutes: float) -> list[Point]:
    return [point for result in results for point in result["curve"] if point["minutes"] == minutes]


def _cell(results: Sequence[Result], minutes: float, score: str) -> str:
    return tables.spread(point.get(score) for point in _at(results, minutes))


def _accuracies(results: Sequence[Result]) -> tuple[list[float], np.ndarray]:
    """The minutes, and a row of label accuracies for each seed."""
    minutes = [point["minutes"] for point in results[0]["curve"]]
    return minutes, np.array([[point["label_accuracy"] for point in each["curve"]] for each in results])


def least_lead(results: Sequence[Result], rivals: Sequence[Result]) -> str:
    (minutes, own), (_, theirs) = _accuracies(results), _accuracies(rivals)
    leads = own.mean(axis=0) - theirs.mean(axis=0)
    return f"{leads.min():+.1f} at {minutes[leads.argmin()]:g} min"


def gain_error(results: Sequence[Result], minutes: float) -> float | None:
    """The estimate of what ten more minutes gain, less what they did. None if there is no telling."""
    errors = [
        point["estimated_gain"]
        - (np.interp(minutes + _GAIN_MINUTES, *np.transpose(result["rounds"])) - point["label_accuracy"])
        for result in results
        for point in _at([result], minutes)
        if point["estimated_gain"] is not None and minutes + _GAIN_MINUTES <= result["curve"][-1]["minutes"]
    ]
    return float(np.mean(errors)) if errors else None


def _errors(results: Sequence[Result]) -> list[str]:
    times = [minutes for minutes in _accuracies(results)[0] if minutes >= _CALIBRATED_FROM]
    tenths = [np.mean([point["calibration"] for point in _at(results, each)], axis=0) for each in times]
    columns: list[list[Any]] = [
        [100 * excess.sum() / sizes.sum() for sizes, excess in tenths if sizes.any()],
        list(map(calibration_gap, tenths)),
        [gain_error(results, each) for each in times],
    ]
    return [
        tables.spread([max((abs(each) for each in column if each is not None), default=None)])
        for column in columns
    ]


def _tables(grouped: Grouped, last: float) -> list[str]:
    minutes, scores, conduct = [*(each for each in _SHOWN_MINUTES if each < last), last], [], []
    for collection, by_method in grouped.items():
        for name, results in by_method.items():
            cells = [_cell(results, each, "label_accuracy") for each in minutes]
            cells += [_cell(results, last, score) for score in _FINAL_SCORES]
            scores.append([collection, METHODS[name].words, len(results), *cells])
            if "rounds" in results[0]:
                rivals = by_method.get(METHODS[name].rival or "")
                lead = least_lead(results, rivals) if rivals else ""
                conduct.append([collection, METHODS[name].words, lead, *_errors(results)])
    headed = (
        (
            [
                "collection",
                "method",
                "seeds",
                *(f"{each:g} min" for each in minutes),
                *_FINAL_SCORES.values(),
            ],
            scores,
        ),
        (
            ["collection", "method", "least lead", "mean confidence's error", "a tenth's", "the gain's"],
            conduct,
        ),
    )
    return [tables.markdown_table(header, rows) for header, rows in headed if rows]


def summarise(workdir: Path, parts: dict[str, dict[ManyConceptsTrial, Result]], quick: bool) -> str:
    """Writes `tables.md` and a figure for each simulated part, and returns the tables."""
    sections = [_LEGEND]
    for part, results in parts.items():
        grouped: Grouped = {}
        for trial, result in results.items():
            grouped.setdefault(trial.collection, {}).setdefault(trial.method, []).append(result)
        sections += [f"## {part}", *_tables(grouped, next(iter(results)).minutes)]
        if part != "model_labelled":
            plots = [
                tables.Plot(
                    name,
                    "label accuracy",
                    {METHODS[method].words: _accuracies(each) for method, each in methods.items()},
                )
                for name, methods in grouped.items()
            ]
            tables.write_plots(workdir / f"{part}.png", plots, "simulated minutes")
    return tables.write_tables(workdir, sections, quick)
