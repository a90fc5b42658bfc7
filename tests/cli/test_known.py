import numpy as np
import pytest

from hke_jax import Study
from hke_jax.cli.main import main
from tests.scripted import node_of
from tests.studies import DARK, DARKEST, LIGHT, name, picture_study, use_strategy


@pytest.fixture(autouse=True)
def in_own_folder(monkeypatch, tmp_path):
    use_strategy(monkeypatch)
    monkeypatch.setattr("hke_jax.ui.server.serving.serve", lambda service, host, port: None)
    monkeypatch.chdir(tmp_path)


def ask(*flags):
    main(["ask", "--workdir=new", "--items=pictures", "--config.backbone=pixels", *flags])
    return Study.open("new")


def test_an_export_is_valid_known_labels_and_giving_it_again_undoes_no_correction(tmp_path):
    with picture_study(
        tmp_path, ["-0.png", "=1+1.png", "@,2.png", *(f"Ø {n}.png" for n in range(5))]
    ) as study:
        for items, text in ((DARK, "=a/b"), (DARKEST, "1.0"), (LIGHT, "猫 > dog")):
            name(study, items, text)
        labels = study.labels()
    main(["export", "--workdir=study"])
    with ask("--known=study/export/labels.csv") as new:
        assert new.labels() == labels and set(new.label_basis()) == {"inferred"}
        new.move_item(0, node_of(new.tree(), LIGHT))
    assert ask("--known=study/export/labels.csv").labels()[0] == ("猫 > dog",)


def test_of_a_file_that_has_grown_only_the_new_rows_are_taken(tmp_path, capsys):
    picture_study(tmp_path).close()
    (tmp_path / "known.csv").write_text("item,label\n0.png,dark\n4.png,light\n5.png,light\n")
    with ask("--known=known.csv") as study:
        study.move_item(0, study.tree().node_of_item[4])
    (tmp_path / "known.csv").write_text("item,label\n0.png,dark\n4.png,light\n5.png,pale\n1.png,dark\n")
    labels = ask("--known=known.csv").labels()
    assert [labels[item] for item in (0, 1, 4, 5)] == [("light",), ("dark",), ("light",), ("pale",)]
    assert "Took 2 of 4 known labels. The study had 2 already." in capsys.readouterr().out


def test_a_refused_file_leaves_no_study_and_changes_none(tmp_path, capsys):
    picture_study(tmp_path).close()
    (tmp_path / "names.txt").write_text("dark\n  black\n")
    (tmp_path / "known.csv").write_text("item,label\n0.png,black\n9.png,dark\n")
    for workdir in ("new", "study"):
        with pytest.raises(SystemExit):
            ask("--known=known.csv", "--taxonomy=names.txt", f"--workdir={workdir}")
        assert "Line 3 of known.csv names '9.png'" in capsys.readouterr().err
    assert not (tmp_path / "new").exists() and Study.open("study").statements() == []
    assert sorted(ask("--taxonomy=names.txt").node_names().values()) == ["black", "dark"]


def test_run_and_fit_take_known_labels_too(tmp_path, capsys):
    np.savez("items.npz", features=np.eye(8), labels=np.arange(8) // 4)
    (tmp_path / "known.csv").write_text("item,label\n4,light\n")
    (tmp_path / "answers.csv").write_text("a,b,odd\n0,1,4\n")
    run = ["run", "--items=items.npz", "--budget=2", "--workdir=run"]
    main([*run, "--known=known.csv"])
    main(["fit", "--items=items.npz", "--answers=answers.csv", "--workdir=fit", "--known=known.csv"])
    assert [Study.open(folder).labels()[5] for folder in ("run", "fit")] == [("light",)] * 2
    with pytest.raises(SystemExit):
        main(run)
    assert "was started with other known labels" in capsys.readouterr().err


def test_known_labels_that_were_taken_back_leave_the_taxonomy_and_can_be_given_again(tmp_path, capsys):
    picture_study(tmp_path).close()
    (tmp_path / "names.txt").write_text("dark\nlight\n")
    (tmp_path / "known.csv").write_text("item,label\n0.png,dark\n")
    with ask("--known=known.csv", "--taxonomy=names.txt") as study:
        study.take_back(study.statements()[-1].id)
        assert sorted(study.node_names().values()) == ["dark", "light"] and not any(study.labels())
    capsys.readouterr()
    assert ask("--known=known.csv", "--taxonomy=names.txt").labels()[0] == ("dark",)
    assert "Took 1 of 1 known labels.\nTook 0 of 2 names" in capsys.readouterr().out
