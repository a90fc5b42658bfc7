"""Tables that know their own header: Parquet, Arrow and JSON files, and those of Python's libraries."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from hke_jax.data.arrays import check_size
from hke_jax.data.table import Table, as_arrow, as_word
from hke_jax.data.text_files import MAX_LINES, lines_of, read_text, suffix_of
from hke_jax.errors import InputError

TYPED_SUFFIXES = (".parquet", ".feather", ".json", ".jsonl", ".ndjson")

_IN_MEMORY = "the table"


def is_in_memory(source: Any) -> bool:
    """A Series is no table. It has `index` and `name`, and takes any label of its index as an attribute."""
    if isinstance(source, list):
        return bool(source) and all(isinstance(record, Mapping) for record in source)
    return isinstance(source, Mapping | Table) or any(
        hasattr(type(source), name) for name in ("columns", "with_format")
    )


def in_memory(source: Any) -> Table:
    """Of a DataFrame, an Arrow table, a Hugging Face Dataset, a mapping of columns or a list of records."""
    if isinstance(source, Table):
        return source
    if isinstance(source, list):
        return Table.of_records(_IN_MEMORY, source)
    if hasattr(source, "iloc"):
        return _of_pandas(source)
    if hasattr(source, "with_format") and (isinstance(source, Mapping) or not hasattr(source, "__len__")):
        raise InputError(
            "This is not one whole Dataset; give a split, as in data['train'], without streaming."
        )
    try:
        arrow = source.with_format("arrow")[:] if hasattr(source, "with_format") else pa.table(source)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot make a table of this {type(source).__name__} ({error}); mend it."
        ) from error
    return Table.of_arrow(_IN_MEMORY, arrow)


def index_names(source: Any) -> list[str] | None:
    """The index of a Series or a DataFrame, unless it only counts the rows."""
    if not hasattr(source, "iloc") or (
        source.index.name is None and [*source.index] == [*range(len(source))]
    ):
        return None
    return list(map(as_word, source.index))


def _of_pandas(frame: Any) -> Table:
    """Column by column, since Arrow refuses a whole frame for one column of mixed objects."""
    named = [
        (str(title), [*column] if column.dtype == object else as_arrow(column))
        for title, column in frame.items()
    ]
    if has_index := index_names(frame) is not None:
        named.insert(0, (str(frame.index.name or "index"), as_arrow(frame.index.to_flat_index())))
    titles, columns = [title for title, _ in named], [column for _, column in named]
    return Table(_IN_MEMORY, titles, columns, range(1, len(frame) + 1), "Row", 0 if has_index else None)


def read_json(path: Path, text: str | None = None) -> Any:
    remedy = "correct it, or, if it has a record a line, give it the ending .jsonl"
    return _parsed(text or read_text(path), str(path), remedy)


def _parsed(text: str, where: str, remedy: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where} is not valid JSON ({error}); {remedy}.") from error


def of_json(path: Path, records: Any, places: Any = (), unit: str = "Record") -> Table:
    if not (isinstance(records, list) and is_in_memory(records)):
        raise InputError(f'{path} is no table; give records such as {{"name": "a", "text": "Hello"}}.')
    return Table.of_records(str(path), records, places, unit)


def read_typed(path: Path) -> Table:
    """JSON is Python's to read, since pyarrow turns a text such as "2020-01-01" into a time."""
    if (suffix := suffix_of(path)) in (".json", ".jsonl", ".ndjson"):
        text = read_text(path)
        # Hugging Face writes a record a line under the ending .json.
        if suffix == ".json" and not re.match(r"\s*\{.*\}\s*\n\s*\{", text):
            return of_json(path, read_json(path, text))
        lines = dict(lines_of(text))
        records = [
            _parsed(line, f"Line {at} of {path}", "give a record a line") for at, line in lines.items()
        ]
        return of_json(path, records, list(lines), "Line")
    from pyarrow import feather, parquet

    try:
        if suffix == ".feather":
            return Table.of_arrow(str(path), feather.read_table(path))
        with parquet.ParquetFile(path) as file:
            if (about := file.metadata).num_rows > MAX_LINES:
                raise InputError(f"{path} has more than {MAX_LINES:,} rows; give a part of it.")
            check_size(path, sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups)))
            return Table.of_arrow(str(path), file.read())
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {path} ({error}); check the path, or save it again.") from error
