"""Texts, and their names, from a table."""

import logging
from pathlib import Path

from hke_jax.data import tables
from hke_jax.data.files import report_left_out
from hke_jax.errors import InputError

NAME_TITLES = ("name", "filename", "file", "path", "id")
TEXT_TITLES = ("text", "texts", "sentence", "phrase", "description", "word", "title", "item")


def read_texts(path: Path) -> tuple[list[str], list[str] | None]:
    columns = tables.read_columns(path, {"text": TEXT_TITLES, "name": NAME_TITLES})
    if columns is None:
        rows = tables.read_rows(path)
        if any(len(row) > 1 for row in rows):
            raise InputError(f"{path} has several columns and none headed 'text'; add such a header.")
        logging.getLogger("hke_jax").warning(
            "%s has no header 'text', so its first row is an item too.", path
        )
        return [text for [text] in rows], None
    pairs = list(zip(columns["text"], columns.get("name", columns["text"]), strict=True))
    report_left_out([name or "an unnamed row" for text, name in pairs if not text], "with no text")
    return [text for text, _ in pairs if text], [name for text, name in pairs if text]
