"""Texts, and their names, from a table."""

import logging
from pathlib import Path

from hke_jax.data import tables
from hke_jax.data.columns import NAME_TITLES, TEXT_TITLES, listed
from hke_jax.data.files import report_left_out
from hke_jax.errors import InputError


def read_texts(path: Path, columns: str = "") -> tuple[list[str], list[str] | None]:
    found = tables.read_columns(path, {"text": TEXT_TITLES, "name": NAME_TITLES}, columns)
    if found is None:
        rows = tables.read_numbered_rows(path)
        if any(len(row) > 1 for _, row in rows):
            raise InputError(
                f"{path} has several columns and none headed 'text'; add such a header, or give"
                f" --columns=text=TITLE with one of {listed(tables.widest([rows[: tables.HEADER_WITHIN]]))}."
            )
        logging.getLogger("hke_jax").warning(
            "%s has no header 'text', so its first row is an item too.", path
        )
        return [text for _, [text] in rows], None
    pairs = list(zip(found["text"], found.get("name", found["text"]), strict=True))
    report_left_out([name or "an unnamed row" for text, name in pairs if not text], "with no text")
    return [text for text, _ in pairs if text], [name for text, name in pairs if text]
