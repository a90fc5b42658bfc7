"""All studies here have 16 items and two features, so that they share their compiled steps."""

import jax
import numpy as np
import pytest
from scipy.special import softmax

from hke_jax import Screen, Study, VirtualParticipant, hierarchy_purity, make_strategy, node_f1
from hke_jax.data.inputs import Inputs
from hke_jax.models.concepts import learning
from hke_jax.models.sampling import draw_triplets
from hke_jax.models.smooth import state as smooth
from hke_jax.models.strategy import Evidence
from hke_jax.screens.answers import Answers, in_answer_order

POINTS = np.random.default_rng(0).normal(size=(16, 2)).astype(np.float32)
TESTS = draw_triplets(np.random.default_rng(1), np.arange(16), 2000)
CRISP = VirtualParticipant([[0, 1], [2, 3]], np.arange(16) % 4)


def chances(questions, weights=(1.2, 1.2)):
    seen = POINTS[questions] * weights
    return softmax(-np.sum((seen[:, [1, 0, 0]] - seen[:, [2, 2, 1]]) ** 2, axis=2), axis=1)


def tell(study, count, weights=(1.2, 1.2), participant=None):
    rng = np.random.default_rng(count)
    questions = draw_triplets(rng, np.arange(16), count)
    odd = np.argmax(np.log(chances(questions, weights) + 1e-30) + rng.gumbel(size=(count, 3)), axis=1)
    study.tell(questions, odd, participant, source="simulated")


def error(study, weights=(1.2, 1.2), participant=None):
    return np.abs(study.predict(TESTS, participant) - chances(TESTS, weights)).mean()


def crisp_answers(count):
    rng = np.random.default_rng(0)
    questions = draw_triplets(rng, np.arange(16), count)
    return Answers.of(in_answer_order(questions, CRISP.answer(questions, rng), False))


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    with Study.create(tmp_path_factory.mktemp("graded"), POINTS) as study:
        tell(study, 1500)
        yield study


def test_graded_answers_give_the_true_probabilities(graded):
    assert graded.model("").state.is_graded
    assert error(graded) < 0.03


def test_plainly_graded_answers_never_start_the_model_of_concepts(tmp_path, monkeypatch):
    monkeypatch.delattr(learning, "first_concepts")
    with Study.create(tmp_path, POINTS) as study:
        tell(study, 1500)
        embeddings, tree = study.embed(), study.tree()
        assert len(study.ask(3)) == 3 and tree.is_leaf[study.place(POINTS).node].all()
    monkeypatch.delattr(smooth, "sample_posterior")
    with Study.open(tmp_path) as reopened:
        np.testing.assert_array_equal(reopened.embed(), embeddings)


def test_screens_start_the_concepts_late(tmp_path):
    with Study.create(tmp_path, POINTS) as study:
        tell(study, 600)
        study.ask(1)
        assert not study.model("").state.has_started
        study.tell_screens([Screen("triplet", (0, 1, 2), 0)], [[2]])
        state = study.model("").state
        assert not state.is_graded and len(state.concepts.learned) == 600


def test_a_config_sets_the_smooth_model(tmp_path):
    with Study.create(tmp_path, POINTS, {"smooth_samples": 8, "smooth_least_gap": 1e6}) as study:
        tell(study, 1500)
        assert len(study.model("").state.smooth.posterior.samples.lapse) == 8
        assert len(study.tree().parent) == 1


def test_the_embedding_follows_the_answers_also_for_unseen_items(graded):
    embeddings = graded.embed()
    nearest_pair = np.linalg.norm(
        embeddings[TESTS[:, [1, 0, 0]]] - embeddings[TESTS[:, [2, 2, 1]]], axis=2
    ).argmin(1)
    assert np.mean(nearest_pair == chances(TESTS).argmax(axis=1)) > 0.88
    assert np.linalg.norm(graded.embed(POINTS + 0.01) - embeddings) < 0.35 * np.linalg.norm(embeddings)
    assert np.mean(graded.place(POINTS + 0.01).node == graded.tree().node_of_item) > 0.8


def test_graded_questions_are_the_doubtful_ones(graded):
    anchors = graded.ask(10, kind="anchored")
    assert graded.predict(anchors, kind="anchored").max(axis=1).mean() < 0.72
    assert graded.predict(TESTS, kind="anchored").max(axis=1).mean() > 0.8


def test_people_differ_and_share_strength(tmp_path):
    along, across = (2, 0.3), (0.3, 2)
    with Study.create(tmp_path, POINTS) as study:
        tell(study, 900, along, "ann")
        tell(study, 5, along, "new")
        assert error(study, along, "new") < 0.1
        assert error(study, along, "silent") < 0.05
        tell(study, 150, across, "bob")
        assert error(study, across, "bob") < error(study, across) / 2


def learned(answers):
    strategy, key = make_strategy(), jax.random.key(0)
    evidence = Evidence(strategy.prepare(key, Inputs(16)), answers)
    state = strategy.update(key, strategy.init(key, evidence.items), evidence)
    return state, strategy.tree(state, evidence)


def test_crisp_concepts_stay_with_the_tree():
    state, tree = learned(crisp_answers(400))
    assert len(state.smooth.learned) == 400 and state.lead < 0
    assert hierarchy_purity(tree, CRISP.tree) == 100


def test_forced_picks_inside_a_concept_do_not_part_its_items():
    state, tree = learned(crisp_answers(1500))
    assert not state.is_graded and node_f1(tree, CRISP.tree) == 100


def test_too_many_answers_for_the_tree_s_learner_still_give_the_tree(monkeypatch):
    monkeypatch.setattr(learning, "MOST_FORCED", 1000)
    state, tree = learned(crisp_answers(2000))
    assert not len(state.concepts.learned)
    assert node_f1(tree, CRISP.tree) == 100 and tree.support.min() > 0.9
