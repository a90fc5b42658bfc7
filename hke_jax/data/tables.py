"""Text files and CSV files, as people type them and spreadsheets save them."""

import csv
import gzip
import io
import itertools
import re
import unicodedata
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hke_jax.errors import InputError

MAX_TEXT_FILE_BYTES = 256 << 20
_SEPARATORS = "\t;,|"
_NO_SEPARATOR = "\x1f"
HEADER_WITHIN = 10


def read_lines(path: Path) -> list[str]:
    """The lines that are not blank."""
    return [line.strip() for line in read_text(path).split("\n") if line.strip()]


def read_rows(path: Path) -> list[list[str]]:
    return [row for _, row in read_numbered_rows(path)]


def read_numbered_rows(path: Path, ragged: bool = False) -> list[tuple[int, list[str]]]:
    """The rows of a table with no header, each with its line.

    Its separator, if any, splits nearly every row; or a third of them, where rows may be `ragged`.
    """
    text = read_text(path)

    def splits(separator: str) -> bool:
        rows = list(_rows(path, text, separator, strict=False))
        return sum(len(row) > 1 for row in rows) >= (1 / 3 if ragged else 0.8) * len(rows)

    rows = dict(numbered_rows(path, text, next(filter(splits, _SEPARATORS), _NO_SEPARATOR)))
    columns = [column for column in itertools.zip_longest(*rows.values(), fillvalue="") if any(column)]
    return list(zip(rows, map(list, zip(*columns, strict=True)), strict=True))


class Table(NamedTuple):
    """The titles in lower case, and the rows below them, each with its line."""

    header: list[str]
    rows: list[tuple[int, list[str]]]

    def column(self, title: str) -> list[str]:
        position = self.header.index(title)
        return [row[position] if position < len(row) else "" for _, row in self.rows]


def read_columns(path: Path, titles: Mapping[str, Sequence[str]]) -> dict[str, list[str]] | None:
    """The columns under a header, or None if no header has the first of them.

    `titles` gives the words that may head each column, the best first. Other columns are passed over.
    """
    if (table := read_table(path, next(iter(titles.values())))) is None:
        return None
    found = {column: [word for word in words if word in table.header] for column, words in titles.items()}
    return {column: table.column(words[0]) for column, words in found.items() if words}


def read_table(path: Path, required: Sequence[str]) -> Table | None:
    """None if no header has one of these titles. Rows above the header and blank rows are passed over."""
    text = read_text(path)
    headers = [
        (separator, number, [cell.lower() for cell in row])
        for separator in (_NO_SEPARATOR, *_SEPARATORS)
        for number, row in enumerate(
            itertools.islice(_rows(path, text, separator, strict=False), HEADER_WITHIN)
        )
        # In a lone column, such a word further down is as likely an entry as a header.
        if any(cell.lower() in required for cell in row) and (len(row) > 1 or number <= 2)
    ]
    if not headers:
        return None
    # The widest wins, since a title above the header may use one of its words.
    separator, number, header = max(
        headers, key=lambda found: (sum(map(bool, found[2])), len(found[2]), -found[1])
    )
    rows = list(numbered_rows(path, text, separator))[number + 1 :]
    for _, row in rows:
        if any(row[len(header) :]):
            raise InputError(
                f"The row '{separator.join(row)[:60]}' of {path} has more cells than the header; "
                f"put quotes around a cell that contains {separator!r}."
            )
    return Table(header, rows)


def read_text(path: Path) -> str:
    """A UTF-8 file, which is gzipped if its name ends in .gz."""
    too_large = InputError(f"{path} is larger than {MAX_TEXT_FILE_BYTES >> 20} MB; give a part of it.")
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        if path.stat().st_size > MAX_TEXT_FILE_BYTES:
            raise too_large
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text = file.read(MAX_TEXT_FILE_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(
            f"{path} is not a whole gzip file; copy it again, or take .gz off its name."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    if len(text) > MAX_TEXT_FILE_BYTES:
        raise too_large
    return text.replace("\N{NO-BREAK SPACE}", " ")


def numbered_rows(
    path: Path, text: str, separator: str, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the line of the file on which it ends."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        for row in reader:
            if "".join(row).strip(_SEPARATORS + " "):
                yield reader.line_num, [cell.strip() for cell in row]
    except csv.Error as error:
        raise InputError(
            f"Cannot read line {reader.line_num} of {path} ({error}); check its quotes."
        ) from error


def _rows(path: Path, text: str, separator: str, strict: bool = True) -> Iterator[list[str]]:
    return (row for _, row in numbered_rows(path, text, separator, strict))


def tidy(word: str) -> str:
    """One spelling for what systems write differently: accents, a path's slashes, and 3 saved as 3.0."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFC", word).replace("\\", "/"))
