import numpy as np
import pytest

from hke_jax import Screen, label_accuracy
from hke_jax.cli.main import main
from hke_jax.experiments.hand_labelling import HandLabelling
from hke_jax.experiments.many_concepts_data import load_collection, load_model_labelled
from hke_jax.experiments.many_concepts_summary import worst_dip
from hke_jax.models.strategy import Status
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
    for only in ("screens,kmeans", "misread,forced,hand"):
        reproduce(tmp_path, "--quick", f"--only={only}")
    text = (tmp_path / "quick" / "tables.md").read_text("utf-8")
    for method in ("screens", "screens, 5% misread", "forced triplets"):
        assert f"| generated | {method} | 1 | 8.3 | 8.3 | 1.0 | 0.0 |" in text
        assert f"| generated | {method} |  |  |  |  | 8.3 | 10.0 | 0.0 | 1 |" in text
    for method in ("k-means, told the class count", "labelling by hand, 17.6 s a label"):
        [row] = [line.split(" | ") for line in text.splitlines() if f"| {method} |" in line]
        assert float(row[4]) > 95 and row[5] == "12.0"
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
    reproduce(tmp_path, f"--data={tmp_path}", "--only=model_labelled", "--seeds=1")
    assert "| banking77_400 | screens | 1 | 60.0 | 60.0 |" in (tmp_path / "tables.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("only", "cause"), [("cifar100", "needs cifar100/items.npz"), ("rare,hand", "No trial has all")]
)
def test_a_mistake_is_named(tmp_path, capsys, only, cause):
    with pytest.raises(SystemExit):
        reproduce(tmp_path, f"--only={only}")
    assert cause in capsys.readouterr().err


def test_the_dip_is_of_the_mean_at_any_time():
    first, second = [[0, 60, 0], [1, 50, 0], [3, 90, 0]], [[0, 60, 0], [2, 58, 0], [4, 20, 0]]
    assert worst_dip([{"rounds": first}, {"rounds": second}]) == 60 - (50 + 58) / 2


def test_labelling_by_hand_gains_with_labels_until_all_are_right():
    rng, classes = np.random.default_rng(0), np.arange(200) % 10
    features = rng.normal(0, 0.6, (10, 16))[classes] + rng.normal(size=(200, 16))
    found = HandLabelling(features, classes).labels([0, 30, 100, 500])
    none, few, half, every = (label_accuracy(labels, classes) for labels in found)
    assert none < few < half < every == 100 and half > 80


def test_the_coarse_participant_knows_ten_domains(shared_data):
    task = load_collection("clinc150_domains", 0, shared_data)
    assert (
        np.unique(task.sample.classes, return_counts=True)[1].tolist()
        == [300] * len(task.concepts)
        == [300] * 10
    )
