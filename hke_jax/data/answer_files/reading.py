"""Reading answer files, from their paths to the rows that a study stores."""

import functools
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from hke_jax.data.answer_files.choices import read_choices
from hke_jax.data.answer_files.describing import counted, described
from hke_jax.data.answer_files.grids import read_grid
from hke_jax.data.answer_files.layouts import FORMATS
from hke_jax.data.answer_files.numbering import ABSENT, FIRST_NUMBERS, NUMBERINGS, are_usable, numbered
from hke_jax.data.answer_files.overlap import exported_twice
from hke_jax.data.answer_files.sheet import BY_PROGRAM, Sheet, as_cells, check_count, each, is_missing
from hke_jax.data.columns import ANSWER_TITLES, named_titles
from hke_jax.data.table import tidy
from hke_jax.data.tables import TABLE_SUFFIXES
from hke_jax.errors import InputError
from hke_jax.screens.answers import Answers, Triplets, has_three_items

# Each participant's number, by name and by whether it is a program.
People = dict[tuple[str, bool], int]

_SUFFIXES = (".txt", *TABLE_SUFFIXES)

_logger = logging.getLogger("hke_jax")


class ProgramName(str):
    """The name of a participant whose answers are model-labelled."""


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


def _participants(sheet: Sheet, people: People) -> Int[np.ndarray, " rows"]:
    """New ones join `people`."""

    def number(is_program: bool, cell: str) -> int:
        return people.setdefault(("" if is_missing(cell) else tidy(cell), is_program), len(people))

    blank = np.broadcast_to(as_cells([""]), len(sheet.rows))
    cells, sources = (sheet.grid.columns.get(role, blank) for role in ("participant", "source"))
    numbers, by_program = np.zeros(len(cells), int), each(BY_PROGRAM.__contains__, sources, bool)
    for is_program in (False, True):
        rows = by_program == is_program
        numbers[rows] = each(functools.partial(number, is_program), cells[rows], int)
    return numbers


def _answers(sheet: Sheet, triplets: Triplets, people: People) -> Answers:
    """One answer for each usable row, or for each of its votes."""
    answers, usable = (
        Answers.of(triplets, sheet.anchored, _participants(sheet, people)),
        are_usable(triplets),
    )
    if sheet.votes is None:
        return answers.take(usable)
    votes = sheet.votes * usable[:, None]
    check_count(votes.sum())
    _logger.warning(
        "Each of the %s in %s counts as one answer.",
        counted(int(votes.sum()), "vote"),
        sheet.grid.reading.path,
    )
    rows, opposed = np.divmod(np.repeat(np.arange(votes.size), votes.ravel()), 2)
    answers = answers.take(rows)
    return answers._replace(
        triplets=np.where(opposed[:, None], answers.triplets[:, [0, 2, 1]], answers.triplets)
    )


def _report_left_out(sheets: Sequence[Sheet], triplets: Triplets) -> None:
    unanswered = np.any(triplets == ABSENT, axis=1)
    strays = [sheet.grid.place(row) for sheet in sheets for row in sheet.not_offered]
    counts = {
        "with an item twice, as in attention checks": int(np.sum(~unanswered & ~has_three_items(triplets))),
        "with no answer": int(unanswered.sum()) - len(strays),
        f"whose choice was not offered (first: {''.join(strays[:1])})": len(strays),
    }
    if reasons := [f"{counted(count, 'row')} {reason}" for reason, count in counts.items() if count]:
        _logger.warning("Left out: %s.", "; ".join(reasons))


def _counted_once(sheets: Sequence[Sheet], parts: list[Answers]) -> Answers:
    for part, other, is_new in list(exported_twice(parts)):
        _logger.warning(
            "%s repeats %s of %s, which count once; if other people gave them, add a column 'participant'.",
            sheets[part].grid.reading.path,
            counted(int(np.sum(~is_new)), "answer"),
            sheets[other].grid.reading.path,
        )
        parts[part] = parts[part].take(is_new)
    return Answers.joined(parts)


def _report_unused(answers: Answers, count: int, is_declared: bool) -> None:
    used = np.bincount(answers.triplets.ravel(), minlength=count) > 0
    if not is_declared and not used[0] and used[1:].all():
        _logger.warning("Only item 0 is in no answer; if the numbers start at 1, give --numbering=1.")
    elif not used.all():
        _logger.warning("No answer names %s of the %s.", f"{np.sum(~used):,}", counted(count, "item"))


def read_answers(
    paths: Sequence[Path],
    item_names: Sequence[str] | None = None,
    answer_format: str = "auto",
    numbering: str = "auto",
    columns: str = "",
    keys: Sequence[str] = (),
    say: Callable[[str], object] = _logger.info,
) -> Imported:
    """The answers in these files, or folders of files, in their order.

    Without `item_names`, the items are the numbers up to the largest, or the files' names in sorted order.
    `columns` names roles, as in "a=left,b=middle"; `keys` are the words for the options, in their order.
    `say` is told how the files were read.
    """
    for flag, value, choices in (
        ("answer_format", answer_format, FORMATS),
        ("numbering", numbering, NUMBERINGS),
    ):
        if value not in choices:
            raise InputError(f"--{flag} must be one of {', '.join(choices)}, not {value!r}.")
    sheets: list[Sheet] = []
    for file in (file for path in paths for file in _files(path)):
        grid = read_grid(file, answer_format, named_titles(columns, ANSWER_TITLES))
        sheets.append(read_choices(grid, FIRST_NUMBERS.get(numbering, 0), keys))
        # A row with an empty cell may be a note, whose words are no items.
        sheets[-1].rows[(sheets[-1].rows == "").any(axis=1)] = ""
        check_count(sum(len(sheet.rows) for sheet in sheets))
    triplets, names = numbered(sheets, item_names, numbering)
    for line in described(sheets, triplets, names):
        say(line)
    _report_left_out(sheets, np.concatenate(triplets))
    people: People = {}
    parts = [_answers(sheet, rows, people) for sheet, rows in zip(sheets, triplets, strict=True)]
    answers = _counted_once(sheets, parts)
    if not answers.size:
        raise InputError(f"There is no answer about three different items in {paths[0]}; check --answers.")
    check_count(answers.size)
    _report_unused(
        answers, len(names), numbering != "auto" or sheets[0].grid.reading.first_number is not None
    )
    return Imported(
        answers, [ProgramName(name) if is_program else name for name, is_program in people], names
    )
