"""The tables and learning curves of `hke reproduce few_answers`."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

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


def _write_curves(path: Path, results: Results) -> None:
    settings, budgets = list(_by_setting(results)), next(iter(results)).budgets
    plots = []
    for score, (setting, by_strategy) in itertools.product(_SCORES, settings):
        curves = {
            strategy: (budgets, [[point[score] for point in run["curve"].values()] for run in runs])
            for strategy, runs in by_strategy.items()
        }
        alone = np.mean([run["features_alone"][score] for run in next(iter(by_strategy.values()))])
        plots.append(tables.Plot(setting, score.replace("_", " "), curves, {"features alone": alone}))
    tables.write_plots(path, plots, "simulated answers", across=len(settings))


def summarise(workdir: Path, parts: dict[str, Results], quick: bool) -> str:
    """Writes `tables.md` and a figure for each part, and returns the tables."""
    for part in parts.keys() - {"graded"}:
        _write_curves(workdir / f"{part}.png", parts[part])
    sections = [f"## {part}\n\n{_table(results)}" for part, results in parts.items()]
    return tables.write_tables(workdir, [_LEGEND, *sections], quick)
