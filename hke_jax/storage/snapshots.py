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
# The tables that a snapshot of any format may have, and where their rows are now.
_TABLES = {"answers": "answers", "screen_answers": "answers", "edits": "edits", "statements": "statements"}


def write_snapshot(database: Database, folder: Path) -> None:
    """Replaces the folder's study, but only if that is an earlier state of this one."""
    path = folder / FILE_NAME
    if path.resolve() == database.path.resolve():
        raise InputError(f"{folder} is the study's own folder; choose another for its snapshot.")
    with replacing(path) as draft:
        if path.exists():
            _check_earlier(path, database)
        with draft.open("wb") as file:
            try:
                with contextlib.closing(
                    sqlite3.connect(_address(draft.resolve(), "nolock"), uri=True)
                ) as copy:
                    copy.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
                    database.back_up(copy)
            except sqlite3.Error as error:
                raise OSError(error) from error
            os.fsync(file.fileno())  # Or a crash could leave an empty file in the last snapshot's place.


def _address(path: PurePath, option: str = "immutable") -> str:
    """For use without locks. `as_uri` makes a network path's server the host, which SQLite rejects."""
    quoted = urllib.parse.quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file:///{quoted.removeprefix('/')}?{option}=1"


def _check_earlier(path: Path, database: Database) -> None:
    try:
        with contextlib.closing(sqlite3.connect(_address(path.resolve()), uri=True)) as copy:
            check_whole(copy, path)
            if copy.execute(_IDENTITY).fetchall() != database.query(_IDENTITY):
                raise InputError(f"{path.parent} holds another study; choose another folder.")
            # Rows are only appended, so the last one stands for all. Its time outlasts any migration.
            held = {name for (name,) in copy.execute("SELECT name FROM sqlite_master")}
            for table, now in ((table, now) for table, now in _TABLES.items() if table in held):
                for row in copy.execute(f"SELECT time FROM {table} ORDER BY id DESC LIMIT 1"):
                    if not database.query(
                        f"SELECT 1 FROM {now} WHERE time = ? ORDER BY id DESC LIMIT 1", row
                    ):
                        raise InputError(
                            f"{path.parent} holds {now} that this study lacks; go on from that copy, or"
                            " choose another folder."
                        )
    except sqlite3.DatabaseError as error:
        raise InputError(f"Cannot read {path} ({error}); move it away, or choose another folder.") from error
