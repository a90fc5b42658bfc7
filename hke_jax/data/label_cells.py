"""How tables and lists write a label: as a path in one cell, or as a column for each level."""

import ast
import collections
import json
import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence

from hke_jax.data.columns import LABEL_TITLES, listed
from hke_jax.data.table import tidy
from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label, checked_label

SLASH = re.compile("/")
# The first that a file uses is its only separator. In `age>65` and `<b>`, the sign is part of a name.
_ARROWS = re.compile(r"\s(?:[-=]?>+|[›»→])\s"), re.compile(r"(?<=[\w)])[-=]?>+(?=[^\W\d])")  # noqa: RUF001
_NUMBERED_LEVEL = re.compile(r"(?:\w+_)?(?:level|lvl|tier|l|category|cat)_?(\d+)(?:_name|_label)?")
_SUBLEVEL = re.compile(r"(?:(main|top|super|parent)_?|((?:sub_?)*))(.+?)(?:_name)?")
_MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "null", "NULL", "-", "?")
# doccano joins an item's labels with #.
_BETWEEN_LABELS = re.compile(r"(?<=\S)#(?=\w)|[;|\n](?=\s*\w)|,(?=[^\W\d])")
_COMMA = re.compile(r",\s*")
_RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species")

_log = logging.getLogger("hke_jax")


def tidy_label(names: Iterable[str], where: object) -> Label:
    """Without empty names and stray spaces, and with one spelling of each accent."""
    label = tuple(filter(None, (unicodedata.normalize("NFC", " ".join(name.split())) for name in names)))
    try:
        return label and checked_label(label)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


def separator_of(paths: Iterable[str], source: object) -> re.Pattern[str]:
    """Where `>` separates names, `/` is part of one."""
    paths = list(dict.fromkeys(paths))
    separator = next((arrow for arrow in _ARROWS if any(map(arrow.search, paths))), SLASH)
    tops = collections.Counter(separator.split(path)[0].strip() for path in paths)
    slashed = [path for path in paths if "/" in path]
    if separator is SLASH:
        doubtful = [
            path
            for path in slashed
            if tops[path.split("/")[0].strip()] == 1 and 4 * len(slashed) < len(paths)
        ]
        notice = (
            "In %s, %r is read as a path; if such a slash is part of a name, give a column headed level_1."
        )
    else:
        doubtful = [path for path in slashed if path in tops and path.split("/")[0] in tops]
        notice = "%s has '>' between names, so %r is one name; write '>' throughout if it is a path."
    if doubtful:
        _log.warning(notice, source, doubtful[0])
    return separator


def level_columns(header: Sequence[str]) -> list[int]:
    """Those headed like `Tier 1`, `category` and `subcategory`, or biology's ranks; the broadest first."""
    numbered = {
        at: int(found[1]) for at, title in enumerate(header) if (found := _NUMBERED_LEVEL.fullmatch(title))
    }
    if numbered:
        return (
            sorted(numbered, key=numbered.__getitem__) if len({*numbered.values()}) == len(numbered) else []
        )
    if len(ranks := [header.index(rank) for rank in _RANKS if rank in header]) > 2 or {*_RANKS[-2:]} <= {
        *header
    }:
        return ranks
    families: dict[str, dict[int, int]] = {}
    for at, title in enumerate(header):
        if (found := _SUBLEVEL.fullmatch(title)) and not re.search(r"(^|_)(id|code|name)$", found[3]):
            families.setdefault(found[3], {})[-1 if found[1] else found[2].count("sub")] = at
    family = max(families.values(), key=len, default={})
    return [family[depth] for depth in sorted(family)] if len(family) > 1 else []


class LabelReader:
    """Reads the distinct `cells` of a column of labels, which show together how they are written."""

    def __init__(self, cells: Sequence[str], taxonomy: Sequence[Label], source: object) -> None:
        self._separator, self._source, self._missing = separator_of(cells, source), source, set[str]()
        self._cells = {*cells}
        self._cells_with = collections.Counter(part for cell in cells for part in {*_COMMA.split(cell)})
        by_name, by_path = (collections.defaultdict[str, list[Label]](list) for _ in range(2))
        for label in taxonomy:
            by_name[_folded(label[-1])].append(label)
            by_path[_folded("/".join(label))].append(label)
        self._meant = by_name | by_path

    def label(self, names: Sequence[str], where: str) -> Label:
        """The taxonomy's, where the names are its path or its last name."""
        label = tidy_label(names, where)
        meant = self._meant.get(_folded("/".join(label)), [label])
        if len(meant) > 1 and label not in meant:
            raise InputError(f"{where} has {label[-1]!r}, which the taxonomy has twice; give its whole path.")
        return label if label in meant else meant[0]

    def names(self, cell: str, where: str) -> Sequence[str]:
        """Those of a cell's one label. ", " joins several only if those are also found elsewhere."""
        if _folded(cell) in self._meant:
            return self._separator.split(cell)
        if re.match(r"""\{.*\}$|\[.*,.*\]$|[\[{(]+\s*(["'\]]|\d+[],])""", cell):
            inside = _unwrapped(cell, where)
            return inside if isinstance(inside, tuple) else self.names(inside, where)
        if between := _BETWEEN_LABELS.search(cell) if cell not in _MISSING else None:
            raise _several(where, cell, f"joined by {between[0]!r}")
        parts = _COMMA.split(cell)
        if parts[1:] and (self._cells & {*parts} or all(self._cells_with[part] > 1 for part in parts)):
            raise _several(where, cell, "joined by ','")
        return () if self.is_missing(cell) else self._separator.split(tidy(cell))

    def is_missing(self, name: str) -> bool:
        if name in _MISSING and _folded(name) not in self._meant:
            self._missing.add(name)
        return name in self._missing

    def report_missing(self) -> None:
        if self._missing:
            _log.warning(
                "In %s, %s stands for no name, unless the taxonomy has it.",
                self._source,
                listed(sorted(self._missing)),
            )


def _folded(path: str) -> str:
    """The same whichever way it separates names."""
    return "/".join(" ".join(name.split()) for name in re.split("[/>]", unicodedata.normalize("NFC", path)))


def _several(where: str, cell: str, how: str) -> InputError:
    return InputError(
        f"{where} has {cell[:80]!r}, which seems to be several labels {how}. An item has one, so keep one;"
        " or write ' > ' between the names of a path; or, if it is one name, head the column level_1."
    )


def _unwrapped(cell: str, where: str) -> str | Label:
    """The one label in a list, or in Label Studio's JSON of `choices` or of `taxonomy`, which holds paths."""
    try:
        value = (
            json.loads(cell) if re.match(r'[\[{\s]*"', cell) else ast.literal_eval(cell)
        )  # As pandas writes it.
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        value = None
    is_path = False
    while isinstance(value, list | tuple | dict):
        if isinstance(value, dict):
            key = next((key for key in ("taxonomy", "choices", *LABEL_TITLES) if key in value), None)
            is_path, value = key == "taxonomy", value.get(key)
        elif (is_path or isinstance(value, tuple)) and all(isinstance(name, str) for name in value):
            return tuple(value)
        elif len(value) > 1:
            raise _several(where, cell, "in a JSON list")
        else:
            value = value[0] if value else ""
    if not isinstance(value, str | int):
        raise InputError(f"{where} has JSON with no label in it, {cell[:80]!r}; give the label as text.")
    return str(value)
