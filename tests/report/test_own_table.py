import csv

import numpy as np
import pandas as pd
import pytest

from hke_jax import InputError, Study, export_study, labelled_table
from hke_jax.cli.main import main
from tests.picture_files import plain, tones, write_folder
from tests.scripted import tree_of
from tests.studies import use_strategy

pytestmark = pytest.mark.oldest

TICKETS = 'Id;Text;Sum;Note\n007;late;-5,50; as typed \n008;;1;=1+1\n009;torn;2;\n010;late;3;"a;b"\n'


@pytest.fixture(autouse=True)
def in_own_folder(monkeypatch, tmp_path):
    use_strategy(monkeypatch, lambda evidence: tree_of(evidence.items.size))
    monkeypatch.chdir(tmp_path)


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_a_file_comes_back_cell_for_cell_with_its_labels(tmp_path):
    (tmp_path / "t.csv").write_text(TICKETS)
    (tmp_path / "known.csv").write_text("item,label\n7,late\n9,box\n10,box\n")
    with Study.create("study", "t.csv", features=np.eye(3)) as study:
        assert study.set_labels("known.csv", taxonomy={"orders": ["late"], "box": []})
        assert study.set_labels("known.csv", taxonomy=[("orders", "late")]) is None
    header, *rows = TICKETS.splitlines()
    (tmp_path / "t.csv").write_text("\n".join([header, rows[3], *rows[:2], "009;edited;2;"]))
    main(["export", "--workdir=study", "--table=csv"])
    header, *rows = read(tmp_path / "study/export/table.csv")
    assert header == ["Id", "Text", "Sum", "Note", "label", "confidence", "basis", "level_1", "level_2"]
    assert [row[:5] + row[6:] for row in rows] == [
        ["010", "late", "3", "a;b", "box", "stated", "box", ""],
        ["007", "late", "-5,50", " as typed ", "orders/late", "stated", "orders", "late"],
        ["008", "", "1", "'=1+1", "", "", "", ""],
        ["009", "edited", "2", "", "", "", "", ""],
    ]
    assert [row[-1] for row in read(tmp_path / "study/export/labels.csv")] == ["text", "late", "torn", "late"]


def test_a_frame_comes_back_from_a_reopened_study_with_its_types(tmp_path):
    frame = pd.DataFrame(
        {
            "text": ["a", "b", "c"],
            "label": pd.Categorical(["old", "old", None]),
            "when": pd.to_datetime(["2020-01-01", None, "2021-01-01"]),
            "embedding": list(np.eye(3)),
        },
        pd.Index([30, 10, 20], name="key"),
    )
    with Study.create("study", frame) as study:
        study.set_labels(pd.Series({10: "y", 20: "z", 30: "x"}))
    with Study.open("study", items=frame) as study:
        export_study(study, "out", table="parquet")
        assert labelled_table(study)["hke_label"].to_pylist() == ["x", "y", "z"]
    back = pd.read_parquet(tmp_path / "out/table.parquet").set_index("key")
    pd.testing.assert_frame_equal(back[frame.columns], frame)


@pytest.mark.parametrize("as_bytes", [False, True])
def test_the_pictures_of_a_table_outlast_reopening(tmp_path, as_bytes):
    files = {f"{name}.png": plain(tone) for tone, name in enumerate("cab")}
    write_folder(tmp_path / "photos", files)
    images = [{"bytes": data, "path": name} if as_bytes else f"photos/{name}" for name, data in files.items()]
    pd.DataFrame({"image": images}).to_parquet("t.parquet")
    with Study.create("study", "t.parquet", {"backbone": "pixels"}) as study:
        study.set_labels(pd.DataFrame({"image": images, "label": ["x", "y", "z"]}))
        study.snapshot("copy")
    with Study.open("copy", items="t.parquet") as study:
        assert tones(study.catalogue.items) == [0, 1, 2]
        export_study(study, "out", table="csv")
    assert [(row[0][-5:], row[1]) for row in read(tmp_path / "out/table.csv")[1:]] == [
        *zip(files, "xyz", strict=True)
    ]
    assert (tmp_path / "out/by_label/y/a.png").read_bytes() == files["a.png"]


def test_without_a_table_nothing_is_exported(tmp_path):
    with Study.create("study", np.eye(3)) as study, pytest.raises(InputError, match="not come from a table"):
        export_study(study, "out", table="csv")
    assert not list(tmp_path.glob("out/*"))
