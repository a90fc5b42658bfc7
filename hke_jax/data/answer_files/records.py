"""JSON as a table: a list of objects, as Salmon and jsPsych write, or NEXT's queries by participant."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hke_jax.data.answer_files.layouts import Header, no_header
from hke_jax.data.answer_files.sheet import Grid, as_cells, is_missing
from hke_jax.data.columns import Titles
from hke_jax.data.tables import read_text
from hke_jax.errors import InputError

Record = dict[str, Any]

_SIDES = ("center", "left", "right")
# The key of a query's answer, and that of its targets' numbers: in NEXT's early exports, and in today's.
_NEXT_KEYS = {"index_winner": "index", "target_winner": "target_id"}


def as_word(value: Any) -> str:
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)


def read_grid(path: Path, named: Titles) -> Grid:
    try:
        content = json.loads(read_text(path))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}); export it again.") from error
    if isinstance(content, dict) and isinstance(people := content.get("participant_responses"), dict):
        records, unit, first_number = list(_next_records(path, people)), "Query", 0
    elif isinstance(content, list) and all(isinstance(record, dict) for record in content):
        records, unit, first_number = content, "Trial", None
    else:
        raise InputError(
            f"{path} is neither a list of objects nor NEXT's participant_responses; save it as CSV."
        )
    if not records:
        raise InputError(f"{path} is empty; check the path.")
    keys = list(dict.fromkeys(key for record in records for key in record))
    if (header := Header.of(keys, named)) is None:
        raise no_header(path, keys, named)
    reading = header.reading(path, "auto", named)
    columns = {
        role: as_cells([as_word(record.get(key)) for record in records])
        for role, key in reading.titles.items()
    }
    reading = reading._replace(unit=unit, first_number=reading.first_number or first_number)
    return Grid(reading, np.arange(1, len(records) + 1), columns)


def _next_records(path: Path, people: dict[str, Any]) -> Iterator[Record]:
    count = 0
    for person, queries in people.items():
        try:
            for query in queries:
                others = {key: query[key] for key in query if key not in (*_NEXT_KEYS, "target_indices")}
                yield (
                    others
                    | dict.fromkeys((*_SIDES, "winner"))
                    | _next_answer(query)
                    | {"participant": person}
                )
                count += 1
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"Query {count + 1} of {path} needs center, left and right in its target_indices, each with a"
                " target_id or an index; give the export of a triplet experiment."
            ) from error


def _next_answer(query: Record) -> Record:
    for winner_key, number_key in _NEXT_KEYS.items():
        if not is_missing(winner := as_word(query.get(winner_key))):
            targets = {target["label"].strip().lower(): target for target in query["target_indices"]}
            answer = {side: as_word(targets[side][number_key]) for side in _SIDES} | {"winner": winner}
            if number_key == "target_id" and "primary_description" in targets["center"]:
                names = {answer[side]: targets[side]["primary_description"] for side in _SIDES}
                answer |= {f"{side} description": names.get(number, "") for side, number in answer.items()}
            return answer
    return {}
