import dataclasses

import numpy as np
import pytest

from hke_jax import InputError, Study
from tests.scripted import groups_of, in_stages, node_of, tree_of

SIZE = 24
CATS, DOGS, CARS, VANS = (range(start, start + 6) for start in range(0, SIZE, 6))
PETS, ROAD = range(12), range(12, SIZE)
TREE = tree_of(SIZE, PETS, ROAD, CATS, DOGS, CARS, VANS)


@pytest.fixture
def start(tmp_path):
    def start(*trees):
        return Study.create(tmp_path, np.arange(SIZE, dtype=float)[:, None], strategy=in_stages(*trees))

    return start


def learn(study):
    study.tell([0, 1, 23], 2)


def name(study, **groups):
    for text, items in groups.items():
        study.name_node(node_of(study.tree(), items), text)


def labelled(study, *path):
    return [item for item, label in enumerate(study.labels()) if label == path]


def test_everything_below_takes_the_name_and_nodes_keep_their_numbers(start):
    study = start(TREE)
    name(study, pets=PETS, cats=CATS, all=range(SIZE))
    assert study.labels() == [("all", "pets", "cats")] * 6 + [("all", "pets")] * 6 + [("all",)] * 12
    assert study.node_names() == {0: "all", 1: "pets", 3: "cats"}
    np.testing.assert_array_equal(study.tree().node_of_item, TREE.node_of_item)


def test_a_name_is_replaced_and_removed(start):
    study = start(TREE)
    study.name_node(3, "dogs")
    study.name_node(3, "  <b>cats\n")
    assert study.node_names() == {3: "<b>cats"}
    study.name_node(3, "")
    assert study.node_names() == {}


def test_a_name_follows_its_node_through_learning_and_a_restart(start, tmp_path):
    later = tree_of(SIZE, ROAD, range(7), range(7, 12))
    with start(TREE, later) as study:
        name(study, cats=CATS)
        learn(study)
    assert labelled(Study.open(tmp_path, strategy=in_stages(TREE, later)), "cats") == list(range(7))


@pytest.mark.parametrize("cats", [6, 10])
def test_names_keep_their_items_when_their_nodes_merge(start, cats):
    study = start(tree_of(SIZE, range(cats), range(cats, 12), ROAD), tree_of(SIZE, PETS, ROAD))
    name(study, cats=range(cats), dogs=range(cats, 12))
    learn(study)
    assert study.labels()[:12] == [("cats",)] * cats + [("dogs",)] * (12 - cats)
    assert study.place(np.array([[0.4], [10.9]])).node.tolist() == study.tree().node_of_item[[0, 11]].tolist()


def test_a_name_keeps_its_items_when_its_node_splits(start):
    study = start(TREE, tree_of(SIZE, CATS, DOGS, ROAD))
    name(study, pets=PETS)
    learn(study)
    assert labelled(study, "pets") == list(PETS)
    assert groups_of(study.tree()) == {frozenset(each) for each in (PETS, CATS, DOGS, ROAD)}


def test_a_scattered_name_is_reported_and_comes_back(start, caplog):
    study = start(TREE, tree_of(SIZE, *(range(first, SIZE, 3) for first in range(3))), TREE)
    name(study, cats=CATS)
    learn(study)
    assert study.node_names() == {}
    assert "'cats' no longer form a node" in caplog.text
    learn(study)
    assert labelled(study, "cats") == list(CATS)


def test_naming_a_suggested_node_makes_it_real(start):
    study = start(dataclasses.replace(TREE, suggested=np.arange(7) > 2))
    study.name_node(4, "dogs", suggestions=True)
    assert groups_of(study.tree()) == {frozenset(each) for each in (PETS, ROAD, DOGS)}
    assert study.node_names() == {3: "dogs"}


def test_a_moved_item_stays_and_takes_its_new_label(start):
    study = start(TREE, tree_of(SIZE, CATS, DOGS, CARS, VANS))
    name(study, cats=CATS, cars=CARS)
    study.move_item(0, node_of(study.tree(), CARS))
    learn(study)
    assert labelled(study, "cars") == [0, *CARS]
    assert labelled(study, "cats") == [1, 2, 3, 4, 5]


def test_a_name_holds_while_its_node_trebles_by_moves(start):
    study = start(TREE)
    name(study, cats=CATS)
    for item in ROAD:
        study.move_item(item, *study.node_names())
    assert labelled(study, "cats") == [*CATS, *ROAD]
    assert groups_of(study.tree()) == {frozenset([*CATS, *ROAD]), frozenset(DOGS)}


def test_an_item_moves_up_out_of_its_node(start):
    study = start(TREE)
    study.move_item(0, 1)
    assert study.tree().node_of_item[:2].tolist() == [1, 3]
    rows = study.model("").evidence.answers.triplets
    assert rows[:, 2].tolist() == [0, 0] and set(rows[:, :2].flat) < set(CATS)


def test_a_moved_node_takes_its_name_along(start):
    study = start(TREE, tree_of(SIZE, CATS, DOGS, ROAD, CARS, VANS))
    name(study, pets=PETS, dogs=DOGS, road=ROAD)
    study.move_node(node_of(study.tree(), DOGS), node_of(study.tree(), ROAD))
    expected = [("pets",)] * 6 + [("road", "dogs")] * 6 + [("road",)] * 12
    assert study.labels() == expected
    learn(study)
    assert study.labels() == expected


def test_a_node_moves_into_its_only_sibling(start):
    study = start(TREE)
    name(study, pets=PETS, cats=CATS, dogs=DOGS)
    study.move_node(4, 3)
    assert study.labels()[5:7] == [("pets", "cats"), ("pets", "cats", "dogs")]


def test_the_learner_is_taught_the_last_move_and_no_answer_appears(start):
    study = start(TREE)
    study.move_item(0, node_of(study.tree(), CARS))
    study.move_item(0, node_of(study.tree(), DOGS))
    taught = study.model("").evidence.answers
    assert taught.implied.tolist() == [True] * 3
    assert all(a == 0 and b in DOGS and odd in CARS for a, b, odd in taught.triplets)
    assert len(study.answers()) == 0


def test_each_tree_has_its_own_names(start):
    study = start(TREE)
    study.name_node(1, "pets", "ann")
    study.move_item(0, 2, "ann")
    assert (study.node_names("ann"), study.node_names("bob"), study.node_names()) == ({1: "pets"}, {}, {})
    assert (study.tree("ann").node_of_item[0], study.tree().node_of_item[0]) == (2, 3)


def test_an_item_left_out_is_not_asked_or_labelled_until_it_is_brought_back(start):
    study = start(TREE)
    name(study, all=range(SIZE), cats=CATS)
    study.leave_out(0)
    assert 0 not in study.ask(200)
    assert (study.left_out(), study.labels()[:2]) == ([0], [(), ("all", "cats")])
    study.bring_back(0)
    assert (study.left_out(), study.labels()[0]) == ([], ("all", "cats"))


def test_typical_and_doubtful_items(start):
    confidence = np.where(np.arange(SIZE) == 2, 0.4, 0.9)
    study = start(TREE, dataclasses.replace(TREE, confidence=confidence))
    assert set(study.curated().doubtful_first(3)[:2]) == {0, 5}
    assert sorted(study.curated().typical_items(1, 2) // 6) == [0, 1]
    learn(study)
    assert study.curated().doubtful_first(3)[0] == 2


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda study: study.name_node(7, "x"), "no node 7; give a number from 0 to 6"),
        (lambda study: study.name_node(1, "x" * 201), "at most 200"),
        (lambda study: study.move_item(-1, 1), "no item -1"),
        (lambda study: study.move_node(1, 3), "inside itself"),
        (lambda study: study.leave_out(2.5), "no item 2.5"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(start, mistake, message):
    study = start(TREE)
    with pytest.raises(InputError, match=message):
        mistake(study)
    assert study.curation.edits.last() == 0
