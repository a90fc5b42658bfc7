import flax.linen as nn
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hke_jax import Config, InputError, Study, VirtualParticipant, hierarchy_purity, make_strategy
from tests.scripted import groups_of, scripted, tree_of

CONFIG = Config(
    strategy="paper", dimension=4, steps=30, learning_rate=0.01, proposals_per_node=50, tree_builder="average"
)
CLASSES = np.arange(24) % 4
FEATURES = np.eye(4)[CLASSES] + np.random.default_rng(0).normal(0, 0.05, (24, 4))
# The features show the classes, and nothing of how these two group them.
FIRST, SECOND = (VirtualParticipant(groups, CLASSES) for groups in ([[0, 1], [2, 3]], [[0, 2], [1, 3]]))
IDLE = scripted(lambda evidence: tree_of(evidence.items.size))


@pytest.fixture
def create(tmp_path):
    return lambda items=FEATURES, config=CONFIG, **options: Study.create(
        tmp_path / "study", items, config, **options
    )


def answer_round(study, count=40, virtual=FIRST, participant=None, kind="odd_one_out"):
    questions = study.ask(count, participant, kind)
    study.tell(questions, virtual.answer(questions, np.random.default_rng(0), kind), participant, kind)
    return questions


def halves(virtual):
    return {frozenset(virtual.tree.items_under(node).tolist()) for node in virtual.tree.children[0]}


@pytest.mark.parametrize(("kind", "expected"), [("odd_one_out", [2, 1]), ("anchored", [1, 2])])
def test_the_loop_learns_the_participants_tree(create, kind, expected):
    study = create()
    for _ in range(3):
        assert answer_round(study, kind=kind).shape == (40, 3)
    assert hierarchy_purity(study.tree(), FIRST.tree) == 100
    assert study.embed().shape == (24, 4)
    assert_allclose(study.embed(FEATURES[5:7]), study.embed()[5:7], atol=1e-5)
    probabilities = study.predict([[0, 1, 2], [2, 0, 3]], kind=kind)
    assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-6)
    assert probabilities.argmax(axis=1).tolist() == expected
    assert probabilities[:, 0].any() == (kind == "odd_one_out")


def test_each_participant_has_their_own_answers_and_model(create):
    study = create()
    answer_round(study, 120, FIRST, "first")
    answer_round(study, 100, SECOND, 2)
    assert_array_equal(study.answers(), np.r_[study.answers("first"), study.answers("2")])
    assert (len(study.answers(2)), len(study.answers("nobody"))) == (100, 0)
    assert groups_of(study.tree("first")) >= halves(FIRST)
    assert groups_of(study.tree(2)) >= halves(SECOND)
    assert [study.predict([0, 1, 2], name).argmax() for name in ("first", 2)] == [2, 1]


def test_any_answers_are_kept_in_order_with_their_repeats_and_each_kind_apart(create):
    study = create(strategy=IDLE)
    study.tell([[5, 6, 7], [5, 6, 7], [9, 8, 7]], [0, 0, 1])
    study.tell([[1, 2, 3], [1, 2, 3]], [1, 2], kind="anchored")
    study.tell([], [])
    assert study.answers().tolist() == [[6, 7, 5], [6, 7, 5], [9, 7, 8]]
    assert study.answers(kind="anchored").tolist() == [[1, 2, 3], [1, 3, 2]]


@pytest.mark.parametrize(
    ("items", "kind", "counts"),
    [
        pytest.param(5, "odd_one_out", [3, 3, 3, 1, 0], id="five with no features"),
        pytest.param(5, "anchored", [3] * 10 + [0], id="five, anchored"),
        pytest.param(np.ones((5, 4)), "odd_one_out", [3, 3, 3, 1, 0], id="five identical"),
        pytest.param(FEATURES[:3], "odd_one_out", [1, 0], id="three"),
    ],
)
def test_few_items_are_asked_about_until_no_question_is_left(create, items, kind, counts):
    study = create(items, CONFIG.replace(first_round=1))
    rounds = [answer_round(study, 3, kind=kind) for _ in counts]
    assert list(map(len, rounds)) == counts
    asked = {(row[0] * (kind == "anchored"), frozenset(row)) for row in np.concatenate(rounds).tolist()}
    assert len(asked) == sum(counts)
    assert np.isfinite(study.embed()).all()
    assert len(study.tree().node_of_item) == len(study.item_names)


def test_items_with_no_features_are_learned_but_say_nothing_of_new_ones(create):
    study = create(24)
    for _ in range(3):
        answer_round(study, 150)
    assert groups_of(study.tree()) >= halves(FIRST)
    with pytest.raises(InputError, match="no features"):
        study.embed(FEATURES)


def test_questions_that_are_out_are_not_asked_again_until_the_study_reopens(create):
    with create(5, strategy=IDLE) as study:
        first, second = study.ask(4), study.ask(9)
        study.tell(first[:, ::-1], [0] * 4)
    assert len({frozenset(row) for row in [*first.tolist(), *second.tolist()]}) == 10
    assert_array_equal(Study.open(study.workdir, strategy=IDLE).ask(10), second)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda study: study.tell([[0, 1, 2], [0, 1, 24]], [0, 0]), "item 24"),
        (lambda study: study.tell([[0, 1, 2], [3, 4, 5]], [0, 3]), "Answer 1 is 3"),
        (lambda study: study.tell([0, 1, 2], 0, kind="anchored"), "1 or 2"),
        (lambda study: study.tell([0, 1, 2], 0, source="oracle"), "`source`"),
        (lambda study: study.predict([0, 1, -1]), "item -1"),
        (lambda study: study.ask(0), "`count`"),
        (lambda study: study.ask(1, kind="pairs"), "`kind`"),
        (lambda study: study.embed(np.ones((2, 5))), "features"),
        (lambda study: Study.create(study.workdir, 5), "already holds a study"),
        (lambda study: Study.open(study.workdir).tree(), "strategy="),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(create, mistake, cause):
    study = create(strategy=IDLE)
    study.tell([7, 8, 9], 2)
    with pytest.raises(InputError, match=cause):
        mistake(study)
    assert Study.open(study.workdir).answers().tolist() == [[7, 8, 9]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"items": 2}, "3 items"),
        ({"seed": -1}, "seed"),
        ({"config": {"strategy": "best"}}, "'strategy'"),
        ({"items": 5, "features": FEATURES}, "24 .* 5"),
    ],
)
def test_a_refused_study_leaves_its_folder_free(create, options, cause):
    with pytest.raises(InputError, match=cause):
        create(**options)
    assert len(create().item_names) == 24


def test_an_encoder_of_ones_own_is_trained_and_must_be_given_again(create):
    with create(encoder=nn.Dense(2)) as study:
        before = study.embed()
        answer_round(study)
        after = study.embed()
    assert after.shape == (24, 2) and not np.allclose(after, before)
    assert_array_equal(Study.open(study.workdir, encoder=nn.Dense(2)).embed(), after)
    with pytest.raises(InputError, match="encoder="):
        Study.open(study.workdir).embed()


def test_a_strategy_of_ones_own_chooses_the_questions(create):
    neighbours = np.arange(24).reshape(8, 3)
    study = create(strategy=make_strategy(CONFIG)._replace(propose=lambda *arguments: neighbours))
    assert_array_equal(np.sort(np.r_[answer_round(study, 5), study.ask(3)]), neighbours)


def test_the_seed_decides_the_questions(tmp_path):
    first, again, other = (
        Study.create(tmp_path / str(number), FEATURES, CONFIG, seed).ask(5).tolist()
        for number, seed in enumerate([1, 1, 2])
    )
    assert first == again != other


def test_a_reopened_study_goes_on_as_the_unbroken_one(create, tmp_path):
    unbroken = Study.create(tmp_path / "unbroken", FEATURES, CONFIG)
    with create() as study:
        for _ in range(3):
            answer_round(study), answer_round(unbroken)
    reopened = Study.open(study.workdir)
    assert_array_equal(reopened.ask(20), unbroken.ask(20))
    assert_array_equal(reopened.embed(), unbroken.embed())
    assert groups_of(reopened.tree()) == groups_of(unbroken.tree())
