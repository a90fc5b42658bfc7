import json
import signal
import subprocess
import sys

import numpy as np
import pytest

from hke_jax import Study, Tree, VirtualParticipant
from hke_jax.cli.main import main
from hke_jax.hierarchy.measures import scores
from hke_jax.models.features import zero_answer_tree
from tests.studies import read_table, untimed_answers

CLASSES = np.arange(24) % 4
FEATURES = np.eye(4)[CLASSES] + np.random.default_rng(0).normal(0, 0.05, (24, 4))
CONCEPTS = {"low": [0, 1], "high": [2, 3]}
SETTINGS = {
    "strategy": "paper",
    "dimension": 4,
    "steps": 30,
    "learning_rate": 0.01,
    "round_size": 40,
    "tree_builder": "average",
}
RUN = [
    "run",
    "--config=quick.json",
    "--items=items.npz",
    "--participant=tree.json",
    "--workdir=study",
    "--budget=130",
]
RESULTS = ["tree.json", "embeddings.npy", "answers.csv", "metrics.json"]

# Dies with the third round's answers written but not committed.
KILLED_RUN = """
import itertools, os, signal, sys
from hke_jax.cli.main import main
from hke_jax.storage.ledger import Ledger

record, rounds = Ledger.record, itertools.count(1)

def record_and_die(*arguments):
    record(*arguments)
    if next(rounds) == 3:
        os.kill(os.getpid(), signal.SIGKILL)

Ledger.record = record_and_die
main(sys.argv[1:])
"""


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The compilation cache is set for a whole process, and would outlive the test.
    monkeypatch.setattr("hke_jax.cli.runtime.start_jax", lambda: None)
    np.savez("items.npz", features=FEATURES, labels=CLASSES)
    (tmp_path / "tree.json").write_text(json.dumps(CONCEPTS))
    (tmp_path / "quick.json").write_text(json.dumps(SETTINGS))


def refusal(capsys, arguments):
    capsys.readouterr()
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    [line] = capsys.readouterr().err.splitlines()
    assert stop.value.code == 2 and line.startswith("hke: ")
    return line


def test_the_result_files_agree_with_the_study_and_the_summary(tmp_path, capsys):
    main(RUN)
    study = Study.open("study")
    written = json.loads((study.workdir / "tree.json").read_bytes())
    assert (written["format"], written["item_names"]) == (1, study.item_names)
    measured = scores(
        Tree.of(written["parent"], written["node_of_item"]), VirtualParticipant(CONCEPTS, CLASSES).tree
    )
    assert json.loads((study.workdir / "metrics.json").read_bytes()) == {
        "format": 1,
        "answers": 130,
        **measured,
        "features_alone": scores(zero_answer_tree(FEATURES, 24), VirtualParticipant(CONCEPTS, CLASSES).tree),
    }
    np.testing.assert_array_equal(np.load("study/embeddings.npy"), study.embed())
    rows = read_table(study.workdir / "answers.csv")
    assert {(row["person"], row["kind"], row["source"]) for row in rows} == {
        ("simulated", "odd_one_out", "simulated")
    }
    assert [int(row["numbers"].split()[int(row["marked"]) - 1]) for row in rows] == study.answers()[
        :, 2
    ].tolist()
    summary = capsys.readouterr().out
    assert "12 items  low 100%" in summary
    assert "After 130 simulated answers: hierarchy purity 100.00" in summary


def test_a_killed_run_resumes_and_ends_as_the_unbroken_one(tmp_path):
    noisy = [*RUN, "--noise=0.2", "--seed=3"]
    killed = subprocess.run([sys.executable, "-u", "-c", KILLED_RUN, *noisy], capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert killed.stdout.startswith("Running on ")
    assert len(Study.open("study").answers()) == 60
    assert len(list(tmp_path.glob("study/checkpoints/*"))) == 1
    main(noisy)
    main([*noisy, "--workdir=unbroken"])
    assert untimed_answers("study") == untimed_answers("unbroken")
    for name in set(RESULTS) - {"answers.csv"}:
        assert (tmp_path / "study" / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes(), name


def test_a_finished_run_goes_on_only_with_a_larger_budget():
    for budget in (20, 20, 25):
        main([*RUN, f"--budget={budget}"])
        assert len(Study.open("study").answers()) == budget


def test_a_run_says_when_no_questions_are_left(capsys):
    np.savez("items.npz", features=FEATURES[:4], labels=CLASSES[:4])
    main(RUN)
    assert "these 4 items allow only 4" in capsys.readouterr().out


def test_simulated_answers_never_join_a_persons(capsys):
    study = Study.create("study", FEATURES, SETTINGS)
    assert "not started as a simulation" in refusal(capsys, RUN)
    study.tell([0, 1, 2], 2)
    assert "a person's answers" in refusal(capsys, RUN)
    assert Study.open("study").answers().tolist() == [[0, 1, 2]]


@pytest.mark.parametrize(
    ("flags", "files", "cause"),
    [
        (["--seed=1"], {}, "seed=0, not 1"),
        (["--config.margin=0.2"], {}, "margin=0.4, not 0.2"),
        ([], {"features": FEATURES[:20], "labels": CLASSES[:20]}, "other items"),
        ([], {"features": FEATURES[::-1], "labels": CLASSES}, "other items"),
        ([], {"features": FEATURES, "labels": np.sort(CLASSES)}, "other classes"),
    ],
)
def test_another_experiment_does_not_resume_this_one(capsys, flags, files, cause):
    main([*RUN, "--budget=1"])
    if files:
        np.savez("items.npz", **files)
    assert cause in refusal(capsys, [*RUN, *flags])


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--items=absent.npz", "absent.npz"),
        ("--items=unlabelled.npy", "--labels"),
        ("--participant=absent.json", "absent.json"),
        ("--participant=cifar10_p1", "lacks the items' classes"),
        ("--config=absent", "no config 'absent'"),
        ("--config.margn=1", "config.margin"),
        ("--config.strategy=best", "'strategy'"),
        ("--budget=0", "'budget'"),
        ("--budget=many", "--budget"),
        ("--seed=-1", "--seed"),
        ("--workdir=tree.json", "choose another folder"),
        ("items.npz", "--name=value"),
    ],
)
def test_a_mistake_gets_one_line_and_starts_no_study(tmp_path, capsys, flag, cause):
    np.save("unlabelled.npy", FEATURES)
    assert cause in refusal(capsys, [*RUN, flag])
    assert not list(tmp_path.glob("study/*"))


def test_a_setting_that_fails_before_any_answer_can_be_put_right_in_place(capsys):
    assert "'cnn' needs pictures" in refusal(capsys, [*RUN, "--config.encoder=cnn"])
    main([*RUN, "--budget=1"])
    assert len(Study.open("study").answers()) == 1


def test_the_module_runs_as_the_command():
    done = subprocess.run([sys.executable, "-m", "hke_jax", "rnu"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert done.stderr.startswith("hke: There is no command 'rnu'")
