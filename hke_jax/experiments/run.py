"""One simulated study from start to finish, as `hke run` makes it."""

import collections
import contextlib
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from hke_jax import devices
from hke_jax.bars import progress_bar
from hke_jax.config import Config
from hke_jax.experiments.minutes import all_scores, scored_curve, screen_rounds, spent
from hke_jax.experiments.simulation import ReadKnown, Simulation, open_simulation
from hke_jax.hierarchy import matching, measures
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.features import zero_answer_tree
from hke_jax.participants.virtual import VirtualParticipant, captions
from hke_jax.screens.kind import KINDS
from hke_jax.storage.database import FILE_NAME, Database
from hke_jax.storage.records import EVERYONE
from hke_jax.study.results import write_results

_MOST_NODES_SHOWN = 80
_LARGEST_SHOWN = 30
_WORDS = {
    "label_accuracy": "label accuracy {:.2f}",
    "leaves": "leaves {}",
    "nmi": "NMI {:.2f}",
    "hierarchy_purity": "hierarchy purity {:.2f}",
    "class_purity": "class purity {:.2f}",
    "node_f1": "node F1 {:.2f}",
}


def outline(tree: Tree, participant: VirtualParticipant) -> str:
    """The top of the tree as text, each node with the participant's nearest concept and its accuracy."""
    levels = max(np.searchsorted(np.cumsum(np.bincount(tree.depth)), _MOST_NODES_SHOWN, "right"), 2)
    hidden = tree.depth >= levels
    if np.sum(~hidden) > _MOST_NODES_SHOWN:  # The root has too many children, so only its largest show.
        hidden[np.argsort(-tree.sizes * ~hidden, kind="stable")[1 + _LARGEST_SHOWN :]] = True
    shown, leaves = tree.without(hidden), tree.sum_up(tree.is_leaf.astype(int))[~hidden]
    notes = [
        f"{caption}  ({count} leaves)".lstrip() if count > 1 and is_last else caption
        for caption, count, is_last in zip(captions(shown, [participant]), leaves, shown.is_leaf, strict=True)
    ]
    return shown.text(notes) + (f"\n({hidden.sum()} more nodes are in tree.json)" if hidden.any() else "")


def in_words(scores: Mapping[str, float]) -> str:
    return ", ".join(words.format(scores[name]) for name, words in _WORDS.items() if name in scores)


def _stored_study(workdir: Path) -> bytes:
    if not (workdir / FILE_NAME).is_file():
        return b""
    with contextlib.closing(Database.open(workdir)) as database:
        return database.as_bytes()


def run_experiment(workdir: Path, config: Config, seed: int, known: ReadKnown | None = None) -> str:
    """Runs or resumes the experiment, writes its result files, and returns a summary to print.

    Of several hosts, the first keeps the study. The others take the same steps on a copy of it.
    """
    if jax.process_count() == 1:
        return _run(workdir, config, seed, known)
    if jax.process_index() == 0:
        devices.from_first_host(_stored_study(workdir))
        return _run(workdir, config, seed, known)
    with tempfile.TemporaryDirectory() as folder:
        if stored := devices.from_first_host(b""):
            (Path(folder) / FILE_NAME).write_bytes(stored)
        _run(Path(folder), config, seed, known)
    return "The first host has the results."


def _run(workdir: Path, config: Config, seed: int, known: ReadKnown | None) -> str:
    simulation = open_simulation(workdir, config, seed, read_known=known)
    with simulation.study as study:
        metrics, lines = _run_screens(simulation) if config.minutes else _run_triplets(simulation)
        status = study.status()
        if not np.isnan(status.lapse_rate):
            metrics |= status._asdict()
            verdict = "settled" if status.settled else "not settled"
            lines.append(f"Estimated lapse rate {status.lapse_rate:.1%}; the tree has {verdict}.")
        if not np.isnan(status.accuracy):
            metrics["estimated_accuracy"] = float(status.accuracy)
            estimates = f"The study estimates its label accuracy at {status.accuracy:.1f}"
            if not np.isnan(status.gain):
                metrics["estimated_gain"] = float(status.gain)
                estimates += f", and that ten more minutes would add {status.gain:.1f}"
            lines.append(f"{estimates}.")
        if adaptation := study.model(EVERYONE).scope.adaptation:
            lines.append(
                f"The encoder was trained on what was said of {np.sum(~adaptation.is_fresh):,} items."
            )
        write_results(study, metrics)
        top = outline(study.tree(), simulation.participant)
    return "\n".join([top, "", *lines, f"Results are in {workdir}"])


def _features_alone(simulation: Simulation) -> dict[str, float]:
    study, truth = simulation.study, simulation.participant.tree
    rows, inputs = study.catalogue.inputs()
    alone = zero_answer_tree(inputs.vectors(), inputs.size)
    return measures.scores(alone, Tree.of(truth.parent, truth.node_of_item[rows]))


def _run_triplets(simulation: Simulation) -> tuple[dict[str, Any], list[str]]:
    study, participant, config = simulation
    with progress_bar(total=config.budget, initial=len(study.answers()), unit="answer") as bar:
        for told in simulation.rounds():
            bar.update(told - bar.n)
        tree = study.tree()
    scores, baseline = measures.scores(tree, participant.tree), _features_alone(simulation)
    told, lines = len(study.answers()), []
    if told < config.budget:
        lines.append(f"No questions are left: these {len(tree.node_of_item)} items allow only {told}.")
    lines.append(f"With no answers: {in_words(baseline)}")
    lines.append(f"After {told} simulated answers: {in_words(scores)}")
    lines.append(f"As labels: {in_words(matching.label_scores(tree, participant.tree))}")
    return {**scores, "features_alone": baseline}, lines


def _run_screens(simulation: Simulation) -> tuple[dict[str, Any], list[str]]:
    study, participant, config = simulation
    curve = scored_curve(study, participant.tree, screen_rounds(simulation), config.minutes)
    shown = collections.Counter(screen.kind for screen in study.screen_answers(kinds=KINDS)[0])
    scores, seconds = all_scores(study.tree(), participant.tree), sum(spent(study))
    start = {name: curve[0][name] for name in scores}
    kinds = ", ".join(f"{count} {kind}s" for kind, count in sorted(shown.items()))
    points = ", ".join(f"{point['minutes']:g}: {point['label_accuracy']:.1f}" for point in curve)
    lines = [
        f"With no answers: {in_words(start)}",
        f"After {seconds / 60:.1f} simulated minutes: {in_words(scores)}",
        f"Label accuracy by minutes: {points}",
        f"The minutes are on the reading clock: {kinds}.",
    ]
    if not study.ledger.waiting(EVERYONE) and 60 * config.minutes - seconds > 60:
        lines.append(f"No screens are left: these {len(study.item_names)} items allow only {shown.total()}.")
    counts = {"checks": shown["check"], "sorts": shown["sort"]}
    metrics = {"minutes": round(seconds / 60, 6), **counts, **scores, "no_answers": start}
    return metrics | {"features_alone": _features_alone(simulation), "curve": curve}, lines
