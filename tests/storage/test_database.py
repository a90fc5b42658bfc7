import contextlib
import errno
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hke_jax import InputError, Screen
from hke_jax.storage.database import FILE_NAME, Database
from hke_jax.storage.ledger import Ledger
from hke_jax.storage.migrations.formats import FORMAT
from hke_jax.storage.records import Reply
from hke_jax.storage.statements import Statements


@pytest.fixture
def database(tmp_path):
    with Database.create(tmp_path) as draft:
        draft.store_setting("seed", 1)
    with contextlib.closing(Database.open(tmp_path)) as database:
        yield database


def test_a_commit_is_in_the_one_file_at_once(database, tmp_path):
    database.store_setting("place", {"path": Path("Ø 猫")})
    assert [path.name for path in tmp_path.iterdir()] == [FILE_NAME]
    with contextlib.closing(Database.open(tmp_path)) as other:
        assert (other.setting("place"), other.setting("absent", 7)) == ({"path": "Ø 猫"}, 7)


def test_a_failed_transaction_takes_back_those_inside_it(database):
    with pytest.raises(KeyboardInterrupt), database.transaction():
        database.store_setting("seed", 2)
        raise KeyboardInterrupt
    assert database.setting("seed") == 1


def test_threads_lose_no_update(database):
    def increment(_):
        with database.transaction():
            database.store_setting("seed", database.setting("seed") + 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(20)))
    assert database.setting("seed") == 21


def test_a_failed_creation_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), Database.create(tmp_path):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_of_two_creations_the_first_to_finish_stands(tmp_path):
    with pytest.raises(InputError, match="already holds a study"), Database.create(tmp_path):  # noqa: SIM117
        with Database.create(tmp_path) as quicker:
            quicker.store_setting("seed", 2)
    with contextlib.closing(Database.open(tmp_path)) as database:
        assert database.setting("seed") == 2


def test_a_file_is_no_place_for_a_study(database):
    with pytest.raises(InputError, match="choose another folder"), Database.create(database.path):
        pass
    with pytest.raises(InputError, match="holds no study"):
        Database.open(database.path)


def test_a_newer_format_is_refused_and_left_as_it_is(database, tmp_path):
    database.query(f"PRAGMA user_version = {FORMAT + 1}")
    before = database.path.read_bytes()
    with pytest.raises(InputError, match=f"format {FORMAT + 1}.*upgrade"):
        Database.open(tmp_path)
    assert database.path.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"a,b,odd" * 99,
        lambda data: data[:5000],
        lambda data: data[:4096].ljust(len(data)),
        lambda data: data[:-1000],
        lambda data: data[:-1],
        lambda data: data[:7000].ljust(8192, b"\0") + data[8192:],
    ],
    ids=["empty", "foreign", "cut short", "overwritten", "last page cut", "last byte cut", "zeroed inside"],
)
def test_a_damaged_file_is_refused_and_left_as_it_is(database, tmp_path, damage):
    database.path.write_bytes(damaged := damage(database.path.read_bytes()))
    with pytest.raises(InputError, match=r"damaged.*restore it from a copy" if damaged else "restore it"):
        Database.open(tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [damaged]


def test_a_disk_that_fills_during_creation_is_named(tmp_path, monkeypatch):
    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(InputError, match=r"study\.sqlite.*full"), Database.create(tmp_path) as draft:
        draft.query("PRAGMA max_page_count = 1")
        draft.store_setting("seed", "long" * 100_000)
    monkeypatch.setattr(Path, "rename", no_space)
    with pytest.raises(InputError, match="No space left"), Database.create(tmp_path):
        pass
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("limit", "cause"), [("max_page_count = 1", "full"), ("query_only = ON", "readonly")]
)
def test_a_refused_write_is_reported_and_loses_nothing(database, limit, cause):
    database.store_setting("while", "the disk was sound")
    database.query(f"PRAGMA {limit}")
    with pytest.raises(InputError, match=cause):
        database.store_setting("seed", "long" * 100_000)
    assert database.setting("seed") == 1


def test_the_schema_refuses_an_answer_to_no_screen(database):
    with pytest.raises(sqlite3.IntegrityError, match="FOREIGN KEY"):
        Ledger(database).record("", [Reply(Screen("triplet", (0, 1, 2)), [], question=7)])


def test_rows_that_were_read_in_a_failed_transaction_are_forgotten(database):
    statements = Statements(database)
    with pytest.raises(KeyboardInterrupt), database.transaction():
        statements.add("leave_out", "", "", item=0)
        assert statements.last() == 1
        raise KeyboardInterrupt
    assert statements.all() == []


@pytest.mark.parametrize("old_format", [None, 4])
def test_a_study_opened_on_a_read_only_disk_is_written_once_it_can_be(
    database, tmp_path, monkeypatch, old_format
):
    if old_format:
        shutil.copyfile(Path(__file__).parents[1] / f"study/format_{old_format}.sqlite", database.path)
    connect = sqlite3.connect

    def read_only(path, **options):
        return connect(path if path == ":memory:" else f"file:{path}?mode=ro", uri=True, **options)

    with monkeypatch.context() as disk:
        disk.setattr(sqlite3, "connect", read_only)
        refused, patient = Database.open(tmp_path), Database.open(tmp_path)
        with pytest.raises(InputError, match="writable"):
            refused.store_setting("first", 0)
    refused.store_setting("first", 1), patient.store_setting("second", 2)
    assert [Database.open(tmp_path).setting(key) for key in ("first", "second")] == [1, 2]


def test_too_old_an_sqlite_is_named(database, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(InputError, match=r"needs 3\.35"):
        Database.open(tmp_path)
    with pytest.raises(InputError, match=r"needs 3\.35"), Database.create(tmp_path / "new"):
        pass
