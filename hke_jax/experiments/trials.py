"""One strategy on one task with one seed, scored at several budgets."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hke_jax.config import Config, ConfigLike, load_config
from hke_jax.data.items import load_items
from hke_jax.data.labels import Classes, Labelled
from hke_jax.data.writing import write_json
from hke_jax.experiments.simulation import Simulation, open_simulation
from hke_jax.experiments.tasks import Sample, Task
from hke_jax.hierarchy import measures
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.features import zero_answer_tree
from hke_jax.study.study import Study


class Trial(NamedTuple):
    task: str
    strategy: str
    budgets: tuple[int, ...]
    seed: int
    noise: float = 0.0
    manner: str = "exact"

    @property
    def name(self) -> str:
        return f"{self.task}-{self.manner}-{self.noise}-{self.strategy}-{self.budgets[-1]}-{self.seed}"

    @property
    def config(self) -> Config:
        base = load_config("default" if self.strategy == "default" else "paper_features")
        return base.replace(
            strategy=self.strategy, budget=self.budgets[-1], noise=self.noise, manner=self.manner
        )


def commonest_classes(tree: Tree, classes: Classes) -> Classes:
    """For each node, that of the items under it."""
    names, numbers = np.unique(classes, return_inverse=True)
    return names[tree.totals(np.eye(len(names))[numbers]).argmax(axis=1)]


def _placed_right(study: Study, studied: Sample, unseen: Sample) -> float:
    """The percentage of unseen items placed in a node whose commonest class is theirs."""
    placed = commonest_classes(study.tree(), studied.classes)[study.place(unseen.features).node]
    return float(100 * np.mean(placed == unseen.classes))


@contextlib.contextmanager
def scratch_study(items: Any, config: ConfigLike, seed: int) -> Iterator[Study]:
    """A study in a temporary folder."""
    with tempfile.TemporaryDirectory() as folder:
        study = Study.create(folder, items, config, seed)
        # Closing the study itself would write a checkpoint that nothing reads.
        with contextlib.closing(study.database):
            yield study


@contextlib.contextmanager
def scratch_simulation(
    config: Config, labelled: Labelled, seed: int, concepts: Any = None
) -> Iterator[Simulation]:
    """A simulation in a temporary folder. `concepts`, as nested lists, replace the config's participant."""
    with tempfile.TemporaryDirectory() as folder:
        if concepts is not None:
            write_json(path := Path(folder) / "participant.json", concepts)
            config = config.replace(participant=path)
        simulation = open_simulation(Path(folder), config, seed, labelled)
        with contextlib.closing(simulation.study.database):
            yield simulation


def task_simulation(task: Task, config: Config, seed: int) -> contextlib.AbstractContextManager[Simulation]:
    """A simulation of the task's items and participant, in a temporary folder."""
    (features, classes), concepts = task.sample, task.concepts
    labelled = Labelled(load_items(len(classes) if features is None else features), classes, None)
    if task.texts is not None:
        labelled = Labelled(load_items(list(task.texts)), classes, features)
    if isinstance(concepts, str):
        config, concepts = config.replace(participant=concepts), None
    return scratch_simulation(config, labelled, seed, concepts)


def run_trial(trial: Trial, task: Task) -> dict[str, Any]:
    """The scores with no answers and at each budget."""
    features, classes = task.sample
    with task_simulation(task, trial.config, trial.seed) as simulation:
        study, truth = simulation.study, simulation.participant.tree
        curve = {
            str(told): measures.scores(study.tree(), truth) | {"settled": 100.0 * study.status().settled}
            for told in simulation.rounds(trial.budgets)
            if told in trial.budgets
        }
        lapse = study.status().lapse_rate
        return {
            "features_alone": measures.scores(zero_answer_tree(features, len(classes)), truth),
            "curve": curve,
            "lapse_rate": None if np.isnan(lapse) else 100 * lapse,
            "unseen": task.unseen and _placed_right(study, task.sample, task.unseen),
        }
