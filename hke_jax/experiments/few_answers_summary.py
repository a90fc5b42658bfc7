"""The tables and learning curves of `hke reproduce few_answers`."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hke_jax.data.writing import replacing
from hke_jax.experiments.trials import Trial

Results = dict[Trial, dict[str, Any]]

_SCORES = ("hierarchy_purity", "class_purity", "node_f1")
_LEGEND = (
    "All answers are simulated. A cell is hierarchy purity / class purity / node F1 in percent, as the mean ± the"
    " standard deviation over seeds. In `graded` it is the accuracy of `predict` / a plain embedding / the true model."
)


def _spread(values: Sequence[float | None]) -> str:
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return "".join(f"{value:.1f}" for value in known)
    return f"{np.mean(known):.1f} ± {np.std(known, ddof=1):.1f}"


def _cell(scores: Sequence[dict[str, float]]) -> str:
    return " / ".join(_spread([each[name] for each in scores]) for name in scores[0] if name != "settled")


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
    rows = [header, ["---"] * len(header)]
    for setting, by_strategy in _by_setting(results):
        for strategy, runs in by_strategy.items():
            alone = [run["features_alone"] for run in runs if "features_alone" in run]
            settled = sum(bool(run["curve"][budgets[-1]].get("settled")) for run in runs)
            rows.append(
                [
                    *(setting, strategy, str(len(runs)), _cell(alone) if alone else ""),
                    *(_cell([run["curve"][budget] for run in runs]) for budget in budgets),
                    _spread([run.get("lapse_rate") for run in runs]),
                    str(settled),
                    _spread([run.get("unseen") for run in runs]),
                ]
            )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _curves(results: Results) -> Figure:
    settings, budgets = list(_by_setting(results)), next(iter(results)).budgets
    figure = Figure(figsize=(1.5 + 2.6 * len(settings), 6.5), layout="constrained")
    axes = figure.subplots(len(_SCORES), len(settings), sharex=True, sharey="row", squeeze=False)
    for (row, score), (column, (setting, by_strategy)) in itertools.product(
        enumerate(_SCORES), enumerate(settings)
    ):
        panel = axes[row, column]
        for strategy, runs in by_strategy.items():
            values = np.array([[run["curve"][str(budget)][score] for budget in budgets] for run in runs])
            [line] = panel.plot(budgets, values.mean(axis=0), marker=".", label=strategy)
            panel.fill_between(
                budgets, values.min(axis=0), values.max(axis=0), color=line.get_color(), alpha=0.15, lw=0
            )
        alone = np.mean([run["features_alone"][score] for run in runs])
        panel.axhline(alone, color="grey", linestyle=":", label="features alone")
        panel.set(title=setting * (row == 0), xlabel="simulated answers", ylabel=score.replace("_", " "))
        panel.label_outer()
    axes[0, 0].legend(frameon=False, fontsize="small")
    return figure


def summarise(workdir: Path, parts: dict[str, Results], quick: bool) -> str:
    """Writes `tables.md` and a figure for each part, and returns the tables."""
    caveat = ["This is the quick form: it checks that everything runs, and its figures mean little."] * quick
    text = "\n\n".join(
        [_LEGEND, *caveat, *(f"## {part}\n\n{_table(results)}" for part, results in parts.items())]
    )
    with replacing(workdir / "tables.md") as draft:
        draft.write_text(text + "\n", encoding="utf-8")
    for part in parts.keys() - {"graded"}:
        with replacing(workdir / f"{part}.png") as draft:
            _curves(parts[part]).savefig(draft, dpi=80)
    return text
