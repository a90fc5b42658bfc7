"""Your own features, each row with its item."""

import itertools
import logging
import numbers
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from hke_jax.data import arrays, tables
from hke_jax.data.columns import FEATURE_TITLES, LABEL_TITLES
from hke_jax.data.item_column import INDEX_TITLES, NAMING_TITLES, item_column, rows_of_items
from hke_jax.data.item_tables import read_features
from hke_jax.data.items import Items
from hke_jax.data.spellings import stem
from hke_jax.data.table import Table
from hke_jax.errors import InputError


def features_of(items: Items, source: Any) -> Float[np.ndarray, "items features"]:
    """By name, from a table or an .npz file with `names`; or else in the items' order."""
    if source is items.features:
        return arrays.as_features(source)
    names, others = None, list[int]()
    if tables.is_table(source):
        names, others = _feature_columns(tables.Source(source))
        source = read_features(names, others, range(len(names)))
    elif isinstance(source, str | os.PathLike):
        found = arrays.read_arrays(Path(source).expanduser(), "names")
        if "names" in found:
            words = found["names"].astype(str).ravel().tolist()
            names = Table(str(source), ["name"], [words], range(1, len(words) + 1), "Name")
    column = item_column(names, items, others) if names and items.has_names else None
    # What is left of a DataFrame's row numbers need name nothing.
    if names is None or column is None or (column.position == names.index and column.named < len(items)):
        features = arrays.as_features(source, len(items))
        check_order(items, "features", "save them in an .npz file as `features`, with the files' `names`")
        return features
    rows = rows_of_items(column, range(len(names)))
    for item, name in enumerate(items.names):
        if len(rows.get(item, ())) != 1:
            raise InputError(
                f"{names} has {len(rows.get(item, ()))} rows for the item {name!r}; give it one."
            )
    return arrays.as_features(source, len(names))[[rows[item][0] for item in range(len(items))]]


def _feature_columns(source: tables.Source) -> tuple[Table, list[int]]:
    if (table := source.typed or source.headed((*NAMING_TITLES, "text", *FEATURE_TITLES))) is None:
        raise InputError(
            f"{source} has no column 'name'; add one that names each row's item, or give an .npy file."
        )
    titled = [at for at, title in enumerate(table.header) if title in FEATURE_TITLES]
    rest = [
        at
        for at, title in enumerate(table.header)
        if title not in ("id", "label") and at != table.index
        if isinstance(table.sample(at), numbers.Number | list | np.ndarray)
        or title not in (*NAMING_TITLES, *INDEX_TITLES, *LABEL_TITLES, "text")
    ]
    if not (titled or rest):
        raise InputError(
            f"{source} has no column of features; add a column of lists, or one for each number."
        )
    return table, titled[:1] or rest


def check_order(items: Items, what: str, remedy: str) -> None:
    """Rows without names may have been made in the order 1, 2, 10, and a folder's is 1, 10, 2."""
    if items.files is None or items.origin is None:
        return
    for before, after in itertools.pairwise(items.names):
        (shape, numbers), (next_shape, next_numbers) = _numbered(before), _numbered(after)
        if shape == next_shape and numbers > next_numbers:
            fact = (
                f"The {what} have no names, and the files are in text order, with {before!r} before {after!r}"
            )
            if stem(before).isdecimal():
                raise InputError(f"{fact}, so the rows' order is in doubt; {remedy}.")
            logging.getLogger("hke_jax").warning("%s. If your rows are in another order, %s.", fact, remedy)
            return


def _numbered(name: str) -> tuple[list[str], list[int]]:
    parts = re.split(r"(\d{1,18})", name.rpartition(".")[0])
    return parts[::2], list(map(int, parts[1::2]))
