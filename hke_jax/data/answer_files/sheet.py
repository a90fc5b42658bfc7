"""What every layout is read into: answers whose items are still the file's own words."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hke_jax.data.tables import tidy
from hke_jax.errors import InputError

Three = tuple[str, str, str]

UNANSWERED: Three = ("", "", "")
_MISSING = frozenset(["", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"])
_NUMERAL = re.compile(r"[-+]?\d{1,20}([.,]\d+)?(e[-+]?\d{1,2})?", re.IGNORECASE | re.ASCII)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class Sheet(NamedTuple):
    """One file's rows, as `a, b, odd` or, if `anchored`, as `anchor, near, far`.

    Attributes:
        places: where each row stands, in the units of `unit`.
        names: the same items by name, where the file gives both numbers and names.
        votes: how many gave each row's answer, and how many the opposite one.
        first_number: the first item's number, where the layout fixes it.
    """

    path: Path
    anchored: bool
    places: Sequence[int]
    rows: Sequence[Three]
    participants: Sequence[str] | None = None
    names: Sequence[Three] | None = None
    votes: Sequence[tuple[int, int]] | None = None
    first_number: int | None = None
    unit: str = "Line"

    def place(self, row: int) -> str:
        return f"{self.unit} {self.places[row]} of {self.path}"


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_numeral(cell: str) -> bool:
    return bool(_NUMERAL.fullmatch(cell))


@functools.lru_cache(maxsize=1 << 16)
def whole_number(cell: str) -> int | None:
    """Also of 3.0 and 3e+00, but not of 1.000, which may be one or a thousand."""
    if not is_numeral(cell) or _THOUSANDS.fullmatch(cell):
        return None
    value = float(cell.replace(",", "."))
    return int(value) if value.is_integer() else None


def position_among(options: Sequence[str], chosen: str) -> int | None:
    """The first option that is the item `chosen`, however each is spelt."""
    if chosen in options:
        return options.index(chosen)
    spellings = [
        tidy(cell) if whole_number(cell) is None else whole_number(cell) for cell in (*options, chosen)
    ]
    first = spellings.index(spellings[-1])
    return first if first < len(options) else None


def nearer_second(anchor: str, options: Sequence[str], nearer: int) -> Three:
    return anchor, options[nearer], options[1 - nearer]


def odd_last(shown: Sequence[str], odd: int) -> Three:
    first, second = (cell for position, cell in enumerate(shown) if position != odd)
    return first, second, shown[odd]


def refusal(place: str, cell: str, cause: str) -> InputError:
    return InputError(f"{place} has {cell[:60]!r}, {cause}.")
