"""The collections of `hke reproduce many_concepts`, and the model-labelled answers about one of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hke_jax.data.labels import Classes, load_labelled
from hke_jax.data.tables import read_columns
from hke_jax.errors import InputError
from hke_jax.experiments.tasks import Sample, Task, encoded_sample, mixture, sample_rows
from hke_jax.participants.concepts import concept_tree
from hke_jax.screens.answers import Triplets
from hke_jax.screens.screen import Screen

_COMMON_ITEMS, _RARE_CONCEPTS, _RARE_ITEMS = 950, 10, 5
_STORED = ("", "tuning_")
_WITH_TREES = ("banking77", "clinc150")


class ModelLabelled(NamedTuple):
    """`triplets` are rows of `a, b, odd`, and `odd` answers the `checks`; both number the sample's items."""

    sample: Sample
    triplets: Triplets
    checks: list[Screen]
    odd: list[range]


def data_file(data: Path | None, name: str) -> Path:
    if data is None or not (data / name).is_file():
        raise InputError(
            f"This part needs {name} in the folder of data sets; give --data, or choose with --only."
        )
    return data / name


def _texts(data: Path | None, name: str, split: str = "") -> Task:
    """All classes are siblings. The default text model encodes a split that has no stored features."""
    path, stored = data_file(data, f"{name}/{split}items.csv"), f"{name}/{split}features.npy"
    items, classes, features = load_labelled(
        path, features=data_file(data, stored) if split in _STORED else None
    )
    assert classes is not None
    sample = encoded_sample(str(path)) if features is None else Sample(features, classes)
    return _flat(sample, items.texts)


def _domains(intents: Classes) -> Classes:
    tree, names = concept_tree("clinc150", intents)
    return np.array(names)[tree.parent[tree.node_of_item]]


def _rare(data: Path | None, seed: int) -> Task:
    """The seed draws one of CLINC's domains as the common concept, and the rare ones from the others."""
    splits = [_texts(data, "clinc150", split) for split in ("", "tuning_", "test_")]
    features, intents = (
        np.concatenate(column) for column in zip(*(each.sample for each in splits), strict=True)
    )
    texts = [text for each in splits for text in each.texts or ()]
    rng, domains = np.random.default_rng([3, seed]), _domains(intents)
    is_common = domains == rng.choice(np.unique(domains))
    rows = [rng.permutation(np.flatnonzero(is_common))[:_COMMON_ITEMS]]
    for intent in rng.choice(np.unique(intents[~is_common]), _RARE_CONCEPTS, replace=False):
        rows.append(rng.permutation(np.flatnonzero(intents == intent))[:_RARE_ITEMS])
    pooled = Sample(features, np.where(is_common, np.char.add("domain ", domains), intents))
    order = rng.permutation(np.concatenate(rows))
    return _flat(sample_rows(pooled, order), [texts[row] for row in order])


def _flat(sample: Sample, texts: Sequence[str] | None) -> Task:
    return Task(sample, np.unique(sample.classes).tolist(), texts=texts)


def generated_collection(seed: int) -> Task:
    """What stands in for every collection in the quick form."""
    concepts = np.arange(12).astype(str).reshape(3, 4)
    return Task(mixture(concepts.ravel().tolist(), 10, np.random.default_rng(seed)), concepts.tolist())


def load_collection(name: str, seed: int, data: Path | None) -> Task:
    if name.startswith("cifar10_"):
        return Task(encoded_sample(str(data_file(data, "cifar10/cifar10_1k.npz"))), name)
    if name == "cifar100":
        items, classes, _ = load_labelled(data_file(data, "cifar100/items.npz"))
        assert classes is not None
        return Task(Sample(items.features, classes), name)
    if name == "clinc150_domains":
        (features, intents), _, _, texts = _texts(data, "clinc150")
        return _flat(Sample(features, _domains(intents)), texts)
    if name == "clinc150_rare":
        return _rare(data, seed)
    base = name.removesuffix("_test")
    task = _texts(data, base, "test_" * (base != name))
    return task._replace(concepts=base) if base in _WITH_TREES else task


def _columns(path: Path, *titles: str) -> list[list[str]]:
    columns = read_columns(path, {title: [title] for title in titles}) or {}
    if columns.keys() != set(titles):
        raise InputError(f"{path} needs the columns {', '.join(titles)}; check --data.")
    return [list(columns[title]) for title in titles]


def _item_lists(path: Path, *titles: str) -> list[list[list[int]]]:
    """For each of these columns, each row's item numbers."""
    return [[list(map(int, cell.split())) for cell in column] for column in _columns(path, *titles)]


def load_model_labelled(data: Path | None) -> ModelLabelled:
    """The sample is every text of the intents that the answers touch."""
    whole = _texts(data, "banking77").sample
    triplets = np.hstack(
        _item_lists(data_file(data, "banking77/model_labelled_answers.csv"), "a", "b", "odd")
    )
    parts = _item_lists(data_file(data, "banking77/model_labelled_checks.csv"), "examples", "kept", "marked")
    shown = [item for column in parts for items in column for item in items]
    is_kept = np.isin(whole.classes, whole.classes[[*triplets.ravel(), *shown]])
    number, checks, odd = np.cumsum(is_kept) - 1, [], []
    for examples, kept, marked in zip(*parts, strict=True):
        checks.append(Screen("check", number[examples + kept + marked], len(examples)))
        odd.append(range(len(examples + kept), len(checks[-1].items)))
    return ModelLabelled(sample_rows(whole, np.flatnonzero(is_kept)), number[triplets], checks, odd)


def load_model_labelled_names(data: Path | None) -> tuple[list[str], Classes, list[str]]:
    """Titles from Stack Exchange, their sites, and the topics that a language model gave to some of them."""
    path = data_file(data, "stackexchange/model_labelled_names.csv")
    texts, classes, names = _columns(path, "text", "label", "given_name")
    return texts, np.array(classes), names
