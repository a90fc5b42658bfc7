"""Several simulated people, or a program and then a person; and real people among careless ones."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hke_jax.config import Config
from hke_jax.data.answer_files.reading import read_answers
from hke_jax.errors import InputError
from hke_jax.experiments.many_concepts_data import generated_collection, load_collection
from hke_jax.experiments.minutes import in_time
from hke_jax.experiments.tasks import Task
from hke_jax.experiments.trials import scratch_study, task_simulation
from hke_jax.hierarchy.matching import label_accuracy
from hke_jax.participants.virtual import VirtualParticipant
from hke_jax.screens.answers import Answers
from hke_jax.screens.kind import seconds_of
from hke_jax.screens.screen import Screen
from hke_jax.storage.records import Reply
from hke_jax.study.study import Study

Answerer = Callable[[Sequence[Screen], np.random.Generator], list[Any]]

PROGRAM_SCREENS, PROGRAM_MISREAD = 800, 0.15
CARELESS, UNRELIABLE = 20, 0.25
_PROGRAM_ROUND = 40


class TeamTrial(NamedTuple):
    """Each of the `people`, named as in `_answerer`, answers for `minutes`, after a program's screens."""

    collection: str
    people: tuple[str, ...]
    minutes: float
    seed: int
    program_screens: int = 0

    @property
    def name(self) -> str:
        return (
            f"{self.collection}-{'+'.join(self.people)}-{self.minutes:g}-{self.program_screens}-{self.seed}"
        )


def _answerer(manner: str, task: Task, rng: np.random.Generator) -> Answerer:
    (features, classes), concepts = task.sample, task.concepts
    tree = VirtualParticipant(concepts, classes).tree
    if manner == "confirming":
        return lambda screens, rng: [
            [next(iter(each), None) for each in screen.offers] if screen.kind == "sort" else []
            for screen in screens
        ]
    if manner == "coarser":
        classes = np.char.add("group ", tree.parent[tree.node_of_item].astype(str))
        concepts = np.unique(classes).tolist()
    if manner == "otherwise":
        groups = np.array_split(rng.permutation(np.unique(classes)), len(tree.children[0]))
        concepts = [group.tolist() for group in groups]
    noise, misread = {"random": 1, "lapsing": 0.3}.get(manner, 0), PROGRAM_MISREAD * (manner == "program")
    return VirtualParticipant(concepts, classes, noise, features=features, misread=misread).answer_screens


def _answer_side_by_side(
    study: Study, people: Mapping[str, Answerer], minutes: float, rng: np.random.Generator
) -> None:
    """All get a round of screens from the same model before any of them answers."""
    spent, clock, kinds = dict.fromkeys(people, 0.0), study.catalogue.clock, study.config.kinds.split(",")
    while spent:
        for name, asked in {
            name: study.ask_screens(study.config.screen_round, name, kinds) for name in spent
        }.items():
            whole = list(map(Reply, asked, people[name](asked, rng)))
            replies = list(in_time(whole, clock, spent[name], minutes))
            study.ledger.record(name, replies, "simulated")
            spent[name] += sum(seconds_of(each.screen, clock, each.answer) for each in replies)
            if not whole or replies != whole:
                del spent[name]


def run_team(trial: TeamTrial, data: Path | None) -> dict[str, Any]:
    """The common tree's label accuracy, and each person's reliability."""
    is_generated, rng = trial.collection == "generated", np.random.default_rng([4, trial.seed])
    task = (
        generated_collection(trial.seed)
        if is_generated
        else load_collection(trial.collection, trial.seed, data)
    )
    people = {
        f"{manner} {number}": _answerer(manner, task, rng) for number, manner in enumerate(trial.people)
    }
    with task_simulation(task, Config(), trial.seed) as (study, _, _):
        for start in range(0, trial.program_screens, _PROGRAM_ROUND):
            screens = study.ask_screens(min(_PROGRAM_ROUND, trial.program_screens - start), "program")
            study.tell_screens(
                screens, _answerer("program", task, rng)(screens, rng), "program", source="model"
            )
        before = label_accuracy(study.tree(), task.sample.classes)
        _answer_side_by_side(study, people, trial.minutes, rng)
        after = label_accuracy(study.tree(), task.sample.classes)
        return {"before": before, "after": after, "reliability": study.reliabilities()}


def _panel(data: Path | None) -> Answers:
    if data is None or not (path := data / "things" / "panel.csv.gz").is_file():
        raise InputError("This part needs things/panel.csv.gz in the folder of data sets; give --data.")
    return read_answers([path]).answers


def run_panel(trial: TeamTrial, data: Path | None) -> dict[str, Any]:
    """Half of the careless people choose at random, and half always the first item of one shuffled order."""
    real, rng = _panel(data), np.random.default_rng([5, trial.seed])
    questions = rng.permuted(np.unique(np.sort(real.triplets), axis=0), axis=1)
    with scratch_study(int(real.triplets.max()) + 1, "default", trial.seed) as study:
        study.ledger.record_imported(real, [f"real {number}" for number in range(real.participant.max() + 1)])
        for number in range(CARELESS):
            odd = rng.integers(3, size=len(questions)) * (number % 2)
            study.tell(questions, odd, f"careless {number}", source="simulated")
        return {"reliability": study.reliabilities()}
