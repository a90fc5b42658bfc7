"""What every layout is read into: answers whose items are still the file's own words."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.errors import InputError

MAX_ANSWERS = 5_000_000
# What a column `source` says of a program's answers.
BY_PROGRAM = frozenset(["model", "model-labelled"])

# Arrays of strings as objects. Equal words are one object, so millions of rows take little room.
Cells = np.ndarray

_MISSING = frozenset(["", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"])
_NUMERAL = re.compile(r"[-+]?\d{1,20}([.,]\d+)?(e[-+]?\d{1,2})?", re.IGNORECASE | re.ASCII)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class Reading(NamedTuple):
    """How a file is read.

    Attributes:
        layout: which question its rows answer, and how they give the choice.
        titles: the title of each role's column.
        ignored: the other columns' titles.
        first_number: the first item's number, where the file's format fixes it.
        unit: what its places count.
    """

    path: Path
    layout: str
    titles: Mapping[str, str]
    ignored: Sequence[str] = ()
    first_number: int | None = None
    unit: str = "Line"


class Grid(NamedTuple):
    """Each role's column, and where each row stands in the file."""

    reading: Reading
    places: Int[np.ndarray, " rows"]
    columns: Mapping[str, Cells]

    def cells(self, *roles: str) -> Cells:
        return np.stack([self.columns[role] for role in roles], axis=1)

    def take(self, rows: Any) -> Self:
        columns = {role: cells[rows] for role, cells in self.columns.items()}
        return self._replace(places=self.places[rows], columns=columns)

    def refusal(self, row: int | np.integer, cell: str, cause: str) -> InputError:
        return InputError(f"{self.place(row)} has {cell[:60]!r}, {cause}.")

    def place(self, row: int | np.integer) -> str:
        return f"{self.reading.unit} {self.places[row]} of {self.reading.path}"


class Sheet(NamedTuple):
    """One file's rows, as `a, b, odd` or, if `anchored`, as `anchor, near, far`; empty for no answer.

    Attributes:
        grid: the file's row for each of them.
        anchored: for all rows, or for each.
        not_offered: the rows that are empty because their choice was none of their options.
        names: the same items by name, where the file gives both numbers and names.
        votes: how many gave each row's answer, and how many the opposite one.
    """

    grid: Grid
    anchored: bool | Bool[np.ndarray, " rows"]
    rows: Cells
    not_offered: Int[np.ndarray, " few"] = np.zeros(0, int)
    names: Cells | None = None
    votes: Int[np.ndarray, "rows 2"] | None = None


def as_cells(words: Sequence[Any]) -> Cells:
    return np.array(words, object)


def each(function: Callable[[str], Any], cells: Cells, dtype: type = object) -> np.ndarray:
    """The function of every cell, computed once for each distinct word."""
    return np.fromiter(map(functools.cache(function), cells.flat), dtype, cells.size).reshape(cells.shape)


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def are_missing(cells: Cells) -> Bool[np.ndarray, "..."]:
    return each(is_missing, cells, bool)


def is_numeral(cell: str) -> bool:
    return bool(_NUMERAL.fullmatch(cell))


def whole_number(cell: str) -> int | None:
    """Also of 3.0 and 3e+00, but not of 1.000, which may be one or a thousand."""
    if not is_numeral(cell) or _THOUSANDS.fullmatch(cell):
        return None
    value = float(cell.replace(",", "."))
    return int(value) if value.is_integer() else None


def check_count(count: int) -> None:
    if count > MAX_ANSWERS:
        raise InputError(f"There are more than {MAX_ANSWERS:,} answers; give a part of them.")
