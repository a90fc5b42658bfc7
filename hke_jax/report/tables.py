"""Labels as a table for a spreadsheet."""

import functools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hke_jax.bars import progress_bar
from hke_jax.data.items import Items
from hke_jax.data.writing import write_spreadsheet
from hke_jax.hierarchy.labels import Label


def label_text(label: Label) -> str:
    return "/".join(label)


def label_columns(
    labels: Sequence[Label],
    confidence: Sequence[float],
    more: Mapping[str, Sequence[Any]],
    same_for_all: Mapping[str, str],
) -> dict[str, Sequence[Any]]:
    """A name may hold a slash, so each level of a label also has a column of its own."""
    levels = range(max(map(len, labels)))
    return {
        "label": list(map(functools.cache(label_text), labels)),
        "confidence": [None if math.isnan(value) else round(value, 4) for value in confidence],
        **more,
        **{f"level_{n + 1}": [label[n] if n < len(label) else "" for label in labels] for n in levels},
        **{title: [cell] * len(labels) for title, cell in same_for_all.items()},
    }


def write_labels(path: Path, items: Items, columns: Mapping[str, Sequence[Any]]) -> None:
    """A row for each of the first items, as many as the columns have."""
    size = len(columns["label"])
    texts = {} if items.texts is None else {"text": items.texts[:size]}
    columns = {"number": range(size), "item": items.names[:size], **columns, **texts}
    rows = progress_bar(zip(*columns.values(), strict=True), "Writing the labels", total=size, unit="item")
    write_spreadsheet(path, list(columns), rows)
