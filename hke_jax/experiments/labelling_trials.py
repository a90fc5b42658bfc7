"""One simulated labelling job, scored by its labels."""

import collections
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from hke_jax.config import Config
from hke_jax.experiments.many_concepts_data import generated_collection, load_collection
from hke_jax.experiments.minutes import screen_rounds
from hke_jax.experiments.simulation import PARTICIPANT, Simulation
from hke_jax.experiments.tasks import Sample, Task, encoded_sample
from hke_jax.experiments.trials import commonest_classes, task_simulation
from hke_jax.hierarchy.labels import node_labels
from hke_jax.hierarchy.matching import is_commonest

KNOWN_EACH = 2
_AUDIT_SCREENS = 100


class LabellingTrial(NamedTuple):
    part: str
    collection: str
    minutes: int
    seed: int

    @property
    def name(self) -> str:
        return "-".join(map(str, self))


def run_labelling(trial: LabellingTrial, data: Path | None) -> dict[str, Any]:
    is_generated = trial.collection == "generated"
    task = (
        generated_collection(trial.seed)
        if is_generated
        else load_collection(trial.collection, trial.seed, data)
    )
    with task_simulation(task, Config(minutes=trial.minutes), trial.seed) as simulation:
        if trial.part == "new_items":
            return _new_items(
                simulation,
                task,
                *(_generated_unseen(task, trial.seed) if is_generated else _unseen(trial, data)),
            )
        return _known(simulation) if trial.part == "known" else _audit(simulation, task)


def _spend_minutes(simulation: Simulation) -> None:
    collections.deque(screen_rounds(simulation), maxlen=0)


def _percent(hits: Any) -> float | None:
    return float(100 * np.mean(hits)) if len(hits) else None


def _known(simulation: Simulation) -> dict[str, Any]:
    study, truth = simulation.study, simulation.participant.tree
    names = {
        node: name or f"group {node}" for node, name in enumerate(simulation.participant.node_names) if node
    }
    label_of_node = node_labels(truth, names)
    labels = [label_of_node[node] for node in truth.node_of_item]
    order = np.random.default_rng([4, study.seed]).permutation(len(labels))
    known = [order[truth.node_of_item[order] == node][:KNOWN_EACH] for node in np.unique(truth.node_of_item)]
    study.set_labels({item: labels[item] for item in np.concatenate(known).tolist()})

    def exact() -> float | None:
        return _percent([found == label for found, label in zip(study.labels(), labels, strict=True)])

    at_first = exact()
    _spend_minutes(simulation)
    doubted = [item for conflict in study.conflicts() for item in conflict.items]
    return {
        "at_first": at_first,
        "exact": exact(),
        "labelled": _percent(list(map(bool, study.labels()))),
        "contradicted": _percent(np.isin(np.concatenate(known), doubted)),
    }


def _unseen(
    trial: LabellingTrial, data: Path | None
) -> tuple[Sample, Float[np.ndarray, "items features"] | None]:
    assert data is not None  # The collection itself came from there.
    inside, outside = (
        encoded_sample(str(data / trial.collection / f"{name}.csv"))
        for name in ("test_items", "out_of_scope")
    )
    return inside, outside.features


def _generated_unseen(task: Task, seed: int) -> tuple[Sample, Float[np.ndarray, "items features"]]:
    """The study's own items with a little noise, and noise alone."""
    features, classes = task.sample
    assert features is not None
    noise = np.random.default_rng([5, seed]).normal(0, features.std(), features.shape)
    return Sample(features + noise / 10, classes), noise


def _new_items(simulation: Simulation, task: Task, inside: Sample, outside: Any) -> dict[str, Any]:
    """A leaf stands for the commonest concept among its items."""
    _spend_minutes(simulation)
    study = simulation.study
    nodes, confidence = study.place(inside.features)
    is_placed = nodes > 0
    is_right = is_placed & (commonest_classes(study.tree(), task.sample.classes)[nodes] == inside.classes)
    return {
        "right": _percent(is_right),
        "refused": _percent(~is_placed),
        "confidence": _percent(confidence[is_placed & ~np.isnan(confidence)]),
        "right_of_placed": _percent(is_right[is_placed]),
        "out_of_scope": _percent(study.place(outside).node == 0),
    }


def _audit(simulation: Simulation, task: Task) -> dict[str, Any]:
    """An item truly belongs with its leaf if it has the leaf's commonest concept."""
    _spend_minutes(simulation)
    study, tree, classes = simulation.study, simulation.study.tree(), task.sample.classes
    truth = float(100 * np.mean(is_commonest(tree, classes)))
    screens = study.ask_screens(_AUDIT_SCREENS, audit=True)
    odd = simulation.participant.answer_screens(screens, np.random.default_rng([6, study.seed]))
    study.tell_screens(screens, odd, PARTICIPANT, source="simulated")
    value, low, high, *_ = study.accuracy()
    return {"truth": truth, "value": value, "width": high - low, "holds": low <= truth <= high}
