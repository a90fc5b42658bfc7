"""NEXT's export, which has each participant's queries, as a table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hke_jax.data.answer_files.sheet import is_missing
from hke_jax.data.table import as_word
from hke_jax.errors import InputError

Record = dict[str, Any]

_SIDES = ("center", "left", "right")
# The key of a query's answer, and that of its targets' numbers: in NEXT's early exports, and in today's.
_NEXT_KEYS = {"index_winner": "index", "target_winner": "target_id"}


def next_records(path: Path, people: dict[str, Any]) -> Iterator[Record]:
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
