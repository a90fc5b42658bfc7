import numpy as np
import pytest

from hke_jax import Study
from hke_jax.cli.main import main
from tests.picture_files import plain, truncated_photo, write_folder
from tests.studies import DARK, DARKEST, LIGHT, name, picture_study, read_table, use_strategy


@pytest.fixture(autouse=True)
def in_own_folder(monkeypatch, tmp_path):
    use_strategy(monkeypatch)
    monkeypatch.chdir(tmp_path)


def test_new_pictures_get_labels_and_embeddings_row_for_row(tmp_path, capsys):
    with picture_study(tmp_path) as study:
        name(study, DARK, "dark")
        name(study, DARKEST, "black")
    contents = {
        "=1+1.png": plain(5),
        "cut.jpg": truncated_photo(),
        "x.png": plain(145),
        "Ø 猫.png": plain(85),
    }
    write_folder(tmp_path / "new", contents)
    main(["embed", "--workdir=study", "--items=new"])

    printed = capsys.readouterr()
    assert "2 of 3 new items have a label" in printed.out and "cut.jpg" in printed.err
    rows = read_table(tmp_path / "study/embedded/labels.csv")
    assert [(row["item"], row["label"], row["node"]) for row in rows] == [
        ("'=1+1.png", "dark/black", "3"),
        ("x.png", "", "2"),
        ("Ø 猫.png", "dark", "1"),
    ]
    assert np.load("study/embedded/embeddings.npy")[:, 0] * 255 == pytest.approx([5, 145, 85])


def test_own_features_and_the_strategys_confidence(tmp_path, monkeypatch, capsys):
    use_strategy(monkeypatch, place=lambda state, evidence, new: (np.full(new.size, 2), new.features[:, 0]))
    with Study.create("study", list("abcdefgh"), features=np.eye(8)) as study:
        name(study, LIGHT, "light")
    (tmp_path / "new.txt").write_text("x\ny\n")
    np.save("new.npy", np.full((2, 8), [[0.25], [0.75]]))
    with pytest.raises(SystemExit):
        main(["embed", "--workdir=study", "--items=new.txt"])
    assert "give the new items' features" in capsys.readouterr().err

    main(["embed", "--workdir=study", "--items=new.txt", "--features=new.npy", "--out=out"])
    rows = [(row["item"], row["label"], row["confidence"]) for row in read_table(tmp_path / "out/labels.csv")]
    assert rows == [("x", "light", "0.25"), ("y", "light", "0.75")]


def test_it_replaces_its_own_files_but_not_an_exports(tmp_path, capsys):
    picture_study(tmp_path).close()
    for items in ("pictures", "pictures/3.png"):
        main(["embed", "--workdir=study", f"--items={items}"])
    assert len(read_table(tmp_path / "study/embedded/labels.csv")) == 1

    main(["export", "--workdir=study"])
    with pytest.raises(SystemExit):
        main(["embed", "--workdir=study", "--items=pictures", "--out=study/export"])
    assert "labels.csv is not as `hke embed` wrote it" in capsys.readouterr().err


def test_an_item_that_fits_nothing_has_no_label(tmp_path, monkeypatch, capsys):
    use_strategy(monkeypatch, place=lambda state, evidence, new: ([0, 2], [0.9, 0.8]))
    with Study.create("study", np.eye(8)) as study:
        name(study, range(8), "all")
    np.save("new.npy", np.eye(8)[:2])
    main(["embed", "--workdir=study", "--items=new.npy"])
    rows = [
        (row["label"], row["status"], row["confidence"])
        for row in read_table(tmp_path / "study/embedded/labels.csv")
    ]
    assert rows == [("", "fits nothing", "0.9"), ("all", "placed", "0.8")]
    assert "1 of 2 new items have a label, and 1 fit nothing" in capsys.readouterr().out
