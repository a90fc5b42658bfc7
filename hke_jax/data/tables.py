"""Text files and CSV files, as people type them and spreadsheets save them."""

import contextlib
import csv
import gzip
import io
import itertools
import logging
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from hke_jax.data.columns import listed, named_titles, no_column
from hke_jax.errors import InputError

MAX_TEXT_FILE_BYTES = 256 << 20
HEADER_WITHIN = 10
SEPARATORS = "\t;,|"
# A Markdown fence, or the line that tells a spreadsheet the separator.
MARKUP = re.compile(r"```\w*|sep=.?")

# A file that is read row by row may be this many times larger than one that is held whole.
_STREAMED = 4
_NO_SEPARATOR = "\x1f"
_QUALTRICS_ID = re.compile(r"\{\W*ImportId")
# A first cell in quotes, as R writes, or a doubled quote within a text, as any writer of CSV does.
_QUOTED_BY_RULE = re.compile(r'\A"[^"\n]*"[\t\n]|\w""|""\w')

# A row's cells, and the line on which it starts.
Row = tuple[int, list[str]]

_log = logging.getLogger("hke_jax")


class Table(NamedTuple):
    """The titles in lower case, and the rows below them."""

    header: list[str]
    rows: list[Row]

    def cells(self, position: int) -> list[str]:
        return [row[position] for _, row in self.rows]


def read_lines(path: Path) -> list[str]:
    """The lines that are neither blank nor markup."""
    lines = map(str.strip, read_text(path).split("\n"))
    return [line for line in lines if line and not MARKUP.fullmatch(line)]


def read_numbered_rows(path: Path, ragged: bool = False) -> list[Row]:
    """The rows of a table with no header, less its empty columns.

    Its separator, if any, splits nearly every row; or a third of them, where rows may be `ragged`.
    """
    text = read_text(path)

    def splits(separator: str) -> bool:
        widths = [len(row) for _, row in numbered_rows(path, text, separator, strict=False)]
        return sum(width > 1 for width in widths) >= (1 / 3 if ragged else 0.8) * len(widths)

    rows = dict(numbered_rows(path, text, next(filter(splits, SEPARATORS), _NO_SEPARATOR)))
    columns = [column for column in itertools.zip_longest(*rows.values(), fillvalue="") if any(column)]
    return list(zip(rows, map(list, zip(*columns, strict=True)), strict=True))


def read_columns(
    path: Path, titles: Mapping[str, Sequence[str]], columns: str = ""
) -> dict[str, list[str]] | None:
    """Each role's cells, or None if no header has the first role.

    `titles` gives the words that may head each role's column, the best first, unless `columns` names it.
    """
    first = next(iter(titles))
    if (table := read_table(path, titles[first], first, columns)) is None:
        return None
    found = {role: position_of(path, table, role, usual, columns) for role, usual in titles.items()}
    return {role: table.cells(position) for role, position in found.items() if position is not None}


def position_of(path: Path, table: Table, role: str, usual: Sequence[str], columns: str) -> int | None:
    """The column that `columns` names for a role, or else one with a usual title and no other role."""
    named = named_titles(columns)
    taken = {title.lower() for titles in named.values() for title in titles}
    wanted = [title.lower() for title in named[role]] if role in named else usual
    for title in wanted:
        if title and title in table.header and (role in named or title not in taken):
            return table.header.index(title)
    if role in named and all(wanted):
        raise no_column(path, role, named[role], table.header)
    return None


def read_table(path: Path, usual: Sequence[str], role: str = "", columns: str = "") -> Table | None:
    """The table whose header has a title that `columns` names for `role`, or else a usual one; or None."""
    text, named = read_text(path), named_titles(columns).get(role)
    required = set(usual) if named is None else {title.lower() for title in named if title}
    tops = {
        separator: list(itertools.islice(numbered_rows(path, text, separator, strict=False), HEADER_WITHIN))
        for separator in (_NO_SEPARATOR, *SEPARATORS)
    }
    headers = [
        (separator, number, row)
        for separator, top in tops.items()
        for number, (_, row) in enumerate(top)
        if required & {cell.lower() for cell in row} and (len(row) > 1 or _heads_lone_column(top, number))
    ]
    if not headers and named and all(named):
        raise no_column(path, role, named, widest(tops.values()))
    if not headers:
        return None
    # The widest wins, since a title above the header may use one of its words.
    separator, number, header = max(headers, key=lambda found: (_filled(found[2]), len(found[2]), -found[1]))
    line = tops[separator][number][0]
    if above := [row for _, row in tops[separator][:number] if _filled(row) >= _filled(header)]:
        _log.warning(
            "Line %d of %s is taken as its header, so %s above it is passed over;"
            " if that is no title, put a header in the first line.",
            *(line, path, listed(", ".join(row) for row in above)),
        )
    rows = below_header(path, numbered_rows(path, text, separator), (line, header))
    return Table([cell.lower() for cell in header], list(rows))


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def widest(tops: Iterable[Sequence[Row]]) -> list[str]:
    """The likeliest header among a file's first rows, as each separator splits them."""
    return max((row for top in tops for _, row in top), key=_filled, default=[])


def _heads_lone_column(top: Sequence[Row], number: int) -> bool:
    """Below single words, and with no blank line between, a title's word is one more entry."""
    is_set_off = number == 0 or top[number][0] > top[number - 1][0] + 1
    return number <= 2 and (is_set_off or " " in top[0][1][0] or top[0][1][0].endswith(":"))


def below_header(path: Path, rows: Iterable[Row], header_row: Row) -> Iterator[Row]:
    """The rows of data, each as wide as the header. Files that were joined repeat their header."""
    header_line, header = header_row
    rows, width = itertools.dropwhile(lambda row: row[0] <= header_line, rows), len(header)
    # Qualtrics has two more header rows: the questions' texts, and then their ids.
    first = list(itertools.islice(rows, 2))
    extra = max((n for n, (_, row) in enumerate(first, 1) if any(map(_QUALTRICS_ID.match, row))), default=0)
    headers = [header, *(row for _, row in first[:extra])] if width > 1 else []
    for line, row in itertools.chain(first[extra:], rows):
        if row in headers:
            continue
        if len(row) == width:
            yield line, row
        elif any(row[width:]):
            raise InputError(
                f"Line {line} of {path} has more cells than the header; "
                "put quotes around a cell that contains the separator."
            )
        else:
            yield line, row[:width] + [""] * (width - len(row))


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[IO[str]]:
    """A UTF-8 file, which is gzipped if its name ends in .gz."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(
            f"{path} is not a whole gzip file; copy it again, or take .gz off its name."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from error


def _blocks(path: Path, most: int) -> Iterator[str]:
    with _opened(path) as file:
        stored, read = path.stat().st_size, 0
        while block := file.read(1 << 20):
            if max(stored, read := read + len(block)) > most:
                raise InputError(f"{path} is larger than {most >> 20:,} MB; give a part of it.")
            yield block


def _plain_spaces(text: str) -> str:
    return text.replace("\N{NO-BREAK SPACE}", " ")


def read_text(path: Path) -> str:
    return _plain_spaces("".join(_blocks(path, MAX_TEXT_FILE_BYTES)))


def count_lines(path: Path) -> int:
    """Call it before `stream_lines`: it is quick, and refuses a file that is too large."""
    return sum(block.count("\n") for block in _blocks(path, _STREAMED * MAX_TEXT_FILE_BYTES))


def stream_lines(path: Path) -> Iterator[str]:
    with _opened(path) as file:
        yield from map(_plain_spaces, file)


def numbered_rows(
    path: Path, text: str | Iterable[str], separator: str, strict: bool = True
) -> Iterator[Row]:
    """The rows of a text, or of its lines, that are neither blank nor markup."""
    csv.field_size_limit(max(csv.field_size_limit(), _STREAMED * MAX_TEXT_FILE_BYTES))
    lines = io.StringIO(text) if isinstance(text, str) else text
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    start, checks_quotes, blank = 1, strict, SEPARATORS + " "
    try:
        for row in reader:
            if checks_quotes and reader.line_num > start and _swallows_rows(row, separator):
                _report_quotes(path, separator, start, reader.line_num, text)
                checks_quotes = False
            if (content := "".join(row).strip(blank)) and not MARKUP.fullmatch(content):
                yield start, list(map(str.strip, row))
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Cannot read line {start} of {path} ({error}); check its quotes.") from error


def _swallows_rows(row: Sequence[str], separator: str) -> bool:
    """Whether a cell's lines would be whole rows, were its quotes just part of two texts."""
    return any(
        "\n" in cell.strip() and cell.count(separator) == (len(row) - 1) * len(re.findall(r"\n+", cell))
        for cell in row
    )


def _report_quotes(path: Path, separator: str, start: int, end: int, text: str | Iterable[str]) -> None:
    """CSV has a standard for quotes. Those who write tabs often know of none, unless their text shows it."""
    fact = f"Line {start} of {path} opens a quote that line {end} closes, which makes these lines one row"
    remedy = "put each text that has a quote in quotes, and double its own"
    knows_quotes = isinstance(text, str) and _QUOTED_BY_RULE.search(text)
    if (separator == "\t" or ".tsv" in path.name.lower()) and not knows_quotes:
        raise InputError(f"{fact}. If they are several, {remedy}; if they are one, save the table as CSV.")
    _log.warning("%s. If they are several, %s.", fact, remedy)


def tidy(word: str) -> str:
    """One spelling for what systems write differently: accents, a path's slashes, and 3 saved as 3.0."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFC", word).replace("\\", "/"))
