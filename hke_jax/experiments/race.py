"""`hke race`: strategies on the same collections, participants and seeds, scored over minutes."""

import dataclasses
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hke_jax.bars import progress_bar
from hke_jax.config import Config, load_config
from hke_jax.data.files import digest
from hke_jax.errors import InputError
from hke_jax.experiments import tables
from hke_jax.experiments.minutes import scored_curve, screen_rounds
from hke_jax.experiments.program_run import class_tree, program_curve
from hke_jax.experiments.race_summary import Lap, summarise
from hke_jax.experiments.simulation import concepts_of, configured_items, contents_of, open_simulation
from hke_jax.models.registry import NAMES, make_strategy
from hke_jax.participants.concepts import concept_tree
from hke_jax.participants.program import Program
from hke_jax.storage.database import FILE_NAME
from hke_jax.study.programs.run import ProgramRun
from hke_jax.study.study import Study
from hke_jax.user_code import names_code, source_of

# All strategies meet the same items and participant, whatever their own configs say.
_OF_THE_COURSE = {
    *("items", "labels", "features", "items_per_class"),
    *("participant", "manner", "noise", "misread", "budget", "minutes"),
}


class Entrant(NamedTuple):
    """A strategy with its settings. `code` is a digest of its module, if it is the user's own."""

    name: str
    settings: dict[str, Any]
    code: str


class Course(NamedTuple):
    """A collection and a participant. `contents` are digests of what their files hold."""

    name: str
    config: Config
    contents: dict[str, str]


def entrant(name: str, base: Config, given: dict[str, Any]) -> Entrant:
    """`name` is a strategy's or a config's. The settings that were `given` override a config's own."""
    if name in NAMES or names_code(name):
        settings = {"strategy": name}
    else:
        try:
            loaded, usual = dataclasses.asdict(load_config(name)), dataclasses.asdict(Config())
        except InputError as error:
            remedy = f"A strategy is one of {', '.join(NAMES)}, my_module:my_function, or a config."
            raise InputError(f"{error} {remedy}") from error
        changed = {key for key in loaded if loaded[key] != usual[key]} - _OF_THE_COURSE - given.keys()
        settings = {key: loaded[key] for key in {*changed, "strategy"}}
    make_strategy(config := base.replace(**settings))
    return Entrant(name, settings, digest(source_of(config.strategy)) if names_code(config.strategy) else "")


def courses(
    collections: Sequence[Config], participants: Sequence[str], slips: Sequence[dict[str, float]]
) -> list[Course]:
    """Each collection with each participant whose tree has all its classes, and each of their slips."""
    found, misfits = list[Course](), dict[str, InputError]()
    for collection in collections:
        labelled, before = configured_items(collection.replace(items_per_class=0), 0), len(found)
        if (classes := labelled.classes) is None or len(set(classes)) < 2:
            raise InputError(f"{collection.items} has no classes to score a race by; give --labels.")
        for participant in participants:
            config = collection.replace(participant=participant)
            if is_program := names_code(participant):
                Program.of(participant)
            try:
                truth, _ = concept_tree(concepts_of("" if is_program else participant, classes), classes)
            except InputError as error:
                misfits[participant] = error
                continue
            for slip in [{"noise": 0.0, "misread": 0.0}] if is_program else slips:
                course = config.replace(**slip)
                found.append(Course(_course_name(course), course, contents_of(labelled, truth)))
        if len(found) == before:
            raise InputError(f"No participant can answer about {collection.items}. {misfits[participant]}")
    for unused in misfits.keys() - {course.config.participant for course in found}:
        raise InputError(f"The participant {unused} fits none of the collections. {misfits[unused]}")
    return found


def _course_name(config: Config) -> str:
    files = ", ".join(filter(None, [config.features, config.labels]))
    answers = "model-labelled" if names_code(config.participant) else "simulated"
    shares = {"noise": config.noise, "misread": config.misread}
    return ", ".join(
        [
            f"{config.items} ({files})" if files else config.items,
            f"{answers} by {config.participant}" if config.participant else answers,
            *(f"{100 * share:g}% {slip}" for slip, share in shares.items() if share),
        ]
    )


def race(
    workdir: Path, entrants: Sequence[Entrant], courses: Sequence[Course], seeds: Sequence[int], **calls: int
) -> str:
    """Runs the trials that have no result, and writes the tables and the figure. `calls` go to a program."""
    laps = []
    for seed, course, entrant in progress_bar(
        list(itertools.product(seeds, courses, entrants)), unit="trial"
    ):
        config = course.config.replace(**entrant.settings)
        # A trial is run anew when its code, its settings or its data have changed.
        recipe = digest(repr([config, entrant.code, course.contents]).encode())
        name = f"{re.sub(r'[^A-Za-z0-9]+', '_', entrant.name)[-40:]}-{seed}-{recipe[:12]}"
        folder = workdir / "studies" / name
        try:
            curve = tables.run_once(workdir, name, _curve, folder, config, seed, calls)
        except InputError as error:
            raise InputError(f"{entrant.name} on {course.name}: {error}") from error
        laps.append(Lap(course.name, entrant.name, seed, curve))
    return summarise(workdir, laps)


def _curve(folder: Path, config: Config, seed: int, calls: dict[str, Any]) -> list[dict[str, float]]:
    """The study is kept, so a trial resumes too, and no reply of a program's is lost."""
    labelled = configured_items(config, seed)
    if not names_code(config.participant):
        simulation = open_simulation(folder, config, seed, labelled)
        with simulation.study as study:
            return scored_curve(study, simulation.participant.tree, screen_rounds(simulation), config.minutes)
    if not (folder / FILE_NAME).exists():
        Study.create(folder, labelled.items, config, seed, features=labelled.features).close()
    with Study.open(folder, strategy=config.strategy, backbone=config.functions()) as study:
        truth = class_tree(study, labelled)
        assert truth is not None
        return program_curve(
            ProgramRun(study, Program.of(config.participant, None, **calls)), truth, config.minutes
        )
