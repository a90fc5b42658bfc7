"""Tables of answers. A header says what the columns mean, or else the user does."""

import collections
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hke_jax.data.answer_files import exports
from hke_jax.data.answer_files.sheet import (
    UNANSWERED,
    Sheet,
    Three,
    is_missing,
    is_numeral,
    nearer_second,
    odd_last,
    position_among,
    refusal,
    whole_number,
)
from hke_jax.data.tables import numbered_rows, read_text
from hke_jax.errors import InputError

HEADERLESS_FORMATS = ("odd_last", "odd_first", "odd_position", "anchored", "things")
FORMATS = ("auto", *HEADERLESS_FORMATS, "salmon", "next", "jspsych", "triplettools")
MAX_ANSWERS = 5_000_000

_SEPARATORS = "\t;,| "
_HEADER_WITHIN = 30
# The titles that may head each column, the best first, in lower case and without spaces or punctuation.
_TITLES = {
    "anchor": "anchor head center centre reference target query",
    "near": "near winner positive nearer closer answer chosen choice",
    "far": "far loser negative farther further",
    "left": "left option1",
    "right": "right option2",
    "a": "a item1 object1 first pos1 p1",
    "b": "b item2 object2 second pos2 p2",
    "c": "c item3 object3 third",
    "odd": "odd oddoneout odditem oddone oddball",
    "position": "oddposition position",
    "stimulus": "stimulus",
    "choices": "choices",
    "response": "response",
    "category": "trialcategory",
    "participant": "participant participantid puid workerid worker subject subjectid person rater annotator"
    " session",
    "ref1": "ref1 reference1",
    "ref2": "ref2 reference2",
    "n_select": "nselect",
    "votes_near": "votesnear",
    "votes_far": "votesfar",
}
# The first layout whose columns are all there is the file's.
_LAYOUTS = {
    "anchored": ("anchor", "near", "far"),
    "nearer": ("anchor", "left", "right", "near"),
    "odd_among": ("a", "b", "c", "odd"),
    "odd_position": ("a", "b", "c", "position"),
    "odd": ("a", "b", "odd"),
    "ranked": ("anchor", "ref1", "ref2", "n_select"),
    "jspsych": ("stimulus", "choices", "response"),
}
# Beside their item numbers, Salmon and tripletTools name the anchor, both options, and the nearer one.
_NAME_COLUMNS = (
    ("headfilename", "leftfilename", "rightfilename", "winnerfilename"),
    ("center", "left", "right", "answer"),
)

Rows = list[tuple[int, list[str]]]


class _Header(NamedTuple):
    titles: list[str]
    columns: dict[str, int]
    layout: str | None

    @classmethod
    def of(cls, row: Sequence[str]) -> "_Header":
        titles = [re.sub(r"[\W_]", "", cell).lower() for cell in row]
        columns = {
            role: titles.index(word)
            for role, words in _TITLES.items()
            for word in reversed(words.split())
            if word in titles
        }
        return cls(
            titles, columns, next((name for name in _LAYOUTS if {*_LAYOUTS[name]} <= {*columns}), None)
        )

    @property
    def formats(self) -> list[str]:
        """The declarations that this header does not contradict."""
        if self.layout == "odd":
            rank = sum(self.columns["odd"] > self.columns[role] for role in "ab")
            return [["odd_first"], [], ["odd_last", "things"]][rank]
        if self.layout in ("anchored", "nearer", "ranked"):
            return ["anchored", "salmon", "next", "triplettools"]
        return ["jspsych"] if self.layout == "jspsych" else ["odd_position"]


def read_sheet(path: Path, answer_format: str, first_number: int) -> Sheet:
    """`first_number` is also that of the first position, where a column gives the odd item's."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".zip", ".xlsx", ".xls", ".ods", ".npy", ".npz", ".mat"):
        remedy = "unzip it" if suffix == ".zip" else "save the answers as CSV"
        raise InputError(f"Cannot read answers from the {suffix} file {path}; {remedy}.")
    text = read_text(path)
    if text.count("\n") > MAX_ANSWERS and suffix != ".json":
        raise InputError(f"{path} has more than {MAX_ANSWERS:,} lines; give a part of it.")
    if suffix == ".json":
        return exports.read_json(path, text)
    top = "\n".join(text.split("\n", 4 * _HEADER_WITHIN)[: 4 * _HEADER_WITHIN])
    tops = {
        separator: list(itertools.islice(numbered_rows(path, top, separator, strict=False), _HEADER_WITHIN))
        for separator in _SEPARATORS
    }
    if not tops[","]:
        raise InputError(f"{path} is empty; check the path.")
    for separator, rows in tops.items():
        for line, row in rows:
            # Split at spaces, a title in prose may well hold a layout's words.
            if (header := _Header.of(row)).layout and (separator != " " or len(rows[-1][1]) >= len(row) - 1):
                if answer_format not in ("auto", *header.formats):
                    raise InputError(
                        f"The header of {path} contradicts --answer_format={answer_format}; leave it out."
                    )
                body = _body(path, numbered_rows(path, text, separator), line, row)
                return _headed(path, header, body, answer_format, first_number)
    if answer_format not in HEADERLESS_FORMATS:
        raise InputError(
            f"{path} has no header that says what its columns mean; add one such as a,b,odd or"
            f" anchor,near,far, or give --answer_format, one of {', '.join(HEADERLESS_FORMATS)}."
        )
    separator = max(tops, key=lambda each: _splitting(tops[each], each))
    return _headerless(path, list(numbered_rows(path, text, separator)), answer_format, first_number)


def _splitting(rows: Rows, separator: str) -> tuple[bool, bool, int]:
    """Ranks a separator. Names may hold spaces, so spaces are the last resort."""
    split = sum(sum(map(bool, row)) >= 3 for _, row in rows)
    return 2 * split >= len(rows), separator != " ", split


def _body(path: Path, rows: Iterator[tuple[int, list[str]]], header_line: int, header: list[str]) -> Rows:
    """The rows below the header, each as wide as it. Files that were joined repeat their header."""
    body = []
    for line, row in rows:
        if line <= header_line or row == header:
            continue
        if any(row[len(header) :]):
            raise InputError(
                f"Line {line} of {path} has more cells than the header; "
                "put quotes around a cell that contains the separator."
            )
        body.append((line, row + [""] * (len(header) - len(row))))
    return body


def _headed(path: Path, header: _Header, body: Rows, answer_format: str, first_number: int) -> Sheet:
    def column(role: str) -> list[str] | None:
        return [row[header.columns[role]] for _, row in body] if role in header.columns else None

    def cells(positions: Sequence[int]) -> list[tuple[str, ...]]:
        return list(zip(*([row[position] for _, row in body] for position in positions), strict=True))

    assert header.layout is not None
    for title in (header.titles[header.columns[role]] for role in _LAYOUTS[header.layout]):
        if header.titles.count(title) > 1:
            raise InputError(f"{path} has two columns headed '{title}'; rename one.")
    own = cells([header.columns[role] for role in _LAYOUTS[header.layout]])
    anchored = header.layout in ("anchored", "nearer", "ranked", "jspsych")
    sheet = Sheet(path, anchored, [line for line, _ in body], [], column("participant"))
    if header.layout == "jspsych":
        return exports.jspsych_sheet(sheet, own, column("category"))
    if header.layout == "ranked":
        stem = header.titles[header.columns["ref1"]][:-1]
        titles = itertools.takewhile(header.titles.__contains__, (f"{stem}{n}" for n in itertools.count(1)))
        return _ranked(sheet, own, cells(list(map(header.titles.index, titles))))
    if header.layout == "nearer":
        return sheet._replace(rows=_by_nearer_item(sheet, own))
    if header.layout == "odd_position" or answer_format == "odd_position":
        return sheet._replace(rows=_by_odd_position(sheet, own, first_number))
    if header.layout == "odd_among":
        return sheet._replace(rows=_by_odd_item(sheet, own))
    sheet = sheet._replace(rows=[(a, b, c) for a, b, c in own])
    for titles in _NAME_COLUMNS:
        if anchored and {"head", *titles} <= {*header.titles}:
            sheet = sheet._replace(
                names=_by_nearer_item(sheet, cells(list(map(header.titles.index, titles))))
            )
    if anchored and (near := column("votes_near")) and (far := column("votes_far")):
        votes = [(_count(sheet, row, near[row]), _count(sheet, row, far[row])) for row in range(len(body))]
        sheet = sheet._replace(votes=votes)
    return sheet


def _headerless(path: Path, rows: Rows, answer_format: str, first_number: int) -> Sheet:
    rows = list(itertools.dropwhile(lambda row: sum(map(bool, row[1])) < 3, rows))
    rows = rows[_rows_above_answers(rows) :]
    columns = [
        column for column in itertools.zip_longest(*(row for _, row in rows), fillvalue="") if any(column)
    ]
    sheet = Sheet(path, answer_format == "anchored", [line for line, _ in rows], [])
    if answer_format == "things":
        # THINGS numbers its objects from 0 in its lists of triplets, and from 1 in its repeated questions.
        answer_format, first_number = ("odd_last", 0) if len(columns) == 3 else ("odd_position", 1)
        sheet = sheet._replace(first_number=first_number)
    widths = (4, 5) if answer_format == "odd_position" else (3,)
    if len(columns) not in widths:
        raise InputError(
            f"{path} has {len(columns)} columns, and its format has {' or '.join(map(str, widths))};"
            " add a header such as a,b,odd,participant, or check --answer_format."
        )
    if answer_format == "odd_position":
        shown = list(zip(*columns[:4], strict=True))
        participants = columns[4] if columns[4:] else None
        return sheet._replace(rows=_by_odd_position(sheet, shown, first_number), participants=participants)
    a, b, c = columns[1:] + columns[:1] if answer_format == "odd_first" else columns
    return sheet._replace(rows=list(zip(a, b, c, strict=True)))


def _rows_above_answers(rows: Rows) -> int:
    """Titles and unknown headers: words above numbers, or words that never recur where items often do."""
    numeric = [2 * sum(map(is_numeral, row)) > sum(map(bool, row)) for _, row in rows[:_HEADER_WITHIN]]
    if 2 * sum(numeric) >= len(numeric):
        return numeric.index(True) if numeric else 0
    counts = collections.Counter(cell for _, row in rows for cell in row if cell)
    if counts.total() < 3 * len(counts):
        return 0
    return next((rank for rank, (_, row) in enumerate(rows) if any(counts[cell] > 1 for cell in row)), 0)


def _by_nearer_item(sheet: Sheet, rows: Sequence[Sequence[str]]) -> list[Three]:
    answers = []
    for row, (anchor, *options, chosen) in enumerate(rows):
        nearer = position_among(options, chosen)
        nearer = position_among(("left", "right"), chosen.lower()) if nearer is None else nearer
        if nearer is None and not any(map(is_missing, (*options, chosen))):
            raise refusal(
                sheet.place(row), chosen, "which is neither option; give the nearer item, or left or right"
            )
        answers.append(UNANSWERED if nearer is None else nearer_second(anchor, options, nearer))
    return answers


def _ranked(sheet: Sheet, trials: Sequence[Sequence[str]], references: Sequence[Sequence[str]]) -> Sheet:
    """Each chosen reference is nearer to the query than every reference that stands after it."""
    rows, answers = [], []
    for row, ((query, *_, count), cells) in enumerate(zip(trials, references, strict=True)):
        shown = [cell for cell in cells if not is_missing(cell)]
        if (chosen := whole_number(count)) is None or not 0 < chosen <= len(shown):
            raise refusal(sheet.place(row), count, f"but 1 to {len(shown)} references can be chosen")
        implied = [
            (query, near, far) for rank, near in enumerate(shown[:chosen]) for far in shown[rank + 1 :]
        ]
        answers += implied
        rows += [row] * len(implied)
    return sheet._replace(
        places=[sheet.places[row] for row in rows],
        rows=answers,
        participants=sheet.participants and [sheet.participants[row] for row in rows],
    )


def _by_odd_item(sheet: Sheet, rows: Sequence[Sequence[str]]) -> list[Three]:
    answers = []
    for row, (*shown, chosen) in enumerate(rows):
        odd = position_among(shown, chosen)
        if odd is None and not any(map(is_missing, (*shown, chosen))):
            cause = (
                "which is none of its three items; if that is a position, give --answer_format=odd_position"
            )
            raise refusal(sheet.place(row), chosen, cause)
        answers.append(UNANSWERED if odd is None else odd_last(shown, odd))
    return answers


def _by_odd_position(sheet: Sheet, rows: Sequence[Sequence[str]], first: int) -> list[Three]:
    positions = [whole_number(row[3]) for row in rows]
    # Where the positions show their own origin, it need not be that of the items.
    first = (
        0 if 0 in positions and 3 not in positions else 1 if 3 in positions and 0 not in positions else first
    )
    answers = []
    for row, ((*shown, cell), position) in enumerate(zip(rows, positions, strict=True)):
        if position is not None and first <= position < first + 3:
            answers.append(odd_last(shown, position - first))
        elif is_missing(cell):
            answers.append(UNANSWERED)
        else:
            cause = f"but the odd item's position is {first} to {first + 2}; leave it empty for no answer"
            raise refusal(sheet.place(row), cell, cause)
    return answers


def _count(sheet: Sheet, row: int, cell: str) -> int:
    votes = 0 if is_missing(cell) else whole_number(cell)
    if votes is None or not 0 <= votes <= MAX_ANSWERS:
        raise refusal(sheet.place(row), cell, "which is no number of votes; give a whole number")
    return votes
