import json
from pathlib import Path

import numpy as np
import pytest

from hke_jax import Screen, Study, Tree, VirtualParticipant
from hke_jax.cli.main import main
from hke_jax.experiments.run import outline
from hke_jax.storage.ledger import Ledger
from tests.studies import read_table, use_strategy

CLASSES = np.arange(40) % 4
FEATURES = np.eye(4)[CLASSES] + np.random.default_rng(0).normal(0, 0.05, (40, 4))
TRUTH = VirtualParticipant([0, 1, 2, 3], CLASSES).tree
RUN = ["run", "--items=items.npz", "--workdir=study"]


def of_both_kinds(key, state, evidence, request):
    rng = np.random.default_rng([evidence.screens.size, len(request.pending)])
    shapes = [("check", 9, 1), ("triplet", 3, 0)] * request.size
    return [Screen(kind, rng.permutation(40)[:size], examples) for kind, size, examples in shapes]


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    """The strategy knows nothing before 40 screens, and then everything."""
    monkeypatch.chdir(tmp_path)
    np.savez("items.npz", features=FEATURES, labels=CLASSES)
    use_strategy(
        monkeypatch,
        lambda evidence: TRUTH if evidence.screens.size >= 40 else Tree.from_groups(40, []),
        propose_screens=of_both_kinds,
    )


def metrics(folder="study"):
    return json.loads(Path(folder, "metrics.json").read_bytes())


def test_each_screen_is_charged_and_the_curve_runs_over_minutes(capsys):
    main([*RUN, "--minutes=6.5"])
    screens, odd = Study.open("study").screen_answers()
    seconds, found = sum(len(screen.items) for screen in screens), metrics()
    assert 390 - 9 < seconds <= 390 and found["minutes"] == pytest.approx(seconds / 60)
    assert found["answers"] == found["screens"] == len(screens)
    assert [(point["minutes"], point["label_accuracy"]) for point in found["curve"]] == [
        (0, 25), (2, 25), (5, 100), (6.5, 100)
    ]  # fmt: skip
    assert (found["leaves"], found["nmi"], found["no_answers"]["leaves"]) == (4, 100, 1)
    assert [
        (row["kind"], row["numbers"].split(), row["marked"].split())
        for row in read_table(Path("study/answers.csv"))
    ] == [
        (screen.kind, list(map(str, screen.items)), [str(position + 1) for position in marked])
        for screen, marked in zip(screens, odd, strict=True)
    ]
    summary = capsys.readouterr().out
    assert "With no answers: label accuracy 25.00, leaves 1, NMI 0.00, hierarchy purity 25.00" in summary
    assert "simulated minutes: label accuracy 100.00, leaves 4" in summary and "No screens" not in summary


@pytest.mark.parametrize("kinds", ["triplet,check", "sort"])
@pytest.mark.parametrize("interrupted", [False, True])
def test_a_resumed_run_ends_as_the_unbroken_one(monkeypatch, interrupted, kinds):
    flags, record = [*RUN, "--misread=0.2", "--minutes=10", f"--config.kinds={kinds}"], Ledger.record
    calls = iter(range(2))

    def record_until_stopped(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        record(*arguments)

    if interrupted:
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(Ledger, "record", record_until_stopped)
            main(flags)
    else:
        main([*flags, "--minutes=5"])
    for folder in ("study", "study", "unbroken"):
        main([*flags, f"--workdir={folder}"])
    assert metrics() == metrics("unbroken")
    assert Study.open("study").screen_answers() == Study.open("unbroken").screen_answers()


def test_a_sort_is_cut_short_when_the_minutes_are_spent():
    main([*RUN, "--minutes=1", "--config.kinds=sort", "--config.typing=6"])
    [sort], [labels] = Study.open("study").screen_answers()
    assert len(sort.items) == len(labels) == 60 // (1 + 6) and metrics()["minutes"] == pytest.approx(56 / 60)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--minutes=1", "--budget=5"], "give one of them"),
        (["--minutes=0"], "'minutes' must be more than 0"),
        (["--minutes=-1"], "'minutes'"),
        (["--budget=5"], "minutes=1.0, not 0.0"),
        (["--minutes=2", "--misread=0.1"], "misread=0.0, not 0.1"),
    ],
)
def test_a_mistake_gets_one_line(capsys, flags, cause):
    main([*RUN, "--minutes=1"])
    with pytest.raises(SystemExit):
        main([*RUN, *flags])
    assert cause in capsys.readouterr().err.splitlines()[-1]


def test_simulated_screens_never_join_a_persons(capsys):
    main([*RUN, "--minutes=1"])
    Study.open("study").tell_screens([Screen("check", (0, 1, 2), 1)], [[]])
    with pytest.raises(SystemExit):
        main([*RUN, "--minutes=2"])
    assert "a person's answers" in capsys.readouterr().err


def test_the_other_commands_count_screens(capsys):
    main([*RUN, "--minutes=5"])
    count = metrics()["screens"]
    main(["report", "--workdir=study", "--participant=simulated"])
    page = Path("study/report.html").read_text("utf-8")
    assert f"<dt>Answers</dt><dd>{count}</dd>" in page and "Minutes of answers learned" in page
    assert "no answers yet" not in page and "answers are simulated" in page
    Path("more.csv").write_text("a,b,odd\n0,4,1\n")
    with pytest.raises(SystemExit):
        main(["fit", "--workdir=study", "--answers=more.csv"])
    assert "give --append" in capsys.readouterr().err
    main(["fit", "--workdir=study", "--answers=more.csv", "--append"])
    assert (metrics()["answers"], metrics()["screens"]) == (count + 1, count)


@pytest.mark.parametrize(
    ("concepts", "lines", "line"),
    [
        (np.arange(150).reshape(10, 15).tolist(), 12, "|-- 30 items  (unnamed) 100%  (15 leaves)"),
        (list(range(150)), 32, "(120 more nodes are in tree.json)"),
    ],
)
def test_the_outline_of_many_leaves_is_short(concepts, lines, line):
    expert = VirtualParticipant(concepts, np.arange(300) % 150)
    shown = outline(expert.tree, expert).splitlines()
    assert len(shown) == lines and line in shown
