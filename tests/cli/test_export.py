import codecs
import json
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hke_jax import Screen, Study, export_study
from hke_jax.cli.main import main
from tests.picture_files import plain
from tests.scripted import scripted, tree_of
from tests.studies import DARK, DARKEST, LIGHT, name, picture_study, read_table, use_strategy


@pytest.fixture(autouse=True)
def fixed_tree(monkeypatch):
    use_strategy(monkeypatch)


@pytest.fixture
def study(tmp_path):
    with picture_study(tmp_path) as study:
        name(study, DARK, "dark")
        name(study, DARKEST, "black")
        yield study


def export(study, *flags):
    main(["export", f"--workdir={study.workdir}", *flags])
    return study.workdir / "export"


def refusal(capsys, study, *flags):
    capsys.readouterr()
    with pytest.raises(SystemExit, match="2"):
        export(study, *flags)
    [line] = capsys.readouterr().err.splitlines()
    return line


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_labels_folders_and_trees(study, capsys):
    study.leave_out(6)
    study.move_item(2, 1)
    study.tell_screens([Screen("check", (0, 1, 4), 1)], [[2]])
    out = export(study)

    assert "4 of 8 items have a label" in capsys.readouterr().out
    assert (out / "labels.csv").read_text().splitlines() == [
        "number,item,label,confidence,node,status,file,basis,node_id,exported_label,level_1,level_2",
        "0,0.png,dark/black,0.95,3,placed,by_label/dark/black/0.png,checked,3,dark/black,dark,black",
        "1,1.png,dark/black,0.9,3,placed,by_label/dark/black/1.png,checked,3,dark/black,dark,black",
        "2,2.png,dark,1.0,1,placed,by_label/dark/2.png,stated,1,dark,dark,",
        "3,3.png,dark,0.8,1,placed,by_label/dark/3.png,inferred,1,dark,dark,",
        "4,4.png,,0.75,2,placed,by_label/unlabelled/node 2/4.png,inferred,2,,,",
        "5,5.png,,0.7,2,placed,by_label/unlabelled/node 2/5.png,inferred,2,,,",
        "6,6.png,,,,left out,,,,,,",
        "7,7.png,,0.6,0,placed,by_label/unlabelled/7.png,inferred,0,,,",
    ]
    assert len(files_in(out / "by_label")) == 7
    assert (out / "by_label/dark/2.png").read_bytes() == plain(60)
    document = json.loads((out / "tree.json").read_text())
    assert document["parent"] == [-1, 0, 0, 1] and document["node_of_item"] == [3, 3, 1, 1, 2, 2, 0, 0]
    assert document["node_names"] == [None, "dark", None, "black"] and document["left_out"] == [6]
    assert (out / "tree.nwk").read_text() == (
        "((('0.png','1.png')'black','2.png','3.png')'dark',('4.png','5.png')'node 2','7.png')'all items';\n"
    )
    graph = (out / "tree.dot").read_text()
    assert '1 [label="dark\\n4 items, support 100%"];' in graph and "1 -> 3;" in graph


def test_odd_names_stay_text(tmp_path):
    names = ["50%.png", "<b>.png", "=1+1.png", "a/1.png", "a_1.png", "it's (1).png", "x,y.png", "Ø 猫.jpg"]
    with picture_study(tmp_path, names) as study:
        name(study, DARK, "../x")
        name(study, LIGHT, '=A1 "\\N" &lt;')
        out = export(study)

    assert (out / "labels.csv").read_bytes().startswith(codecs.BOM_UTF8)
    rows = read_table(out / "labels.csv")
    assert [row["item"] for row in rows] == [f"'{each}" if each[0] == "=" else each for each in names]
    assert rows[0]["level_1"] == "../x" and rows[4]["label"] == '\'=A1 "\\N" &lt;'
    assert rows[1]["file"] == "by_label/_._x/_b_.png"
    assert [(out / row["file"]).read_bytes() for row in rows] == [plain(30 * item) for item in range(8)]
    assert json.loads((out / "tree.json").read_text())["item_names"] == names
    assert "'it''s (1).png','x,y.png'" in (out / "tree.nwk").read_text("utf-8")
    assert r'label="=A1 \"\\N\" &amp;lt;\n3 items' in (out / "tree.dot").read_text("utf-8")


def test_labels_that_a_file_system_would_confuse_get_folders_of_their_own(study):
    name(study, DARK, "Unlabelled")
    name(study, LIGHT, "unlabelled")
    folders = {path.name for path in (export(study) / "by_label").iterdir()}
    assert folders == {"unlabelled", "Unlabelled (2)", "unlabelled (3)"}


def test_a_second_export_leaves_no_stale_files_and_keeps_the_users(study):
    out = export(study)
    (out / "by_label/unlabelled/mine.txt").write_text("notes")
    (out / "by_label/unlabelled/7.png").unlink()
    (out / "by_label/unlabelled/node 2/4.png").write_bytes(b"retouched")
    name(study, DARK, "night")
    name(study, LIGHT, "day")
    export(study)

    assert files_in(out / "by_label") == {row["file"][9:] for row in read_table(out / "labels.csv")} | {
        "unlabelled/mine.txt",
        "unlabelled/node 2/4.png",
    }
    assert {path.name for path in (out / "by_label").iterdir()} == {"night", "day", "unlabelled"}


def test_a_label_may_take_the_name_of_an_earlier_file_and_give_it_back(study):
    out = export(study)
    (out / "by_label/dark/mine.txt").write_text("notes")
    statement = study.set_labels({2: ("dark", "2.png")})
    assert (export(study) / "by_label/dark/2.png/2.png").read_bytes() == plain(60)
    study.take_back(statement)
    assert (export(study) / "by_label/dark/2.png").read_bytes() == plain(60)


def test_the_longest_labels_get_folders_of_their_own(study):
    longest = tuple(f"{level:02}{'猫' * 198}" for level in range(50))
    study.set_labels({0: longest, 1: longest[:-1], 2: (*longest[:-2], "other", longest[-1])})
    rows = read_table((out := export(study)) / "labels.csv")[:3]
    assert rows[0]["level_50"] == longest[-1] and len({Path(row["file"]).parent for row in rows}) == 3
    assert [(out / row["file"]).read_bytes() for row in rows] == [plain(0), plain(30), plain(60)]
    assert max(len(row["file"].encode()) for row in rows) < 600


def test_a_copied_export_is_still_replaced(study, tmp_path):
    copy = shutil.copytree(export(study), tmp_path / "copy", copy_function=shutil.copyfile)
    name(study, DARK, "night")
    export(study, f"--out={copy}")
    assert not (copy / "by_label/dark").exists()


@pytest.mark.parametrize("is_edited", [False, True])
def test_the_users_file_is_never_overwritten(study, capsys, is_edited):
    out = export(study) if is_edited else study.workdir / "export"
    out.mkdir(exist_ok=True)
    (out / "labels.csv").write_text("mine")
    before = files_in(out)
    assert "labels.csv is not as `hke export` wrote it" in refusal(capsys, study)
    assert files_in(out) == before and (out / "labels.csv").read_text() == "mine"


def test_nothing_is_written_or_deleted_through_a_link(study, tmp_path, capsys):
    out = export(study)
    kept = (out / "by_label/dark").rename(tmp_path / "kept")
    (out / "by_label/dark").symlink_to(kept)
    assert "is not as `hke export` wrote it" in refusal(capsys, study)
    name(study, DARK, "night")
    export(study)
    assert len(files_in(kept)) == 4


def test_copies_never_become_items(tmp_path, capsys):
    with picture_study(tmp_path, workdir="pictures/study") as study:
        assert "would become new items" in refusal(capsys, study, f"--out={tmp_path / 'pictures/sorted'}")
        out = export(study)
    with Study.open(study.workdir) as again:
        assert len(again.item_names) == 8
    with Study.create(tmp_path / "second", out / "by_label", {"backbone": "pixels"}) as second:
        assert "The study's items are in" in refusal(capsys, second, f"--out={out}")


def test_a_removed_file_keeps_its_row(tmp_path):
    picture_study(tmp_path).close()
    (tmp_path / "pictures/7.png").unlink()
    with Study.open(tmp_path / "study") as study:
        row = read_table(export(study) / "labels.csv")[7]
    assert (row["item"], row["status"], row["file"]) == ("7.png", "missing", "")


def test_array_images_and_texts_become_files(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (8, 600, 5, 3), np.uint8)
    with Study.create(tmp_path / "images", images, {"backbone": "pixels"}) as study:
        assert np.array_equal(Image.open(export(study) / "by_label/unlabelled/7.png"), images[7])
    texts = [*"abcdefg", "猫?\nyes"]
    with Study.create(tmp_path / "texts", texts, features=np.eye(8)) as study:
        assert (export(study) / "by_label/unlabelled/猫__yes.txt").read_bytes() == texts[7].encode()
    with Study.create(tmp_path / "features", np.eye(8)) as study:
        assert not (export(study) / "by_label").exists()


def test_a_participant_has_labels_of_their_own(tmp_path, capsys):
    with picture_study(tmp_path) as study:
        study.tell([0, 1, 4], 2, "first")
        name(study, LIGHT, "light", "first")
        assert read_table(export(study) / "labels.csv")[4]["label"] == ""
        assert "give --participant='first'" in capsys.readouterr().err
        assert read_table(export(study, "--participant=first") / "labels.csv")[4]["label"] == "light"
        assert "choose one of 'first'" in refusal(capsys, study, "--participant=second")


def test_it_says_whose_it_is_and_when_it_replaces_anothers(study, capsys):
    study.tell([0, 1, 4], 2, "ann")
    study.tell([0, 1, 5], 2, "bo")
    assert [row["person"] for row in read_table(export(study) / "answers.csv")] == ["ann", "bo"]
    export(study)
    assert "It replaces" not in capsys.readouterr().out

    out = export(study, "--participant=ann")
    assert "replaces the export of the common tree in the study 'study'" in capsys.readouterr().out
    assert json.loads((out / "tree.json").read_text())["participant"] == "ann"
    assert {row["participant"] for row in read_table(out / "labels.csv")} == {"ann"}
    assert [row["person"] for row in read_table(out / "answers.csv")] == ["ann"]
    assert all("the tree of 'ann'" in (out / file).read_text() for file in ("about.txt", "tree.dot"))


def test_what_only_a_program_checked_is_model_labelled(study, capsys):
    """Both answer under one name, and the program last."""
    study.tell_screens([Screen("check", (4, 5, 6), 1)], [[2]])
    study.tell_screens([Screen("check", (0, 1), 1), Screen("check", (5, 4, 6), 2)], [[], []], source="model")
    out = export(study)

    rows = read_table(out / "labels.csv")
    assert [rows[item]["basis"] for item in (0, 4, 6)] == ["model-labelled", "checked", "inferred"]
    assert rows[0]["answers"] == "partly model-labelled"
    assert json.loads((out / "tree.json").read_text())["answers"] == {"person": 1, "model": 2}
    main(["report", f"--workdir={study.workdir}", "--nocurve"])
    files = (out / "about.txt", study.workdir / "report.html")
    for text in (capsys.readouterr().out, *(file.read_text("utf-8") for file in files)):
        assert "2 of these 3 answers are model-labelled" in text
        assert "Labels: 2 model-labelled (checked only by a program) and 2 inferred." in text


def test_a_simulated_audit_is_called_so(study):
    study.tell_screens(study.ask_screens(5, audit=True), [[]] * 5, source="simulated")
    assert "By a simulated audit" in (export(study) / "about.txt").read_text()
    main(["report", f"--workdir={study.workdir}", "--nocurve"])
    assert "by a simulated audit" in (study.workdir / "report.html").read_text("utf-8")


def test_the_export_and_the_report_carry_the_audit(study, capsys):
    assert json.loads((export(study) / "tree.json").read_text())["accuracy"] is None
    study.tell_screens(study.ask_screens(30, audit=True), [[]] * 30)
    assert json.loads((export(study) / "tree.json").read_text())["accuracy"] == study.accuracy()._asdict()
    assert "By an audit, 100% of the items belong with their leaf (89 to 100%)" in capsys.readouterr().out
    main(["report", f"--workdir={study.workdir}", "--nocurve"])
    assert "interval is 89% to 100%, from 30 checks" in (study.workdir / "report.html").read_text("utf-8")


@pytest.mark.parametrize("fault", ["read-only", "full"])
def test_results_come_from_a_study_that_cannot_be_written(study, tmp_path, monkeypatch, capsys, fault):
    """It has answers that no model has learned, no checkpoints, and files that were touched and added."""
    study.tell([0, 1, 4], 2, "ann")
    study.close()
    (tmp_path / "pictures/0.png").touch()
    (tmp_path / "pictures/8.png").write_bytes(plain(250))
    for folder in ("cache", "checkpoints"):  # File permissions would not bind root.
        shutil.rmtree(study.workdir / folder, ignore_errors=True)
        (study.workdir / folder).touch()
    before, connect = study.database.path.read_bytes(), sqlite3.connect

    class Full(sqlite3.Connection):
        def executemany(self, *arguments):
            error = sqlite3.OperationalError("database or disk is full")
            error.sqlite_errorcode = sqlite3.SQLITE_FULL
            raise error

    def unwritable(path, **options):
        if Path(path) != study.database.path:
            return connect(path, **options)
        return (
            connect(path, factory=Full, **options)
            if fault == "full"
            else connect(f"file:{path}?mode=ro", uri=True, **options)
        )

    monkeypatch.setattr(sqlite3, "connect", unwritable)
    export(study, f"--out={tmp_path / 'out'}")
    main(["report", f"--workdir={study.workdir}", f"--out={tmp_path / 'report.html'}"])
    main(["search", f"--workdir={study.workdir}", "--like=0", f"--out={tmp_path / 'like.csv'}"])
    assert read_table(tmp_path / "out/labels.csv")[0]["label"] == "dark/black"
    assert "black" in (tmp_path / "report.html").read_text("utf-8")
    assert read_table(tmp_path / "like.csv")[0]["item"] == "1.png"
    assert study.database.path.read_bytes() == before


def test_very_many_texts_are_in_the_table_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("hke_jax.report.export._MOST_TEXT_FILES", 3)
    strategy = scripted(lambda evidence: tree_of(4))
    study = Study.create(
        tmp_path / "study", ["ant", "bee", "cat", "dog"], features=np.eye(4), strategy=strategy
    )
    export_study(study, out := tmp_path / "out")
    assert not (out / "by_label").exists() and (out / "labels.csv").read_text().endswith(",dog\n")
