"""A table's columns, whatever it was read from."""

import dataclasses
import functools
import json
import numbers
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa

from hke_jax.data.columns import named_titles, no_column


@dataclasses.dataclass(frozen=True)
class Table:
    """Attributes:
    source: what messages call it.
    titles: as they were written.
    columns: Python's values or Arrow's, as they were written.
    places: where each row stands in the source, counted in `unit`.
    index: the column that was a DataFrame's index.
    metadata: that of its Arrow schema.
    """

    source: str
    titles: Sequence[str]
    columns: Sequence[Any]
    places: Sequence[int]
    unit: str = "Line"
    index: int | None = None
    metadata: Mapping[bytes, bytes] = dataclasses.field(default_factory=dict)

    @classmethod
    def of_arrow(cls, source: str, table: pa.Table) -> Self:
        titles = table.column_names
        indexes = (table.schema.pandas_metadata or {}).get("index_columns", ())
        index = next((titles.index(title) for title in indexes if title in titles), None)
        places = range(1, len(table) + 1)
        return cls(source, titles, table.columns, places, "Row", index, table.schema.metadata or {})

    @classmethod
    def of_records(
        cls,
        source: str,
        records: Sequence[Mapping[str, Any]],
        places: Sequence[int] = (),
        unit: str = "Record",
    ) -> Self:
        keys = list(dict.fromkeys(key for record in records for key in record))
        columns = [[record.get(key) for record in records] for key in keys]
        return cls(source, list(map(str, keys)), columns, places or range(1, len(records) + 1), unit)

    def __len__(self) -> int:
        return len(self.places)

    def __bool__(self) -> bool:
        """One with no rows is still a table."""
        return True

    def __str__(self) -> str:
        return self.source

    @functools.cached_property
    def header(self) -> list[str]:
        return list(map(plain_title, self.titles))

    def place(self, row: int) -> str:
        return f"{self.unit} {self.places[row]} of {self}"

    def values(self, position: int, stop: int | None = None) -> list[Any]:
        column = self.columns[position][:stop]
        return column.to_pylist() if isinstance(column, pa.ChunkedArray | pa.Array) else list(column)

    def sample(self, position: int) -> Any:
        """A value that shows what the column holds."""
        return next((value for value in self.values(position, 100) if not _is_gap(value)), None)

    def cells(self, position: int) -> list[str]:
        """As words. Hugging Face stores classes by number, and their names in the schema."""
        features = json.loads(self.metadata.get(b"huggingface", "{}")).get("info", {}).get("features", {})
        feature, values = features.get(self.titles[position]), self.values(position)
        if isinstance(feature, dict) and feature.get("names"):
            values = list(map(dict(enumerate(feature["names"])).get, values))
        return list(map(as_word, values))

    def position(self, role: str, usual: Sequence[str], columns: str) -> int | None:
        """The column that `columns` names for a role, or else one with a usual title and no other role."""
        named = named_titles(columns)
        taken = {plain_title(title) for titles in named.values() for title in titles}
        wanted = list(map(plain_title, named[role])) if role in named else usual
        for title in wanted:
            if title and title in self.header and (role in named or title not in taken):
                return self.header.index(title)
        if role in named and all(wanted):
            raise no_column(self, role, named[role], self.titles)
        return None

    def arrow(self) -> pa.Table:
        return pa.table(list(map(as_arrow, self.columns)), list(self.titles), metadata=dict(self.metadata))


def as_arrow(values: Any) -> pa.ChunkedArray | pa.Array:
    """A column of mixed types becomes one of words."""
    if isinstance(values, pa.ChunkedArray | pa.Array):
        return values
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeEncodeError):
        return pa.array([as_word(value) or None for value in values], pa.string())


def as_word(value: Any) -> str:
    """Empty for a missing value and for bytes, and JSON for what is nested."""
    if isinstance(value, str):
        word = value.replace("\N{NO-BREAK SPACE}", " ").strip()
        return word if word.isascii() else word.encode(errors="replace").decode()
    if isinstance(value, np.ndarray):
        return as_word(value.tolist())
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=as_word)
    if isinstance(value, float) and value.is_integer():  # A gap turns pandas' integers into floats.
        return str(int(value))
    return "" if isinstance(value, bytes) or _is_gap(value) else str(value)


def _is_gap(value: Any) -> bool:
    """None, NaN, or one of pandas' own missing values."""
    return (
        value is None
        or type(value).__name__ in ("NAType", "NaTType")
        or (isinstance(value, numbers.Real) and value != value)
    )


def plain_title(title: Any) -> str:
    return re.sub(r"(?<=\w)[\s-]+(?=\w)", "_", as_word(title).lower())


def tidy(word: str) -> str:
    """One spelling for what systems write differently: accents, a path's slashes, and 3 saved as 3.0."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFC", word).replace("\\", "/"))
