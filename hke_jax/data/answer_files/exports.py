"""The exports of NEXT and jsPsych, in which not every record is an answer."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hke_jax.data.answer_files.sheet import (
    UNANSWERED,
    Sheet,
    Three,
    is_missing,
    nearer_second,
    position_among,
    refusal,
    whole_number,
)
from hke_jax.data.files import kind_of
from hke_jax.errors import InputError

_QUESTION_CATEGORIES = ("random", "validation", "check")


def read_json(path: Path, text: str) -> Sheet:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}); export it again.") from error
    if isinstance(content, dict) and isinstance(people := content.get("participant_responses"), dict):
        return _next_sheet(path, people)
    if isinstance(content, list) and all(isinstance(trial, dict) for trial in content):
        return _jspsych_trials(path, content)
    raise InputError(f"{path} is neither NEXT's participant_responses nor jsPsych's trials; save it as CSV.")


def _cell(value: Any) -> str:
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)


def _next_sheet(path: Path, people: dict[str, Any]) -> Sheet:
    rows: list[Three] = []
    participants = []
    for person, queries in people.items():
        try:
            for query in queries:
                rows.append(_next_answer(query))
                participants.append(person)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"Query {len(rows) + 1} of {path} needs center, left and right in its target_indices, and one"
                " of the last two as its index_winner; give the export of a triplet experiment."
            ) from error
    return Sheet(path, True, range(1, len(rows) + 1), rows, participants, first_number=0, unit="Query")


def _next_answer(query: Any) -> Three:
    if is_missing(winner := _cell(query.get("index_winner"))):
        return UNANSWERED
    shown = {target["label"].strip().lower(): _cell(target["index"]) for target in query["target_indices"]}
    options = shown["left"], shown["right"]
    if (nearer := position_among(options, winner)) is None:
        raise KeyError(winner)
    return nearer_second(shown["center"], options, nearer)


def _jspsych_trials(path: Path, trials: list[dict[str, Any]]) -> Sheet:
    def column(key: str) -> list[str]:
        return [_cell(trial.get(key)) for trial in trials]

    participants = next(filter(any, map(column, ("participant", "worker_id", "subject", "subject_id"))), None)
    sheet = Sheet(path, True, range(1, len(trials) + 1), [], participants, unit="Trial")
    cells = list(zip(column("stimulus"), column("choices"), column("response"), strict=True))
    return jspsych_sheet(sheet, cells, column("trial_category"))


def _two_options(cell: str) -> list[str] | None:
    try:
        options = json.loads(cell)
    except (ValueError, RecursionError):
        return None
    return list(map(_cell, options)) if isinstance(options, list) and len(options) == 2 else None


def jspsych_sheet(sheet: Sheet, trials: Sequence[Sequence[str]], categories: Sequence[str] | None) -> Sheet:
    """The questions among trials of `stimulus, choices, response`.

    Their category marks them. In a file without those marks, they are the trials that offer two media files.
    """
    marked = [category.lower() in _QUESTION_CATEGORIES for category in categories or ()]
    by_mark, answers = any(marked), {}
    for row, (stimulus, choices, response) in enumerate(trials):
        options = _two_options(choices)
        if not (marked[row] if by_mark else options and all(map(kind_of, options))):
            continue
        if is_missing(response):
            answers[row] = UNANSWERED
            continue
        if options is None:
            raise refusal(
                sheet.place(row), choices, 'but choices are a JSON list of two, as in ["a.png","b.png"]'
            )
        nearer = (
            whole_number(response) if whole_number(response) in (0, 1) else position_among(options, response)
        )
        if nearer is None:
            raise refusal(
                sheet.place(row), response, "but a response is the nearer choice's position, 0 or 1"
            )
        answers[row] = nearer_second(stimulus, options, nearer)
    return sheet._replace(
        places=[sheet.places[row] for row in answers],
        rows=list(answers.values()),
        participants=sheet.participants and [sheet.participants[row] for row in answers],
    )
