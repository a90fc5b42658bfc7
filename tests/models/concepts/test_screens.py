"""The default strategy on screens and statements. All studies have one shape, which compiles once."""

import numpy as np
import pytest

from hke_jax import Screen, Study, VirtualParticipant, label_accuracy, node_f1
from hke_jax.hierarchy.measures import jaccard

CLASSES = np.arange(240) % 8
CONCEPTS = [[0, 2, 4], [1, 3], [5, 6, 7]]
EXACT = VirtualParticipant(CONCEPTS, CLASSES)


def features(spread=0.12):
    return (np.eye(8)[CLASSES] + np.random.default_rng(0).normal(0, spread, (240, 8))).astype(np.float32)


def members(number):
    return np.flatnonzero(number == CLASSES)


def answer(study, participant, count):
    for _ in range(count // 10):
        screens, rng = study.ask_screens(10), np.random.default_rng(len(study.screen_answers()[0]))
        study.tell_screens(screens, participant.answer_screens(screens, rng), source="simulated")


def check(study, examples, others, marked=False):
    screen = Screen("check", [*examples, *others], len(examples))
    study.tell_screens([screen], [range(len(examples), len(screen.items)) if marked else []])


def together(study, first, second):
    leaves = study.tree().node_of_item
    return np.bincount(leaves[first]).argmax() == np.bincount(leaves[second]).argmax()


@pytest.fixture
def study(tmp_path):
    with Study.create(tmp_path, features()) as study:
        yield study


@pytest.fixture
def blurred(tmp_path):
    with Study.create(tmp_path, features(0.33)) as study:
        yield study


def test_screens_of_both_kinds_find_the_labels_and_the_tree(blurred):
    assert label_accuracy(blurred.tree(), CLASSES) < 92 and not blurred.status().settled
    answer(blurred, EXACT, 150)
    screens = blurred.screen_answers()[0]
    assert {screen.kind for screen in screens} == {"check", "triplet"}
    assert label_accuracy(blurred.tree(), CLASSES) > 99 and node_f1(blurred.tree(), EXACT.tree) == 100
    assert blurred.status().lapse_rate < 0.02


def test_a_check_shows_two_sure_examples_of_one_leaf(blurred):
    tree = blurred.tree()
    for screen in blurred.ask_screens(8, kinds=["check"]):
        examples = list(screen.items[: screen.examples])
        [leaf] = set(tree.node_of_item[examples])
        assert len(examples) == 2 and len(set(screen.items)) == len(screen.items)
        assert tree.confidence[examples].min() > np.quantile(tree.confidence[tree.node_of_item == leaf], 0.25)


def test_the_concepts_are_as_coarse_as_the_participant_s(study):
    answer(study, VirtualParticipant([0, 1, 2], CLASSES % 3), 80)
    assert study.tree().is_leaf.sum() == 3 and label_accuracy(study.tree(), CLASSES % 3) > 99


def test_concepts_that_look_much_alike_are_parted(tmp_path):
    points = features()
    points[CLASSES == 1] += 0.7 * (np.eye(8)[0] - np.eye(8)[1])
    study = Study.create(tmp_path, points)
    assert together(study, members(0), members(1))
    answer(study, EXACT, 120)
    assert label_accuracy(study.tree(), CLASSES) > 98


def test_a_rare_concept_inside_a_large_one_gets_its_leaf(tmp_path):
    classes, points = np.where(np.arange(240) < 5, 8, CLASSES), features()
    points[:5] = points[8] + np.random.default_rng(1).normal(0, 0.03, (5, 8)) - 0.35 * np.eye(8)[3]
    study = Study.create(tmp_path, points)
    assert together(study, np.arange(5), members(0))
    answer(study, VirtualParticipant(list(range(9)), classes), 80)
    assert label_accuracy(study.tree(), classes) > 99.5


def test_an_item_that_every_leaf_refuses_gets_its_own(tmp_path):
    points, classes = features(), np.r_[8, CLASSES[1:]]
    points[0] = 1 / 8
    study = Study.create(tmp_path, points)
    answer(study, VirtualParticipant(list(range(9)), classes), 80)
    assert label_accuracy(study.tree(), classes) == 100


def test_ties_that_are_broken_by_appearance_split_no_concept(blurred):
    participant = VirtualParticipant(CONCEPTS, CLASSES, manner="appearance", features=features(0.33))
    rng = np.random.default_rng(0)
    for _ in range(10):
        questions = blurred.ask(60)
        blurred.tell(questions, participant.answer(questions, rng), source="simulated")
    assert blurred.model("").state.concepts.model.slips.by_appearance > 0.7
    assert label_accuracy(blurred.tree(), CLASSES) > 97


def test_forced_picks_among_three_pieces_of_a_concept_do_not_keep_them_apart(study):
    rng, joined = np.random.default_rng(0), np.maximum(CLASSES, 2)
    pieces = [(0, 1, 2)] * 60 + [(0, 1, 1), (1, 2, 2), (2, 0, 0)] * 8
    questions = np.array(
        [
            [members(piece)[(3 * row + at) % 29] for at, piece in enumerate(shown)]
            for row, shown in enumerate(pieces)
        ]
    )
    study.tell(
        questions, VirtualParticipant(list(range(2, 8)), joined).answer(questions, rng), source="simulated"
    )
    assert label_accuracy(study.tree(), joined) > 95


def test_one_slip_merges_nothing(study):
    check(study, members(0)[:3], members(1)[:1])
    assert not together(study, members(0), members(1))


def test_a_wrong_merge_is_undone(study):
    check(study, members(0)[:3], members(1)[:6])
    assert together(study, members(0), members(1))
    answer(study, EXACT, 100)
    assert label_accuracy(study.tree(), CLASSES) > 99


def test_a_border_that_answers_leave_in_doubt_is_given_up(tmp_path):
    points, rng = features(), np.random.default_rng(0)
    points[:2] = (np.eye(8)[0] + np.eye(8)[1]) / 2
    study = Study.create(tmp_path, points)
    for _ in range(15):
        wavering = VirtualParticipant(CONCEPTS, np.r_[rng.integers(2, size=2), CLASSES[2:]])
        answer(study, wavering, 10)
    judged = [screen.items[screen.examples :] for screen in study.screen_answers()[0]]
    assert sum(0 in items for items in judged) <= 20
    assert label_accuracy(study.tree(), CLASSES) > 99


def test_slips_are_counted_and_outvoted(blurred):
    answer(blurred, VirtualParticipant(CONCEPTS, CLASSES, noise=0.15), 250)
    assert 0.07 < blurred.status().lapse_rate < 0.25
    assert label_accuracy(blurred.tree(), CLASSES) > 96


def test_a_config_sets_the_model_s_parameters(tmp_path):
    study = Study.create(tmp_path, features(), {"merge_odds": 50})
    check(study, members(0)[:3], members(1)[:6])
    assert not together(study, members(0), members(1))


def own_leaves(study):
    """The model's, before statements are laid over them."""
    tree = study.model("").tree
    return tree.without(tree.suggested).node_of_item


def test_known_labels_part_and_join_the_model_s_leaves(tmp_path):
    points = features()
    points[CLASSES == 1] += 0.7 * (np.eye(8)[0] - np.eye(8)[1])
    study, names = Study.create(tmp_path, points), np.minimum(CLASSES, 6)
    study.set_labels({item: f"name {names[item]}" for item in range(24)})
    assert label_accuracy(own_leaves(study), names) > 93
    assert (
        np.mean([label == (f"name {name}",) for label, name in zip(study.labels(), names, strict=True)])
        > 0.93
    )


def test_known_paths_teach_the_tree_above_the_leaves(study):
    branch = {number: f"branch {place}" for place, numbers in enumerate(CONCEPTS) for number in numbers}
    study.set_labels({item: (branch[CLASSES[item]], f"name {CLASSES[item]}") for item in range(16)})
    own = study.model("").tree
    assert jaccard(own, EXACT.tree).max(axis=0).min() == 1


def test_answers_divide_a_name_that_is_broader_than_a_concept(study):
    study.set_labels({item: f"name {CLASSES[item] // 2}" for item in range(16)})
    for first in range(0, 24, 6):
        check(study, members(0)[first : first + 3], members(1)[first : first + 8], marked=True)
    leaves = own_leaves(study)
    assert len({*leaves[members(0)]} & {*leaves[members(1)]}) == 0
    assert {study.labels()[item] for item in (*members(0), *members(1)[26:])} == {("name 0",)}


def test_no_answer_moves_a_placed_item_or_joins_named_groups(study):
    for number in (0, 1):
        study.name_node(study.tree().node_of_item[number], f"name {number}")
    study.move_item(2, study.tree().node_of_item[0])
    answer(study, VirtualParticipant(list(range(1, 8)), np.maximum(CLASSES, 1)), 40)
    check(study, members(0)[:3], members(1)[:8])
    assert [study.labels()[item] for item in (2, 10)] == [("name 0",), ()]
    assert len({*own_leaves(study)[np.r_[members(0), members(1)]]}) > 1


def test_a_stated_merge_and_a_new_group_are_learned(study):
    study.merge_nodes(study.tree().node_of_item[:2])
    study.new_group(members(2)[:2], "apart")
    check(study, members(5)[:3], members(5)[3:6])
    leaves = own_leaves(study)
    assert len({*leaves[np.r_[members(0), members(1)]]}) == 1
    assert leaves[members(2)[0]] == leaves[members(2)[1]] not in leaves[CLASSES != 2]


def test_items_that_a_person_moves_out_do_not_take_their_leaf_along(study):
    study.name_node(study.tree().node_of_item[0], "name 0")
    for item in members(1)[:4]:
        study.move_item(item, study.tree().node_of_item[0])
    check(study, members(5)[:3], members(5)[3:6])
    assert np.mean([study.labels()[item] == () for item in members(1)[4:]]) > 0.8
