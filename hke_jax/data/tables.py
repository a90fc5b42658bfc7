"""Finding the table in a file, as people type it and spreadsheets save it."""

import functools
import itertools
import logging
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from hke_jax.data import text_files, typed_tables
from hke_jax.data.columns import listed, named_titles, no_column
from hke_jax.data.files import MAX_ITEMS
from hke_jax.data.table import Table, as_word, plain_title
from hke_jax.data.text_files import NO_SEPARATOR, SEPARATORS, Row, suffix_of
from hke_jax.errors import InputError

HEADER_WITHIN = 10
SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", *SPREADSHEET_SUFFIXES, *typed_tables.TYPED_SUFFIXES)

_TOP_LINES = 200
_MAX_UNPACKED_BYTES = 1 << 30
_QUALTRICS_ID = re.compile(r"\{\W*ImportId")
# What EcoTaxa, QIIME, R and pandas write below a header, and Markdown's rule.
_COLUMN_TYPE = re.compile(
    r"\[[tf]\]|#q2:types|categorical|numeric|<[a-z]{3,4}>|:?-{3,}:?"
    r"|str(ing)?|object|category|bool(ean)?|integer|u?int\d*|float\d*|double|varchar|text",
    re.IGNORECASE,
)

_log = logging.getLogger("hke_jax")


class View(NamedTuple):
    """A file as one separator splits it, or a sheet of a workbook. Its `top` rows are in words."""

    top: list[Row]
    rows: Callable[[], Iterator[Row]]


def is_table(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return suffix_of(Path(source)) in TABLE_SUFFIXES and not Path(source).is_dir()
    return typed_tables.is_in_memory(source)


class Source:
    """A file or a table in memory. It is either `typed`, or has `views` by separator or by sheet."""

    def __init__(
        self, source: Any, separators: str = NO_SEPARATOR + SEPARATORS, size_factor: int = 1
    ) -> None:
        self.typed: Table | None = None
        self.views: dict[str, View] = {}
        self.unit = "Line"
        if typed_tables.is_in_memory(source):
            self.typed = typed_tables.in_memory(source)
        elif suffix_of(path := Path(source).expanduser()) in typed_tables.TYPED_SUFFIXES:
            self.typed = typed_tables.read_typed(path)
        elif suffix_of(path) in SPREADSHEET_SUFFIXES:
            self.unit = "Row"
            for name, rows in _sheets(path).items():
                self.views[name] = View(_in_words(rows[:_TOP_LINES]), rows.__iter__)
        else:
            file = text_files.Delimited(path, size_factor)
            for each in separators:
                self.views[each] = View(
                    _in_words(file.rows(each, _TOP_LINES)), functools.partial(file.rows, each)
                )
        self._name = str(source if self.typed is None else self.typed)

    def __str__(self) -> str:
        return self._name

    def likeliest_header(self) -> Sequence[str]:
        if self.typed is not None:
            return self.typed.titles
        rows = (row for view in self.views.values() for _, row in view.top[:HEADER_WITHIN])
        return max(rows, key=filled, default=[])

    def rows(self, view: str, header: Row | None = None) -> Iterator[Row]:
        """All of a view's rows, or those of data below its header."""
        if self.unit == "Row" and (others := [name for name in self.views if name != view]):
            _log.warning("Of %s, the sheet %r is read, and not %s.", self, view, listed(others))
        return self.views[view].rows() if header is None else self._below(self.views[view].rows(), header)

    def headed(self, usual: Sequence[str], role: str = "", columns: str = "") -> Table | None:
        """The table whose header has a title that `columns` names for `role`, or else a usual one."""
        named = named_titles(columns).get(role)
        wanted = usual if named is None else [plain_title(title) for title in named if title]
        table = self.with_header(lambda titles: any(title in titles for title in wanted))
        if table is None and named and all(named):
            raise no_column(self, role, named, self.likeliest_header())
        return table

    def with_header(self, is_header: Callable[[list[str]], bool]) -> Table | None:
        if self.typed is not None:
            return self.typed if is_header(self.typed.header) else None
        headers = [
            (view, number, row)
            for view, (top, _) in self.views.items()
            for number, (_, row) in enumerate(top[:HEADER_WITHIN])
            if is_header(list(map(plain_title, row))) and (len(row) > 1 or _heads_lone_column(top, number))
        ]
        if not headers:
            return None
        # The widest wins, since a title above the header may use one of its words.
        view, number, header = max(headers, key=lambda found: (filled(found[2]), len(found[2]), -found[1]))
        top = self.views[view].top
        line = top[number][0]
        if above := [row for _, row in top[:number] if filled(row) >= filled(header)]:
            _log.warning(
                "%s %d of %s is taken as its header, so %s above it is passed over;"
                " if that is no title, put a header in the first line.",
                *(self.unit, line, self, listed(", ".join(row) for row in above)),
            )
        return self._table(header, self.rows(view, (line, header)))

    def headless(self, ragged: bool = False) -> Table:
        """All rows, less the empty columns. A separator splits nearly all, or a third of `ragged` ones."""
        if self.typed is not None:
            return self.typed

        def share(separator: str) -> float:
            rows = self.views[separator].top
            return min(sum(len(row) > 1 for _, row in rows) / max(len(rows), 1), 0.8)

        if self.unit == "Row":
            view = max(self.views, key=lambda name: len(self.views[name].top))
        elif share(view := max(SEPARATORS, key=share)) < (1 / 3 if ragged else 0.8):
            view = NO_SEPARATOR
        table = self._table([], self.rows(view))
        columns = [column for column in table.columns if any(map(as_word, column))]
        return Table(str(self), [""] * len(columns), columns, table.places, self.unit)

    def _table(self, titles: Sequence[str], rows: Iterable[Row]) -> Table:
        by_place = dict(itertools.islice(rows, MAX_ITEMS + 1))
        if len(by_place) > MAX_ITEMS:
            raise InputError(f"{self} has more than {MAX_ITEMS:,} rows; give a part of it.")
        columns = list(itertools.zip_longest(*by_place.values(), fillvalue="")) or [()] * len(titles)
        return Table(str(self), titles, columns, list(by_place), self.unit)

    def _below(self, rows: Iterable[Row], header_row: Row) -> Iterator[Row]:
        """Each as wide as the header. Files that were joined repeat their header."""
        header_line, header = header_row
        rows, width = itertools.dropwhile(lambda row: row[0] < header_line, rows), len(header)
        first = list(itertools.islice(rows, 3))
        words = [list(filter(None, row)) for _, row in _in_words(first)]
        # Qualtrics has two more header rows: the questions' texts, and then their ids.
        extra = max((at for at, row in enumerate(words) if any(map(_QUALTRICS_ID.match, row))), default=0)
        if words[1:] and len(words[1]) > 1 and all(map(_COLUMN_TYPE.fullmatch, words[1])):
            _log.warning("%s %d of %s is passed over, as its columns' types.", self.unit, first[1][0], self)
            extra = 1
        headers = [row for _, row in first[: extra + 1]] if width > 1 else []
        for line, row in itertools.chain(first[extra + 1 :], rows):
            if row in headers:
                continue
            if len(row) == width:
                yield line, row
            elif any(map(as_word, row[width:])):
                raise InputError(
                    f"Line {line} of {self} has more cells than the header; "
                    "put quotes around a cell that contains the separator."
                )
            else:
                yield line, row[:width] + [""] * (width - len(row))


def read_columns(
    source: Any, titles: Mapping[str, Sequence[str]], columns: str = ""
) -> dict[str, list[str]] | None:
    """Each role's cells, or None if no header has the first role.

    `titles` gives the words that may head each role's column, the best first, unless `columns` names it.
    """
    first = next(iter(titles))
    if (table := Source(source).headed(titles[first], first, columns)) is None:
        return None
    found = {role: table.position(role, usual, columns) for role, usual in titles.items()}
    return {role: table.cells(position) for role, position in found.items() if position is not None}


def filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _in_words(rows: Iterable[Row]) -> list[Row]:
    return [(line, list(map(as_word, row))) for line, row in rows]


def _heads_lone_column(top: Sequence[Row], number: int) -> bool:
    """Below single words, and with no blank line between, a title's word is one more entry."""
    is_set_off = number == 0 or top[number][0] > top[number - 1][0] + 1
    return number <= 2 and (is_set_off or " " in top[0][1][0] or top[0][1][0].endswith(":"))


def _sheets(path: Path) -> dict[str, list[Row]]:
    """The rows of each visible sheet that has any. A spreadsheet keeps whole numbers as floats."""

    def typed(cell: Any) -> Any:
        is_whole = isinstance(cell, float) and cell.is_integer()
        return int(cell) if is_whole else None if cell == "" else cell

    sheets = {}
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
                    raise InputError(f"{path} unpacks to over 1 GB; give a part of it, or save it as CSV.")
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        for about in workbook.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(about.name)
                rows = enumerate(sheet.to_python(), 1 + (sheet.start or (0, 0))[0])
                sheets[about.name] = [
                    (at, list(map(typed, row))) for at, row in rows if any(map(as_word, row))
                ]
    except (OSError, CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path} ({error}); check the path, or save it again.") from error
    if not any(sheets.values()):
        raise InputError(f"{path} is empty; check the path.")
    return {name: rows for name, rows in sheets.items() if rows}
