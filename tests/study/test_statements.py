import contextlib
import dataclasses
import datetime
import shutil

import numpy as np
import pytest

from hke_jax import InputError, Screen, Study, Tree, VirtualParticipant
from tests.scripted import groups_of, in_stages, node_of, scripted, tree_of
from tests.trees import random_tree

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


def id_of(study, items):
    return study.tree().id[node_of(study.tree(), items)]


def item_ids(study):
    return study.tree().id[study.tree().node_of_item]


def taught(study):
    return study.learner.advance("").evidence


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


def test_a_name_keeps_its_node_and_its_items_when_the_model_scatters_them(start):
    study = start(TREE, tree_of(SIZE, *(range(first, SIZE, 3) for first in range(3))))
    name(study, cats=CATS)
    cats = id_of(study, CATS)
    learn(study)
    assert labelled(study, "cats") == list(CATS) and id_of(study, CATS) == cats


def test_a_name_spreads_to_a_leaf_that_joins_it_but_not_with_a_stray(start):
    study = start(TREE, tree_of(SIZE, range(1, 12), [0, *CARS], VANS))
    name(study, cats=CATS)
    learn(study)
    assert labelled(study, "cats") == list(PETS)


def test_a_new_leaf_under_a_named_node_takes_its_name(start):
    study = start(
        tree_of(SIZE, PETS, CATS, DOGS, CARS, VANS), tree_of(SIZE, range(18), CATS, DOGS, CARS, VANS)
    )
    name(study, pets=PETS)
    learn(study)
    assert labelled(study, "pets") == list(range(18))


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
    assert groups_of(study.tree()) == set(map(frozenset, (range(SIZE), [*CATS, *ROAD], DOGS)))


def test_an_item_moves_up_out_of_its_node(start):
    study = start(TREE)
    study.move_item(0, 1)
    assert study.tree().node_of_item[:2].tolist() == [1, 3]
    rows = taught(study).answers.triplets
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
    answers = taught(study).answers
    assert answers.implied.tolist() == [True] * 3
    assert all(a == 0 and b in DOGS and odd in CARS for a, b, odd in answers.triplets)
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


def test_many_items_are_left_out_at_once_and_come_back_singly(start):
    study = start(TREE)
    study.leave_out(CATS, author="ann")
    study.bring_back([0, 1])
    assert study.left_out() == [2, 3, 4, 5] and {each.author for each in study.statements()} == {"ann"}


def test_typical_and_doubtful_items(start):
    confidence = np.where(np.arange(SIZE) == 2, 0.4, 0.9)
    study = start(TREE, dataclasses.replace(TREE, confidence=confidence))
    assert set(study.curated().typical_items(3, SIZE)[-2:]) == {0, 5}
    assert sorted(study.curated().typical_items(1, 2) // 6) == [0, 1]
    learn(study)
    assert study.curated().typical_items(3, SIZE)[-1] == 2


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda study: study.name_node(7, "x"), "no node 7; give a number from 0 to 6"),
        (lambda study: study.name_node(1, "x" * 201), "at most 200"),
        (lambda study: study.move_item(-1, 1), "no item -1"),
        (lambda study: study.move_node(1, 3), "inside itself"),
        (lambda study: study.move_items([0, True], 1), "no item True"),
        (lambda study: study.new_group([]), "needs items or a name"),
        (lambda study: study.split_node(3, [0, 6]), "Item 6 is not in node 3"),
        (lambda study: study.split_node(3, CATS), "and not all"),
        (lambda study: study.split_node(3, [0], staying=[0]), "both leave and stay"),
        (lambda study: study.merge_nodes([3, 3]), "two different nodes"),
        (lambda study: study.merge_nodes([1, 3]), "one inside it"),
        (lambda study: study.set_labels({0: ["a"], 24: ["a"]}), "no item 24"),
        (lambda study: study.set_labels({0: ["a", " "]}), "names from the root down"),
        (lambda study: study.set_labels({0: ()}), "names from the root down"),
        (lambda study: study.set_labels([("a",)]), "must map item numbers"),
        (lambda study: study.take_back(1), "no statement 1"),
        (lambda study: study.leave_out(2.5), "no item 2.5"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(start, mistake, message):
    study = start(TREE)
    with pytest.raises(InputError, match=message):
        mistake(study)
    assert study.statements() == []


def test_a_node_keeps_its_identity_while_it_lives_and_none_is_used_twice(start, tmp_path):
    trees = TREE, tree_of(SIZE, ROAD, range(7), range(7, 12)), TREE
    with start(*trees) as study:
        before = {group: id_of(study, group) for group in (PETS, ROAD, CATS, DOGS, CARS, VANS)}
        learn(study)
        assert [id_of(study, each) for each in (ROAD, range(7), range(7, 12))] == [
            before[each] for each in (ROAD, CATS, DOGS)
        ]
        learn(study)
        after = study.tree().id.tolist()
        assert min(id_of(study, group) for group in (PETS, CARS, VANS)) > max(before.values())
    assert Study.open(tmp_path, strategy=in_stages(*trees)).tree().id.tolist() == after


@pytest.mark.parametrize("is_written", [False, True])
def test_identities_that_were_read_last_outlast_a_restart(start, tmp_path, is_written):
    trees = tree_of(SIZE, PETS), TREE, tree_of(SIZE, range(18), CATS, DOGS, CARS, VANS)
    with start(*trees) as study:
        if not is_written:
            learn(study)
    with Study.open(tmp_path, strategy=in_stages(*trees)) as study:
        if is_written:
            learn(study)
        file = study.database.path.read_bytes()
        before = [id_of(study, group) for group in (CATS, DOGS, CARS, VANS)]
    if is_written:
        shutil.rmtree(tmp_path / "checkpoints")
    else:
        assert study.database.path.read_bytes() == file
    learn(study := Study.open(tmp_path, strategy=in_stages(*trees)))
    assert [id_of(study, group) for group in (CATS, DOGS, CARS, VANS)] == before


def test_an_edit_is_learned_with_the_next_answer_so_nothing_else_changes_at_once(tmp_path):
    jumpy = scripted(lambda evidence: tree_of(SIZE, range(3, 15)) if evidence.answers.size else TREE)
    study = Study.create(tmp_path, SIZE, strategy=jumpy)
    expected = item_ids(study)
    expected[:4] = id_of(study, CARS)
    study.move_items(range(4), node_of(study.tree(), CARS))
    assert item_ids(study).tolist() == expected.tolist()
    learn(study)
    assert item_ids(study)[:4].tolist() == expected[:4].tolist() and item_ids(study)[5] != expected[5]


def test_a_new_group_holds_its_items_alone(start):
    study = start(TREE)
    name(study, pets=PETS)
    study.new_group([0, 1, 2, 3, 23], "odd ones", parent=1)
    study.new_group([], "later")
    learn(study)
    assert labelled(study, "pets", "odd ones") == [0, 1, 2, 3, 23]
    assert sorted(study.node_names().values()) == ["later", "odd ones", "pets"]


def test_a_split_is_given_by_a_few_items_and_the_model_proposes_the_rest(start):
    study = start(tree_of(SIZE, range(18), PETS, CARS, VANS))
    name(study, cats=PETS)
    cats = id_of(study, PETS)
    study.split_node(node_of(study.tree(), PETS), [10, 11], "dogs", staying=[0])
    for _ in range(2):
        assert (labelled(study, "cats"), labelled(study, "dogs")) == (list(CATS), list(DOGS))
        assert groups_of(study.tree()) == set(map(frozenset, (range(18), CATS, DOGS, CARS, VANS)))
        learn(study)
    assert id_of(study, CATS) == cats
    assert [item for item, basis in enumerate(study.label_basis()) if basis == "stated"] == [0, 10, 11]
    assert study.place(np.array([[1.2], [8.8]])).node.tolist() == study.tree().node_of_item[[1, 9]].tolist()


def test_merged_leaves_stay_one_leaf(start):
    study = start(TREE)
    name(study, dogs=DOGS)
    cats = id_of(study, CATS)
    study.merge_nodes([node_of(study.tree(), each) for each in (CATS, DOGS, CARS)])
    learn(study)
    assert labelled(study, "dogs") == list(range(18)) and set(item_ids(study)[:18]) == {cats}


def test_a_merge_of_known_labels_keeps_the_items_that_were_inferred_for_them(start):
    study = start(TREE, tree_of(SIZE, range(7), range(7, 12), ROAD))
    study.set_labels({0: ["cats"], 6: ["dogs"]})
    merge = study.merge_nodes([node_of(study.tree(), each) for each in (CATS, DOGS)])
    learn(study)
    assert labelled(study, "cats") == list(PETS) and len(set(item_ids(study)[:12])) == 1
    study.tell_screens([Screen("check", (0, 1, 2, 6, 7, 8), 3)], [[3, 4, 5]])
    assert labelled(study, "cats") == [*range(7), 9, 10, 11]
    assert [(each.statement, each.items) for each in study.conflicts()] == [(merge, [6, 7, 8])]


def test_merged_branches_keep_their_children(start):
    study = start(TREE)
    study.merge_nodes([1, 2])
    learn(study)
    assert groups_of(study.tree()) == set(map(frozenset, (range(SIZE), CATS, DOGS, CARS, VANS)))


def test_any_statement_is_taken_back_later_and_those_after_it_hold(start):
    study = start(TREE)
    named = study.name_node(5, "cars", author="ann")
    first = study.move_items([0, 1], 5)
    study.move_item(6, node_of(study.tree(), [0, 1, *CARS]), "bob")
    study.move_item(7, node_of(study.tree(), [0, 1, *CARS]))
    learn(study)
    study.take_back(first)
    assert labelled(study, "cars") == [7, *CARS]
    study.take_back(named)
    assert study.node_names() == {} and frozenset([7, *CARS]) in groups_of(study.tree())
    entries = study.statements()
    assert [(each.words, each.author, each.stands) for each in entries] == [
        ("Named a group “cars”", "ann", False),
        ("Moved 2 items to “cars”", "", False),
        ("Moved 1 item to “cars”", "", True),
    ]
    assert abs(entries[0].time - datetime.datetime.now(datetime.UTC)) < datetime.timedelta(hours=1)


def test_known_labels_hold_and_their_leaves_follow(start):
    study = start(TREE)
    known = {0: ("pets", "cats"), 6: ("pets", "dogs"), 12: ("road", "cars"), 17: ("road", "vans")}
    assert study.set_labels(known) and study.set_labels(known) is None
    assert study.labels()[:18] == [known[0]] * 6 + [known[6]] * 6 + [known[12]] * 3 + [known[17]] * 3
    assert [item for item, basis in enumerate(study.label_basis()) if basis == "stated"] == list(known)
    study.set_labels({0: ("pets", "dogs"), 1: "plants"})
    assert study.labels()[:2] == [known[6], ("plants",)] and len(study.node_names()) == 7


def test_a_strategy_that_reads_statements_gets_them_as_they_are_and_may_say_where_they_belong(tmp_path):
    def tree(evidence):
        ids = np.full(len(TREE.parent), -1)
        ids[node_of(TREE, VANS)] = evidence.stated.id[-1]
        return dataclasses.replace(TREE, id=ids)

    study = Study.create(tmp_path, SIZE, strategy=scripted(tree)._replace(reads_stated=True))
    name(study, cats=CATS)
    study.new_group([6], "vans")
    stated = taught(study).stated
    assert (stated.names, stated.parent.tolist(), taught(study).answers.size) == (
        ("", "cats", "vans"),
        [-1, 0, 0],
        0,
    )
    assert stated.group_of_item.tolist() == [-1] * 6 + [2] + [-1] * 17
    assert stated.seen_in.tolist() == [1] * 6 + [-1] * 18
    assert study.model("").state.item() == 1 and labelled(study, "vans") == [6, *VANS]


def test_a_check_makes_an_item_checked_until_it_is_marked(start):
    study = start(TREE)
    study.tell_screens([Screen("check", (0, 1, 2, 3, 6, 12), 2), Screen("check", (0, 2), 1)], [[3, 5], [1]])
    assert [item for item, basis in enumerate(study.label_basis()) if basis == "checked"] == [0, 1]


def test_later_answers_against_a_move_are_reported_and_it_holds_until_it_is_taken_back(start, caplog):
    study, check = start(TREE), Screen("check", (12, 13, 14, 0, 1), 3)
    name(study, cars=CARS)
    study.tell_screens([check], [[3, 4]])
    move = study.move_items([0, 1], node_of(study.tree(), CARS))
    assert study.conflicts() == []
    study.tell_screens([check], [[3]])
    assert study.conflicts() == [(move, "Moved 2 items to “cars”", [0])]
    assert labelled(study, "cars") == [0, 1, *CARS] and "contradict 1 of" in caplog.text
    study.reaffirm(move)
    assert study.conflicts() == []
    study.tell_screens([check], [[3]])
    study.take_back(move, study.conflicts()[0].items)
    assert (labelled(study, "cars"), study.conflicts()) == ([1, *CARS], [])


@pytest.mark.parametrize(
    ("state", "screen", "against", "behind"),
    [
        (lambda study: study.merge_nodes([3, 4]), Screen("check", (0, 1, 6, 7), 2), [2, 3], []),
        (lambda study: study.split_node(3, [5]), Screen("check", (0, 1, 2, 3, 4), 2), [], [3, 4]),
        (lambda study: study.move_node(4, 2), Screen("triplet", (0, 6, 12)), [2], [0]),
    ],
)
def test_later_answers_against_a_group_are_reported(start, state, screen, against, behind):
    study = start(TREE)
    statement = state(study)
    study.tell_screens([screen], [behind])
    assert study.conflicts() == []
    study.tell_screens([screen] * 4, [against] * 4)
    assert [each.statement for each in study.conflicts()] == [statement]


def test_answers_about_one_half_of_a_merge_do_not_speak_for_it(start):
    study = start(TREE)
    merge = study.merge_nodes([3, 4])
    study.tell_screens([Screen("check", CATS, 3)] * 9, [[]] * 9)
    study.tell_screens([Screen("check", (0, 1, 2, 6, 7, 8), 3)], [[3, 4, 5]])
    assert study.conflicts() == [(merge, "Merged 2 groups into an unnamed group", [6, 7, 8])]


@pytest.mark.parametrize("seed", range(4))
def test_true_answers_contradict_no_true_label_whatever_the_model_and_find_a_false_one(tmp_path, seed):
    classes, rng = np.repeat(["cats", "dogs", "cars", "vans"], 6), np.random.default_rng(seed)
    expert = VirtualParticipant({"pets": ["cats", "dogs"], "road": ["cars", "vans"]}, classes)
    strategy = scripted(lambda evidence: random_tree([seed, evidence.screens.size], 9, SIZE))
    study = Study.create(tmp_path, SIZE, strategy=strategy)
    study.set_labels(
        {item: ("pets" if item in PETS else "road", classes[item]) for item in range(0, SIZE, 3)}
    )
    for _ in range(8):
        screens = [Screen("check", rng.permutation(SIZE)[:9], 3), *study.ask_screens(2, kinds="check")]
        study.tell_screens(screens, expert.answer_screens(screens, rng))
        study.tell(questions := study.ask(4), expert.answer(questions, rng))
        assert study.conflicts() == []
    false = study.set_labels({7: ("pets", "cats")})
    study.tell_screens([Screen("check", (6, 9, 7), 2)], [[]])
    assert study.conflicts() == [(false, "Gave 1 item a known label", [7])]


def test_one_concept_in_two_leaves_or_one_stray_contradicts_no_move(start):
    study = start(TREE)
    name(study, vans=VANS)
    study.move_item(0, node_of(study.tree(), CARS))
    study.tell_screens([Screen("check", (6, 7, 8, 0), 3), Screen("check", (18, 0), 1)], [[], []])
    assert study.conflicts() == []


def test_new_items_get_a_leaf_or_fit_nothing(tmp_path):
    nodes = [0, node_of(TREE, CATS), node_of(TREE, ROAD)]
    strategy = in_stages(TREE)._replace(place=lambda state, evidence, new: (nodes, [0.7, 0.8, 0.9]))
    study = Study.create(tmp_path, np.arange(SIZE, dtype=float)[:, None], strategy=strategy)
    study.move_item(0, node_of(study.tree(), VANS))
    placed = study.place(np.array([[0.0], [4], [14]]))
    assert placed.node.tolist() == [0, *study.tree().node_of_item[[4, 14]]]
    assert placed.confidence[:2].tolist() == [0.7, 0.8]


def test_a_new_item_between_two_parts_of_a_split_leaf_is_less_sure(tmp_path):
    strategy = in_stages(TREE)._replace(place=lambda state, evidence, new: ([3, 3], [0.8, 0.8]))
    study = Study.create(tmp_path, np.arange(SIZE, dtype=float)[:, None], strategy=strategy)
    study.split_node(3, [3, 4, 5])
    nodes, confidence = study.place(np.array([[4.9], [2.6]]))
    assert nodes.tolist() == [study.tree().node_of_item[5]] * 2
    assert confidence[0] == pytest.approx(0.8) and 0.4 < confidence[1] < 0.6


def test_what_a_statement_teaches_does_not_depend_on_earlier_reads(tmp_path):
    rows = []
    for reads in (False, True):
        study = Study.create(tmp_path / str(reads), SIZE, strategy=in_stages(TREE))
        if reads:
            study.tree()
        study.set_labels({0: "cats", 1: "cats", 6: "dogs", 7: "dogs", 12: "cars", 13: "cars"})
        rows.append(taught(study).answers.triplets.tolist())
    assert rows[0] == rows[1] != []


def random_statement(rng, study):
    """Returns the items whose label it may change, and the identities that it placed items in."""
    tree = study.tree()
    node, other = rng.integers(len(tree.parent), size=2)
    items, under, word = rng.choice(SIZE, 3, replace=False), tree.items_under(node), f"n{rng.integers(10**6)}"
    match rng.integers(6):
        case 0:
            study.name_node(node, word)
        case 1:
            study.move_items(items, node)
            return items, dict.fromkeys(items, tree.id[node])
        case 2:
            study.move_node(node, other)
        case 3:
            study.new_group(items, word, node)
            return items, {item: item_ids(study)[item] for item in items}
        case 4:
            study.split_node(node, under[:1], word)
            return under, {under[0]: item_ids(study)[under[0]]}
        case 5:
            study.merge_nodes([node, other])
            return np.r_[under, tree.items_under(other)], {"merged": (tree.id[other], tree.id[node])}
    return under, {}


@pytest.mark.parametrize("seed", range(12))
def test_whatever_a_strategy_does_statements_hold(tmp_path, seed):
    def tree(evidence):
        own = random_tree([seed, np.sum(~evidence.answers.implied)], 9, SIZE)
        return Tree.of(own.parent, own.node_of_item, suggested=own.is_leaf & (np.arange(9) % 3 == 0))

    def named():
        return {study.tree().id[node]: name for node, name in study.node_names().items()}

    rng, strategy, places = np.random.default_rng(seed), scripted(tree), {}
    study = Study.create(tmp_path / "study", rng.normal(size=(SIZE, 2)), strategy=strategy)
    for _ in range(16):
        before = study.labels()
        with contextlib.suppress(InputError):
            touched, placed = random_statement(rng, study)
            assert {item for item in range(SIZE) if study.labels()[item] != before[item]} <= set(touched)
            gone, heir = placed.pop("merged", (None, None))
            places = {item: heir if place == gone else place for item, place in places.items()} | placed
        names, labels = named(), study.labels()
        if rng.random() < 0.5:
            learn(study)
        assert named() == names and len(set(study.tree().id)) == len(study.tree().id)
        assert all(
            (item_ids(study)[item], study.labels()[item]) == (places[item], labels[item]) for item in places
        )
    study.snapshot(tmp_path / "copy")
    labels, study = study.labels(), Study.open(tmp_path / "copy", strategy=strategy)
    assert (named(), study.labels()) == (names, labels)
    for entry in rng.permutation(len(study.statements())):
        study.take_back(study.statements()[entry].id)
        assert study.tree().sizes[0] == SIZE
    assert groups_of(study.tree(suggestions=True)) == groups_of(study.model("").tree.compact())
