"""Result files: whole or absent, and safe to open in a spreadsheet."""

import codecs
import contextlib
import csv
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from hke_jax.data import drafts
from hke_jax.errors import InputError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
# A first look, which spares millions of cells a call.
_SUSPECT = frozenset([" ", *_FORMULA_STARTS])


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` only if the block ends well."""
    try:
        draft = drafts.new_draft(path.parent, path.suffix)
        try:
            yield draft
            draft.replace(path)
        finally:
            drafts.discard(draft)
    except OSError as error:
        raise InputError(
            f"Cannot write {path} ({error.strerror or error}); free it, or choose another place."
        ) from error


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, allow_nan=False) + "\n")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """UTF-8. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        csv.writer(file).writerows(
            [_inert(cell) if isinstance(cell, str) and cell[:1] in _SUSPECT else cell for cell in row]
            for row in itertools.chain([header], rows)
        )


def write_spreadsheet(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A CSV file for people to open. Without a byte order mark, Excel garbles all but ASCII."""
    with replacing(path) as draft:
        write_csv(draft, header, rows)
        if not (content := draft.read_bytes()).isascii():
            draft.write_bytes(codecs.BOM_UTF8 + content)


def _inert(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def as_written(cell: str) -> str:
    """A cell's text, without the apostrophe that `write_csv` may have put in front."""
    return cell[1:] if cell == _inert(cell[1:]) else cell
