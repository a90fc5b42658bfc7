import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hke_jax
from hke_jax import Screen, Study
from hke_jax.cli.main import main
from hke_jax.screens.kind import key_of
from hke_jax.storage.ledger import Ledger
from tests.own_code import forget, refusal, user_folder, write_example
from tests.scripted import scripted
from tests.studies import read_table

CLASSES = np.arange(24) % 4
IDEAS = """
import numpy as np
from tests.scripted import scripted, tree_of

def learning_after(screens):
    groups = [np.arange(first, 24, 4) for first in range(4)]
    return scripted(lambda evidence: tree_of(24, *groups * (evidence.screens.size >= screens)))

def quick(config):
    return learning_after(10)

def slow(config):
    return learning_after(config.steps)

def nothing_odd(screen):
    return []
"""
RACE = ["race", "--items=a.npz", "--minutes=3", "--seeds=2", "--config.steps=50", "--workdir=race"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    with user_folder(tmp_path, monkeypatch):
        np.savez("a.npz", features=np.eye(4)[CLASSES], labels=CLASSES)
        Path("ideas.py").write_text(IDEAS)
        yield


@pytest.fixture
def told(monkeypatch):
    """The folder of each study that is told something."""
    folders, tell = [], Ledger.record

    def telling(ledger, *arguments, **options):
        folders.append(ledger._database.path.parent.name)
        tell(ledger, *arguments, **options)

    monkeypatch.setattr(Ledger, "record", telling)
    return folders


def test_it_tabulates_and_draws_each_strategy_over_seeds(capsys):
    Path("slower.json").write_text('{"strategy": "ideas:slow", "steps": 1, "items": "elsewhere.npz"}')
    main([*RACE, "--strategies=ideas:quick,slower.json"])
    printed = capsys.readouterr().out
    assert "| strategy | 0 min | 3 min | leaves |" in printed and "of 2 seeds" in printed
    assert "| ideas:quick | 25.0 ± 0.0 | 100.0 ± 0.0 | 4.0 ± 0.0 |" in printed
    assert Path("race/tables.md").read_text("utf-8") in printed
    rows = read_table(Path("race/curves.csv"))
    assert [(row["strategy"], row["seed"], float(row["label_accuracy"])) for row in rows[1::3]] == [
        (name, seed, score) for seed in "01" for name, score in (("ideas:quick", 100), ("slower.json", 25))
    ]
    colours = {colour for _, colour in Image.open("race/race.png").convert("RGB").getcolors(10**6)}
    assert {(31, 119, 180), (255, 127, 14)} <= colours


def test_it_resumes_and_runs_anew_only_what_has_changed(told, tmp_path, monkeypatch):
    Path("other.py").write_text(IDEAS)
    race, tell = (
        [*RACE, "--strategies=ideas:quick,other:slow", "--seeds=1", "--noise=0.3"],
        Ledger.record,
    )
    main([*race, "--workdir=unbroken"])
    rounds = len(told)

    def tell_until_stopped(*arguments, **options):
        if len(told) == 2 * rounds - 2:
            raise KeyboardInterrupt
        tell(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Ledger, "record", tell_until_stopped)
        main(race)
    main(race)
    assert len(told) == 2 * rounds
    assert Path("race/curves.csv").read_bytes() == Path("unbroken/curves.csv").read_bytes()

    told.clear(), forget(tmp_path)
    Path("other.py").write_text(IDEAS.replace("config.steps", "5"))
    main(race)
    assert {name.split("-")[0] for name in told} == {"other_slow"}
    told.clear()
    np.savez("a.npz", features=np.eye(4)[CLASSES] + 1, labels=CLASSES)
    main(race)
    assert {name.split("-")[0] for name in told} == {"ideas_quick", "other_slow"}


def test_each_participant_meets_the_collections_that_it_knows(capsys):
    np.save("b.npy", np.eye(4)[CLASSES])
    np.save("letters.npy", np.array(list("wxyz"))[CLASSES])
    Path("numbers.json").write_text("[[0, 1], [2, 3]]")
    Path("letters.json").write_text(json.dumps([*"wxyz"]))
    participants = "--participants=numbers.json,letters.json,ideas:nothing_odd"
    flags = ["--items=b.npy", "--labels=,letters.npy", participants, "--misread=0,0.05", "--minutes=0.3"]
    main([*RACE, "--strategies=ideas:quick", "--seeds=1", *flags])
    assert re.findall("## (.*)", capsys.readouterr().out) == [
        "a.npz, simulated by numbers.json",
        "a.npz, simulated by numbers.json, 5% misread",
        "a.npz, model-labelled by ideas:nothing_odd",
        "b.npy (letters.npy), simulated by letters.json",
        "b.npy (letters.npy), simulated by letters.json, 5% misread",
        "b.npy (letters.npy), model-labelled by ideas:nothing_odd",
    ]


def test_the_manuals_idea_is_short_and_public_and_races_the_default(monkeypatch):
    code = write_example("doubt.py")
    assert len(code.splitlines()) < 40 and "from hke_jax" not in code
    assert set(re.findall(r"hke_jax\.(\w+)", code)) <= set(hke_jax.__all__)
    tree = hke_jax.Tree.of([-1, 0, 0, 0, 0], 1 + CLASSES, confidence=np.linspace(1, 0.5, 24))
    monkeypatch.setattr(
        "hke_jax.models.default.strategy.few_answers_strategy", lambda *_: scripted(lambda _: tree)
    )
    main([*RACE, "--config.strategy=doubt:checks", "--seeds=1", "--minutes=1"])
    default, own = sorted(Path("race/studies").iterdir())
    with Study.open(default) as first, Study.open(own) as second:
        assert first.screen_answers()[0][0].kind == "triplet"
        assert key_of(second.screen_answers()[0][0]) == key_of(Screen("check", (3, 7, 11, 15, 19, 23), 2))


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--strategies=ideas:quick,defualt", "A strategy is one of default"),
        ("--strategies=ideas:quick,ideas:quik", "There is no 'quik'"),
        ("--items=plain.npy", "plain.npy has no classes"),
        ("--features=a.npy,b.npy", "--items names 1 collections and --features 2 files"),
        ("--participants=cifar10_p1", "No participant can answer about a.npz"),
        ("--participants=digits,cifar10_p1", "cifar10_p1 fits none of the collections"),
        ("--misread=0,some", "take numbers"),
        ("--misread=0,5", "'misread' must be at most 1"),
        ("--minutes=0", "give --minutes"),
    ],
)
def test_a_mistake_gets_one_line_before_any_trial(flag, cause, capsys):
    np.save("plain.npy", np.eye(4))
    assert cause in refusal(capsys, *RACE, flag)
    assert not Path("race").exists()
