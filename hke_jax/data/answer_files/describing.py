"""Saying how files were read, so that a person can check it against them."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from hke_jax.data.answer_files.numbering import are_usable
from hke_jax.data.answer_files.sheet import Reading, Sheet, whole_number
from hke_jax.data.columns import listed
from hke_jax.screens.answers import Triplets


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def described(sheets: Sequence[Sheet], triplets: Sequence[Triplets], names: Sequence[str]) -> Iterator[str]:
    """Lines of text, once for all the files that have the same columns."""
    alike: dict[tuple[str, ...], list[tuple[Sheet, Triplets]]] = {}
    for sheet, rows in zip(sheets, triplets, strict=True):
        alike.setdefault(tuple(_columns(sheet.grid.reading)), []).append((sheet, rows))
    for lines, files in alike.items():
        more = f" and {counted(len(files) - 1, 'more file')}" * (len(files) > 1)
        yield f"Read {files[0][0].grid.reading.path}{more}."
        answers = (
            f"{sheet.grid.place(row)} says: {_in_words(sheet, row, rows[row].tolist(), names)}."
            for sheet, rows in files
            for row in np.flatnonzero(are_usable(rows))[:1].tolist()
        )
        yield from (f"  {line}" for line in (*lines, *itertools.islice(answers, 1)))


def _columns(reading: Reading) -> Iterator[str]:
    yield "Roles: " + ", ".join(f"{role}={title[:60]!r}" for role, title in reading.titles.items())
    if reading.ignored:
        yield f"Ignored: {listed(reading.ignored)}"
    if reading.ignored and "participant" not in reading.titles:
        yield "All answers are one person's, unless you give --columns=participant=TITLE."
    if reading.layout == "ranked":
        yield "A trial gives an answer for each chosen reference and each one after it."
        yield "One trial's answers are related, which flatters the held-out accuracy."


def _in_words(sheet: Sheet, row: int, items: Sequence[int], names: Sequence[str]) -> str:
    def called(item: int, word: str) -> str:
        if names[item] != str(item):
            return repr(names[item][:60])
        return f"item {item}" + f" (written {word[:60]})" * (whole_number(word) != item)

    a, b, c = map(called, items, sheet.rows[row])
    is_anchored = np.broadcast_to(sheet.anchored, len(sheet.rows))[row]
    return f"{a} is more like {b} than like {c}" if is_anchored else f"{c} is the odd one beside {a} and {b}"
