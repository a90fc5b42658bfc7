"""Renaming a person, merging two, and taking a merge back. Each is one transaction that loses no row."""

import json
import sqlite3
import time
from typing import Any

from hke_jax.errors import InputError
from hke_jax.storage.database import Database
from hke_jax.storage.names import Merge, Names, is_program, known_people, person_meant
from hke_jax.storage.people import PeopleChanges
from hke_jax.storage.statements import FIRST_DERIVED_ID, read_tree

# Every column that holds a person's name. `trees` goes by first names, which do not change.
_COLUMNS = (
    ("answers", "participant"),
    ("screens", "participant"),
    ("statements", "participant"),
    ("statements", "author"),
    ("links", "participant"),
)
# Where a statement's detail, or a group that it describes, holds identities of nodes.
_IDENTITIES = ("group", "parent", "source", "others", "homes", "hints", "id", "above", "below")

_LISTED = "(SELECT value FROM json_each(?3))"


def known_person(database: Database, name: str) -> str:
    """The present name of someone who exists."""
    if (person := person_meant(database, name)) not in known_people(database):
        raise InputError(f"Nobody is called {name!r}; `hke people` lists the names.")
    return person


def rename(database: Database, name: str, to: str) -> None:
    with database.transaction() as connection:
        if (person := known_person(database, name)) == to:
            return
        if to in known_people(database):
            raise InputError(f"Someone is called {to!r} already; merge the two, or choose another name.")
        changes = PeopleChanges(database)
        is_excluded = person in changes.excluded()
        _move_all(connection, person, to)
        connection.execute(
            "UPDATE people_changes SET person = ? WHERE person = ? AND action IN ('exclude', 'include')",
            [to, person],
        )
        _record(connection, "rename", person, to=to)
        changes.set_excluded(to, is_excluded)


def merge(database: Database, name: str, into: str) -> None:
    """If either was excluded, so is the whole."""
    with database.transaction() as connection:
        if name == into:
            raise InputError(f"{name!r} cannot be merged with themselves; name two people.")
        person, other = known_person(database, name), known_person(database, into)
        if person == other:
            return
        if is_program(database, person) != is_program(database, other):
            raise InputError(
                f"One of {name!r} and {into!r} is a program, whose answers stay apart from people's."
            )
        _renumber(connection, person, max(_last_identity(database, each) for each in (person, other)))
        changes = PeopleChanges(database)
        excluded = [each in changes.excluded() for each in (person, other)]
        rows = _move_all(connection, person, other)
        _record(connection, "merge", person, to=other, rows=rows, excluded=excluded)
        changes.set_excluded(person, False)
        changes.set_excluded(other, any(excluded))


def separate(database: Database, name: str) -> None:
    """Takes back the merge that did away with this name. Later screens stay with the other person."""
    with database.transaction() as connection:
        names = Names(database)
        if (merged := next((each for each in reversed(names.merges) if each.name == name), None)) is None:
            raise InputError(f"Nobody called {name!r} is merged into another; `hke people` lists the merges.")
        if name in known_people(database):
            raise InputError(f"Someone else is called {name!r} now; rename them first.")
        holder, detail = names.holder(merged), _detail(database, merged)
        _move_back(connection, holder, name, detail["rows"])
        _record(connection, "separate", name, merge=merged.change)
        changes, (was_excluded, other_was) = PeopleChanges(database), detail["excluded"]
        changes.set_excluded(name, was_excluded)
        if was_excluded and not other_was:
            changes.set_excluded(holder, False)


def _move_all(connection: sqlite3.Connection, person: str, to: str) -> dict[str, list[int]]:
    update = "UPDATE {0} SET {1} = ? WHERE {1} = ? RETURNING id"
    return {
        f"{table}.{column}": sorted(
            row for (row,) in connection.execute(update.format(table, column), [to, person])
        )
        for table, column in _COLUMNS
    }


def _move_back(connection: sqlite3.Connection, holder: str, person: str, rows: dict[str, list[int]]) -> None:
    """A later row goes with the one that it answers or takes back, or it would lose its effect."""

    def move(table: str, column: str, condition: str, listed: list[int]) -> None:
        connection.execute(
            f"UPDATE {table} SET {column} = ?1 WHERE {column} = ?2 AND {condition} IN {_LISTED}",
            [person, holder, json.dumps(listed)],
        )

    def ids_of_person(table: str) -> list[int]:
        return [
            row for (row,) in connection.execute(f"SELECT id FROM {table} WHERE participant = ?", [person])
        ]

    for table, column in _COLUMNS:
        move(table, column, "id", rows[f"{table}.{column}"])
    move("answers", "participant", "screen", ids_of_person("screens"))
    move("answers", "participant", "undoes", ids_of_person("answers"))
    for _ in ("a release or a reaffirmation", "and its withdrawal"):
        move("statements", "participant", "json_extract(detail, '$.statement')", ids_of_person("statements"))


def _last_identity(database: Database, person: str) -> int:
    [(stated,)] = database.query(
        "SELECT coalesce(max(json_extract(value, '$.id')), 0)"
        " FROM statements, json_each(detail, '$.groups') WHERE participant = ?"
        " AND json_extract(value, '$.id') < ?",
        [person, FIRST_DERIVED_ID],
    )
    shown = read_tree(database, Names(database).first(person))
    return int(max(stated, shown.last_id if shown else 0))


def _renumber(connection: sqlite3.Connection, person: str, offset: int) -> None:
    """Each tree numbers its nodes from 1, so two trees' statements would mistake each other's groups."""

    def shifted(value: Any) -> Any:
        if isinstance(value, dict):
            return value | {key: shifted(value[key]) for key in (*_IDENTITIES, "groups") if key in value}
        if isinstance(value, list):
            return list(map(shifted, value))
        return value + offset if 0 < value < FIRST_DERIVED_ID else value

    rows = connection.execute("SELECT id, detail FROM statements WHERE participant = ?", [person]).fetchall()
    connection.executemany(
        "UPDATE statements SET detail = json(?) WHERE id = ?",
        [(json.dumps(shifted(json.loads(detail))), row) for row, detail in rows],
    )


def _detail(database: Database, merged: Merge) -> dict[str, Any]:
    return dict(
        json.loads(database.query("SELECT detail FROM people_changes WHERE id = ?", [merged.change])[0][0])
    )


def _record(connection: sqlite3.Connection, action: str, person: str, **detail: Any) -> None:
    connection.execute(
        "INSERT INTO people_changes (action, person, detail, time) VALUES (?, ?, json(?), ?)",
        [action, person, json.dumps(detail), time.time()],
    )
