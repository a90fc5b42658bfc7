"""A program labels first, and a simulated person then corrects it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from sklearn.preprocessing import normalize

from hke_jax.config import Config
from hke_jax.data.labels import Classes
from hke_jax.experiments.many_concepts_data import (
    generated_collection,
    load_collection,
    load_model_labelled_names,
)
from hke_jax.experiments.minutes import screen_rounds
from hke_jax.experiments.tasks import Sample, Task
from hke_jax.experiments.trials import task_simulation
from hke_jax.hierarchy.matching import label_accuracy
from hke_jax.study.programs.asking import ask_program

REPLAYED = "stackexchange_1500"
_SLIPS, _REGROUPED = 0.2, 0.1


class PairingTrial(NamedTuple):
    """`program` is "hardest", "scattered", "replayed" or "none"."""

    collection: str
    program: str
    minutes: float
    seed: int

    @property
    def name(self) -> str:
        return f"{self.collection}-{self.program}-{self.minutes:g}-{self.seed}"


def recurring_labels(
    features: Float[np.ndarray, "items features"], classes: Classes, rng: np.random.Generator, hardest: bool
) -> list[str]:
    """A fifth of the items are taken for their rival class, and a tenth of the classes are split or joined.

    The `hardest` items are those whose own class leads its rival by least; otherwise they are drawn at
    random. A class is split across its principal axis, or joined to the class whose mean is nearest.
    """
    names, own = np.unique(classes, return_inverse=True)
    points, items = normalize(features - features.mean(axis=0)), np.arange(len(own))
    means = normalize(np.eye(len(names))[own].T @ points)
    cosines = points @ means.T
    others = np.where(own[:, None] == np.arange(len(names)), -np.inf, cosines)
    order = np.argsort(cosines[items, own] - others.max(axis=1)) if hardest else rng.permutation(items)
    taken = np.where(np.isin(items, order[: round(_SLIPS * len(own))]), others.argmax(axis=1), own)
    spoken = [str(name).replace("_", " ") for name in names]
    labels = np.array(spoken, object)[taken]
    for turn, each in enumerate(rng.permutation(len(names))[: round(_REGROUPED * len(names))]):
        if turn % 2:
            labels[taken == each] = spoken[np.argsort(means @ means[each])[-2]]
        else:
            centred = points - points[own == each].mean(axis=0)
            axis = np.linalg.svd(centred[own == each], full_matrices=False)[2][0]
            labels[(taken == each) & (centred @ axis > 0)] += " (other)"
    return labels.tolist()


def _task(trial: PairingTrial, data: Path | None) -> tuple[Task, Sequence[str]]:
    """Also returns the program's label for each item, which is empty where it gave none."""
    if trial.collection == REPLAYED:
        texts, classes, names = load_model_labelled_names(data)
        return Task(Sample(None, classes), np.unique(classes).tolist(), texts=texts), names
    is_generated, rng = trial.collection == "generated", np.random.default_rng([6, trial.seed])
    task = (
        generated_collection(trial.seed)
        if is_generated
        else load_collection(trial.collection, trial.seed, data)
    )
    features, classes = task.sample
    return task, recurring_labels(np.asarray(features), classes, rng, trial.program == "hardest")


def run_pairing(trial: PairingTrial, data: Path | None) -> dict[str, Any]:
    """Label accuracy by the person's minutes. At 0 it is that of the study after the program alone."""
    task, labels = _task(trial, data)
    with task_simulation(task, Config(minutes=trial.minutes, adapt=False), trial.seed) as simulation:
        study = simulation.study
        if trial.program != "none":
            ask_program(
                study, lambda screen: [labels[item] or None for item in screen.numbers], sorts=True, workers=1
            )
        marks = (each.mark for each in screen_rounds(simulation) if each.mark is not None)
        return {"curve": [[mark, label_accuracy(study.tree(), task.sample.classes)] for mark in marks]}
