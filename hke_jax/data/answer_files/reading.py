"""Reading answer files, from their paths to the rows that a study stores."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hke_jax.data.answer_files.layouts import FORMATS, MAX_ANSWERS, read_sheet
from hke_jax.data.answer_files.numbering import ABSENT, NUMBERINGS, numbered
from hke_jax.data.answer_files.sheet import UNANSWERED, Sheet, is_missing
from hke_jax.data.answers import Answers, Triplets, has_three_items
from hke_jax.data.tables import tidy
from hke_jax.errors import InputError

_SUFFIXES = (".csv", ".tsv", ".txt", ".json")

_logger = logging.getLogger("hke_jax")


class Imported(NamedTuple):
    """Answers, the names that their participant numbers index, and the items' names."""

    answers: Answers
    participants: list[str]
    item_names: Sequence[str]


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.iterdir(), key=lambda file: file.name)
        if file.name.lower().removesuffix(".gz").endswith(_SUFFIXES) and not file.name.startswith((".", "~$"))
    ]
    if not files:
        raise InputError(f"{path} holds no {', '.join(_SUFFIXES)} file; check --answers.")
    return files


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _answers(sheet: Sheet, triplets: Triplets, people: dict[str, int]) -> Answers:
    """One answer for each usable row, or for each of its votes. New participants join `people`."""
    cells = sheet.participants or [""] * len(triplets)
    person_of = {
        cell: people.setdefault("" if is_missing(cell) else tidy(cell), len(people))
        for cell in dict.fromkeys(cells)
    }
    answers = Answers.of(triplets, sheet.anchored, [person_of[cell] for cell in cells])
    usable = np.all(triplets != ABSENT, axis=1) & has_three_items(triplets)
    if sheet.votes is None:
        return answers.take(usable)
    votes = np.array(sheet.votes) * usable[:, None]
    _check_count(votes.sum())
    _logger.warning(
        "Each of the %s in %s counts as one answer.", _counted(int(votes.sum()), "vote"), sheet.path
    )
    rows, opposed = np.divmod(np.repeat(np.arange(votes.size), votes.ravel()), 2)
    answers = answers.take(rows)
    return answers._replace(
        triplets=np.where(opposed[:, None], answers.triplets[:, [0, 2, 1]], answers.triplets)
    )


def _check_count(count: int) -> None:
    if count > MAX_ANSWERS:
        raise InputError(f"There are more than {MAX_ANSWERS:,} answers; give a part of them.")


def _report_left_out(triplets: Triplets) -> None:
    unanswered = np.any(triplets == ABSENT, axis=1)
    counts = {
        "with an item twice, as in attention checks": int(np.sum(~unanswered & ~has_three_items(triplets))),
        "with no answer": int(unanswered.sum()),
    }
    if reasons := [f"{_counted(count, 'row')} {reason}" for reason, count in counts.items() if count]:
        _logger.warning("Left out: %s.", "; ".join(reasons))


def _report_unused(answers: Answers, count: int, is_declared: bool) -> None:
    used = np.bincount(answers.triplets.ravel(), minlength=count) > 0
    if not is_declared and not used[0] and used[1:].all():
        _logger.warning("Only item 0 is in no answer; if the numbers start at 1, give --numbering=1.")
    elif not used.all():
        _logger.warning("No answer names %s of the %s.", f"{np.sum(~used):,}", _counted(count, "item"))


def read_answers(
    paths: Sequence[Path],
    item_names: Sequence[str] | None = None,
    answer_format: str = "auto",
    numbering: str = "auto",
) -> Imported:
    """The answers in these files, or folders of files, in their order.

    Without `item_names`, the items are the numbers up to the largest, or the files' names in sorted order.
    """
    for flag, value, choices in (
        ("answer_format", answer_format, FORMATS),
        ("numbering", numbering, NUMBERINGS),
    ):
        if value not in choices:
            raise InputError(f"--{flag} must be one of {', '.join(choices)}, not {value!r}.")
    sheets: list[Sheet] = []
    for file in (file for path in paths for file in _files(path)):
        sheet = read_sheet(file, answer_format, int(numbering == "1"))
        # A row with an empty cell may be a note, whose words are no items.
        sheets.append(sheet._replace(rows=[row if all(row) else UNANSWERED for row in sheet.rows]))
        _check_count(sum(len(sheet.rows) for sheet in sheets))
    triplets, names = numbered(sheets, item_names, numbering)
    _report_left_out(np.concatenate(triplets))
    people: dict[str, int] = {}
    answers = Answers.joined(
        [_answers(sheet, own, people) for sheet, own in zip(sheets, triplets, strict=True)]
    )
    if not answers.size:
        raise InputError(f"There is no answer about three different items in {paths[0]}; check --answers.")
    _check_count(answers.size)
    _report_unused(answers, len(names), numbering != "auto" or sheets[0].first_number is not None)
    return Imported(answers, list(people), names)
