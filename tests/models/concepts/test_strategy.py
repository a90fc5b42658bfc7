"""The default strategy through `Study`. The studies share their sizes, so that few shapes compile."""

import numpy as np
import pytest

from hke_jax import InputError, Study, VirtualParticipant
from hke_jax.hierarchy.measures import scores
from hke_jax.models.features import zero_answer_tree
from hke_jax.models.sampling import draw_triplets

CLASSES = np.arange(240) % 6
# Classes 0 and 1 look alike, as do 2 and 3, and 4 and 5. The participant groups them otherwise.
CENTRES = np.c_[np.eye(6), np.repeat(np.eye(3), 2, axis=0)]
CONCEPTS = [[[0, 2], 4], [1, 3, 5]]
PERFECT = {"hierarchy_purity": 100, "class_purity": 100, "node_f1": 100}


def features(seed=0):
    return (CENTRES[CLASSES] + np.random.default_rng(seed).normal(0, 0.12, (240, 9))).astype(np.float32)


def answer(study, participant, count, kind="odd_one_out"):
    for _ in range(count // 20):
        questions = study.ask(20, kind=kind)
        rng = np.random.default_rng(len(study.answers(kind=kind)))
        study.tell(questions, participant.answer(questions, rng, kind), kind=kind, source="simulated")


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    study, participant = (
        Study.create(tmp_path_factory.mktemp("learned"), features()),
        VirtualParticipant(CONCEPTS, CLASSES),
    )
    first = study.tree(), study.status()
    answer(study, participant, 300)
    return study, participant, *first


def test_answers_turn_the_features_tree_into_the_participants(learned):
    study, participant, first, _ = learned
    assert scores(first, participant.tree)["class_purity"] > 99
    assert scores(first, participant.tree)["hierarchy_purity"] < 80
    assert scores(zero_answer_tree(features(), 240), participant.tree)["hierarchy_purity"] < 80
    assert scores(study.tree(), participant.tree) == pytest.approx(PERFECT)


def test_support_and_settling_come_only_with_answers(learned):
    study, _, first, first_status = learned
    assert first.support[~first.is_leaf][1:].mean() < 0.6 and not first_status.settled
    assert study.tree().support.min() > 0.9 and study.status().settled
    assert study.status().lapse_rate < 0.03


def test_suggestions_lie_below_the_leaves_and_only_when_asked_for(learned):
    study = learned[0]
    tree, finer = study.tree(), study.tree(suggestions=True)
    assert not tree.suggested.any() and finer.suggested.sum() >= 12
    np.testing.assert_array_equal(finer.without(finer.suggested).node_of_item, tree.node_of_item)
    assert all(not tree.children[finer.parent[node]] for node in np.flatnonzero(finer.suggested))


def test_unseen_items_are_placed_and_embedded_beside_their_class(learned):
    study = learned[0]
    placement = study.place(features(seed=1))
    np.testing.assert_array_equal(placement.node, study.tree().node_of_item)
    assert np.median(placement.confidence) > 0.95
    gaps = np.linalg.norm(study.embed(features(seed=1))[:, None] - study.embed(), axis=2)
    np.testing.assert_array_equal(CLASSES[gaps.argmin(axis=1)], CLASSES)


def test_an_item_unlike_every_leaf_fits_nothing(learned):
    strangers = np.random.default_rng(0).normal(0, 0.12, (20, 9)) + np.r_[[1.0] * 6, [-1.0] * 3]
    placement = learned[0].place(strangers)
    assert not placement.node.any() and placement.confidence.min() > 0.5


def test_the_embedding_and_predictions_follow_the_answers(learned):
    study = learned[0]
    points = study.embed()
    assert np.linalg.norm(points[0] - points[2]) < np.linalg.norm(points[0] - points[1])
    assert study.predict([[0, 1, 2]])[0, 1] > 0.9


def test_a_checkpoint_gives_the_same_questions_as_an_unbroken_study(tmp_path):
    participant = VirtualParticipant(CONCEPTS, CLASSES)
    with Study.create(tmp_path / "broken", features()) as broken:
        answer(broken, participant, 40)
    assert any((tmp_path / "broken" / "checkpoints").iterdir())
    unbroken = Study.create(tmp_path / "unbroken", features())
    answer(unbroken, participant, 40)
    np.testing.assert_array_equal(Study.open(tmp_path / "broken").ask(20), unbroken.ask(20))


def test_the_lapse_rate_is_estimated_and_the_tree_survives_it(tmp_path):
    study, participant = Study.create(tmp_path, features()), VirtualParticipant(CONCEPTS, CLASSES, noise=0.2)
    answer(study, participant, 500)
    assert 0.12 < study.status().lapse_rate < 0.28
    assert scores(study.tree(), participant.tree)["hierarchy_purity"] > 98


def test_anchored_answers_teach_the_same_tree(tmp_path):
    study, participant = Study.create(tmp_path, features()), VirtualParticipant(CONCEPTS, CLASSES)
    answer(study, participant, 300, "anchored")
    assert scores(study.tree(), participant.tree)["hierarchy_purity"] > 99


def test_an_item_between_two_classes_is_doubted_until_answers_place_it(tmp_path):
    points = features()
    points[0] = 0.45 * CENTRES[0] + 0.55 * CENTRES[1]
    study = Study.create(tmp_path, points)
    answer(study, VirtualParticipant(CONCEPTS, CLASSES), 200)
    tree = study.tree()
    assert np.bincount(study.answers().ravel())[0] >= 2
    assert tree.node_of_item[0] == tree.node_of_item[6]


def test_a_pool_is_kept_to(tmp_path):
    study, participant = Study.create(tmp_path, features()), VirtualParticipant(CONCEPTS, CLASSES)
    rng = np.random.default_rng(0)
    pool = draw_triplets(rng, np.arange(240), 3000)
    for _ in range(12):
        questions = study.ask(20, pool=pool)
        study.tell(questions, participant.answer(questions, rng))
    assert {*map(frozenset, study.answers().tolist())} <= {*map(frozenset, pool.tolist())}
    assert scores(study.tree(), participant.tree)["hierarchy_purity"] > 95


def test_many_answers_about_few_items_keep_the_tree(tmp_path):
    study, participant = Study.create(tmp_path, features()[:36]), VirtualParticipant(CONCEPTS, CLASSES[:36])
    answer(study, participant, 420)
    assert study.status().lapse_rate < 0.03
    assert scores(study.tree(), participant.tree)["hierarchy_purity"] == pytest.approx(100)


def test_items_with_no_features_find_their_tree_from_answers_alone(tmp_path):
    study, participant = Study.create(tmp_path, 24), VirtualParticipant(CONCEPTS, CLASSES[:24])
    answer(study, participant, 240)
    assert scores(study.tree(), participant.tree)["hierarchy_purity"] == pytest.approx(100)
    with pytest.raises(InputError):
        study.place(features())


@pytest.mark.parametrize(
    "items",
    [
        3,
        np.eye(3),
        np.eye(5),
        np.ones((40, 4)),
        np.repeat(np.eye(2), 120, axis=0),
        np.arange(40.0)[:, None],
        200,
    ],
    ids=[
        "three",
        "three with features",
        "five",
        "identical",
        "two kinds of copy",
        "one feature",
        "many featureless",
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_awkward_items_give_new_questions_and_a_valid_tree(items, tmp_path):
    study, rng = Study.create(tmp_path, items), np.random.default_rng(0)
    for _ in range(2):
        questions = study.ask(20)
        study.tell(questions, rng.integers(3, size=len(questions)))
    size, tree = len(study.item_names), study.tree(suggestions=True)
    assert len({*map(frozenset, study.answers().tolist())}) == {3: 1, 5: 10}.get(size, 40)
    assert tree.sizes[0] == size and tree.sizes.min() > 0 and np.isfinite(tree.confidence).all()
    assert np.isfinite(study.embed()).all()
    assert size <= 5 or not study.status().settled
    assert study.predict([[0, 1, 2]]).sum() == pytest.approx(1)
