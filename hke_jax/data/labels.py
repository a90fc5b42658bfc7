"""Items with their true classes, for virtual participants and measures. No learner may import this."""

import itertools
import logging
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped

from hke_jax.data import arrays, datasets, tables
from hke_jax.data.columns import LABEL_TITLES, TEXT_TITLES, listed, named_titles
from hke_jax.data.item_column import NAMING_TITLES, ItemColumn, are_numbers, item_column
from hke_jax.data.items import Items, load_items
from hke_jax.data.tables import Table, tidy
from hke_jax.errors import InputError

Classes = Shaped[np.ndarray, " items"]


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
    columns: str = "",
) -> Labelled:
    """Items with the name of each one's class, from `labels_path` or else from the items' own source.

    `per_class` keeps at most that many of each class, in their order, and the same rows of `features`.
    `columns` names the roles of either table's columns.
    """
    if datasets.is_dataset(source):
        images, classes = datasets.load_dataset(source)
        items = load_items(images)
    else:
        items = load_items(source, columns)
        classes = None if labels_path else _own_classes(source, items, columns)
    if labels_path:
        classes = _read_classes(Path(labels_path).expanduser(), items, columns)
    if classes is not None and len(classes) != len(items):
        raise InputError(
            f"There are {len(classes)} labels in {labels_path or source} for {len(items)} items; "
            "give one an item, and head a table's column 'label', or name it with --columns=label=TITLE."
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


def _own_classes(source: Any, items: Items, columns: str) -> Classes | None:
    if items.files is not None:
        in_subfolders = all("/" in name for name in items.names)
        return np.array([tidy(name.split("/")[0]) for name in items.names]) if in_subfolders else None
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else Path()
    if path.suffix.lower() == ".npz":
        return _from_arrays(path, arrays.read_arrays(path, "labels", "class_names"))
    if path.suffix.lower() in (".csv", ".tsv"):
        found = tables.read_columns(path, {"text": TEXT_TITLES, "label": LABEL_TITLES}, columns) or {}
        if "label" in found:
            labels = list(itertools.compress(found["label"], found["text"]))
            return np.array([tidy(label) for label in labels]) if all(labels) else None
    return None


def _read_classes(path: Path, items: Items, columns: str) -> Classes:
    if path.suffix.lower() in (".npy", ".npz"):
        classes = _from_arrays(path, arrays.read_arrays(path, "labels", "class_names", lone="labels"))
        if classes is None:
            raise InputError(f"{path} has no array named 'labels'; save them under that name.")
        return classes
    if (table := tables.read_table(path, LABEL_TITLES, "label", columns)) is None:
        labels = _headless_labels(path, items)
    else:
        labels = _headed_labels(path, table, items, columns)
    for name, label in zip(items.names, labels, strict=False):
        if not label:
            raise InputError(f"{path} has no label for the item '{name}'; add one under exactly that name.")
    return np.array([tidy(label) for label in labels])


def _headed_labels(path: Path, table: Table, items: Items, columns: str) -> list[str]:
    position = tables.position_of(path, table, "label", LABEL_TITLES, columns)
    if position is None:
        raise InputError(f"{path} has no column of labels left; give --columns=label=TITLE.")
    labels, column = table.cells(position), item_column(path, table, items, [position], columns)
    if column is not None:
        title = table.header[column.position]
        is_declared = title in NAMING_TITLES or "item" in named_titles(columns)
        # Such as the rows' own numbers from 1, or texts that were edited since.
        is_doubtful = column.named < len(items) == len(labels) and (
            title in TEXT_TITLES or are_numbers(table.cells(column.position))
        )
        if is_declared or not is_doubtful:
            return _by_name(path, table, column, labels, items)
    if ignored := [title for at, title in enumerate(table.header) if title and at != position]:
        logging.getLogger("hke_jax").warning(
            "No column of %s names all the items, so its labels are taken in their order. Ignored: %s.",
            *(path, listed(ignored)),
        )
    return labels


def _headless_labels(path: Path, items: Items) -> list[str]:
    rows = tables.read_numbered_rows(path)
    width = len(rows[0][1]) if rows else 1
    if width > 2:
        raise InputError(
            f"{path} has several columns and none headed 'label'; add such a header, or give"
            f" --columns=label=TITLE with one of {listed(tables.widest([rows[: tables.HEADER_WITHIN]]))}."
        )
    if width == 2:
        table = Table(["item", "other"], rows)
        column = item_column(path, table, items, [])
        assert column is not None
        return _by_name(path, table, column, table.cells(1 - column.position), items)
    names = set(map(tidy, items.names))
    starts = [re.match(f"(.*?)([{tables.SEPARATORS}]|$)", line) for line in tables.read_lines(path)]
    listed_names = {tidy(start[1].strip('" ')) for start in starts if start} & names
    if 2 * len(listed_names) > len(names) and any(start and start[2] for start in starts):
        raise InputError(f"{path} lists the items, and lacks labels for them; give rows of name,label.")
    return [label for _, [label] in rows]


def _by_name(path: Path, table: Table, column: ItemColumn, labels: list[str], items: Items) -> list[str]:
    # In the items' own order, two equal texts can have different labels.
    if len(labels) == len(items) and all(row in matches for row, matches in enumerate(column.items)):
        return labels
    label_of: dict[int, str] = {}
    for name, matches, label in zip(table.cells(column.position), column.items, labels, strict=True):
        if any(label_of.setdefault(item, label) != label for item in matches):
            raise InputError(f"{path} gives '{name}' two different labels; keep one.")
    return [label_of.get(item, "") for item in range(len(items))]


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
