"""The tables and learning curves of `hke reproduce few_answers`."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hke_jax.experiments import tables
from hke_jax.experiments.trials import Trial

Results = dict[Trial, dict[str, Any]]

_SCORES = ("hierarchy_purity", "class_purity", "node_f1")
_LEGEND = (
    "All answers are simulated. A cell is hierarchy purity / class purity / node F1 in percent, as the mean ±"
    " the standard deviation over seeds. In `graded` it is the accuracy of `predict` / a plain embedding /"
    " the true model."
)


def _cell(scores: Sequence[dict[str, float]]) -> str:
    return " / ".join(
        tables.spread([each[name] for each in scores]) for name in scores[0] if name != "settled"
    )


def _by_setting(results: Results) -> Iterator[tuple[str, dict[str, list[dict[str, Any]]]]]:
    """Each task's results, by strategy and then seed."""
    for task, manner in dict.fromkeys((trial.task, trial.manner) for trial in results):
        by_strategy: dict[str, list[dict[str, Any]]] = {}
        for trial, result in results.items():
            if (trial.task, trial.manner) == (task, manner):
                by_strategy.setdefault(trial.strategy, []).append(result)
        yield task + ("" if manner == "exact" else f", {manner}"), by_strategy


def _table(results: Results) -> str:
    budgets = [str(budget) for budget in next(iter(results)).budgets]
    header = [
        "task",
        "strategy",
        "seeds",
        "features alone",
        *budgets,
        "lapse rate",
        "settled",
        "unseen placed right",
    ]
    rows = []
    for setting, by_strategy in _by_setting(results):
        for strategy, runs in by_strategy.items():
            alone = [run["features_alone"] for run in runs if "features_alone" in run]
            settled = sum(bool(run["curve"][budgets[-1]].get("settled")) for run in runs)
            rows.append(
                [
                    *(setting, strategy, str(len(runs)), _cell(alone) if alone else ""),
                    *(_cell([run["curve"][budget] for run in runs]) for budget in budgets),
                    tables.spread([run.get("lapse_rate") for run in runs]),
                    str(settled),
                    tables.spread([run.get("unseen") for run in runs]),
                ]
            )
    return tables.markdown_table(header, rows)


def _curves(results: Results) -> Figure:
    settings, budgets = list(_by_setting(results)), next(iter(results)).budgets
    figure = Figure(figsize=(1.5 + 2.6 * len(settings), 6.5), layout="constrained")
    axes = figure.subplots(len(_SCORES), len(settings), sharex=True, sharey="row", squeeze=False)
    for (row, score), (column, (setting, by_strategy)) in itertools.product(
        enumerate(_SCORES), enumerate(settings)
    ):
        panel = axes[row, column]
        for strategy, runs in by_strategy.items():
            values = [[run["curve"][str(budget)][score] for budget in budgets] for run in runs]
            tables.draw_curve(panel, budgets, values, strategy)
        alone = np.mean([run["features_alone"][score] for run in runs])
        panel.axhline(alone, color="grey", linestyle=":", label="features alone")
        panel.set(title=setting * (row == 0), xlabel="simulated answers", ylabel=score.replace("_", " "))
        panel.label_outer()
    axes[0, 0].legend(frameon=False, fontsize="small")
    return figure


def summarise(workdir: Path, parts: dict[str, Results], quick: bool) -> str:
    """Writes `tables.md` and a figure for each part, and returns the tables."""
    for part in parts.keys() - {"graded"}:
        tables.write_figure(workdir / f"{part}.png", _curves(parts[part]))
    sections = [f"## {part}\n\n{_table(results)}" for part, results in parts.items()]
    return tables.write_tables(workdir, [_LEGEND, *sections], quick)
