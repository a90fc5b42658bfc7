"""From each layout's way to give a choice, to rows in the order of the answer."""

import itertools
import json
import logging
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.data.answer_files.layouts import NAME_ROLES
from hke_jax.data.answer_files.sheet import (
    BY_PROGRAM,
    MAX_ANSWERS,
    Cells,
    Grid,
    Sheet,
    are_missing,
    as_cells,
    check_count,
    each,
    is_missing,
    whole_number,
)
from hke_jax.data.columns import listed
from hke_jax.data.files import kind_of
from hke_jax.data.table import as_word, tidy
from hke_jax.data.writing import as_written
from hke_jax.errors import InputError
from hke_jax.screens.answers import in_answer_order

# Each row's chosen option, from 0.
Choices = Int[np.ndarray, " rows"]

_UNANSWERED, _NOT_OFFERED = -1, -2
# More choices than this that were not offered show that the columns mean something else.
_FEW_ROWS, _FEW_SHARE = 2, 0.1
_QUESTION_CATEGORIES = ("random", "validation", "check")
_NEITHER = (
    "which is neither option; give the nearer item, or left or right. For other words, such as keys, list"
    " them in the options' order, as in --keys=f,j"
)
_NONE_OF_THREE = (
    "which is none of its three items; if that is a position, give --answer_format=odd_position. For other"
    " words, such as keys, list them in the items' order, as in --keys=f,g,h"
)


def read_choices(grid: Grid, first_number: int, keys: Sequence[str]) -> Sheet:
    """`first_number` is also that of the first position. `keys` are the words for each position."""
    layout = grid.reading.layout
    if not BY_PROGRAM & {*grid.columns.get("source", ())}:
        grid = _ignoring(grid, "source")
    readers = {"odd": _odd, "anchored": _anchored, "ranked": _ranked, "study": _study}
    if keys and layout in readers:
        raise InputError(
            f"No column of {grid.reading.path} chooses among others; check --columns and --keys."
        )
    if layout in readers:
        return readers[layout](grid)
    if layout == "jspsych":
        return _jspsych(grid, keys)
    anchored = layout in ("nearer", "nearer_position")
    roles = ("anchor", "left", "right") if anchored else ("a", "b", "c")
    shown = grid.cells(*roles)
    options = shown[:, anchored:]
    chosen = next(grid.columns[role] for role in ("near", "odd", "position") if role in grid.columns)
    cause = _NEITHER if anchored else _NONE_OF_THREE
    if keys:
        choices, cause = _by_key(chosen, keys, options.shape[1]), f"which is none of the keys {listed(keys)}"
    elif layout in ("odd_position", "nearer_position"):
        choices = _by_position(grid, chosen, options.shape[1], grid.reading.first_number or first_number)
    else:
        choices = _by_item(options, chosen)
        # A choice may also name its column, unless an item has that name too.
        for words in (roles[anchored:], [grid.reading.titles[role] for role in roles[anchored:]]):
            if (unread := choices == _NOT_OFFERED).any() and not {*words} & {*options.flat}:
                choices[unread] = _by_key(chosen[unread], words, len(words))
    return _with_names(_sheet(grid, anchored, shown, choices, chosen, cause))


def _ordered(shown: Cells, choices: Choices, anchored: bool) -> Cells:
    rows = in_answer_order(shown, np.maximum(choices, 0) + anchored, anchored)
    rows[choices < 0] = ""
    return rows


def _sheet(grid: Grid, anchored: bool, shown: Cells, choices: Choices, chosen: Cells, cause: str) -> Sheet:
    """A few choices that were not offered are slips of the tool, and many are refused with `cause`."""
    strays, answered = np.flatnonzero(choices == _NOT_OFFERED), np.sum(choices != _UNANSWERED)
    if len(strays) > min(max(_FEW_ROWS, _FEW_SHARE * answered), answered // 3):
        share = f". That holds for {len(strays):,} of its {answered:,} answers" * (len(strays) > 1)
        raise grid.refusal(strays[0], chosen[strays[0]], cause + share)
    return Sheet(grid, anchored, _ordered(shown, choices, anchored), strays)


def _spelling(cell: str) -> str | int:
    return tidy(cell) if (number := whole_number(cell)) is None else number


def _by_item(options: Cells, chosen: Cells) -> Choices:
    """The first option that is the item chosen, however each is spelt."""
    is_alike = each(_spelling, options) == each(_spelling, chosen)[:, None]
    likeness = is_alike.astype(np.int8) + (options == chosen[:, None])
    is_blank = are_missing(chosen) | are_missing(options).any(axis=1)
    return np.select([is_alike.any(axis=1), is_blank], [likeness.argmax(axis=1), _UNANSWERED], _NOT_OFFERED)


def _by_key(chosen: Cells, keys: Sequence[str], count: int) -> Choices:
    def plain(word: str) -> str | int:
        # PsychoPy writes a list, as in ['left'].
        return _spelling(word.removeprefix("['").removesuffix("']").strip().casefold())

    positions = {plain(key): position for position, key in enumerate(keys)}
    if len(keys) != count or len(positions) != count:
        raise InputError(f"There are {count} options to choose from; give {count} different --keys.")
    absent = np.where(are_missing(chosen) | (chosen == "[]"), _UNANSWERED, _NOT_OFFERED)
    found = each(lambda cell: positions.get(plain(cell), _NOT_OFFERED), chosen, int)
    return np.where(found >= 0, found, absent)


def _by_position(grid: Grid, chosen: Cells, count: int, first: int) -> Choices:
    numbers = {word: whole_number(word) for word in dict.fromkeys(chosen)}
    # Where the positions show their own origin, it need not be that of the items.
    if (0 in numbers.values()) != (count in numbers.values()):
        first = int(count in numbers.values())
    choices = {word: number - first for word, number in numbers.items() if number is not None}
    for word in numbers:
        if not is_missing(word) and choices.get(word) not in range(count):
            cause = (
                f"but a position is {first} to {first + count - 1}; leave it empty for no answer, or list the"
                " word for each position as --keys"
            )
            raise grid.refusal(int(np.argmax(chosen == word)), word, cause)
    return each(lambda word: choices.get(word, _UNANSWERED), chosen, int)


def _odd(grid: Grid) -> Sheet:
    rows = grid.cells("a", "b", "odd")
    repeats = np.flatnonzero((rows[:, :2] == rows[:, 2:]).any(axis=1) & ~are_missing(rows[:, 2]))
    if grid.reading.ignored and 2 * len(repeats) > max(np.sum(~are_missing(rows[:, 2])), 2):
        raise InputError(
            f"In most rows of {grid.reading.path} the odd item is one of the other two, so a third item's"
            f" column is missing; give --columns=c=TITLE, with one of {listed(grid.reading.ignored)}."
        )
    return Sheet(grid, False, rows)


def _anchored(grid: Grid) -> Sheet:
    rows = grid.cells("anchor", "near", "far")
    near = far = np.full(len(rows), _UNANSWERED)
    if {"left", "right"} <= grid.columns.keys():
        near, far = (_by_item(grid.cells("left", "right"), rows[:, side]) for side in (1, 2))
    # Columns with these titles are the options only if they mostly agree: they may hold names, or keys.
    if 2 * np.sum((near >= 0) | (far >= 0)) > np.sum(near != _UNANSWERED):
        choices = np.where((near == _NOT_OFFERED) | (far == _NOT_OFFERED), _NOT_OFFERED, 0)
    else:
        grid, choices = _ignoring(grid, "left", "right"), np.zeros(len(rows), int)
    chosen = np.where(near == _NOT_OFFERED, rows[:, 1], rows[:, 2])
    if not (has_votes := {"votes_near", "votes_far"} <= grid.columns.keys()):
        grid = _ignoring(grid, "votes_near", "votes_far")
    sheet = _sheet(grid, True, rows, choices, chosen, "which is neither option; check --columns")
    votes = np.stack([_counts(grid, "votes_near"), _counts(grid, "votes_far")], axis=1) if has_votes else None
    return _with_names(sheet._replace(votes=votes))


def _study(grid: Grid) -> Sheet:
    """A study's own answers.csv: the rows that pick one of three items."""
    kinds, marked, excluded = grid.cells("kind", "marked", "excluded").T
    is_pick = np.isin(kinds, ["odd_one_out", "anchored", "triplet"]) & np.isin(marked, ["1", "2", "3"])
    for count, reason in (
        (np.sum(~is_pick), "no pick among three items, such as checks and skips"),
        (np.sum(is_pick & (excluded == "yes")), "the answers of excluded people"),
    ):
        if count:
            logging.getLogger("hke_jax").warning(
                "Left out %s of the rows of %s, which are %s.", f"{count:,}", grid.reading.path, reason
            )
    grid = grid.take(is_pick & (excluded != "yes"))
    grid = grid._replace(columns={role: each(as_written, cells) for role, cells in grid.columns.items()})
    numbers = [cell.split() for cell in grid.columns["numbers"]]
    anchored, picked = grid.columns["kind"] == "anchored", grid.columns["marked"].astype(int) - 1
    for row in np.flatnonzero([len(shown) != 3 for shown in numbers])[:1]:
        raise grid.refusal(row, grid.columns["numbers"][row], "but a triplet has three numbers")
    for row in np.flatnonzero(anchored & (picked == 0))[:1]:
        raise grid.refusal(row, "1", "but the nearer item is at position 2 or 3")
    # The far item of an anchored answer stands last, as an odd one does.
    last = np.where(anchored, 3 - picked, picked)
    rows, names = (
        _ordered(shown, last, False)
        for shown in (as_cells(numbers).reshape(-1, 3), grid.cells("a", "b", "c"))
    )
    return Sheet(grid, anchored, rows, names=names)


def _ignoring(grid: Grid, *roles: str) -> Grid:
    titles = dict(grid.reading.titles)
    ignored = [*grid.reading.ignored, *(titles.pop(role) for role in roles if role in titles)]
    return grid._replace(reading=grid.reading._replace(titles=titles, ignored=ignored))


def _with_names(sheet: Sheet) -> Sheet:
    """Beside their numbers, some tools name the anchor, both options, and the nearer one."""
    if NAME_ROLES[0] not in sheet.grid.columns:
        return sheet
    shown, chosen = sheet.grid.cells(*NAME_ROLES[:3]), sheet.grid.columns["near_name"]
    choices = _by_item(shown[:, 1:], chosen)
    choices[sheet.not_offered] = _NOT_OFFERED
    named = _sheet(sheet.grid, True, shown, choices, chosen, "which is neither option; check the file")
    sheet.rows[named.not_offered] = ""
    return sheet._replace(names=named.rows, not_offered=named.not_offered)


def _counts(grid: Grid, role: str) -> Int[np.ndarray, " rows"]:
    def count(cell: str) -> int:
        number = 0 if is_missing(cell) else whole_number(cell)
        return number if number is not None and 0 <= number <= MAX_ANSWERS else -1

    counts = each(count, grid.columns[role], int)
    for row in np.flatnonzero(counts < 0)[:1]:
        cause = f"but {grid.reading.titles[role]!r} is a count; give a whole number"
        raise grid.refusal(row, grid.columns[role][row], cause)
    return counts


def _ranked(grid: Grid) -> Sheet:
    """Each chosen reference is nearer to the query than every reference that stands after it."""
    roles = list(itertools.takewhile(grid.columns.__contains__, (f"ref{n}" for n in itertools.count(1))))
    if len(roles) < 2:
        raise InputError(f"{grid.reading.path} has one reference; head them all like ref1, ref2 and so on.")
    references, chosen = grid.cells(*roles), _counts(grid, "n_select")
    is_shown = ~are_missing(references)
    if "n_reference" in grid.columns:
        is_shown &= np.arange(len(roles)) < _counts(grid, "n_reference")[:, None]
    for row in np.flatnonzero((chosen > is_shown.sum(axis=1)) & is_shown[:, 0])[:1]:
        raise grid.refusal(row, str(chosen[row]), f"but only {is_shown[row].sum()} references can be chosen")
    is_chosen = np.arange(len(roles)) < chosen[:, None]
    check_count(np.sum(is_chosen * (is_shown.sum(axis=1, keepdims=True) - is_shown.cumsum(axis=1))))
    trials, near = np.nonzero(is_chosen & is_shown)
    pair, far = np.nonzero(is_shown[trials] & (np.arange(len(roles)) > near[:, None]))
    trials, near = trials[pair], near[pair]
    rows = np.stack(
        [grid.columns["anchor"][trials], references[trials, near], references[trials, far]], axis=1
    )
    unanswered = np.setdiff1d(np.arange(len(chosen)), trials)
    rows = np.concatenate([rows, np.full((len(unanswered), 3), "", object)])
    return Sheet(grid.take(np.r_[trials, unanswered]), True, rows)


def _two_options(cell: str) -> list[str]:
    try:
        options = json.loads(cell)
    except (ValueError, RecursionError):
        return []
    return list(map(as_word, options)) if isinstance(options, list) and len(options) == 2 else []


def _are_questions(grid: Grid) -> Bool[np.ndarray, " rows"]:
    """Their category marks them. In a file without those marks, they offer two media files."""
    categories = grid.columns.get("category", as_cells([]))
    if (marked := each(lambda cell: cell.lower() in _QUESTION_CATEGORIES, categories, bool)).any():
        return marked
    return each(
        lambda cell: sum(map(bool, map(kind_of, _two_options(cell)))) == 2, grid.columns["choices"], bool
    )


def _jspsych(grid: Grid, keys: Sequence[str]) -> Sheet:
    grid = grid.take(_are_questions(grid))
    offered, chosen = grid.columns["choices"], grid.columns["response"]
    options = as_cells([_two_options(cell) or ["", ""] for cell in offered]).reshape(-1, 2)
    for row in np.flatnonzero((options == "").all(axis=1) & ~are_missing(chosen))[:1]:
        raise grid.refusal(row, offered[row], 'but choices are a JSON list of two, as in ["a.png","b.png"]')
    choices = _by_key(chosen, keys or ["0", "1"], 2)
    choices = np.where(choices == _NOT_OFFERED, _by_item(options, chosen), choices)
    cause = "but a response is the nearer choice's position, 0 or 1, or one of --keys"
    return _sheet(grid, True, np.column_stack([grid.columns["stimulus"], options]), choices, chosen, cause)
