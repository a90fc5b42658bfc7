import contextlib
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hke_jax import InputError, Screen, Study
from hke_jax.adapting import training
from hke_jax.config import Config
from hke_jax.data.items import load_items
from hke_jax.data.labels import Labelled
from hke_jax.experiments.minutes import screen_rounds
from hke_jax.experiments.simulation import open_simulation
from hke_jax.storage.records import EVERYONE
from hke_jax.study.curation.teaching import teaching
from hke_jax.study.learning import adapter
from hke_jax.ui.service import Service
from tests import tiny_models
from tests.adapting.samples import NAMES, NEAREST_CENTRE, crossed, labelled_study, share_right
from tests.scripted import scripted, tree_of
from tests.waiting import eventually

FEATURES, CLASSES = crossed(700)


def tell_labels(study, items, participant=None):
    for some in np.array_split(items, len(items) // 40 + 1):
        study.tell_screens(
            [Screen("sort", some.tolist())], [[NAMES[each] for each in CLASSES[some]]], participant
        )


def is_adapted(study):
    return study.model(EVERYONE).scope.adaptation is not None


@pytest.mark.oldest
@pytest.mark.parametrize("seed", [0, 1])
def test_a_head_finds_what_the_features_hide_and_outlasts_closing(tmp_path, monkeypatch, seed):
    folder, (new, new_classes) = tmp_path / "study [1] 猫", crossed(200, 48, seed=9)
    features, classes = crossed(1700, 48)
    with labelled_study(folder, features, classes, 1500, seed=seed) as study:
        assert share_right(study.labels()[1500:], classes[1500:]) < 0.7
        assert study.adapt()
        labels, embeddings = study.labels(), study.embed()
    assert (
        share_right(labels[:1500], classes[:1500]) == 1 and share_right(labels[1500:], classes[1500:]) > 0.85
    )
    assert len(list(folder.glob("checkpoints/encoder-*/_METADATA"))) == 1
    monkeypatch.delattr(training, "_step")
    with Study.open(folder, strategy=NEAREST_CENTRE) as study:
        assert study.labels() == labels
        assert_array_equal(study.embed(), embeddings)
        assert_allclose(study.embed(features[:5]), embeddings[:5], atol=1e-4)
        names = study.node_names()
        assert share_right([(names.get(node),) for node in study.place(new).node], new_classes) > 0.85


def test_triplets_alone_teach_it(tmp_path):
    study, rng = Study.create(tmp_path, FEATURES, strategy=NEAREST_CENTRE), np.random.default_rng(0)
    even, odd = (np.flatnonzero(CLASSES[:500] == each) for each in (0, 1))
    rows = [[*rng.choice(a, 2, replace=False), rng.choice(b)] for a, b in [(even, odd), (odd, even)] * 400]
    study.tell(rows, np.full(len(rows), 2))
    assert study.adapt()
    points = study.embed()[500:]
    gaps = np.linalg.norm(points[:, None] - points, axis=2) + 1e9 * np.eye(len(points))
    assert np.mean(CLASSES[500:][gaps.argmin(axis=1)] == CLASSES[500:]) > 0.95


@pytest.mark.parametrize("count", [5, 500])
def test_too_few_labels_or_random_ones_change_nothing(tmp_path, count):
    study = labelled_study(tmp_path, FEATURES, np.random.default_rng(0).permutation(CLASSES), count)
    labels = study.labels()
    assert not study.adapt() and study.labels() == labels
    assert_array_equal(study.embed(), FEATURES)


def test_it_says_what_cannot_adapt(tmp_path):
    with pytest.raises(InputError, match="default strategy"):
        Study.create(tmp_path / "other", FEATURES, strategy=scripted(None)).adapt()
    with pytest.raises(InputError, match="features or pixels"):
        Study.create(tmp_path / "bare", 10, strategy=NEAREST_CENTRE).adapt()


def test_lessons_are_what_was_said_and_the_tree_above(tmp_path):
    tree = tree_of(9, range(6), [0, 1, 2], [3, 4, 5], [6, 7, 8])
    study = Study.create(tmp_path, FEATURES[:9], strategy=scripted(lambda evidence: tree))
    study.tell_screens([Screen("check", [0, 1, 6], 1), Screen("check", [3, 4], 1)], [[2], []])
    study.set_labels({7: ["road_sign"]})
    rows, names, lessons = teaching(study.curated(), True, np.random.default_rng(0))
    assert rows.tolist() == [0, 1, 3, 4, 6, 7] and names == ["road sign"]
    first, second, sign = lessons.home[[0, 2, 5]]
    assert lessons.home.tolist() == [first, first, second, second, -1, sign, sign]
    allowed = [[set(np.flatnonzero(each)) for each in claims] for claims in lessons.sets[lessons.claims]]
    assert allowed[0] == [{first}, {first, second}] and allowed[4][0] == {second, sign}
    study.leave_out(7)
    assert 7 not in teaching(study.curated(), False, np.random.default_rng(0)).rows


@pytest.mark.usefixtures("always_kept")
class TestATrainedEncoder:
    def test_goes_with_a_person_who_is_excluded(self, tmp_path):
        study = Study.create(tmp_path, FEATURES, strategy=NEAREST_CENTRE)
        tell_labels(study, np.arange(60), "a")
        tell_labels(study, np.arange(60, 70), "b")
        assert study.adapt() and study.model("b").scope.adaptation is None
        study.exclude("a")
        study.ask(1)
        assert not is_adapted(study) and not list(tmp_path.glob("checkpoints/encoder-*"))

    def test_that_is_damaged_costs_only_the_training(self, tmp_path, caplog):
        with labelled_study(tmp_path, FEATURES, CLASSES, 60) as study:
            study.adapt()
        next(tmp_path.glob("checkpoints/encoder-*/_METADATA")).write_text("{")
        with Study.open(tmp_path, strategy=NEAREST_CENTRE) as study:
            assert not is_adapted(study) and "learning again" in caplog.text
            assert share_right(study.labels()[:60], CLASSES[:60]) == 1 and study.adapt()

    def test_shows_in_a_study_that_was_opened_with_its_labels(self, tmp_path):
        with labelled_study(tmp_path, FEATURES, CLASSES, 200) as study:
            before = study.labels()
        with Study.open(tmp_path, strategy=NEAREST_CENTRE) as study:
            assert study.labels() == before and study.adapt() and study.labels() != before

    def test_is_made_beside_the_page_and_waits_for_the_next_answer(self, tmp_path, monkeypatch):
        study, step = Study.create(tmp_path, FEATURES, strategy=NEAREST_CENTRE), training._step
        started, go = threading.Event(), threading.Event()

        def held_up(*arguments):
            started.set()
            go.wait(60)
            return step(*arguments)

        def answered(state):
            reply = {"person": "a", "question": state["question"]["id"], "answer": [], "seconds": 1.0}
            return page.call("reply", reply)

        monkeypatch.setattr(training, "_step", held_up)
        tell_labels(study, np.arange(adapter.LEAST_ITEMS))
        with contextlib.closing(Service(study, "check")) as page:
            state = page.call("screen", {"person": "a"})
            eventually(started.is_set)
            state, labels = answered(state), study.labels()
            go.set()
            eventually(lambda: study.learner.tried(EVERYONE))
            assert study.labels() == labels and not is_adapted(study)
            answered(state)
            assert is_adapted(study) and not study.adapter.is_due(EVERYONE, study.model(EVERYONE))

    def test_in_a_run_that_is_killed_while_training_is_the_unbroken_runs(self, tmp_path, monkeypatch):
        monkeypatch.setattr("hke_jax.study.study.make_strategy", lambda config, encoder: NEAREST_CENTRE)
        monkeypatch.setattr(adapter, "LEAST_ITEMS", 60)
        step, labelled = training._step, Labelled(load_items(FEATURES), CLASSES, None)

        def run(name, **settings):
            config = Config(minutes=10, kinds="sort", **settings)
            simulation = open_simulation(tmp_path / name, config, 0, labelled)
            list(screen_rounds(simulation))
            return simulation.study

        def killed_in_second_training(*arguments):
            if list(tmp_path.glob("broken/checkpoints/encoder-*")):
                raise KeyboardInterrupt
            return step(*arguments)

        whole = run("whole")
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(training, "_step", killed_in_second_training)
            run("broken")
        resumed = run("broken")
        assert is_adapted(whole) and resumed.screen_answers() == whole.screen_answers()
        assert_array_equal(resumed.embed(), whole.embed())
        assert not is_adapted(run("frozen", adapt=False))

    def test_of_texts_gives_new_ones_the_features_of_its_own(self, tmp_path):
        rng, model = np.random.default_rng(0), tiny_models.write_bert(tmp_path)
        texts = [" ".join(rng.choice(tiny_models.WORDS[2:], size)) for size in [70, *rng.integers(2, 9, 79)]]
        study = labelled_study(tmp_path / "study", texts, CLASSES, 60, {"text_backbone": model})
        frozen = study.embed()
        assert study.adapt() and np.abs(study.embed() - frozen).max() > 0.003
        assert_allclose(study.embed(texts), study.embed(), atol=1e-3)
        with pytest.raises(InputError, match="give text items"):
            study.place(frozen)
