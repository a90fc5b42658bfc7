"""`hke reproduce many_concepts`: screens beside k-means, forced triplets and labelling by hand."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from hke_jax.errors import InputError
from hke_jax.experiments import tables
from hke_jax.experiments.many_concepts_data import generated_collection, load_collection
from hke_jax.experiments.many_concepts_summary import summarise
from hke_jax.experiments.many_concepts_trials import ManyConceptsRun, run_model_labelled, run_simulated
from hke_jax.experiments.tasks import CIFAR_PARTICIPANTS

_METHODS = ("screens", "misread", "forced", "kmeans", "hand")
_HEADLINE = ("banking77", "clinc150", "cifar100")
# Crowd workers' medians on CIFAR-100 and CIFAR-10 (Wei et al. 2022), and an assumed quick expert.
_HAND_SECONDS, _HAND_SECONDS_OF_TEN = (17.6, 6.0), (4.2,)
_QUICK_MINUTES = 2


def _plan(seeds: int) -> dict[str, list[ManyConceptsRun]]:
    def runs(
        collections: Sequence[str], minutes: float, methods: Sequence[str], hand: Sequence[float] = ()
    ) -> list[ManyConceptsRun]:
        seeded = [
            ManyConceptsRun(name, method, minutes, seed)
            for seed in range(seeds)
            for name in collections
            for method in methods
        ]
        return seeded + [
            ManyConceptsRun(name, "hand", minutes, 0, seconds) for name in collections for seconds in hand
        ]

    return {
        "headline": runs(_HEADLINE, 120, ["screens", "misread", "forced", "kmeans"], _HAND_SECONDS),
        "test_splits": runs(
            ["banking77_test", "clinc150_test"], 120, ["screens", "forced", "kmeans"], _HAND_SECONDS
        ),
        "domains": runs(["clinc150_domains"], 30, ["screens", "kmeans"], _HAND_SECONDS_OF_TEN),
        "rare": runs(["clinc150_rare"], 10, ["screens", "kmeans"]),
        # The baselines find classes alone, which these participants share.
        "cifar10": runs(CIFAR_PARTICIPANTS, 10, ["screens"])
        + runs(CIFAR_PARTICIPANTS[:1], 10, ["kmeans"], _HAND_SECONDS_OF_TEN),
        "model_labelled": runs(["banking77_400"], 15, ["screens", "forced"]),
    }


def _quick_plan() -> dict[str, list[ManyConceptsRun]]:
    first = [run for run in _plan(1)["headline"] if run.collection == _HEADLINE[0]]
    return {"headline": [run._replace(collection="generated", minutes=_QUICK_MINUTES) for run in first]}


def reproduce(workdir: Path, data: Path | None, only: Collection[str], seeds: int, quick: bool) -> str:
    """Runs the trials that have no result yet, then writes tables and figures of all that have one.

    `only` holds parts, collections and methods; if it names none of one kind, all of that kind run.
    """
    whole = _plan(seeds)
    collections = dict.fromkeys(run.collection for runs in whole.values() for run in runs)
    parts, collections_wanted, methods = tables.chosen(only, whole, collections, _METHODS)
    plan = _quick_plan() if quick else whole

    def result(run: ManyConceptsRun) -> dict[str, Any]:
        if run in whole["model_labelled"]:
            return run_model_labelled(run, data)
        task = generated_collection(run.seed) if quick else load_collection(run.collection, run.seed, data)
        return run_simulated(run, task)

    wanted = [
        run
        for part, runs in plan.items()
        for run in runs
        if run.method in methods and (quick or (part in parts and run.collection in collections_wanted))
    ]
    if not wanted:
        raise InputError(f"No trial has all of {', '.join(only)}; give --only fewer kinds of name.")
    for run in tqdm(wanted, unit="trial"):
        tables.run_once(workdir, run.name, result, run)
    return summarise(workdir, tables.finished(workdir, plan), quick)
