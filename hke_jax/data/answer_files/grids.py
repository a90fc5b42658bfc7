"""Finding the table in a file, and keeping only the columns that have a role."""

import array
import collections
import functools
import itertools
import logging
import operator
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from hke_jax.data import tables, text_files, typed_tables
from hke_jax.data.answer_files.layouts import HEADERLESS_FORMATS, Header, no_header
from hke_jax.data.answer_files.next_export import next_records
from hke_jax.data.answer_files.sheet import Grid, Reading, as_cells, is_numeral
from hke_jax.data.columns import Titles, listed
from hke_jax.data.table import Table, as_word
from hke_jax.data.text_files import Row
from hke_jax.errors import InputError

_HEADER_WITHIN = 30
# Only the columns with a role are held, so a file may be this many times larger than other tables.
_SIZE_FACTOR = 4
# The layout, and the roles in their order. A last participant is optional.
_HEADERLESS = {
    "odd_last": ("odd", ["a", "b", "odd"]),
    "odd_first": ("odd", ["odd", "a", "b"]),
    "anchored": ("anchored", ["anchor", "near", "far"]),
    "odd_position": ("odd_position", ["a", "b", "c", "position", "participant"]),
}


def read_grid(path: Path, answer_format: str, named: Titles) -> Grid:
    if (suffix := text_files.suffix_of(path)) in (".zip", ".npy", ".npz", ".mat"):
        remedy = "unzip it" if suffix == ".zip" else "save the answers as CSV"
        raise InputError(f"Cannot read answers from the {suffix} file {path}; {remedy}.")
    if suffix == ".json":
        content = typed_tables.read_json(path)
        people = content.get("participant_responses") if isinstance(content, dict) else None
        if not isinstance(people, dict):
            return _typed(path, typed_tables.of_json(path, content, unit="Trial"), "auto", named)
        table = typed_tables.of_json(path, list(next_records(path, people)), unit="Query")
        return _typed(path, table, "auto", named, first_number=0)
    source = tables.Source(path, text_files.SEPARATORS + " ", _SIZE_FACTOR)
    if source.typed is not None:
        return _typed(path, source.typed, answer_format, named)
    tops = {name: view.top[:_HEADER_WITHIN] for name, view in source.views.items()}
    if not any(tops.values()):
        raise InputError(f"{path} is empty; check the path.")
    for view, top in tops.items():
        for line, row in top:
            # Split at spaces, a title in prose may well hold a layout's words.
            if (header := Header.of(row, named)) and (view != " " or len(top[-1][1]) >= len(row) - 1):
                reading = header.reading(path, answer_format, named)._replace(unit=source.unit)
                return _headed(reading, header, source.rows(view, (line, row)))
    view = max(tops, key=lambda each: _splitting(tops[each], each))
    if named or answer_format not in HEADERLESS_FORMATS:
        raise no_header(path, max((row for _, row in tops[view]), key=tables.filled), named)
    return _headerless(path, source.rows(view), answer_format)


def _typed(
    path: Path, table: Table, answer_format: str, named: Titles, first_number: int | None = None
) -> Grid:
    if (header := Header.of(table.titles, named)) is None:
        if named or answer_format not in HEADERLESS_FORMATS:
            raise no_header(path, table.titles, named)
        rows = map(list, zip(*map(table.cells, range(len(table.titles))), strict=True))
        return _headerless(path, zip(table.places, rows, strict=True), answer_format)
    reading = header.reading(path, answer_format, named)
    reading = reading._replace(unit=table.unit, first_number=reading.first_number or first_number)
    return Grid(
        reading,
        np.array(table.places),
        {role: as_cells(table.cells(at)) for role, at in header.columns.items()},
    )


def _splitting(rows: Sequence[Row], separator: str) -> tuple[bool, bool, int]:
    """Ranks a separator. Names may hold spaces, so spaces are the last resort."""
    split = sum(sum(map(bool, row)) >= 3 for _, row in rows)
    return 2 * split >= len(rows), separator != " ", split


def _headed(reading: Reading, header: Header, rows: Iterable[Row]) -> Grid:
    used, lines, words = operator.itemgetter(*header.columns.values()), array.array("q"), list[str]()
    word = functools.lru_cache(None, typed=True)(as_word)
    for line, row in rows:
        lines.append(line)
        words += map(word, used(row))
    cells = as_cells(words).reshape(-1, len(header.columns))
    return Grid(reading, np.array(lines), dict(zip(header.columns, cells.T, strict=True)))


def _headerless(path: Path, all_rows: Iterable[Row], answer_format: str) -> Grid:
    lines, rows = array.array("q"), list[Sequence[str]]()
    word = functools.lru_cache(None, typed=True)(as_word)
    for line, row in itertools.dropwhile(lambda each: tables.filled([*map(word, each[1])]) < 3, all_rows):
        lines.append(line)
        rows.append(tuple(map(word, row)))
    if above := _rows_above_answers(rows):
        passed = listed(" ".join(row) for row in rows[:above])
        logging.getLogger("hke_jax").warning(
            "Passed over, as titles above the answers of %s: %s.", path, passed
        )
    columns = [column for column in itertools.zip_longest(*rows[above:], fillvalue="") if any(column)]
    first_number = None
    if answer_format == "things":
        # THINGS numbers its objects from 0 in its lists of triplets, and from 1 in its repeated questions.
        answer_format, first_number = ("odd_last", 0) if len(columns) == 3 else ("odd_position", 1)
    layout, roles = _HEADERLESS[answer_format]
    if len(columns) not in (widths := (4, 5) if "participant" in roles else (3,)):
        raise InputError(
            f"{path} has {len(columns)} columns, and its format has {' or '.join(map(str, widths))};"
            " add a header such as a,b,odd,participant, or check --answer_format."
        )
    cells = dict(zip(roles, map(as_cells, columns), strict=False))
    titles = {role: f"column {number}" for number, role in enumerate(cells, 1)}
    return Grid(Reading(path, layout, titles, first_number=first_number), np.array(lines[above:]), cells)


def _rows_above_answers(rows: Sequence[Sequence[str]]) -> int:
    """Titles and unknown headers: words above numbers, or words that never recur where items often do."""
    numeric = [2 * sum(map(is_numeral, row)) > sum(map(bool, row)) for row in rows[:_HEADER_WITHIN]]
    if 2 * sum(numeric) >= len(numeric):
        return numeric.index(True) if numeric else 0
    counts = collections.Counter(cell for row in rows for cell in row if cell)
    if counts.total() < 3 * len(counts):
        return 0
    return next((rank for rank, row in enumerate(rows) if any(counts[cell] > 1 for cell in row)), 0)
