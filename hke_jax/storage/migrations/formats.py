"""The formats of a study's file. Each is the one before it and a script, so a new file migrates from none."""

import importlib.resources
import sqlite3
from collections.abc import Iterator

from hke_jax.storage.migrations.old_edits import convert_edits

_SCRIPTS = ("format_1.sql", "format_2.sql", "format_3.sql", "format_4.sql", "format_5.sql")
# What SQL cannot do, after the script of that format.
_CONVERSIONS = {3: convert_edits}
FORMAT = len(_SCRIPTS)
# A setting that only a migrated study has: the format in which it began.
_FIRST_FORMAT = "first_format"


def migrate(connection: sqlite3.Connection) -> None:
    """Brings the file to `FORMAT` inside the caller's transaction, so that a kill leaves it as it was."""
    # Read under the transaction's lock: another process may have been quicker.
    [(version,)] = connection.execute("PRAGMA user_version")
    if 0 < version < FORMAT:
        connection.execute("INSERT OR IGNORE INTO settings VALUES (?, ?)", [_FIRST_FORMAT, str(version)])
    for reached, script in enumerate(_SCRIPTS[version:], start=version + 1):
        for statement in _statements(script):
            connection.execute(statement)
        if reached in _CONVERSIONS:
            _CONVERSIONS[reached](connection)
        connection.execute(f"PRAGMA user_version = {reached}")


def _statements(script: str) -> Iterator[str]:
    """One by one, since `executescript` would commit the transaction."""
    statement = ""
    for line in importlib.resources.files(__package__).joinpath(script).read_text().splitlines(True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
