"""Items with their true classes, for virtual participants and measures. No learner may import this."""

import dataclasses
import logging
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped

from hke_jax.data import arrays, datasets, text_files
from hke_jax.data.columns import LABEL_TITLES, listed, named_titles
from hke_jax.data.features import check_order, features_of
from hke_jax.data.item_column import (
    NAMING_TITLES,
    ItemColumn,
    are_numbers,
    counts_rows,
    item_column,
    rows_of_items,
)
from hke_jax.data.items import Items, load_items
from hke_jax.data.table import Table, tidy
from hke_jax.data.tables import Source
from hke_jax.errors import InputError

Classes = Shaped[np.ndarray, " items"]

_BY_NAME = "give a table with rows of name,label"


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
    features = None if features is None else features_of(items, features)
    if features is not None and items.files is not None:  # Their order is settled now.
        items = dataclasses.replace(items, features=features)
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
    if items.table is not None:
        table, names, _ = items.table
        if (position := table.position("label", LABEL_TITLES, columns)) is not None:
            label_of = dict(zip(names, table.cells(position), strict=True))
            labels = [tidy(label_of[name]) for name in items.names]
            return np.array(labels) if all(labels) else None
    if items.files is not None:
        in_subfolders = all("/" in name for name in items.names)
        return np.array([tidy(name.split("/")[0]) for name in items.names]) if in_subfolders else None
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else Path()
    if path.suffix.lower() == ".npz":
        return _from_arrays(path, arrays.read_arrays(path, "labels", "class_names"))
    return None


def _read_classes(path: Path, items: Items, columns: str) -> Classes:
    if path.suffix.lower() in (".npy", ".npz"):
        classes = _from_arrays(path, arrays.read_arrays(path, "labels", "class_names", lone="labels"))
        if classes is None:
            raise InputError(f"{path} has no array named 'labels'; save them under that name.")
        check_order(items, "labels", _BY_NAME)
        return classes
    if (table := (source := Source(path)).headed(LABEL_TITLES, "label", columns)) is None:
        labels = _headless_labels(source, items)
    else:
        labels = _headed_labels(table, items, columns)
    for name, label in zip(items.names, labels, strict=False):
        if not label:
            raise InputError(f"{path} has no label for the item '{name}'; add one under exactly that name.")
    return np.array([tidy(label) for label in labels])


def _headed_labels(table: Table, items: Items, columns: str) -> list[str]:
    if (position := table.position("label", LABEL_TITLES, columns)) is None:
        raise InputError(f"{table} has no column of labels left; give --columns=label=TITLE.")
    labels, column = table.cells(position), item_column(table, items, [position], columns)
    if column is not None and (column.named or items.has_names):
        is_declared = table.header[column.position] in NAMING_TITLES or "item" in named_titles(columns)
        # Other numbers, such as the rows' own from 1, name some items by chance.
        if is_declared or column.named == len(items) or not are_numbers(column.cells):
            return _by_name(table, column, labels, items)
    if "item" not in named_titles(columns):
        ignored = [at for at in range(len(table.titles)) if at != position and not counts_rows(table, at)]
        for at in ignored * items.has_names:
            if len({*table.cells(at)}) == len(table):
                raise InputError(
                    f"The rows of {table} differ in {table.titles[at]!r}, which does not name the items;"
                    f" add names such as {items.names[0][:60]!r}, or give --columns=item= if the rows are"
                    " in the items' order."
                )
        check_order(items, "labels", _BY_NAME)
        if ignored:
            logging.getLogger("hke_jax").warning(
                "No column of %s names the items, so its labels are taken in their order. Ignored: %s.",
                *(table, listed(table.titles[at] for at in ignored)),
            )
    return labels


def _headless_labels(source: Source, items: Items) -> list[str]:
    table = source.headless()
    if len(table.columns) > 2 or source.typed is not None:
        raise InputError(
            f"{source} has several columns and none headed 'label'; add such a header, or give"
            f" --columns=label=TITLE with one of {listed(source.likeliest_header())}."
        )
    if len(table.columns) == 2:
        table = dataclasses.replace(table, titles=["item", "other"])
        column = item_column(table, items, [])
        assert column is not None
        return _by_name(table, column, table.cells(1 - column.position), items)
    labels, names = table.cells(0) if table.columns else [], set(map(tidy, items.names))
    starts = {tidy(re.split(f"[{text_files.SEPARATORS}]", label)[0]) for label in labels}
    if 2 * len(starts & names) > len(names) and any(
        len(row) > 1 for view in source.views.values() for _, row in view.top
    ):
        raise InputError(f"{source} lists the items, and lacks labels for them; give rows of name,label.")
    check_order(items, "labels", _BY_NAME)
    return labels


def _by_name(table: Table, column: ItemColumn, labels: list[str], items: Items) -> list[str]:
    found = [""] * len(items)
    for item, rows in rows_of_items(column, range(len(table))).items():
        found[item], *others = dict.fromkeys(labels[row] for row in rows)
        if others:
            raise InputError(f"{table} gives '{column.cells[rows[0]]}' two different labels; keep one.")
    return found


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
