import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hke_jax
from hke_jax import Study
from hke_jax.cli.main import main
from hke_jax.data.answer_files.reading import read_answers
from hke_jax.models.sampling import draw_triplets
from hke_jax.screens.answers import in_answer_order
from hke_jax.study.importing import import_answers
from hke_jax.study.learning.held_out import held_out_trial
from tests.scripted import scripted
from tests.studies import read_table, use_strategy

FIT = ["fit", "--answers=answers.csv", "--workdir=study"]
SMALL = "a,b,odd,participant\n0,1,7,=ann\n2,3,4,bob\n0,1,7,=ann\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hke_jax.cli.runtime.start_jax", lambda: None)
    Path("answers.csv").write_text(SMALL)


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == 2
    return capsys.readouterr().err.splitlines()[-1]


def stored_rows():
    with Study.open("study") as study:
        return study.answers().tolist()


def test_points_on_a_line_are_learned_in_few_dimensions_and_the_study_goes_on(capsys):
    rng = np.random.default_rng(0)
    questions = draw_triplets(rng, np.arange(16), 900)
    gaps = np.abs(questions[:, 1:] - questions[:, :1]) + rng.gumbel(size=(900, 2))
    rows = in_answer_order(questions, 1 + gaps.argmin(axis=1), True)
    np.savetxt("answers.csv", rows, "%d", ",", header="anchor,near,far", comments="")
    main(FIT)
    metrics, embeddings = json.loads(Path("study/metrics.json").read_text()), np.load("study/embeddings.npy")
    assert metrics["answers"] == 900 and 75 < metrics["held_out_accuracy"] < 99
    assert f"Held-out accuracy: {metrics['held_out_accuracy']:.1f}%" in capsys.readouterr().out
    assert embeddings.shape == (16, metrics["dimension"]) and metrics["dimension"] <= 3
    assert abs(np.corrcoef(embeddings[:, 0], np.arange(16))[0, 1]) > 0.95
    with Study.open("study") as study:
        np.testing.assert_array_equal(study.answers(kind="anchored"), rows)
        np.testing.assert_allclose(study.embed(), embeddings, atol=1e-5)
        assert study.log.sources() == {"imported"}
        assert study.tree().pair_depths(np.array([[0, 1, 15]])).argmax() == 2
        study.tell(study.ask(5), [0] * 5)
        assert study.predict([[0, 1, 15]])[0, 2] > 0.9


def test_held_out_questions_are_never_learned(monkeypatch):
    learned, tested = set(), set()

    def update(key, state, evidence):
        learned.update(map(frozenset, evidence.answers.triplets.tolist()))
        return state

    def predict(state, evidence, rows, anchored):
        tested.update(map(frozenset, rows.tolist()) if len(rows) < 100 else ())
        return np.tile([0.4, 0.2, 0.4], (len(rows), 1))

    questions = draw_triplets(np.random.default_rng(0), np.arange(10), 400)
    with Study.create("study", 10) as study:
        study.tell(questions, [0] * 400)
        trial = held_out_trial(study, scripted(None)._replace(update=update, predict=predict))
    assert tested and learned and not tested & learned
    assert (trial.accuracy, trial.log_loss) == pytest.approx((50, -np.log(0.4)))


def test_running_again_adds_nothing_and_other_answers_need_append(monkeypatch, capsys):
    use_strategy(monkeypatch)
    main(FIT)
    main(FIT)
    assert [row["person"] for row in read_table(Path("study/answers.csv"))] == ["'=ann", "bob", "'=ann"]
    assert "was started with seed=0" in refusal(capsys, *FIT, "--seed=1")
    Path("answers.csv").write_text("a,b,odd\n5,6,0")
    assert "--append" in refusal(capsys, *FIT)
    main([*FIT, "--append"])
    assert stored_rows() == [[0, 1, 7], [2, 3, 4], [0, 1, 7], [5, 6, 0]]


@pytest.mark.parametrize(
    ("flag", "first"), [("--items=9", "0"), ("--features=f.npy", "0"), ("--items=i.csv", "n0")]
)
def test_items_may_be_a_count_features_or_names(monkeypatch, flag, first):
    use_strategy(monkeypatch)
    np.save("f.npy", np.eye(9))
    Path("i.csv").write_text("id,name\n" + "".join(f"{item},n{item}\n" for item in range(9)))
    main([*FIT, flag])
    names = json.loads(Path("study/tree.json").read_text())["item_names"]
    assert (len(names), names[0]) == (9, first)


def test_a_refusal_leaves_no_study(capsys):
    Path("i.csv").write_text("id,name\n1,b\n0,a\n2,c")
    assert "Line 2 of answers.csv" in refusal(capsys, *FIT, "--items=5")
    assert "sort it" in refusal(capsys, *FIT, "--items=i.csv")
    assert "give --answers" in refusal(capsys, "fit", "--workdir=study")
    assert not Path("study").exists()


def test_it_says_how_it_read_and_what_was_new(monkeypatch, capsys):
    use_strategy(monkeypatch)
    Path("i.csv").write_text("species\n" + "".join(f"n{item}\n" for item in range(9)))
    Path("answers.csv").write_text("x,y,z,key,rt\n7,0,1,f,1")
    flags = ["--columns=name=species,a=x,b=y,c=z,odd=key", "--keys=f,g,h", "--items=i.csv"]
    main([*FIT, *flags])
    out = capsys.readouterr().out
    assert "odd='key'" in out and "Ignored: 'rt'" in out and "'n7' is the odd one beside 'n0' and 'n1'" in out
    Path("answers.csv").write_text(SMALL)
    main([*FIT, "--append"])
    assert "Imported 2 answers about 9 items. The study had the other 1 already." in capsys.readouterr().out
    assert "started with columns=" in refusal(capsys, *FIT, "--columns=name=other")


def test_a_fit_does_not_wait_for_slow_libraries_that_it_may_not_need():
    modules = ", ".join(f"hke_jax.study.{name}" for name in ("learning.held_out", "importing", "results"))
    code = f"import sys, {modules}; print(*sys.modules)"
    root = Path(hke_jax.__file__).parents[1]
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=root).split()
    assert "hke_jax.study.study" in loaded and not {"sklearn", "scipy.stats", "matplotlib"} & set(loaded)


def test_a_ranked_trial_is_held_out_whole():
    shown = np.random.default_rng(0).permuted(np.tile(np.arange(60), (100, 1)), axis=1)[:, :9]
    header = "query," + ",".join(f"ref{rank}" for rank in range(1, 9)) + ",n_select"
    np.savetxt("answers.csv", np.c_[shown, np.full(100, 2)], "%d", ",", header=header, comments="")
    with Study.create("study", 60, "quick_fit") as study:
        import_answers(study, read_answers([Path("answers.csv")]))
        assert held_out_trial(study, study.strategy()).answers == 10 * 13
