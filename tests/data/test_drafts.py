import os
import subprocess
import sys

import pytest

from hke_jax.data.drafts import new_draft
from hke_jax.data.writing import write_json
from hke_jax.report.ownership import replacing_files
from hke_jax.storage.database import Database

KILLED = """
import os, pathlib, sys
from hke_jax.data.writing import replacing
from hke_jax.report.ownership import replacing_files
from hke_jax.storage.database import Database

folder = pathlib.Path(sys.argv[1])
with Database.create(folder) as database, database.transaction(), replacing(folder / "a.csv") as file:
    database.store_setting("seed", 1)
    file.touch()
    with replacing_files(folder, "export") as files:
        (files / "labels.csv").touch()
        os._exit(9)
"""


def create(folder):
    with Database.create(folder):
        pass


def export(folder):
    with replacing_files(folder, "export"):
        pass


@pytest.mark.parametrize("write", [create, export, lambda folder: write_json(folder / "a.json", 1)])
def test_the_next_command_clears_the_drafts_of_a_killed_one(tmp_path, write):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path]).returncode == 9
    assert len(list(tmp_path.glob(".draft-*"))) == 4  # With the database's journal.
    write(tmp_path)
    assert not list(tmp_path.glob(".draft-*"))


def test_opening_a_study_spares_drafts_in_use_and_the_users_own_files(tmp_path):
    create(tmp_path)
    elsewhere, long_ago = (tmp_path / f".draft-00000000-999999999-{digit * 32}" for digit in "01")
    spared = {new_draft(tmp_path), elsewhere, tmp_path / ".draft-chapters"}
    for path in (*spared, long_ago):
        path.touch()
    for path in (long_ago, tmp_path / ".draft-chapters"):
        os.utime(path, (0, 0))
    Database.open(tmp_path).close()
    assert set(tmp_path.glob(".draft-*")) == spared
