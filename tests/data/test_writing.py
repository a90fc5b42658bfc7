import csv
import json

import pytest

from hke_jax import InputError
from hke_jax.data.writing import write_csv, write_json


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        *((text, text) for text in ["Ø 猫.jpg", 'a,"b"\nc', "a+b.png", "50%.png"]),
        *((text, f"'{text}") for text in ["=1+1.png", "+1", "-x", "@a", " =1", "\t=1"]),
        (-1, "-1"),
        # How Python holds a file's name that is not UTF-8.
        ("caf\udce9.jpg", r"caf\udce9.jpg"),
    ],
)
def test_text_stays_text_in_a_spreadsheet(tmp_path, cell, written):
    path = tmp_path / "new" / "table.csv"
    write_csv(path, [cell], [[cell]])
    with path.open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [[written], [written]]


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "result"
    write_json(path, {"name": "猫"})
    with pytest.raises(ZeroDivisionError):
        write_csv(path, ["share"], ([1 / count] for count in (1, 0)))
    with pytest.raises(ValueError, match="JSON"):
        write_json(path, float("nan"))
    assert json.loads(path.read_bytes()) == {"name": "猫"}
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("place", ["folder", "file/below.json", "."])
def test_an_unwritable_place_is_named(tmp_path, monkeypatch, place):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=f"Cannot write {place}"):
        write_json((tmp_path / place).relative_to(tmp_path), 1)
