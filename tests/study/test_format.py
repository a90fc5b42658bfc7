"""Studies that earlier releases wrote. When this fails, mend the reader: users have such files too."""

import contextlib
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hke_jax import InputError, Screen, Study, label_accuracy
from hke_jax.storage import database
from hke_jax.storage.items import read_array
from hke_jax.storage.links import Terms
from hke_jax.storage.migrations import formats
from hke_jax.storage.records import loaded
from hke_jax.study.people.comparison import people
from hke_jax.study.results import write_results
from hke_jax.ui.answering.asking import resume
from hke_jax.ui.server.sharing import Sharing
from tests.scripted import scripted, tree_of

HERE = Path(__file__).parent
TRIPLET = Screen("triplet", (0, 1, 4))
FORMAT_4_TOKENS = [
    "247ec87be21594fc3da95e6da6ff33a579f9062080ce",
    "f12cfec427ff50dc8ef07899f60d3fa8d1b1fbef155a",
    "22bcee766f39d6bf620c01133a7d68b4ba3fdccc36aa",
]
FORMAT_5_TOKEN = "96d7aa970911222925176fc93625dc72e03a98a9c83e"

# Dies when all of the migration but its commit has run.
KILLED_MIGRATION = """
import os, signal, sys
from pathlib import Path
from hke_jax.storage import database
from hke_jax.storage.migrations import formats

formats._CONVERSIONS[formats.FORMAT] = lambda connection: os.kill(os.getpid(), signal.SIGKILL)
database.Database.open(Path(sys.argv[1]))
"""


@pytest.fixture
def released(tmp_path):
    """Commit a958989 wrote it with the default strategy, and the two result files beside it.

    It has generated features, item `n` in class `n % 4`, and simulated answers.
    """
    (tmp_path / "study").mkdir()
    return Path(shutil.copy(HERE / "format_1_default.sqlite", tmp_path / "study" / "study.sqlite")).parent


def content(folder):
    """The format, and every table's rows."""
    with contextlib.closing(sqlite3.connect(folder / "study.sqlite")) as file:
        tables = [name for (name,) in file.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        rows = {table: file.execute(f"SELECT * FROM {table}").fetchall() for table in tables}
        return file.execute("PRAGMA user_version").fetchone()[0], rows


def test_a_study_of_format_1_opens_whole_and_goes_on(tmp_path):
    """It has generated features in two groups of six, and simulated answers."""
    shutil.copy(Path(__file__).with_name("format_1.sqlite"), tmp_path / "study.sqlite")
    with Study.open(tmp_path) as study:
        assert (study.seed, study.config.strategy, study.config.dimension) == (7, "paper", 4)
        assert study.item_names == [str(item) for item in range(12)]
        np.testing.assert_allclose(read_array(study.database, "features")[[1, 11]], [[10.01, 0], [0.11, 10]])
        assert study.answers("first").tolist() == [[0, 1, 6], [7, 8, 2], [3, 4, 9]]
        assert study.answers("second").tolist() == [[10, 11, 5]]
        assert study.answers("second", kind="anchored").tolist() == [[5, 0, 10], [11, 6, 1]]
        # The first group was named, and item 11 moved into it.
        assert study.labels() == [("Ø 猫",)] * 6 + [()] * 5 + [("Ø 猫",)]
        unanswered = study.ask(2, "first")
        assert unanswered.tolist() == [[8, 7, 3], [9, 2, 3]]
        study.tell(unanswered, [0, 0], "first", source="simulated")
        assert len(study.answers()) == 6


def earlier_answers(file):
    """Each row of the earlier two tables, in the order told, with the times of the rows that it names."""
    tables = [name for (name,) in file.execute("SELECT name FROM sqlite_master")]
    rest = "state, participant, source, seconds, time, (SELECT time FROM {0} WHERE id = own.undoes),"
    rest += " (SELECT time FROM {1} WHERE id = own.{2}) FROM {0} AS own"
    rows = [
        (
            (number, 0),
            kind,
            items,
            None if choice is None else [3 - choice if kind == "anchored" else choice],
            *more,
        )
        for number, kind, first, second, third, choice, *more in file.execute(
            "SELECT id, kind, first, second, third, choice, "
            + rest.format("answers", "questions", "question")
        )
        for items in [[first, second, third]]
    ]
    if "screen_answers" in tables:
        query = "SELECT after_answer, id, kind, items, odd, " + rest.format(
            "screen_answers", "screens", "screen"
        )
        for after, number, kind, items, odd, *more in file.execute(query):
            rows.append(((after, number), kind, json.loads(items), odd and json.loads(odd), *more))
    return [row[1:] for row in sorted(rows)]


def under_pseudonyms(rows):
    return [tuple("visitor 1" if cell == "w1" else cell for cell in row) for row in rows]


@pytest.mark.parametrize("name", ["1", "1_default", "1_edited", "2", "3", "4"])
def test_a_migration_keeps_every_answer_screen_person_link_and_statement(tmp_path, name):
    path = shutil.copy(HERE / f"format_{name}.sqlite", tmp_path / "study.sqlite")
    _, before = content(tmp_path)
    with contextlib.closing(sqlite3.connect(path)) as file:
        answers = [
            tuple("visitor 1" if cell == "w1" else cell for cell in row) for row in earlier_answers(file)
        ]
    with contextlib.closing(database.Database.open(tmp_path)) as migrated:
        rows = migrated.query(
            "SELECT kind, items, answer, state, participant, source, seconds, time,"
            " (SELECT time FROM answers WHERE id = own.undoes),"
            " (SELECT time FROM screens WHERE id = own.screen)"
            " FROM answers AS own ORDER BY id"
        )
        assert not migrated.query("PRAGMA foreign_key_check")
    assert (
        answers
        and [(kind, loaded(items), loaded(answer), *more) for kind, items, answer, *more in rows] == answers
    )
    version, after = content(tmp_path)
    assert version == database.FORMAT
    assert len(after["screens"]) == len(before["questions"]) + len(before.get("screens", []))
    assert all(after[table] == before[table] for table in ("items", "arrays", "edits"))
    for table, columns in (("statements", 5), ("links", 9), ("people_changes", 3)):
        if table in before:
            old, new = (under_pseudonyms(row[:columns] for row in each[table]) for each in (before, after))
            assert new == old


def test_a_stored_setting_that_no_longer_exists_is_dropped(released):
    with contextlib.closing(sqlite3.connect(released / "study.sqlite")) as file, file:
        file.execute("UPDATE settings SET value = json_set(value, '$.retired', 1) WHERE key = 'config'")
    assert len(Study.open(released).answers()) == 80


@pytest.mark.parametrize(("stored", "meant"), [(False, None), (True, True)])
def test_flags_from_before_screens_were_shared_get_todays_default(tmp_path, stored, meant):
    path = shutil.copy(HERE / "format_3.sqlite", tmp_path / "study.sqlite")
    flags = {"format": 1, "kind": "screens", "budget": 9, "checks": 4, "together": stored, "worded_for": None}
    with contextlib.closing(sqlite3.connect(path)) as file, file:
        file.execute("REPLACE INTO settings VALUES ('asking', ?)", [json.dumps(flags)])
    assert resume(Study.open(tmp_path)) == ("screens", 9, 4, meant)


def test_a_released_study_of_the_default_strategy_keeps_its_results_and_takes_screens(released, caplog):
    tree, metrics = (
        json.loads((HERE / f"format_1_default_{name}.json").read_bytes()) for name in ("tree", "metrics")
    )
    with Study.open(released) as study:
        assert (people(study), study.left_out()) == (["ann", "bo"], [30])
        assert [len(study.answers(name)) for name in ("ann", "bo")] == [60, 20]
        assert study.answers(kind="anchored")[0].tolist() == [21, 13, 29]
        assert label_accuracy(study.tree(), tree["node_of_item"]) == 100
        labels = study.labels()
        assert labels[30] == () and {labels[item][-1] for item in (0, 4, 31)} == {"Ø 猫"}
        assert {labels[item] for item in (1, 2, 3)} == {("high",)}
        write_results(study, {})
        assert json.loads((released / "metrics.json").read_bytes()).items() <= metrics.items()
        assert study.ask(1, "ann").tolist() == [[0, 4, 3]]  # Its answer was undone.
        assert study.ask(3, "bo").tolist() == [[31, 3, 19], [23, 9, 10], [21, 15, 18]]
        study.tell_screens([TRIPLET], [[1]], "bo", source="simulated")
        assert len(study.ask_screens(5)) == 5 and study.answers()[-1].tolist() == [0, 4, 1]
    assert not caplog.text


def test_a_killed_migration_leaves_format_1_whole(released):
    before = content(released)
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_MIGRATION, released], capture_output=True, text=True
    )
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert content(released) == before
    assert len(Study.open(released).answers()) == 80


def test_a_failed_migration_leaves_format_1_whole(released, monkeypatch):
    before, statements = content(released), formats._statements
    monkeypatch.setattr(formats, "_statements", lambda script: [*statements(script), "SELECT absent"])
    with pytest.raises(sqlite3.OperationalError):
        Study.open(released)
    assert content(released) == before


def test_an_unwritable_study_of_format_1_is_read_and_left_as_it_is(released, monkeypatch):
    before, connect = content(released), sqlite3.connect

    def read_only(path, **options):  # File permissions would not bind root.
        return (
            connect(f"file:{path}?mode=ro", uri=True, **options)
            if Path(path).is_file()
            else connect(path, **options)
        )

    monkeypatch.setattr(sqlite3, "connect", read_only)
    with Study.open(released) as study:
        assert (len(study.answers()), study.screen_answers(), study.labels()[2]) == (80, ([], []), ("high",))
        with pytest.raises(InputError, match="make it and its folder writable"):
            study.tell_screens([TRIPLET], [[1]])
    assert content(released) == before


def test_a_snapshot_replaces_a_copy_of_format_1(released, tmp_path):
    drive = shutil.copytree(released, tmp_path / "drive")
    with Study.open(released) as study:
        study.tell_screens([TRIPLET], [[]])
        study.snapshot(drive)
    assert Study.open(drive).screen_answers() == ([TRIPLET], [[]])


def test_a_study_of_format_2_opens_whole_and_goes_on(tmp_path):
    """It has generated features in two groups of six, and simulated answers."""
    shutil.copy(HERE / "format_2.sqlite", tmp_path / "study.sqlite")
    with Study.open(tmp_path) as study:
        check = Screen("check", (0, 1, 6, 2, 7), 2)
        assert study.screen_answers("first") == ([check, Screen("triplet", (3, 9, 4))], [[2, 4], [1]])
        assert study.screen_answers("second") == ([Screen("triplet", (6, 7, 8))], [[]])
        assert study.answers().tolist() == [[0, 1, 6], [3, 4, 9], [10, 11, 5]]
        assert study.log.screen_count() == 2
        assert [screen.kind for screen in study.ask_screens(2)] == ["check", "triplet"]
        assert study.log.screen_count() == 2


def test_a_study_of_format_1_has_its_labels_whatever_the_model(tmp_path):
    """Commit a958989 wrote both files, with the default strategy. Its answers are simulated."""
    shutil.copy(HERE / "format_1_edited.sqlite", tmp_path / "study.sqlite")
    released = list(map(tuple, json.loads((HERE / "format_1_edited_labels.json").read_bytes())))
    # These were named so. That commit's model, which is not stored, then let them drift out of their names.
    released[12], released[27], released[33] = ("all", "cats"), ("all", "road"), ("all", "road")
    with Study.open(tmp_path, strategy=scripted(lambda evidence: tree_of(36, range(18)))) as study:
        assert (study.labels(), study.left_out()) == (released, [8])
        assert [item for item, basis in enumerate(study.label_basis()) if basis == "stated"] == [6, 7, 35]
        [move] = [each.id for each in study.statements() if each.words == "Moved 1 item to “cats”"]
        study.take_back(move)
        assert study.labels()[35] == ("all",)


def test_answers_that_followed_a_name_of_format_1_still_refine_its_items(tmp_path):
    """Thirty answers followed the name "cats", and none the name "Ø 猫/=1"."""
    shutil.copy(HERE / "format_1_edited.sqlite", tmp_path / "study.sqlite")
    strategy = scripted(lambda evidence: tree_of(36, [0, 12, 18, 30], [11, 17, 29]))
    with Study.open(tmp_path, strategy=strategy) as study:
        assert (study.labels()[18], study.labels()[17]) == (("all", "cats"), ("all",))


def test_a_study_of_format_3_opens_whole(tmp_path):
    """It has a statement of every kind, an audit with simulated answers, and the tree last shown."""
    shutil.copy(HERE / "format_3.sqlite", tmp_path / "study.sqlite")
    thirds = scripted(lambda evidence: tree_of(12, range(4), range(4, 8), range(8, 12)))
    with Study.open(tmp_path, strategy=thirds) as study:
        labels = ["low/zero"] * 3 + ["", "middle", "", "", "middle/seven", "", ""] + ["middle/top"] * 2
        assert list(map("/".join, study.labels())) == labels
        assert study.tree().id[study.tree().node_of_item].tolist() == [3, 3, 3, 0, 4, 5, 7, 8, 5, 5, 6, 6]
        assert (study.statements()[0].author, study.accuracy().screens) == ("ann", 3)
        assert [each.action for each in study.statements() if not each.stands] == ["merge"]


def test_a_study_of_format_4_opens_whole_and_its_links_work(tmp_path):
    """It has each kind of link and of change to people, simulated answers, and one of a program's."""
    shutil.copy(HERE / "format_4.sqlite", tmp_path / "study.sqlite")
    thirds = scripted(lambda evidence: tree_of(12, range(4), range(4, 8), range(8, 12)))
    with Study.open(tmp_path, strategy=thirds) as study:
        assert (people(study), study.excluded()) == (["Ann Ø", "bo", "visitor 1", "program"], ["bo"])
        assert study.log.sources() == {"simulated", "model"}
        assert study.labels("Ann Ø")[::4] == [("low",), (), ("high",)]
        sharing = Sharing(study.database, "the owner's token")
        personal, door, withdrawn = map(sharing.link_of, FORMAT_4_TOKENS)
        assert (personal.person, personal.is_withdrawn, withdrawn.is_withdrawn) == ("Ann Ø", False, True)
        assert door.terms == Terms("pid", 5, "C0DE", "https://example.org/?p={id}")
        assert sharing.store.outside_ids() == {"visitor 1": ["w1"]} and len(study.answers("w1")) == 1
        assert "w1" not in str(study.database.query("SELECT * FROM people_changes"))
        study.separate_person("ANN")
        assert [study.log.transcript(name).size for name in ("Ann Ø", "ANN")] == [1, 2]


def test_a_study_of_format_5_opens_whole(tmp_path):
    """It has simulated answers of every kind, one taken back, and a sort that still waits."""
    shutil.copy(HERE / "format_5.sqlite", tmp_path / "study.sqlite")
    cats = ("pets", "猫")
    with Study.open(tmp_path, strategy=scripted(lambda evidence: tree_of(12, range(12)))) as study:
        assert study.labels() == [cats] * 3 + [("pets", "dogs")] + [("cars",)] * 4 + [()] * 4
        assert study.left_out() == [11]
        assert (study.answers().tolist(), study.answers(kind="anchored").tolist()) == (
            [[0, 1, 4]],
            [[5, 6, 0]],
        )
        screens, answers = study.screen_answers(kinds=("triplet", "check", "sort"))
        assert answers == [[cats, cats, ("road",), None], [3], [("pets", "dogs")], []]
        assert screens[0].offers[2:] == ((cats, ("road",)), ())
        (waiting,) = study.ledger.waiting("Ann Ø")
        assert (waiting.screen.offers, waiting.forecast) == (((("cars",),),), [0.9])
        sharing = Sharing(study.database, "the owner's token")
        assert sharing.link_of(FORMAT_5_TOKEN).terms == Terms("pid", 5, "C0DE")
        assert sharing.store.outside_ids() == {"visitor 1": ["w1"]}
