"""Text files, as lines and as rows of cells.

pyarrow's reader of CSV knows neither titles above a header, nor ragged rows, nor the line of a row.
"""

import contextlib
import csv
import gzip
import itertools
import logging
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from hke_jax.errors import InputError

MAX_TEXT_FILE_BYTES = 256 << 20
MAX_LINES = 5_000_100
SEPARATORS = "\t;,|"
NO_SEPARATOR = "\x1f"
# A Markdown fence, or the line that tells a spreadsheet the separator.
MARKUP = re.compile(r"```\w*|sep=.?")

# A row's cells, and the line on which it starts.
Row = tuple[int, list[Any]]

# Each starts with its quote, which makes the search quick.
# A first cell in quotes, as R writes, or a doubled quote within a text, as any writer of CSV does.
_QUOTED_BY_RULE = re.compile(r'"((?<!.")[^"\n]*"[\t;,|\n]|(?<=\w")"|"\w)', re.DOTALL)
# Those who write tabs often know of no rule for quotes, which shows in a cell such as `"Big" is 27`.
_QUOTED_FIRST_WORD = re.compile(r'"(?<![^\t\n]")[^"\t\n]+" *[^"\s]')
_SPACE_BEFORE_QUOTE = re.compile(r'"((?<=[\t;,|\n ] ")|(?<=^ "))[^"]')


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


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


def _blocks(path: Path, most_bytes: int, most_lines: int) -> Iterator[str]:
    with _opened(path) as file:
        stored, read, lines = path.stat().st_size, 0, 0
        while block := file.read(1 << 20) + file.readline(1 << 20):
            if max(stored, read := read + len(block)) > most_bytes:
                raise InputError(f"{path} is larger than {most_bytes >> 20:,} MB; give a part of it.")
            if (lines := lines + block.count("\n")) > most_lines:
                raise InputError(f"{path} has more than {most_lines:,} lines; give a part of it.")
            yield block


def read_text(path: Path) -> str:
    # One value of JSON may take many lines.
    most_lines = MAX_TEXT_FILE_BYTES if suffix_of(path) == ".json" else MAX_LINES
    return "".join(_blocks(path, MAX_TEXT_FILE_BYTES, most_lines))


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    return lines_of(read_text(path))


def lines_of(text: str) -> Iterator[tuple[int, str]]:
    """Those that are neither blank nor markup, with their numbers."""
    lines = enumerate(text.replace("\N{NO-BREAK SPACE}", " ").split("\n"), 1)
    return ((number, line) for number, line in lines if line.strip() and not MARKUP.fullmatch(line.strip()))


class Delimited:
    """A file whose rows are read anew each time. One that is too large is refused before any is."""

    def __init__(self, path: Path, size_factor: int = 1) -> None:
        self.path, self._signs = path, set[re.Pattern[str]]()
        signs = {_QUOTED_BY_RULE, _QUOTED_FIRST_WORD, _SPACE_BEFORE_QUOTE}
        for block in _blocks(path, size_factor * MAX_TEXT_FILE_BYTES, MAX_LINES):
            self._signs |= {sign for sign in signs - self._signs if sign.search(block)}

    def rows(self, separator: str, most_lines: int | None = None) -> Iterator[Row]:
        """Those that are neither blank nor markup. A look at the first `most_lines` refuses nothing."""
        is_tabbed = separator == "\t" or (separator == NO_SEPARATOR and suffix_of(self.path) == ".tsv")
        csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_FILE_BYTES))
        with _opened(self.path) as file:
            reader = csv.reader(
                itertools.islice(file, most_lines),
                delimiter=separator,
                quoting=csv.QUOTE_NONE
                if is_tabbed and _QUOTED_FIRST_WORD in self._signs
                else csv.QUOTE_MINIMAL,
                skipinitialspace=separator == " " or _SPACE_BEFORE_QUOTE in self._signs,
                strict=most_lines is None,
            )
            start, blank, is_told = 1, SEPARATORS + " \N{NO-BREAK SPACE}", False
            try:
                for row in reader:
                    if reader.line_num > start and most_lines is None:
                        is_told |= self._check_quotes(row, separator, is_tabbed, start, is_told)
                    if (content := "".join(row).strip(blank)) and not MARKUP.fullmatch(content):
                        yield start, row
                    start = reader.line_num + 1
            except csv.Error as error:
                raise InputError(
                    f"Cannot read line {start} of {self.path} ({error}); check its quotes."
                ) from error

    def _check_quotes(
        self, row: Sequence[str], separator: str, is_tabbed: bool, start: int, is_told: bool
    ) -> bool:
        """Whether a row's lines would be whole rows, were its quotes just part of two texts."""
        whole = separator.join(row)
        lines = [line for line in whole.split("\n") if line.strip()]
        # In prose, a space follows a comma.
        between = re.escape(separator) + "(?! )" * (not is_tabbed)
        if len(lines) < 2 or any(len(re.findall(between, line)) != len(row) - 1 for line in lines):
            return False
        end = start + whole.count("\n")
        fact = f"Line {start} of {self.path} opens a quote that line {end} closes"
        remedy = "put each text that has a quote in quotes, and double its own"
        # In a lone column any line could be a row, so there only a sign of inches is taken for a stray.
        if _QUOTED_BY_RULE not in self._signs and (is_tabbed or len(row) > 1 or whole[-1].isdigit()):
            raise InputError(
                f"{fact}. If they are several rows, {remedy}; if one, put the file's first cell in quotes."
            )
        if not is_told:
            logging.getLogger("hke_jax").warning(
                "%s, so they are one row. If they are several, %s.", fact, remedy
            )
        return True
