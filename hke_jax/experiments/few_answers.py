"""`hke reproduce few_answers`: the default strategy beside the paper's and random questions."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from hke_jax.experiments import tables
from hke_jax.experiments.few_answers_summary import summarise
from hke_jax.experiments.graded import run_graded
from hke_jax.experiments.tasks import CIFAR_PARTICIPANTS, load_task
from hke_jax.experiments.trials import Trial, run_trial

_STRATEGIES = ("default", "paper", "random")
_QUICK_BUDGETS = (20, 60)


def _plan(seeds: int) -> dict[str, list[Trial]]:
    def trials(
        tasks: list[str], budgets: tuple[int, ...], noise: float = 0.0, manner: str = "exact"
    ) -> list[Trial]:
        return [
            Trial(task, strategy, budgets, seed, noise, manner)
            for seed in range(seeds)
            for task in tasks
            for strategy in _STRATEGIES
        ]

    graded = trials(["graded", "graded_with_features"], (500, 2000))
    return {
        "cifar10": trials(CIFAR_PARTICIPANTS, (20, 40, 60, 100, 200, 400, 700, 1000)),
        "noise10": trials(CIFAR_PARTICIPANTS, (200, 500, 1000, 1500), noise=0.1),
        "noise20": trials(CIFAR_PARTICIPANTS, (200, 500, 1000, 1500, 2500), noise=0.2),
        "lifelike": [
            trial
            for manner in ("appearance", "graded")
            for trial in trials(CIFAR_PARTICIPANTS, (1000, 2000), manner=manner)
        ],
        **{
            task: trials([task], (500, 2000))
            for task in ("fashion_mnist", "shapes", "mixture", "featureless")
        },
        "digits": trials(["digits", "uneven_digits"], (400, 1000)),
        "graded": [trial for trial in graded if trial.strategy == "default"],
    }


def _quick(trials: list[Trial]) -> list[Trial]:
    return [
        trial._replace(budgets=_QUICK_BUDGETS) for trial in trials if trial.task not in CIFAR_PARTICIPANTS[1:]
    ]


def reproduce(workdir: Path, data: Path | None, only: Collection[str], seeds: int, quick: bool) -> str:
    """Runs the trials that have no result yet, then writes tables and figures of all that have one.

    `only` holds parts and strategies; if it names none of either kind, all of that kind run.
    """
    plan = {part: _quick(trials) for part, trials in _plan(1).items()} if quick else _plan(seeds)
    parts, strategies = tables.chosen(only, plan, _STRATEGIES)

    def run(trial: Trial) -> dict[str, Any]:
        if trial.task.startswith("graded"):
            return run_graded(30 if quick else 60, trial.task != "graded", trial.budgets, trial.seed)
        return run_trial(trial, load_task(trial.task, trial.seed, data, quick))

    wanted = [trial for part in parts for trial in plan[part] if trial.strategy in strategies]
    return summarise(workdir, tables.run_plan(workdir, plan, wanted, run), quick)
