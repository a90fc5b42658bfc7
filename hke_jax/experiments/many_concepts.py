"""`hke reproduce many_concepts`: screens beside labelling with suggested names, on the reading clock."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from hke_jax.errors import InputError
from hke_jax.experiments import tables
from hke_jax.experiments.many_concepts_data import generated_collection, load_collection
from hke_jax.experiments.many_concepts_summary import summarise
from hke_jax.experiments.many_concepts_trials import (
    METHODS,
    ManyConceptsTrial,
    run_model_labelled,
    run_simulated,
)
from hke_jax.experiments.tasks import CIFAR_PARTICIPANTS

_HEADLINE = ("stackexchange", "mtop", "banking77", "clinc150", "cifar100")
_QUICK_MINUTES = 2


def _plan(seeds: int) -> dict[str, list[ManyConceptsTrial]]:
    def trials(collections: Sequence[str], minutes: float, *methods: str) -> list[ManyConceptsTrial]:
        return [
            ManyConceptsTrial(name, each, minutes, seed)
            for seed in range(seeds)
            for name in collections
            for method in methods
            for each in filter(None, (method, METHODS[method].rival))
        ]

    return {
        "headline": trials(_HEADLINE, 120, "screens", "misread", "kmeans"),
        "habits": trials(_HEADLINE, 120, "overlook", "typing4", "typing14"),
        "without_sorts": trials(_HEADLINE, 120, "checks", "forced"),
        "test_splits": trials(["banking77_test", "clinc150_test"], 120, "screens", "kmeans"),
        "domains": trials(["clinc150_domains"], 30, "screens", "kmeans"),
        "rare": trials(["clinc150_rare"], 10, "screens", "kmeans"),
        "cifar10": trials(CIFAR_PARTICIPANTS, 10, "screens"),
        "model_labelled": trials(["banking77_400"], 15, "checks", "forced")
        + [ManyConceptsTrial("stackexchange_1500", "screens", 15, seed) for seed in range(seeds)],
    }


def _quick_plan() -> dict[str, list[ManyConceptsTrial]]:
    return {
        "headline": [
            ManyConceptsTrial("generated", method, _QUICK_MINUTES, 0)
            for method in ("screens", "rival", "misread", "forced", "kmeans")
        ]
    }


def reproduce(workdir: Path, data: Path | None, only: Collection[str], seeds: int, quick: bool) -> str:
    """Runs the trials that have no result yet, then writes tables and figures of all that have one.

    `only` holds parts, collections and methods; if it names none of one kind, all of that kind run.
    """
    whole = _plan(seeds)
    collections = dict.fromkeys(trial.collection for trials in whole.values() for trial in trials)
    parts, collections_wanted, methods = tables.chosen(only, whole, collections, METHODS)
    plan = _quick_plan() if quick else whole

    def result(trial: ManyConceptsTrial) -> dict[str, Any]:
        if trial in whole["model_labelled"]:
            return run_model_labelled(trial, data)
        task = (
            generated_collection(trial.seed) if quick else load_collection(trial.collection, trial.seed, data)
        )
        return run_simulated(trial, task)

    wanted = [
        trial
        for part, trials in plan.items()
        for trial in trials
        if trial.method in methods and (quick or (part in parts and trial.collection in collections_wanted))
    ]
    if not wanted:
        raise InputError(f"No trial has all of {', '.join(only)}; give --only fewer kinds of name.")
    return summarise(workdir, tables.run_plan(workdir, plan, wanted, result), quick)
