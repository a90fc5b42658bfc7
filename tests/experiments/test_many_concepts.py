import re

import numpy as np
import pytest

from hke_jax import Screen, VirtualParticipant, label_accuracy
from hke_jax.cli.main import main
from hke_jax.experiments.many_concepts_data import load_collection, load_model_labelled
from hke_jax.experiments.many_concepts_summary import gain_error, least_lead
from hke_jax.experiments.suggestions import labelling_with_suggestions
from hke_jax.models.strategy import Status
from hke_jax.screens.clock import Clock
from tests.scripted import tree_of
from tests.studies import use_strategy


@pytest.fixture(autouse=True)
def hasty_strategy(monkeypatch):
    use_strategy(
        monkeypatch, lambda evidence: tree_of(evidence.items.size), status=lambda *_: Status(0.1, True)
    )


def reproduce(folder, *flags):
    main(["reproduce", "many_concepts", f"--workdir={folder}", *flags])


def test_the_quick_form_gathers_the_methods_that_ran_apart(tmp_path):
    for only in ("screens,kmeans", "misread,forced,rival"):
        reproduce(tmp_path, "--quick", f"--only={only}")
    text = (tmp_path / "quick" / "tables.md").read_text("utf-8")
    for method in ("screens", "screens, 5% misread", "forced triplets"):
        assert f"| generated | {method} | 1 | 8.3 | 8.3 | 1.0 |" in text
    assert re.search(r"\| generated \| screens \| -\d\d\.\d at 2 min \|", text)
    for method in ("k-means, told the class count", "the rival"):
        [row] = [line.split(" | ") for line in text.splitlines() if f"| {method} | 1 |" in line]
        assert float(row[4]) > 50
    assert (tmp_path / "quick" / "headline.png").stat().st_size


def test_recorded_answers_are_told_about_the_intents_that_they_touch(tmp_path):
    (folder := tmp_path / "banking77").mkdir()
    (folder / "items.csv").write_text(
        "text,label\n" + "".join(f"t{n},{name}\n" for n, name in enumerate("xaabxbb"))
    )
    np.save(folder / "features.npy", np.eye(7))
    (folder / "model_labelled_answers.csv").write_text("a,b,odd,felt\n1,2,3,obvious\n")
    (folder / "model_labelled_checks.csv").write_text("examples,kept,marked\n3 5,,1\n1,2,\n")
    sample, triplets, checks, odd = load_model_labelled(tmp_path)
    assert ("".join(sample.classes), triplets.tolist()) == ("aabbb", [[0, 1, 2]])
    assert checks == [Screen("check", (2, 3, 0), 2), Screen("check", (0, 1), 1)]
    assert list(map(list, odd)) == [[2], []]
    reproduce(tmp_path, f"--data={tmp_path}", "--only=banking77_400", "--seeds=1")
    assert "| banking77_400 | triplets and checks alone | 1 | 60.0 | 60.0 |" in (
        tmp_path / "tables.md"
    ).read_text("utf-8")


@pytest.mark.parametrize(
    ("only", "cause"), [("cifar100", "needs cifar100/items.npz"), ("rare,forced", "No trial has all")]
)
def test_a_mistake_is_named(tmp_path, capsys, only, cause):
    with pytest.raises(SystemExit):
        reproduce(tmp_path, f"--only={only}")
    assert cause in capsys.readouterr().err


def test_the_lead_and_the_gains_error_are_of_the_seeds_mean():
    def result(*accuracies):
        rounds = list(zip((0, 15, 35), accuracies, strict=True))
        curve = [{"minutes": at, "label_accuracy": each, "estimated_gain": 8} for at, each in rounds]
        return {"curve": curve, "rounds": rounds}

    own = [result(60, 70, 90), result(60, 74, 82)]
    assert least_lead(own, [result(0, 75, 80)]) == "-3.0 at 15 min"
    assert (gain_error(own, 15), gain_error(own, 35)) == (8 - (10 + 4) / 2, None)


@pytest.mark.parametrize("misread", [0, 0.1])
def test_the_rival_gains_with_time_until_all_are_right_and_mends_slips(misread):
    rng, classes = np.random.default_rng(0), np.arange(200) % 10
    features = rng.normal(0, 0.8, (10, 16))[classes] + rng.normal(size=(200, 16))
    participant = VirtualParticipant(list(range(10)), classes, features=features, misread=misread)
    found = labelling_with_suggestions(features, participant, Clock.of_pictures(200), [0, 1, 3, 20], rng)
    none, few, half, every = (label_accuracy(labels, classes) for labels in found)
    assert none < few < half < every and every >= 100 - 40 * misread


def test_the_coarse_participant_knows_ten_domains(shared_data):
    task = load_collection("clinc150_domains", 0, shared_data)
    assert (
        np.unique(task.sample.classes, return_counts=True)[1].tolist()
        == [300] * len(task.concepts)
        == [300] * 10
    )
