import numpy as np
import pytest

from hke_jax.cli.main import main
from hke_jax.experiments import human, peer
from hke_jax.experiments.human_data import load_split
from hke_jax.screens.answers import Answers


@pytest.fixture(autouse=True)
def plain_machine(monkeypatch):
    monkeypatch.setattr("hke_jax.cli.runtime.start_jax", lambda: None)
    monkeypatch.delenv("HKE_CBLEARN_PYTHON", raising=False)


def test_the_quick_form_runs_on_stand_ins_and_resumes(tmp_path, capsys, monkeypatch):
    command = ["reproduce", "human", "--quick", "--only=things,zappos85,faces36", f"--workdir={tmp_path}"]
    main(command)
    text = capsys.readouterr().out
    assert text.count("Simulated answers stand in") == 3 and "cblearn is skipped" in text
    rows = [
        line.split(" | ")
        for line in text.splitlines()
        if line.startswith(("| things", "| zappos", "| faces"))
    ]
    assert len(rows) == 9 and all(55 < float(row[3]) < 100 for row in rows)
    assert "| tree of things | the study's |" in text
    assert (tmp_path / "quick/reliability.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "quick/things_tree.txt").read_text().startswith("16 items")
    monkeypatch.setattr(human, "generated_split", None)
    main(command)
    assert capsys.readouterr().out == text


def test_absent_data_says_where_to_get_it(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["reproduce", "human", "--only=zappos85", f"--workdir={tmp_path}"])
    assert "https://github.com/stsievert/salmon" in capsys.readouterr().err


def test_the_peer_is_scored_by_the_nearest_pair_on_offer():
    fitted = peer.Fitted(np.array([[0.0], [2.0], [3.0]]), 0.0, 0.0)
    assert fitted.accuracy(Answers.of([[0, 1, 2], [1, 2, 0]])) == 50
    assert fitted.accuracy(Answers.of([[0, 1, 2], [1, 2, 0]], anchored=True)) == 100


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("materials100", (92_892, 2738)),
        ("food73", (20_000, 20_000)),
        ("faces36", (29_657, 7577)),
        ("birds156", (7520, 61_529)),
    ],
)
def test_the_splits_are_the_sources(shared_data, name, sizes):
    split = load_split(shared_data, name, 0)
    assert (split.train.answers.size, split.test.size) == sizes
