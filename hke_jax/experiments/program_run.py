"""A program answers a study, as `hke run --participant` has it do."""

import logging
import math
import shlex
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from hke_jax.config import Config
from hke_jax.data.labels import Labelled
from hke_jax.experiments.minutes import Moment, all_scores, marks, scored_curve
from hke_jax.experiments.run import in_words
from hke_jax.experiments.simulation import concepts_of
from hke_jax.hierarchy.tree import Tree
from hke_jax.participants.concepts import concept_tree
from hke_jax.participants.program import Program
from hke_jax.study.people.comparison import records
from hke_jax.study.programs.asking import finish
from hke_jax.study.programs.proposals import Proposals
from hke_jax.study.programs.run import ProgramRun
from hke_jax.study.results import write_results
from hke_jax.study.scheduler.rounds import fits
from hke_jax.study.study import Study
from hke_jax.user_code import names_code


def class_tree(study: Study, labelled: Labelled | None) -> Tree | None:
    """The classes of the study's items, as siblings, if all are known. They serve the scores alone."""
    if labelled is None or labelled.classes is None or len(set(labelled.classes)) < 2:
        return None
    class_of = dict(zip(labelled.items.names, labelled.classes, strict=True))
    if not class_of.keys() >= set(study.item_names):
        logging.getLogger("hke_jax").warning("Some of the study's items have no class, so nothing is scored.")
        return None
    classes = np.array([class_of[name] for name in study.item_names])
    return concept_tree(concepts_of("", classes), classes)[0]


def program_curve(run: ProgramRun, truth: Tree, minutes: float) -> list[dict[str, float]]:
    """Its scores by the minutes that its screens would take a person."""

    def moments() -> Iterator[Moment]:
        replies = run.replies()
        for mark in marks(minutes):
            if fits(replies.seconds, mark):
                for replies in run.rounds(sys.maxsize, mark):
                    yield Moment(replies.seconds / 60, replies.screens, None)
                yield Moment(replies.seconds / 60, replies.screens, mark)

    return scored_curve(run.study, truth, moments(), minutes, f"curve of {run.program.name}")


def run_program(study: Study, program: Program, config: Config, truth: Tree | None) -> str:
    """Goes on to the config's length, writes the result files, and returns a summary to print."""
    metrics: dict[str, Any] = {}
    run = ProgramRun(study, program)
    if truth is not None and config.minutes:
        run.expected()
        metrics["curve"] = program_curve(run, truth, config.minutes)
        run.propose()
    else:
        finish(run, sys.maxsize if config.minutes else config.budget, config.minutes or math.inf)
    replies, curated = run.replies(), study.curated()
    tree, stated = curated.tree, curated.stated
    lines = [
        f"{program.name} has given {replies.answered:,} model-labelled answers and skipped"
        f" {replies.skipped:,} screens.",
        f"The tree has {tree.is_leaf.sum():,} leaves.",
    ]
    if run.sorts:
        lines.append(
            f"Programs have labelled {np.count_nonzero(stated.by_program):,} of {len(stated.home):,} items."
        )
    if (record := records(study).get(run.name)) and record.agreement.repeated:
        lines.append("It agrees with people on {:,} of {:,} questions.".format(*record.agreement))
    if program.chat:
        proposals, used = Proposals(study.database), program.chat.meter.used
        names, parents = (
            sum(map(bool, each(curated).values())) for each in (proposals.names, proposals.parents)
        )
        lines.append(f"It has used {used}. It offers {names:,} names and {parents:,} parents in the tree.")
        metrics |= used._asdict()
    if truth is not None:
        metrics |= (scores := all_scores(tree, truth))
        lines.append(f"Against the items' classes: {in_words(scores)}")
    write_results(study, {"skipped": replies.skipped, "minutes": round(replies.seconds / 60, 6), **metrics})
    again = ["hke", "ask", f"--workdir={study.workdir}"]
    again += [f"--config.strategy={config.strategy}"] * names_code(config.strategy)
    return "\n".join(
        [*lines, f"Results are in {study.workdir}", f"A person goes on with: {shlex.join(again)}"]
    )
