"""The SQLite file that holds everything a study cannot compute again."""

import contextlib
import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from hke_jax.bars import progress_bar
from hke_jax.data import drafts
from hke_jax.errors import InputError
from hke_jax.storage.migrations.formats import FORMAT, migrate
from hke_jax.storage.shared_folders import Lease, is_shared

FILE_NAME = "study.sqlite"
_PAGE_ROWS = 50_000
_PAGES_AT_ONCE = 4096
# The first with RETURNING.
_LEAST_SQLITE = (3, 35)

# Failures that lie with the file or the disk, and not with a statement.
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "close the other program that has it open",
    # In a folder that cannot be written, it is the journal that cannot be opened.
    sqlite3.SQLITE_CANTOPEN: "make it and its folder writable",
    sqlite3.SQLITE_CORRUPT: "restore it from a copy",
    sqlite3.SQLITE_FULL: "free some space on its disk",
    # A spent quota comes as this, and not as a full disk.
    sqlite3.SQLITE_IOERR: "check its disk, and your quota there",
    sqlite3.SQLITE_READONLY: "make it and its folder writable",
}
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_UNWRITABLE = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


def _connect(path: Path | str) -> sqlite3.Connection:
    if sqlite3.sqlite_version_info < _LEAST_SQLITE:
        raise InputError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and a study needs 3.35 or later; use a Python"
            " that brings its own, such as conda's or uv's."
        )
    connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    # The default rollback journal, unlike a write-ahead log, leaves every commit in the one file.
    connection.executescript("PRAGMA synchronous = EXTRA; PRAGMA foreign_keys = ON;")
    return connection


def _result_code(error: BaseException) -> int:
    """The low byte is the primary result code. Errors of Python's own module have none."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _is_read_only(connection: sqlite3.Connection) -> bool:
    try:
        connection.execute("DELETE FROM settings WHERE 0")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_READONLY
    return False


@contextlib.contextmanager
def _creating(workdir: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot write a study in {workdir} ({cause}); choose another folder.") from error


def check_whole(connection: sqlite3.Connection, path: Path) -> None:
    """SQLite itself reads what is missing from the last page as zeros, and finds other damage only in use."""
    connection.execute("BEGIN")  # No other program writes between the count and the size.
    with connection:
        [(pages,)] = connection.execute("PRAGMA page_count")
        [(page_size,)] = connection.execute("PRAGMA page_size")
        if (missing := pages * page_size - path.stat().st_size) > 0:
            raise sqlite3.DatabaseError(f"it is damaged: its last {missing:,} bytes are missing")
        with progress_bar(desc="Checking the study"):
            verdict = connection.execute("PRAGMA quick_check(1)").fetchall()
        if verdict != [("ok",)]:
            raise sqlite3.DatabaseError("it is damaged: its tables fail SQLite's check")


class Database:
    """One connection that threads share. A transaction is on disk when its block ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._connection = _connect(path)
        self._may_be_read_only = False
        self._lease: Lease | None = None

    @classmethod
    @contextlib.contextmanager
    def create(cls, workdir: Path) -> Iterator[Self]:
        """A new database to fill. It becomes the folder's study only if the block ends well."""
        path = workdir / FILE_NAME
        refusal = InputError(f"{workdir} already holds a study; open it, or choose another folder.")
        if path.exists():
            raise refusal
        with contextlib.ExitStack() as cleanup:
            with _creating(workdir):
                draft_path = drafts.new_draft(workdir, ".sqlite")
                cleanup.callback(drafts.discard, draft_path)
                draft = cleanup.enter_context(contextlib.closing(cls(draft_path)))
            draft.path = path  # Messages name the study's file, since the draft will be gone.
            with draft.transaction() as connection:
                migrate(connection)
            yield draft
            draft.close()
            if path.exists():
                raise refusal
            with _creating(workdir):
                draft_path.rename(path)

    @classmethod
    def open(cls, workdir: Path) -> Self:
        path = workdir / FILE_NAME
        if not path.is_file():
            raise InputError(f"{workdir} holds no study; check the path, or start one with `hke ask`.")
        with contextlib.ExitStack() as refused:
            try:
                database = cls(path)
                refused.callback(database.close)
                version = database._checked_format()
            except sqlite3.DatabaseError as error:
                code = _result_code(error)
                cause = f"it is damaged: {error}" if code in _DAMAGED else error
                remedy = _REMEDIES.get(code, "restore it from a copy")
                raise InputError(f"Cannot read {path} ({cause}); {remedy}.") from error
            refused.pop_all()
        drafts.clear_abandoned(workdir)
        database._may_be_read_only = True
        database._lease = Lease(workdir) if is_shared(workdir) else None
        if version < FORMAT:
            database._migrate()
        return database

    def _checked_format(self) -> int:
        [(version,)] = self._connection.execute("PRAGMA user_version")
        if not 1 <= version <= FORMAT:
            remedy = "upgrade hke_jax to open it" if version > FORMAT else "restore it from a copy"
            raise InputError(f"{self.path} has format {version}, and this release reads {FORMAT}; {remedy}.")
        check_whole(self._connection, self.path)
        return version

    def _migrate(self) -> None:
        """A file that cannot be written stays as it is, and is read through a migrated copy in memory."""
        try:
            with self.transaction() as connection:
                migrate(connection)
        except (InputError, sqlite3.OperationalError) as error:
            with contextlib.closing(self._connection) as file, self._in_use():
                if _result_code(error.__cause__ or error) not in _UNWRITABLE:
                    raise
                self._connection = _connect(":memory:")
                file.backup(self._connection)
            migrate(self._connection)
            self.query("PRAGMA query_only = ON")
            self._may_be_read_only = True

    def _regain_writing(self) -> None:
        """A connection that began on a file that could not be written stays so, whatever its disk does."""
        self._may_be_read_only = _is_read_only(self._connection)
        if not (self._may_be_read_only and self.path.is_file()):
            return
        with contextlib.suppress(sqlite3.OperationalError), contextlib.ExitStack() as refused:
            fresh = refused.enter_context(contextlib.closing(_connect(self.path)))
            if not _is_read_only(fresh):
                fresh.execute("BEGIN IMMEDIATE")
                with fresh:
                    migrate(fresh)
                refused.pop_all()
                self._connection.close()
                self._connection, self._may_be_read_only = fresh, False

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing. A transaction inside another joins it."""
        with self._in_use():
            if self._connection.in_transaction:
                yield self._connection
                return
            if self._lease:
                self._lease.renew()
            if self._may_be_read_only:
                self._regain_writing()
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield self._connection

    def query(self, statement: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        with self._in_use():
            return self._connection.execute(statement, parameters).fetchall()

    def pages(
        self, statement: str, parameters: Sequence[Any] = (), after: int = 0
    ) -> Iterator[list[tuple[Any, ...]]]:
        """A long result in parts. Rows start with their id, and the last parameter is the id before."""
        while rows := self.query(f"{statement} LIMIT {_PAGE_ROWS}", [*parameters, after]):
            yield rows
            after = rows[-1][0]

    def is_writing(self) -> bool:
        """Whether this thread is inside a transaction, so that what it reads may yet be undone."""
        with self._in_use():
            return self._connection.in_transaction

    def setting(self, key: str, default: Any = None) -> Any:
        rows = self.query("SELECT value FROM settings WHERE key = ?", [key])
        return json.loads(rows[0][0]) if rows else default

    def store_setting(self, key: str, value: Any) -> None:
        with self.transaction() as connection:
            connection.execute(
                "REPLACE INTO settings VALUES (?, ?)", [key, json.dumps(value, default=os.fspath)]
            )

    def as_bytes(self) -> bytes:
        """The file as of its last commit."""
        with self._in_use():
            return self._connection.serialize()

    def back_up(self, target: sqlite3.Connection) -> None:
        """Copies the file in steps. Other threads may write between them, and what they write is copied."""
        with progress_bar(desc="Copying the study", unit="page") as bar, self._lock:

            def between_steps(status: int, left: int, total: int) -> None:
                bar.n, bar.total = total - left, total
                self._lock.release()
                time.sleep(0.001)  # Or this thread would take the lock again at once.
                self._lock.acquire()

            self._connection.backup(target, pages=_PAGES_AT_ONCE, progress=between_steps)

    def changes(self) -> int | None:
        """The rows written through this connection so far; None once it is closed."""
        with self._lock, contextlib.suppress(sqlite3.ProgrammingError):
            return self._connection.total_changes
        return None

    def close(self) -> None:
        with self._lock:
            self._connection.close()
            if self._lease:
                self._lease.release()

    @contextlib.contextmanager
    def _in_use(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            if remedy := _REMEDIES.get(_result_code(error)):
                raise InputError(f"Cannot use {self.path} ({error}); {remedy}.") from error
            raise
