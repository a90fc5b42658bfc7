"""One method on one collection of many concepts, scored over the expert's minutes."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from hke_jax.config import Config
from hke_jax.experiments.many_concepts_data import load_model_labelled, load_model_labelled_names
from hke_jax.experiments.minutes import all_scores, marks, screen_rounds
from hke_jax.experiments.suggestions import labelling_with_suggestions
from hke_jax.experiments.tasks import Task
from hke_jax.experiments.trials import scratch_study, task_simulation
from hke_jax.hierarchy import matching, measures
from hke_jax.hierarchy.tree import Tree
from hke_jax.participants.concepts import concept_tree
from hke_jax.screens.kinds.sort import MOST_ITEMS
from hke_jax.screens.screen import Screen
from hke_jax.study.study import Study

FOUND_JACCARD = 0.8

Point = dict[str, Any]


class ManyConceptsTrial(NamedTuple):
    collection: str
    method: str
    minutes: float
    seed: int

    @property
    def name(self) -> str:
        return f"{self.collection}-{self.method}-{self.minutes:g}-{self.seed}"


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _point(study: Study, truth: Tree, minutes: float) -> Point:
    tree, status = study.tree(), study.status()
    overlaps = measures.jaccard(tree, truth)[tree.is_leaf][:, truth.is_leaf]
    return {
        "minutes": minutes,
        **all_scores(tree, truth),
        "concepts_found": int(np.sum(overlaps.max(axis=0) >= FOUND_JACCARD)),
        "calibration": matching.calibration(tree, truth).tolist(),
        "confidence": _known(100 * tree.confidence.mean()),
        "estimated_gain": _known(status.gain),
        "lapse_rate": _known(100 * status.lapse_rate),
    }


def _screens(task: Task, config: Config, seed: int) -> dict[str, Any]:
    """`rounds` has the minutes and the label accuracy after each round."""
    curve, rounds = [], []
    with task_simulation(task, config, seed) as simulation:
        study, truth = simulation.study, simulation.participant.tree
        for moment in screen_rounds(simulation):
            if moment.mark is None:
                rounds.append([moment.minutes, matching.label_accuracy(study.tree(), truth)])
            else:
                curve.append(_point(study, truth, moment.mark))
    return {"curve": curve, "rounds": rounds}


def _curve(labellings: Any, task: Task, config: Config) -> dict[str, Any]:
    points = zip(marks(config.minutes), labellings, strict=False)
    return {
        "curve": [
            {"minutes": mark, **matching.label_scores(found, task.sample.classes)} for mark, found in points
        ]
    }


def _rival(task: Task, config: Config, seed: int) -> dict[str, Any]:
    features = np.asarray(task.sample.features)
    with task_simulation(task, config.replace(strategy="points"), seed) as (study, participant, _):
        clock, rng = study.catalogue.clock, np.random.default_rng(seed)
        return _curve(
            labelling_with_suggestions(features, participant, clock, marks(config.minutes), rng), task, config
        )


def _kmeans(task: Task, config: Config, seed: int) -> dict[str, Any]:
    features = np.asarray(task.sample.features)
    kmeans = KMeans(len(np.unique(task.sample.classes)), n_init=10, random_state=seed)
    return _curve(
        itertools.repeat(kmeans.fit_predict(normalize(features - features.mean(axis=0)))), task, config
    )


class Method(NamedTuple):
    """`rival` names the method that it is set against."""

    words: str
    run: Callable[[Task, Config, int], dict[str, Any]]
    settings: dict[str, Any]
    rival: str | None = None


def _with_rival(name: str, words: str, **settings: float) -> dict[str, Method]:
    rival = "rival" if name == "screens" else f"rival_{name}"
    return {
        name: Method(f"screens{words}", _screens, settings, rival),
        rival: Method(f"the rival{words}", _rival, settings),
    }


METHODS = {
    **_with_rival("screens", ""),
    **_with_rival("misread", ", 5% misread", misread=0.05),
    **_with_rival("overlook", ", 10% overlooked", overlook=0.1),
    **_with_rival("typing4", ", typing at 4 s", typing=4),
    **_with_rival("typing14", ", typing at 14 s", typing=14),
    "checks": Method("triplets and checks alone", _screens, {"kinds": "triplet,check"}),
    "forced": Method("forced triplets", _screens, {"kinds": "odd_one_out"}),
    "kmeans": Method("k-means, told the class count", _kmeans, {}),
}


def run_simulated(trial: ManyConceptsTrial, task: Task) -> dict[str, Any]:
    """`curve` has the scores at each mark. The features stay as they are given, as the rival's do."""
    method = METHODS[trial.method]
    return method.run(task, Config(minutes=trial.minutes, adapt=False, **method.settings), trial.seed)


def run_model_labelled(trial: ManyConceptsTrial, data: Path | None) -> dict[str, Any]:
    """The scores before and after the recorded checks, forced triplets or names. Names train the encoder."""
    items: Any
    screens: list[Screen]
    answers: list[Any]
    if trial.collection == "stackexchange_1500":
        items, classes, names = load_model_labelled_names(data)
        named = np.flatnonzero(names)
        screens = [Screen("sort", rows) for rows in np.array_split(named, len(named) // MOST_ITEMS + 1)]
        answers = [[names[item] for item in each.items] for each in screens]
    else:
        (items, classes), triplets, screens, answers = load_model_labelled(data)
        if trial.method == "forced":
            screens, answers = [Screen("odd_one_out", row) for row in triplets], [[2]] * len(triplets)
    truth, _ = concept_tree(np.unique(classes).tolist(), classes)
    with scratch_study(items, "default", trial.seed) as study:
        before = _point(study, truth, 0)
        study.tell_screens(screens, answers, source="imported")
        if trial.collection == "stackexchange_1500":
            study.adapt()
        return {"curve": [before, _point(study, truth, trial.minutes)]}
