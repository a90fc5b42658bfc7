"""Results kept by the content that they were computed from. Losing them costs only time."""

import contextlib
import json
import logging
import os
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import platformdirs

_SCHEMA = """CREATE TABLE IF NOT EXISTS results
    (recipe TEXT, digest TEXT, data BLOB NOT NULL, PRIMARY KEY (recipe, digest))"""


def user_cache_folder() -> Path:
    """Shared by all of a user's studies."""
    if chosen := os.environ.get("HKE_CACHE_DIR"):
        return Path(chosen).expanduser()
    return platformdirs.user_cache_path("hke_jax", appauthor=False)


class Cache:
    """Bytes by recipe and digest, in an SQLite file that threads and processes may share."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "cache.sqlite"
        self._warned = False

    def get(self, recipe: str, digests: Iterable[str]) -> dict[str, bytes]:
        query = """SELECT digest, data FROM results
            WHERE recipe = ? AND digest IN (SELECT value FROM json_each(?))"""
        return dict(self._execute(query, [(recipe, json.dumps(list(digests)))], only_reads=True))

    def put(self, recipe: str, results: Mapping[str, bytes]) -> None:
        if results:
            rows = [(recipe, digest, data) for digest, data in sorted(results.items())]
            self._execute("REPLACE INTO results VALUES (?, ?, ?)", rows)

    def _execute(self, statement: str, rows: Iterable[Sequence[Any]], only_reads: bool = False) -> list[Any]:
        """A cache that is damaged or cannot be written acts as an empty one."""
        try:
            if only_reads and not self._path.exists():
                return []
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.closing(sqlite3.connect(self._path, timeout=60)) as connection, connection:
                connection.execute(_SCHEMA)
                return [result for row in rows for result in connection.execute(statement, row)]
        except (OSError, sqlite3.DatabaseError) as error:
            if not self._warned:
                logging.getLogger("hke_jax").warning(
                    "Going on without the cache %s (%s); delete it, or make it writable.", self._path, error
                )
            self._warned = True
            return []
