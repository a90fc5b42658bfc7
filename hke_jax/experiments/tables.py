"""What every reproduction needs: a choice of parts, trials that resume, tables and figures."""

import json
import logging
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hke_jax.bars import progress_bar
from hke_jax.data.writing import replacing, write_json
from hke_jax.errors import InputError

if TYPE_CHECKING:  # The benchmarks write tables, and Matplotlib would add to the memory that they measure.
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_QUICK_CAVEAT = "This is the quick form: it checks that everything runs, and its figures mean little."


class Notes(list[str]):
    """What a reader of the tables must know. Each is also logged at once."""

    def add(self, note: str) -> None:
        self.append(note)
        logging.getLogger("hke_jax").warning(note)


class Plot(NamedTuple):
    """One panel. A curve is its x values and a row of y values for each run; a level is a flat baseline."""

    title: str
    ylabel: str
    curves: Mapping[str, tuple[ArrayLike, ArrayLike]]
    levels: Mapping[str, float] = {}


def chosen(only: Collection[str], *kinds: Collection[str]) -> list[list[str]]:
    """For each kind of name, such as parts or methods, those in `only`; or all, if it has none of them."""
    known = [name for kind in kinds for name in kind]
    for name in only:
        if name not in known:
            raise InputError(f"There is no part '{name}'; choose among {', '.join(known)}.")
    return [[name for name in kind if name in only] or list(kind) for kind in kinds]


def stored(workdir: Path, name: str) -> Any:
    """A finished trial's result, or None."""
    path = workdir / "trials" / f"{name}.json"
    return json.loads(path.read_bytes()) if path.exists() else None


def run_once(workdir: Path, name: str, run: Callable[..., Any], *arguments: Any) -> Any:
    """A trial's result, as JSON keeps it. The trial runs only if it has none yet."""
    if stored(workdir, name) is None:
        write_json(workdir / "trials" / f"{name}.json", run(*arguments))
    return stored(workdir, name)


def finished(workdir: Path, plan: Mapping[str, Iterable[Any]]) -> dict[str, dict[Any, Any]]:
    """For each part that has any, the results of its trials that have finished. A trial has a `name`."""
    parts = {
        part: {trial: result for trial in trials if (result := stored(workdir, trial.name))}
        for part, trials in plan.items()
    }
    return {part: results for part, results in parts.items() if results}


def run_plan(
    workdir: Path,
    plan: Mapping[str, Sequence[Any]],
    wanted: Sequence[Any],
    run: Callable[..., Any],
    *arguments: Any,
) -> dict[str, dict[Any, Any]]:
    """Calls `run(trial, *arguments)` for the wanted trials that have no result; returns all `finished`."""
    for trial in progress_bar(wanted, unit="trial"):
        run_once(workdir, trial.name, run, trial, *arguments)
    return finished(workdir, plan)


def spread(values: Iterable[float | None], digits: int = 1) -> str:
    """The mean ± the standard deviation, of the values that there are."""
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return "".join(f"{value:.{digits}f}" for value in known)
    return f"{np.mean(known):.{digits}f} ± {np.std(known, ddof=1):.{digits}f}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


def write_tables(workdir: Path, sections: Iterable[str], quick: bool) -> str:
    """Writes `tables.md`, and returns its text."""
    text = "\n\n".join([*[_QUICK_CAVEAT] * quick, *sections])
    with replacing(workdir / "tables.md") as draft:
        draft.write_text(text + "\n", encoding="utf-8")
    return text


def _draw_curve(panel: "Axes", budgets: ArrayLike, runs: ArrayLike, label: str) -> None:
    """The mean of the runs, in a band from the least to the greatest."""
    values = np.asarray(runs)
    [line] = panel.plot(budgets, values.mean(axis=0), label=label)
    panel.fill_between(
        budgets, values.min(axis=0), values.max(axis=0), color=line.get_color(), alpha=0.15, lw=0
    )


def write_plots(
    path: Path, plots: Sequence[Plot], xlabel: str, across: int = 3, xscale: str = "linear", legend: str = ""
) -> None:
    """A grid of panels above one legend, whose title is `legend`."""
    from matplotlib.figure import Figure

    across, down = min(len(plots), across), -(-len(plots) // across)
    figure = Figure(figsize=(2 + 4 * across, 1 + 3.5 * down), layout="constrained")
    lines: dict[str, Any] = {}
    for place, plot in enumerate(plots, start=1):
        panel = figure.add_subplot(down, across, place)
        for label, (steps, runs) in plot.curves.items():
            _draw_curve(panel, steps, runs, label)
        for (label, level), style in zip(plot.levels.items(), [":", "-.", "--"], strict=False):
            panel.axhline(level, color="grey", linestyle=style, label=label)
        panel.set_title(textwrap.fill(plot.title, 50), fontsize="medium", parse_math=False)
        panel.set(xlabel=xlabel, ylabel=plot.ylabel, xscale=xscale, xmargin=0)
        panel.grid(alpha=0.3)
        lines |= zip([*plot.curves, *plot.levels], panel.lines, strict=True)
    key = figure.legend(
        lines.values(), [*lines], loc="outside lower center", ncols=3, frameon=False, title=legend
    )
    for text in key.get_texts():
        text.set_parse_math(False)
    write_figure(path, figure)


def write_figure(path: Path, figure: "Figure") -> None:
    with replacing(path) as draft:
        figure.savefig(draft, dpi=90)
