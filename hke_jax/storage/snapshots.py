"""Copies of a study on another disk, such as a cloud drive, on which SQLite itself cannot be trusted."""

import contextlib
import os
import sqlite3
import urllib.parse
from pathlib import Path, PurePath

from hke_jax.data.writing import replacing
from hke_jax.errors import InputError
from hke_jax.storage.database import FILE_NAME, Database, check_whole

_IDENTITY = "SELECT value FROM settings WHERE key = 'identity'"


def write_snapshot(database: Database, folder: Path) -> None:
    """Replaces the folder's study, but only if that is an earlier state of this one."""
    path = folder / FILE_NAME
    if path.resolve() == database.path.resolve():
        raise InputError(f"{folder} is the study's own folder; choose another for its snapshot.")
    with replacing(path) as draft:
        if path.exists():
            _check_earlier(path, database)
        draft.write_bytes(database.as_bytes())


def _address(path: PurePath) -> str:
    """For reading without locks. `as_uri` makes a network path's server the host, which SQLite rejects."""
    quoted = urllib.parse.quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file:///{quoted.removeprefix('/')}?immutable=1"


def _check_earlier(path: Path, database: Database) -> None:
    try:
        with contextlib.closing(sqlite3.connect(_address(path.resolve()), uri=True)) as copy:
            check_whole(copy, path)
            if copy.execute(_IDENTITY).fetchall() != database.query(_IDENTITY):
                raise InputError(f"{path.parent} holds another study; choose another folder.")
            # Rows are only appended, and carry their time, so the last one stands for all. Names can change.
            held = {name for (name,) in copy.execute("SELECT name FROM sqlite_master")}
            for table in sorted(held & {"answers", "edits", "screen_answers", "statements"}):
                for row in copy.execute(f"SELECT id, time FROM {table} ORDER BY id DESC LIMIT 1"):
                    if database.query(f"SELECT id, time FROM {table} WHERE id = ?", row[:1]) != [row]:
                        raise InputError(
                            f"{path.parent} holds {table.replace('_', ' ')} that this study lacks;"
                            " go on from that copy, or choose another folder."
                        )
    except sqlite3.DatabaseError as error:
        raise InputError(f"Cannot read {path} ({error}); move it away, or choose another folder.") from error
