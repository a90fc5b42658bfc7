"""The tables, reliability plot and trees of `hke reproduce human`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from hke_jax.data.writing import replacing
from hke_jax.experiments.human_trials import Result
from hke_jax.experiments.tables import markdown_table, spread, write_figure, write_tables

Results = dict[tuple[str, str], list[Result]]

_LEAST_IN_A_BIN = 50
_TREE_MEASURES = ("hierarchy_purity", "class_purity", "node_f1", "leaves")
_LEGEND = (
    "Accuracy on test answers in percent, as the mean ± the standard deviation over seeds, or over folds for"
    " food73. The calibration error is the mean gap between forecast and frequency over ten bins, in points."
)


def _lines(results: Results, budget: int) -> Iterator[tuple[str, str, list[Result]]]:
    """Each line of the table: its data set, its method, and its runs."""
    for (name, row), runs in results.items():
        if row == "cblearn":
            seen = f", {2 * budget:,} random" * (name == "zappos85")
            yield name, f"cblearn {runs[0]['estimator']}, {runs[0]['dimension']} dimensions{seen}", runs
        elif row == "all":
            yield name, "hke fit, test answers too", runs
        elif row == "fit":
            yield name, "hke fit", runs
            if "by_person" in runs[0]:
                yield name, "hke fit, by person", [run["by_person"] for run in runs]
        else:
            setting = "with features" if row == "features" else "no features"
            for key, count in (("chosen", budget), ("random", budget), ("twice_random", 2 * budget)):
                yield name, f"{count:,} {key.removeprefix('twice_')}, {setting}", [run[key] for run in runs]


def _calibration_error(bins: Sequence[Sequence[float]]) -> float:
    options, forecast, chosen = np.array(bins)
    return float(100 * np.abs(forecast - chosen).sum() / options.sum())


def _reliability(curves: dict[str, Float[np.ndarray, "3 bins"]]) -> Figure:
    figure = Figure(figsize=(4.8, 4.4), layout="constrained")
    panel = figure.subplots()
    panel.plot([0, 1], [0, 1], color="grey", linestyle=":", label="ideal")
    for label, bins in curves.items():
        options, forecast, chosen = bins[:, bins[0] >= _LEAST_IN_A_BIN]
        panel.plot(forecast / options, chosen / options, marker=".", linewidth=1, label=label)
    panel.set(
        xlabel="probability that predict gave an option", ylabel="share of such options that were chosen"
    )
    panel.legend(frameon=False, fontsize="small")
    return figure


def _tree_section(workdir: Path, results: Results) -> Iterator[str]:
    rows = []
    for (name, row), runs in results.items():
        if "trees" not in runs[0]:
            continue
        if row == "fit":
            with replacing(workdir / f"{name}_tree.txt") as draft:
                draft.write_text(runs[0]["outline"] + "\n", encoding="utf-8")
        for tree in runs[0]["trees"]:
            figures = (spread(run["trees"][tree][key] for run in runs) for key in _TREE_MEASURES)
            rows.append([f"tree of {name}" + ", test answers too" * (row == "all"), tree, *figures])
    if rows:
        table = markdown_table(["data", "tree", *(key.replace("_", " ") for key in _TREE_MEASURES)], rows)
        yield f"## Trees\n\n{table}\n\nEach set's first tree is in NAME_tree.txt."


def summarise(workdir: Path, results: Results, notes: Sequence[str], budget: int, quick: bool) -> str:
    """Writes `tables.md`, `reliability.png` and the trees' outlines, and returns the tables."""
    rows, curves = [], {}
    for name, method, runs in _lines(results, budget):
        bins = [run["bins"] for run in runs if "bins" in run]
        accuracy = spread((run.get("accuracy") for run in runs), 2)
        seconds = spread((run.get("cpu_seconds") for run in runs), 0)
        rows.append([name, method, len(runs), accuracy, spread(map(_calibration_error, bins)), seconds])
        if bins and "random" not in method and "no features" not in method:
            curves[name + ", by person" * ("person" in method)] = np.mean(bins, axis=0)
    write_figure(workdir / "reliability.png", _reliability(curves))
    header = ["data", "method", "runs", "accuracy", "calibration error", "CPU seconds to fit"]
    sections = [*notes, _LEGEND, markdown_table(header, rows), *_tree_section(workdir, results)]
    return write_tables(workdir, sections, quick)
