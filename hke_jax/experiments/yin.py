"""`hke reproduce yin`: Table 1 and Figures 5 to 11 of Yin et al., and two more ablations."""

import functools
import importlib.util
import itertools
from collections.abc import Collection
from pathlib import Path
from typing import Any

from hke_jax.bars import progress_bar
from hke_jax.config import Config, load_config
from hke_jax.data.items import load_items
from hke_jax.data.labels import Labelled, load_labelled
from hke_jax.experiments import tables, yin_baselines
from hke_jax.experiments.tasks import picture_file, stand_in_pictures
from hke_jax.experiments.trials import scratch_simulation, scratch_study
from hke_jax.experiments.yin_summary import BASELINES, PARTICIPANTS, summarise, trial_name
from hke_jax.hierarchy import measures
from hke_jax.hierarchy.builders import configured_tree
from hke_jax.hierarchy.tree import Tree
from hke_jax.participants.virtual import VirtualParticipant

_METHODS: dict[str, dict[str, Any]] = {
    "full": {},
    "fixed_margin": {"margin_gain": 0.0},
    "random": {"strategy": "random", "margin_gain": 0.0},
    "plain_triplet": {"loss": "triplet"},
    "decorrelated": {"strategy": "decorrelated", "proposals": "nodes"},
}
_ONE_PARTICIPANT = ("plain_triplet", "decorrelated")
_OTHER_SETS = ("shapes", "fashion_mnist")
_QUICK = {"budget": 120, "first_round": 60, "round_size": 60, "steps": 4, "proposals_per_node": 60}


def _config(name: str, quick: bool) -> Config:
    return load_config(f"paper_{name}").replace(**_QUICK if quick else {})


def _tree_record(tree: Tree) -> dict[str, list[int]]:
    return {"parent": tree.parent.tolist(), "node_of_item": tree.node_of_item.tolist()}


def _elicit(config: Config, labelled: Labelled, seed: int) -> dict[str, Any]:
    with scratch_simulation(config, labelled, seed) as simulation:
        study, truth = simulation.study, simulation.participant.tree
        curve = {told: measures.scores(study.tree(), truth) for told in simulation.rounds()}
        return {"curve": curve, "tree": _tree_record(study.tree()), "answers": study.answers().tolist()}


def _pool(config: Config, labelled: Labelled, runs: list[dict[str, Any]], seed: int) -> dict[str, Any]:
    """A new network learns all participants' answers, round by round as they were given."""
    with scratch_study(labelled.items, config, seed) as study:
        ends = [0, *map(int, runs[0]["curve"])]
        for start, end in itertools.pairwise(ends):
            for participant, run in zip(PARTICIPANTS, runs, strict=True):
                rows = run["answers"][start:end]
                study.tell(rows, [2] * len(rows), participant, source="simulated")
            tree = study.tree()
    return {"scores": _scores(tree, labelled), "tree": _tree_record(tree)}


def _scores(tree: Tree, labelled: Labelled) -> dict[str, dict[str, float]]:
    assert labelled.classes is not None
    return {
        name: measures.scores(tree, VirtualParticipant(name, labelled.classes).tree) for name in PARTICIPANTS
    }


def reproduce(workdir: Path, data: Path | None, only: Collection[str], seeds: int, quick: bool) -> str:
    """Runs the trials that have no result yet, then writes tables and figures of all that have one."""
    parts, participants = tables.chosen(only, [*_METHODS, *BASELINES, "pooled", *_OTHER_SETS], PARTICIPANTS)
    notes = tables.Notes()

    @functools.cache
    def items(name: str) -> Labelled:
        config, path = _config(name, quick), picture_file(data, name)
        if name == "shapes" or not quick:
            if path is None and name != "shapes":
                notes.add(f"No {name} file in --data: a sample of {config.items} stands in for it.")
            return load_labelled(path or config.items, per_class=config.items_per_class)
        if path is not None:
            return load_labelled(path, per_class=6)
        notes.add(f"No {name} file in --data: generated pictures stand in for it.")
        images, classes = stand_in_pictures(name)
        return Labelled(load_items(images), classes, None)

    @functools.cache
    def descriptors() -> Any:
        images = items("cifar10").items.images
        assert images is not None
        return yin_baselines.sift_descriptors(images)

    def baseline(name: str, seed: int) -> dict[str, Any]:
        config, labelled = _config("cifar10", quick), items("cifar10")
        images, classes = labelled.items.images, labelled.classes
        assert images is not None and classes is not None
        if name == "sift":
            points = yin_baselines.bags_of_words(descriptors(), seed)
        elif name == "cnn":
            points = yin_baselines.supervised_activations(config, images, classes, seed)
        else:
            points = images.reshape(len(images), -1) / 255
        return {"scores": _scores(configured_tree(config, points, seed), labelled)}

    def elicited(method: str, participant: str, seed: int) -> dict[str, Any]:
        config = _config("cifar10", quick).replace(participant=participant, **_METHODS[method])
        name = trial_name(method, seed, participant)
        return tables.run_once(workdir, name, _elicit, config, items("cifar10"), seed)

    if "sift" in parts and importlib.util.find_spec("skimage") is None:
        notes.add("The SIFT baseline is skipped; `pip install scikit-image` adds it.")
        parts.remove("sift")
    seeds = 1 if quick else seeds
    for seed, part in progress_bar([(seed, part) for seed in range(seeds) for part in parts], unit="part"):
        name = trial_name(part, seed)
        if part in BASELINES:
            tables.run_once(workdir, name, baseline, part, seed)
        elif part in _OTHER_SETS:
            tables.run_once(workdir, name, _elicit, _config(part, quick), items(part), seed)
        elif part == "pooled":
            runs = [elicited("full", participant, seed) for participant in PARTICIPANTS]
            tables.run_once(workdir, name, _pool, _config("cifar10", quick), items("cifar10"), runs, seed)
        else:
            for participant in participants:
                if part not in _ONE_PARTICIPANT or participant == PARTICIPANTS[0]:
                    elicited(part, participant, seed)
    sections = summarise(workdir, seeds, items)
    return tables.write_tables(workdir, [*notes, *sections], quick)
