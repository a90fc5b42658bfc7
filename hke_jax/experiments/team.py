"""`hke reproduce team`: sharing the work, telling careless people apart, and a program before a person."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hke_jax.experiments import tables
from hke_jax.experiments.team_trials import PROGRAM_SCREENS, UNRELIABLE, TeamTrial, run_panel, run_team

Results = Mapping[TeamTrial, dict[str, Any]]

_THREE = ("exact",) * 3
_MANNERS = ("exact", "exact", "otherwise", "coarser", "lapsing", "random", "confirming")
_PARTS = {
    "sharing": [
        TeamTrial("banking77", people, minutes, 0)
        for people, minutes in ((("exact",), 60), (_THREE, 20), ((*_THREE, "random"), 20))
    ],
    "program": [TeamTrial("banking77", ("exact",), 30, 0, screens) for screens in (0, PROGRAM_SCREENS)],
    "manners": [TeamTrial("clinc150", _MANNERS, 10, 0)],
    "panel": [TeamTrial("things", (), 0, 0)],
}
_QUICK = {
    "program": [TeamTrial("generated", ("exact",), 1, 0, 10)],
    "manners": [TeamTrial("generated", _MANNERS, 1, 0)],
}


def _accuracy_rows(results: Results) -> list[list[object]]:
    rows = []
    for trial in dict.fromkeys(trial._replace(seed=0) for trial in results):
        by_seed = [result for each, result in results.items() if each._replace(seed=0) == trial]
        scores = (tables.spread(result[key] for result in by_seed) for key in ("before", "after"))
        rows.append(
            [
                trial.collection,
                trial.program_screens,
                ", ".join(trial.people),
                trial.minutes,
                len(by_seed),
                *scores,
            ]
        )
    return rows


def _section(part: str, results: Results) -> str:
    by_seed = [result["reliability"] for result in results.values()]
    if part == "panel":
        rows: list[list[object]] = []
        for trial, values in zip(results, by_seed, strict=True):
            for kind in ("careless", "real"):
                of_kind = np.array([value for name, value in values.items() if name.startswith(kind)])
                rows.append(
                    [
                        trial.seed,
                        kind,
                        len(of_kind),
                        np.sum(of_kind < UNRELIABLE),
                        f"{np.median(of_kind):.2f}",
                    ]
                )
        header = ["seed", "people", "number", f"below {UNRELIABLE}", "median reliability"]
        return f"## Real people, and simulated careless ones\n\n{tables.markdown_table(header, rows)}"
    header = [
        "collection",
        "a program's screens",
        "simulated people",
        "minutes each",
        "seeds",
        "before",
        "after",
    ]
    text = (
        f"## {part.capitalize()}: label accuracy\n\n{tables.markdown_table(header, _accuracy_rows(results))}"
    )
    if part != "manners":
        return text
    rows = [[name, tables.spread((values[name] for values in by_seed), 2)] for name in by_seed[0]]
    return f"{text}\n\n{tables.markdown_table(['person', 'reliability'], rows)}"


def reproduce(workdir: Path, data: Path | None, only: Collection[str], seeds: int, quick: bool) -> str:
    """Runs the trials of these parts that have no result yet, then writes tables of all that have one."""
    plan = {
        part: [trial._replace(seed=seed) for seed in range(1 if quick else seeds) for trial in trials]
        for part, trials in (_QUICK if quick else _PARTS).items()
    }
    [parts] = tables.chosen(only, plan)
    wanted = [trial for part in parts for trial in plan[part]]
    finished = tables.run_plan(
        workdir, plan, wanted, lambda trial: (run_team if trial.people else run_panel)(trial, data)
    )
    return tables.write_tables(workdir, (_section(*each) for each in finished.items()), quick)
