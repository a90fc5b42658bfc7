"""The user's own table, with each row's label added."""

import collections
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hke_jax.data.item_tables import ItemTable, path_of
from hke_jax.data.items import load_items
from hke_jax.data.table import Table, as_word
from hke_jax.data.writing import write_spreadsheet
from hke_jax.errors import InputError
from hke_jax.report.provenance import Provenance
from hke_jax.report.tables import label_columns
from hke_jax.storage import items as stored
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.study import Participant, Study

_NUMERAL = re.compile(r"\s*[-+]?\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)


def labelled_table(study: Study, participant: Participant = None) -> pa.Table:
    """The table that the items came from, with the label, its levels, the confidence and the basis added.

    Every column and row is in its place. `.to_pandas()` makes a DataFrame of it.
    """
    return _labelled(study, study.curated(participant)).arrow()


def write_table(study: Study, curated: CuratedTree, folder: Path, ending: str) -> None:
    if ending not in ("csv", "parquet"):
        raise InputError(f"The table can be written as csv or parquet, not {ending!r}; choose one.")
    table = _labelled(study, curated)
    if ending == "csv":
        columns = [map(_cell, table.values(at)) for at in range(len(table.titles))]
        write_spreadsheet(folder / "table.csv", table.titles, zip(*columns, strict=True))
        return
    from pyarrow import parquet

    try:
        parquet.write_table(table.arrow(), folder / "table.parquet")
    except pa.ArrowException as error:
        raise InputError(f"Parquet cannot hold this table ({error}); write it as csv.") from error


def _cell(value: Any) -> Any:
    """A number such as -5 is no formula, so it must not pass for text, which would get an apostrophe."""
    if isinstance(value, dict) and "bytes" in value:
        return path_of(value)
    if isinstance(value, str) and _NUMERAL.fullmatch(value):
        return collections.UserString(value)
    return as_word(value) if isinstance(value, list | dict | bytes) else value


def _labelled(study: Study, curated: CuratedTree) -> Table:
    table, names, _ = _item_table(study)
    size = len(curated.placed)
    item_of = {name: item for item, name in enumerate(study.item_names[:size])}
    confidence = np.where(curated.placed, curated.tree.confidence, np.nan).tolist()
    same_for_all = Provenance.of(study, curated).columns()
    added = label_columns(curated.labels(), confidence, {"basis": curated.basis()}, same_for_all)
    prefix = ""
    while any(prefix + title in table.header for title in added):
        prefix += "hke_"
    items = [item_of.get(name) if name else None for name in names]
    columns = [
        pa.array(
            [None if item is None or cells[item] == "" else cells[item] for item in items],
            pa.float64() if title == "confidence" else pa.string(),
        )
        for title, cells in added.items()
    ]
    titles = [*table.titles, *(prefix + title for title in added)]
    return Table(table.source, titles, [*table.columns, *columns], table.places, metadata=table.metadata)


def _item_table(study: Study) -> ItemTable:
    """A file of texts is read as it is now. A row that has changed since the study saw it has no item."""
    if (kept := stored.read_table(study.database)) is not None:
        return kept
    kind, place, _ = stored.read_source(study.database)
    now = load_items(place, study.config.columns) if kind == "text" and place else None
    if now is None or now.table is None:
        raise InputError("This study's items did not come from a table; use the export's labels.csv.")
    own = study.catalogue.items
    same = {*zip(now.names, now.texts or (), strict=True)} & {*zip(own.names, own.texts or (), strict=True)}
    name_of = {name: name for name, _ in same}
    return now.table._replace(names=[name_of.get(name or "") for name in now.table.names])
