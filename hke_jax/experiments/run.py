"""One simulated study from start to finish, as `hke run` makes it."""

import contextlib
import tempfile
from pathlib import Path

import jax
import numpy as np
from tqdm.auto import tqdm

from hke_jax import devices
from hke_jax.config import Config
from hke_jax.experiments.simulation import open_simulation
from hke_jax.hierarchy import measures
from hke_jax.hierarchy.tree import Tree
from hke_jax.participants.virtual import VirtualParticipant, captions
from hke_jax.storage.database import FILE_NAME, Database
from hke_jax.storage.log import EVERYONE
from hke_jax.strategies.few_answers.features import zero_answer_tree
from hke_jax.study.results import write_results

_MOST_NODES_SHOWN = 80


def outline(tree: Tree, participant: VirtualParticipant) -> str:
    """The top of the tree as text, each node with the participant's nearest concept and its accuracy."""
    levels = max(np.searchsorted(np.cumsum(np.bincount(tree.depth)), _MOST_NODES_SHOWN, "right"), 2)
    shown = tree.without(tree.depth >= levels)
    hidden = len(tree.parent) - len(shown.parent)
    return shown.text(captions(shown, [participant])) + (
        f"\n({hidden} deeper nodes are in tree.json)" if hidden else ""
    )


def _in_words(scores: dict[str, float]) -> str:
    words = "hierarchy purity {hierarchy_purity:.2f}, class purity {class_purity:.2f}, node F1 {node_f1:.2f}"
    return words.format(**scores)


def _stored_study(workdir: Path) -> bytes:
    if not (workdir / FILE_NAME).is_file():
        return b""
    with contextlib.closing(Database.open(workdir)) as database:
        return database.as_bytes()


def run_experiment(workdir: Path, config: Config, seed: int) -> str:
    """Runs or resumes the experiment, writes its result files, and returns a summary to print.

    Of several hosts, the first keeps the study. The others take the same steps on a copy of it.
    """
    if jax.process_count() == 1:
        return _run(workdir, config, seed)
    if jax.process_index() == 0:
        devices.from_first_host(_stored_study(workdir))
        return _run(workdir, config, seed)
    with tempfile.TemporaryDirectory() as folder:
        if stored := devices.from_first_host(b""):
            (Path(folder) / FILE_NAME).write_bytes(stored)
        _run(Path(folder), config, seed)
    return "The first host has the results."


def _run(workdir: Path, config: Config, seed: int) -> str:
    simulation = open_simulation(workdir, config, seed)
    with simulation.study as study:
        with tqdm(total=config.budget, initial=len(study.answers()), unit="answer") as bar:
            for told in simulation.rounds():
                bar.update(told - bar.n)
            tree = study.tree()
        scores = measures.scores(tree, simulation.participant.tree)
        inputs = study.catalogue.inputs()[1]
        alone = zero_answer_tree(inputs.vectors(), inputs.size)
        truth = simulation.participant.tree
        baseline = measures.scores(
            alone, Tree.of(truth.parent, truth.node_of_item[study.model(EVERYONE).known])
        )
        status = study.status()
        progress = {} if np.isnan(status.lapse_rate) else status._asdict()
        write_results(study, {**scores, **progress, "features_alone": baseline})
        told = len(study.answers())
    lines = [outline(tree, simulation.participant), ""]
    if told < config.budget:
        lines.append(f"No questions are left: these {len(tree.node_of_item)} items allow only {told}.")
    lines.append(f"With no answers: {_in_words(baseline)}")
    lines.append(f"After {told} simulated answers: {_in_words(scores)}")
    if progress:
        verdict = "settled" if status.settled else "not settled"
        lines.append(f"Estimated lapse rate {status.lapse_rate:.1%}; the tree has {verdict}.")
    return "\n".join([*lines, f"Results are in {workdir}"])
