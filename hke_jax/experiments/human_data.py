"""Real people's answers, split as `hke reproduce human` uses them; and a generated stand-in."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from hke_jax.data.answer_files.reading import Imported, read_answers
from hke_jax.data.arrays import as_features
from hke_jax.data.rankings import Rankings
from hke_jax.data.tables import read_columns
from hke_jax.errors import InputError
from hke_jax.screens.answers import Answers, in_answer_order

_ZAPPOS_TESTS = 20_000
_ANCHORED = "anchor,near,far"
# Where each set comes from, and its files with their columns. Items are numbered from 0.
_SETS = {
    "things": (
        "osf.io/z2784 and osf.io/f5rn6 (releases order the objects differently, so match them by name)",
        {
            "answers.csv.gz": "a,b,odd",
            "heldout_repeats.csv.gz": "a,b,odd,participant of the noise-ceiling set",
            "objects.csv": "name,category",
        },
    ),
    "materials100": (
        "github.com/mlagunas/material-appearance-similarity (data/answers_processed_*.json)",
        dict.fromkeys(("train.csv.gz", "test.csv.gz"), f"{_ANCHORED},votes_near,votes_far"),
    ),
    "food73": (
        "github.com/kpriyadarshini/BatchAML_Decorrelation (data/food_data, all five folds)",
        dict.fromkeys(("fold0_train.csv.gz", "fold0_test.csv.gz"), _ANCHORED),
    ),
    "zappos85": (
        "github.com/stsievert/salmon (examples/zappos/_raw)",
        {"answers.csv.gz": _ANCHORED, "features.npy": "the authors' AlexNet features"},
    ),
    "faces36": (
        "github.com/Knowledge-and-Concepts-Lab/tripletTools (inst/extdata/cfd36_triplets_individual.csv)",
        {"answers.csv.gz": f"{_ANCHORED},participant,split"},
    ),
    "birds156": (
        "github.com/roads/psiz-app (datasets/birds-12)",
        {"trials.csv.gz": "session,n_reference,n_select,query,ref1 to ref8", "items.csv": "label,family"},
    ),
}
NAMES = tuple(_SETS)


class Split(NamedTuple):
    """Both parts number their participants alike. A category is empty for an item that has none."""

    train: Imported
    test: Answers
    features: Float[np.ndarray, "items features"] | None = None
    categories: Sequence[str] | None = None
    families: Sequence[str] | None = None


def absence(data: Path | None, name: str) -> str | None:
    """Where to get the set; None if it is there."""
    origin, files = _SETS[name]
    if data is not None and all((data / name / file).is_file() for file in files):
        return None
    wanted = "; ".join(f"{file} ({content})" for file, content in files.items())
    return f"{name} is absent. Get it from https://{origin}, and save in {name}/ under --data: {wanted}."


def _columns(path: Path, *titles: str) -> list[np.ndarray]:
    columns = read_columns(path, {title: [title] for title in titles}) or {}
    if len(columns) < len(titles):
        raise InputError(f"{path} needs the columns {', '.join(titles)}; add them.")
    return [np.array(columns[title]) for title in titles]


def _things(folder: Path, seed: int) -> Split:
    names, categories = (column.tolist() for column in _columns(folder / "objects.csv", "name", "category"))
    test = read_answers([folder / "heldout_repeats.csv.gz"]).answers
    return Split(read_answers([folder / "answers.csv.gz"], names), test, categories=categories)


def _materials(folder: Path, seed: int) -> Split:
    *rows, near, far = _columns(folder / "test.csv.gz", "anchor", "near", "far", "votes_near", "votes_far")
    return Split(
        read_answers([folder / "train.csv.gz"]), Answers.of(np.stack(rows, axis=1)[near != far], True)
    )


def _food(folder: Path, fold: int) -> Split:
    train, test = (read_answers([folder / f"fold{fold}_{part}.csv.gz"]) for part in ("train", "test"))
    return Split(train, test.answers)


def _zappos(folder: Path, seed: int) -> Split:
    whole = read_answers([folder / "answers.csv.gz"])
    order = np.random.default_rng([5, seed]).permutation(whole.answers.size)
    train, test = whole.answers.take(order[_ZAPPOS_TESTS:]), whole.answers.take(order[:_ZAPPOS_TESTS])
    return Split(whole._replace(answers=train), test, as_features(folder / "features.npy"))


def _faces(folder: Path, seed: int) -> Split:
    *rows, person, part = _columns(folder / "answers.csv.gz", "anchor", "near", "far", "participant", "split")
    people, numbers = np.unique(person, return_inverse=True)
    answers = Answers.of(np.stack(rows, axis=1), True, numbers)
    names = [str(item) for item in range(answers.triplets.max() + 1)]
    return Split(
        Imported(answers.take(part == "train"), people.tolist(), names), answers.take(part == "test")
    )


def _birds(folder: Path, seed: int) -> Split:
    """The trials of two references are learned, and those of eight are the test."""
    whole = read_answers([folder / "trials.csv.gz"])
    is_ranked = Rankings.among(whole.answers).options > 2
    species, families = (column.tolist() for column in _columns(folder / "items.csv", "label", "family"))
    train, test = whole.answers.take(~is_ranked), whole.answers.take(is_ranked)
    return Split(whole._replace(answers=train), test, None, species, families)


def load_split(data: Path, name: str, seed: int) -> Split:
    """For food73 the seed is the fold."""
    readers = dict(zip(NAMES, (_things, _materials, _food, _zappos, _faces, _birds), strict=True))
    return readers[name](data / name, seed)


def generated_split(anchored: bool, seed: int) -> Split:
    """Two simulated people, who weigh the two axes of 16 points differently, answer every question."""
    rng = np.random.default_rng([6, seed])
    points = rng.normal(size=(16, 2))
    questions = rng.permutation(
        np.array([row for row in itertools.permutations(range(16), 3) if row[1] < row[2]])
    )
    person = rng.integers(2, size=len(questions))
    seen = points[questions] * np.array([[2, 0.5], [0.5, 2]])[person, None]
    logits = rng.gumbel(size=questions.shape) - np.sum((seen[:, [1, 0, 0]] - seen[:, [2, 2, 1]]) ** 2, axis=2)
    choices = 1 + (logits[:, 1] > logits[:, 2]) if anchored else logits.argmax(axis=1)
    answers = Answers.of(in_answer_order(questions, choices, anchored), anchored, person)
    train = Imported(
        answers.take(slice(300, None)), ["simulated 1", "simulated 2"], [f"point {n}" for n in range(16)]
    )
    categories = np.where(points[:, 0] > 0, "right", "left").tolist()
    return Split(train, answers.take(slice(300)), points.astype(np.float32), categories)
