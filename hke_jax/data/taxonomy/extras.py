"""Ids, counts and notes beside the levels of a table with no header. Only a level tells rows apart."""

import logging
import re
from collections.abc import Sequence

from hke_jax.data.table import Table
from hke_jax.errors import InputError

_NUMBER = re.compile(r"[-+#]?\d[\d\s.,:/-]*%?")
_PROSE = re.compile(r".*[.!?]|\S+(\s+\S+){3,}", re.DOTALL)
# In fewer rows, a real level may well give each name above it just one child.
_TELLING_ROWS = 3
_LEFT_OUT = "Column %d of %s, with numbers such as %s, is left out; if it is a level, add a header of levels."


def without_numbering(table: Table, columns: Sequence[int]) -> list[int]:
    """Less the columns of ids and counts. It refuses numbers that may be either those or a level."""
    rows, levels = _whole_rows(table), list(columns)
    for at in reversed(columns):
        cells = [row[at] for row in rows if row[at]]
        others = [each for each in levels if each != at and any(row[each] for row in rows)]
        is_numbered = cells and len(others) > 1 and all(map(_NUMBER.fullmatch, cells))
        if is_numbered and _distinct(rows, others) == _distinct(rows, levels):
            later = [each for each in others if each > at]
            if len(cells) == len(rows) >= _TELLING_ROWS and (not later or len({*cells}) == len(rows)):
                logging.getLogger("hke_jax").warning(_LEFT_OUT, at + 1, table, cells[0])
                levels.remove(at)
            elif not later or len({*cells}) >= _distinct(rows, later[:1]):  # Else they group the next names.
                raise _doubt(table, at)
    return levels


def check_no_notes(table: Table, levels: Sequence[int]) -> None:
    """Refuses a column that divides no group above it, unless it looks like a level all the same."""
    rows = _whole_rows(table)
    levels = [at for at in levels if any(row[at] for row in rows)]
    for depth, at in enumerate(levels[1:], 1):
        cells = [row[at] for row in rows if row[at]]
        is_pairs = len(levels) == 2 and len(cells) == len(rows)  # They have a check of their own.
        if not is_pairs and _distinct(rows, levels[:depth]) == _distinct(rows, levels[: depth + 1]):
            are_names = not all(_PROSE.fullmatch(each) or _NUMBER.fullmatch(each) for each in cells)
            if not are_names or (at == levels[-1] and len(cells) >= _TELLING_ROWS):
                raise _doubt(table, at)


def _distinct(rows: Sequence[Sequence[str]], columns: Sequence[int]) -> int:
    return len({tuple(row[at] for at in columns) for row in rows})


def _whole_rows(table: Table) -> list[tuple[str, ...]]:
    """Each once. Empty cells at a row's start repeat the row above."""
    rows = [("",) * len(table.columns)]
    for cells in zip(*map(table.cells, range(len(table.columns))), strict=True):
        if any(cells[1:]) or (cells[0] and not cells[0].startswith("# ")):
            start = next(at for at, cell in enumerate(cells) if cell)
            rows.append((*rows[-1][:start], *cells[start:]))
    return list(dict.fromkeys(rows[1:]))


def _doubt(table: Table, at: int) -> InputError:
    row, cell = next((row, cell) for row, cell in enumerate(table.cells(at)) if cell)
    return InputError(
        f"{table.place(row)} has {cell[:60]!r} in column {at + 1}, which tells no rows apart, and may be a"
        " level, an id, a count or a note; delete the column, or add a header such as level_1, level_2, note."
    )
