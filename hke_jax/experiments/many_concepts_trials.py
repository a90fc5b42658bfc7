"""One method on one collection of many concepts, scored over the expert's minutes."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from hke_jax.config import Config
from hke_jax.experiments.hand_labelling import HandLabelling
from hke_jax.experiments.many_concepts_data import load_model_labelled
from hke_jax.experiments.minutes import all_scores, marks, screen_rounds
from hke_jax.experiments.tasks import Task
from hke_jax.experiments.trials import scratch_study, task_simulation
from hke_jax.hierarchy import matching, measures
from hke_jax.hierarchy.tree import Tree
from hke_jax.participants.concepts import concept_tree
from hke_jax.study.study import Study

MISREAD = 0.05
# The number of forced triplets at which clustering papers report.
REPORTED_TRIPLETS = 1024
FOUND_JACCARD = 0.8

Point = dict[str, Any]


class ManyConceptsRun(NamedTuple):
    """`seconds` is the cost of a label by hand."""

    collection: str
    method: str
    minutes: float
    seed: int
    seconds: float = 0.0

    @property
    def name(self) -> str:
        return f"{self.collection}-{self.method}-{self.seconds:g}-{self.minutes:g}-{self.seed}"


def _point(study: Study, truth: Tree, minutes: float) -> Point:
    tree, status = study.tree(), study.status()
    overlaps = measures.jaccard(tree, truth)[tree.is_leaf][:, truth.is_leaf]
    return {
        "minutes": minutes,
        **all_scores(tree, truth),
        "concepts_found": int(np.sum(overlaps.max(axis=0) >= FOUND_JACCARD)),
        "calibration": matching.calibration(tree, truth).tolist(),
        "with_commonest": float(100 * matching.is_commonest(tree, truth).mean()),
        "confidence": None if np.isnan(tree.confidence).any() else float(100 * tree.confidence.mean()),
        "lapse_rate": None if np.isnan(status.lapse_rate) else 100 * float(status.lapse_rate),
    }


def _after_round(study: Study, truth: Tree, minutes: float) -> list[float]:
    return [minutes, matching.label_accuracy(study.tree(), truth), int(study.status().settled)]


def _screens(run: ManyConceptsRun, task: Task) -> dict[str, Any]:
    config, curve = Config(minutes=run.minutes, misread=MISREAD * (run.method == "misread")), []
    rounds: list[list[float]] = []
    with task_simulation(task, config, run.seed) as simulation:
        study, truth = simulation.study, simulation.participant.tree
        for moment in screen_rounds(simulation):
            if moment.mark is not None:
                curve.append(_point(study, truth, moment.mark))
            if moment.mark is None or not rounds:
                rounds.append(_after_round(study, truth, moment.minutes))
    return {"curve": curve, "rounds": rounds}


def _forced(run: ManyConceptsRun, task: Task) -> dict[str, Any]:
    each = 3.06 / 60
    mark_of = {int(mark / each): mark for mark in marks(run.minutes)}
    result: dict[str, Any] = {}
    with task_simulation(task, Config(budget=max(mark_of)), run.seed) as simulation:
        study, truth = simulation.study, simulation.participant.tree
        curve, rounds = [_point(study, truth, 0)], [_after_round(study, truth, 0)]
        for told in simulation.rounds([*mark_of, REPORTED_TRIPLETS]):
            rounds.append(_after_round(study, truth, told * each))
            if told in mark_of:
                curve.append(_point(study, truth, mark_of[told]))
            if told == REPORTED_TRIPLETS:
                result["reported"] = _point(study, truth, told * each)
    return result | {"curve": curve, "rounds": rounds}


def _baseline(run: ManyConceptsRun, task: Task) -> dict[str, Any]:
    (features, classes), minutes = task.sample, marks(run.minutes)
    assert features is not None
    if run.method == "hand":
        found = HandLabelling(features, classes).labels([int(60 * mark / run.seconds) for mark in minutes])
    else:
        kmeans = KMeans(len(np.unique(classes)), n_init=10, random_state=run.seed)
        found = [kmeans.fit_predict(normalize(features - features.mean(axis=0)))] * len(minutes)
    points = zip(minutes, found, strict=True)
    return {"curve": [{"minutes": mark, **matching.label_scores(labels, classes)} for mark, labels in points]}


def run_simulated(run: ManyConceptsRun, task: Task) -> dict[str, Any]:
    """`curve` has the scores at each mark; `rounds` the minutes, label accuracy and "settled" after each."""
    return {"screens": _screens, "misread": _screens, "forced": _forced}.get(run.method, _baseline)(run, task)


def run_model_labelled(run: ManyConceptsRun, data: Path | None) -> dict[str, Any]:
    """The scores before and after the recorded checks, or the recorded forced triplets."""
    (features, classes), triplets, checks, odd = load_model_labelled(data)
    truth, _ = concept_tree(np.unique(classes).tolist(), classes)
    with scratch_study(features, "default", run.seed) as study:
        before = _point(study, truth, 0)
        if run.method == "forced":
            study.tell(triplets, np.full(len(triplets), 2), source="imported")
        else:
            study.tell_screens(checks, odd, source="imported")
        return {"curve": [before, _point(study, truth, run.minutes)]}
