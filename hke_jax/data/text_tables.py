"""Texts, and their names, from a table."""

import logging
from pathlib import Path

from hke_jax.data import tables
from hke_jax.data.columns import NAME_TITLES, TEXT_TITLES, listed, named_titles
from hke_jax.data.files import report_left_out
from hke_jax.errors import InputError

_log = logging.getLogger("hke_jax")


def read_texts(path: Path, columns: str = "") -> tuple[list[str], list[str] | None]:
    table = tables.read_table(path, TEXT_TITLES, "text", columns)
    if table is None:
        return _headless_texts(path), None
    position = tables.position_of(path, table, "text", TEXT_TITLES, columns)
    if position is None:
        raise InputError(f"{path} has no column of texts left; give --columns=text=TITLE.")
    if table.header[position] != "text" and "text" not in named_titles(columns):
        _report_wordier(path, table, position)
    named_by = tables.position_of(path, table, "name", NAME_TITLES, columns)
    pairs = list(
        zip(table.cells(position), table.cells(position if named_by is None else named_by), strict=True)
    )
    report_left_out([name or "an unnamed row" for text, name in pairs if not text], "with no text")
    return [text for text, _ in pairs if text], [name for text, name in pairs if text]


def _report_wordier(path: Path, table: tables.Table, position: int) -> None:
    """Beside a `title`, a `body` may be what was meant."""
    words = [sum(len(cell.split()) for cell in table.cells(at)) for at in range(len(table.header))]
    if max(words) > 2 * words[position]:
        _log.warning(
            "The texts of %s are %r, not the longer %r; --columns=text=TITLE sets a new study's.",
            *(path, table.header[position], table.header[words.index(max(words))]),
        )


def _headless_texts(path: Path) -> list[str]:
    rows = tables.read_numbered_rows(path)
    if any(len(row) > 1 for _, row in rows):
        raise InputError(
            f"{path} has several columns and none headed 'text'; add such a header, or give"
            f" --columns=text=TITLE with one of {listed(tables.widest([rows[: tables.HEADER_WITHIN]]))}."
        )
    _log.warning("%s has no header 'text', so its first row is an item too.", path)
    return [text for _, [text] in rows]
