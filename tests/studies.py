"""Small studies with a fixed tree, for the commands that use a result."""

import csv
import dataclasses
from pathlib import Path

import numpy as np

from hke_jax import Screen, Study
from hke_jax.storage.records import Question, Reply
from tests.picture_files import plain, write_folder
from tests.scripted import node_of, scripted, tree_of

DARK, DARKEST, LIGHT = [0, 1, 2, 3], [0, 1], [4, 5, 6]


def eight_item_tree(evidence):
    """Item 7 and any later ones stand at the root."""
    tree = tree_of(evidence.items.size, DARK, DARKEST, LIGHT)
    confidence = np.linspace(0.95, 0.6, evidence.items.size)
    return dataclasses.replace(tree, support=np.array([1, 0.9, 0.8, 0.7]), confidence=confidence)


def use_strategy(monkeypatch, tree=eight_item_tree, **functions):
    """Every study gets this tree, also one that a command opens."""
    strategy = scripted(tree)._replace(**functions)
    monkeypatch.setattr("hke_jax.study.study.make_strategy", lambda config, encoder: strategy)
    monkeypatch.setattr("hke_jax.cli.runtime.start_jax", lambda: None)


def picture_study(folder, names=tuple(f"{item}.png" for item in range(8)), workdir="study"):
    """Item `n` has the tone `30 n`."""
    write_folder(folder / "pictures", {name: plain(30 * item) for item, name in enumerate(sorted(names))})
    return Study.create(folder / workdir, folder / "pictures", {"backbone": "pixels"})


def name(study, items, text, participant=None):
    study.name_node(node_of(study.tree(participant), items), text, participant)


def put(study, person, items, *answers, kind="odd_one_out", **notes):
    """Shows a forced triplet as the page does, and gives any answers to it."""
    [question] = study.ledger.show(person, [Question(Screen(kind, items, int(kind == "anchored")), **notes)])
    for answer in answers:
        study.ledger.record_once(person, Reply(question.screen, answer, 1.0, question.id))
    return question.id


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def untimed_answers(folder):
    return [row | {"time": ""} for row in read_table(Path(folder, "answers.csv"))]
