"""`hke reproduce adapting`: label accuracy with the encoder frozen, and trained on what was said."""

import itertools
import time
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hke_jax.config import Config
from hke_jax.data.items import load_items
from hke_jax.data.labels import Labelled, load_labelled
from hke_jax.experiments import tables
from hke_jax.experiments.many_concepts_data import data_file, generated_collection, load_collection
from hke_jax.experiments.minutes import scored_curve, screen_rounds
from hke_jax.experiments.simulation import Simulation
from hke_jax.experiments.trials import scratch_simulation, scratch_study, task_simulation
from hke_jax.storage.records import EVERYONE

# Each collection's file, and how many of its first items are taken, and labelled.
_GIVEN = {
    "mtop": ("mtop/items.csv", 2000, 800),
    "stackexchange": ("stackexchange/items.csv", 2000, 800),
    "fashion_mnist": ("fashion_mnist/fashion_900.npz", 900, 450),
}
_WITH_FEATURES = "banking77", "clinc150", "cifar100", "mtop", "stackexchange"
_LARGE = "mtop/large_items.csv"
_GENERATED = "generated"
_MARKS, _QUICK_MARKS = (15, 60, 120), (1,)


class Trial(NamedTuple):
    part: str
    collection: str
    adapts: bool
    seed: int

    @property
    def name(self) -> str:
        return "-".join(map(str, self))


def _plan(seeds: int, quick: bool) -> dict[str, list[Trial]]:
    collections = {"given": _GIVEN, "large": ["mtop"], "features": _WITH_FEATURES}
    return {
        part: [
            Trial(part, name, adapts, seed)
            for seed, name in itertools.product(
                range(1 if quick else seeds), [_GENERATED] if quick else names
            )
            for adapts in ([True] if part == "given" else [True, False])
        ]
        for part, names in collections.items()
    }


def _generated(seed: int) -> Labelled:
    features, classes = generated_collection(seed).sample
    return Labelled(load_items(features), classes, None)


def _from_given_labels(trial: Trial, data: Path | None) -> dict[str, Any]:
    file, size, given = _GIVEN.get(trial.collection, ("", 120, 60))
    items, classes, _ = load_labelled(data_file(data, file)) if file else _generated(trial.seed)
    assert classes is not None
    labels = [(str(each),) for each in classes[:size]]
    with scratch_study(items.subset(range(size)), Config(), trial.seed) as study:
        study.set_labels(dict(enumerate(labels[:given])))

        def accuracy() -> float:
            pairs = zip(study.labels()[given:], labels[given:], strict=True)
            return 100 * float(np.mean([found == label for found, label in pairs]))

        frozen, start = accuracy(), time.process_time()
        is_kept = study.adapt()
        return {
            "frozen": frozen,
            "kept": is_kept,
            "seconds": time.process_time() - start,
            "adapted": accuracy(),
        }


def _simulation(trial: Trial, config: Config, data: Path | None) -> AbstractContextManager[Simulation]:
    if trial.collection == _GENERATED:
        return scratch_simulation(config, _generated(trial.seed), trial.seed)
    if trial.part == "large":
        return scratch_simulation(config, load_labelled(data_file(data, _LARGE)), trial.seed)
    return task_simulation(load_collection(trial.collection, trial.seed, data), config, trial.seed)


def _run(trial: Trial, data: Path | None) -> dict[str, Any]:
    if trial.part == "given":
        return _from_given_labels(trial, data)
    marks = _QUICK_MARKS if trial.collection == _GENERATED else _MARKS
    config = Config(minutes=marks[-1], adapt=trial.adapts)
    with _simulation(trial, config, data) as simulation:
        study, truth = simulation.study, simulation.participant.tree
        curve = scored_curve(study, truth, screen_rounds(simulation), config.minutes)
        accuracy = {
            f"{each['minutes']:g}": each["label_accuracy"] for each in curve if each["minutes"] in marks
        }
        return {"accuracy": accuracy, "kept": study.model(EVERYONE).scope.adaptation is not None}


def _section(part: str, results: Mapping[Trial, dict[str, Any]]) -> str:
    groups: dict[Trial, list[dict[str, Any]]] = {}
    for trial, result in results.items():
        groups.setdefault(trial._replace(seed=0), []).append(result)
    if part == "given":
        title, columns = "From given labels: the other items' accuracy", ["frozen", "adapted", "seconds"]
    else:
        title = "Label accuracy by simulated minutes, " + (_LARGE if part == "large" else "given features")
        columns = [*next(iter(results.values()))["accuracy"]]
    rows = [
        [
            trial.collection + ("" if trial.adapts else ", frozen"),
            len(found),
            sum(each["kept"] for each in found),
            *(tables.spread(each.get("accuracy", each)[column] for each in found) for column in columns),
        ]
        for trial, found in groups.items()
    ]
    header = [
        "collection",
        "seeds",
        "encoders kept",
        *("processor seconds" if each == "seconds" else each for each in columns),
    ]
    return f"## {title}\n\n{tables.markdown_table(header, rows)}"


def reproduce(workdir: Path, data: Path | None, only: Collection[str], seeds: int, quick: bool) -> str:
    """Runs the trials of these parts and collections that have no result yet, then writes the tables."""
    plan = _plan(seeds, quick)
    parts, names = tables.chosen(only, plan, dict.fromkeys([*_GIVEN, *_WITH_FEATURES, _GENERATED]))
    wanted = [trial for part in parts for trial in plan[part] if trial.collection in names]
    finished = tables.run_plan(workdir, plan, wanted, _run, data)
    return tables.write_tables(workdir, (_section(*each) for each in finished.items()), quick)
