"""Items with their true classes, for virtual participants and measures. No learner may import this."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped

from hke_jax.data import arrays, datasets, tables
from hke_jax.data.items import Items, load_items
from hke_jax.data.tables import tidy
from hke_jax.data.columns import NAME_TITLES, TEXT_TITLES
from hke_jax.errors import InputError

Classes = Shaped[np.ndarray, " items"]

_LABEL_TITLES = ("label", "labels", "class", "class_name", "category")


class Labelled(NamedTuple):
    items: Items
    classes: Classes | None
    features: Float[np.ndarray, "items features"] | None


def load_labelled(
    source: Any,
    labels_path: str | os.PathLike[str] | None = None,
    per_class: int = 0,
    seed: int = 0,
    features: Any = None,
) -> Labelled:
    """Items with the name of each one's class, from `labels_path` or else from the items' own source.

    `per_class` keeps at most that many of each class, in their order, and the same rows of `features`.
    """
    if datasets.is_dataset(source):
        images, classes = datasets.load_dataset(source)
        items = load_items(images)
    else:
        items = load_items(source)
        classes = None if labels_path else _own_classes(source, items)
    if labels_path:
        classes = _read_classes(Path(labels_path).expanduser(), items)
    if classes is not None and len(classes) != len(items):
        raise InputError(
            f"There are {len(classes)} labels in {labels_path or source} for {len(items)} items; "
            "give one an item, and head a table's column 'label'."
        )
    features = None if features is None else arrays.as_features(features, len(items))
    if not per_class:
        return Labelled(items, classes, features)
    if classes is None:
        raise InputError("A class-balanced subsample needs classes; give --labels, or set items_per_class=0.")
    rows = _balanced_rows(classes, per_class, seed)
    return Labelled(items.subset(rows), classes[rows], None if features is None else features[rows])


def _balanced_rows(classes: Classes, per_class: int, seed: int) -> Int[np.ndarray, " rows"]:
    order = np.random.default_rng(seed).permutation(len(classes))
    shuffled = classes[order]
    return np.sort(np.concatenate([order[shuffled == name][:per_class] for name in np.unique(classes)]))


def _own_classes(source: Any, items: Items) -> Classes | None:
    if items.files is not None:
        in_subfolders = all("/" in name for name in items.names)
        return np.array([tidy(name.split("/")[0]) for name in items.names]) if in_subfolders else None
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else Path()
    if path.suffix.lower() == ".npz":
        return _from_arrays(path, arrays.read_arrays(path, "labels", "class_names"))
    if path.suffix.lower() in (".csv", ".tsv"):
        columns = tables.read_columns(path, {"text": TEXT_TITLES, "label": _LABEL_TITLES}) or {}
        if "label" in columns:
            labels = list(itertools.compress(columns["label"], columns["text"]))
            return np.array([tidy(label) for label in labels]) if all(labels) else None
    return None


def _read_classes(path: Path, items: Items) -> Classes:
    if path.suffix.lower() in (".npy", ".npz"):
        classes = _from_arrays(path, arrays.read_arrays(path, "labels", "class_names", lone="labels"))
        if classes is None:
            raise InputError(f"{path} has no array named 'labels'; save them under that name.")
        return classes
    columns = tables.read_columns(path, {"label": _LABEL_TITLES, "name": (*NAME_TITLES, "item", "image")})
    if columns is None:
        rows = tables.read_rows(path)
        if any(len(row) > 2 for row in rows):
            raise InputError(f"{path} has several columns and none headed 'label'; add such a header.")
        columns = {"label": [row[-1] for row in rows]}
        if any(len(row) == 2 for row in rows):
            columns["name"] = [row[0] for row in rows]
    labels = (
        _by_name(path, columns["name"], columns["label"], items) if "name" in columns else columns["label"]
    )
    for name, label in zip(items.names, labels, strict=False):
        if not label:
            raise InputError(f"{path} has no label for the item '{name}'; add one under exactly that name.")
    return np.array([tidy(label) for label in labels])


def _by_name(path: Path, names: Sequence[str], labels: Sequence[str], items: Items) -> list[str]:
    label_of: dict[str, str] = {}
    for name, label in zip(names, labels, strict=True):
        if label_of.setdefault(tidy(name), label) != label and name:
            raise InputError(f"{path} gives '{name}' two different labels; keep one.")
    return [label_of.get(tidy(name), "") for name in items.names]


def _from_arrays(path: Path, found: dict[str, np.ndarray]) -> Classes | None:
    if "labels" not in found:
        return None
    labels = found["labels"]
    if labels.ndim == 0 or labels.size != len(labels):
        raise InputError(f"The labels in {path} have shape {labels.shape}; give one number or name an item.")
    classes = np.array([tidy(label) for label in labels.ravel().astype(str)])
    if "class_names" not in found or labels.dtype.kind in "US":
        return classes
    names = found["class_names"].ravel().astype(str)
    known = np.isin(labels.ravel(), np.arange(len(names)))
    if not known.all():
        raise InputError(
            f"{path} has the label {classes[known.argmin()]} and {len(names)} class names; "
            "number the classes from 0."
        )
    return names[labels.ravel().astype(int)]
