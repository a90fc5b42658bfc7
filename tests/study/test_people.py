import itertools

import numpy as np
import pytest

from hke_jax import Screen, Study
from hke_jax.storage.records import Reply
from hke_jax.study.people import comparison as people
from tests.scripted import groups_of, in_stages, node_of, scripted, tree_of
from tests.studies import put

HALVES = tree_of(12, range(6), range(6, 12))
FINER = tree_of(12, range(6), range(6, 12), range(3))
ALTERNATE = tree_of(12, range(0, 12, 2), range(1, 12, 2))


def test_each_person_has_a_tree_of_their_own_answers(tmp_path):
    strategy = scripted(lambda evidence: tree_of(12, evidence.answers.triplets[0, :2]))
    study = Study.create(tmp_path, 12, strategy=strategy)
    study.tell([0, 1, 2], 2, "bob")
    study.tell([0, 1, 2], 0, "ann")
    study.tell([3, 4, 5], 0)
    found = {person: groups_of(tree) for person, tree in people.trees(study).items()}
    assert found == {"bob": {frozenset([0, 1])}, "ann": {frozenset([1, 2])}}


def test_agreement_counts_only_questions_that_both_decide():
    assert people.agreement(HALVES, FINER) == 1
    assert people.agreement(HALVES, ALTERNATE) == pytest.approx(1 / 4, abs=0.03)
    assert np.isnan(people.agreement(HALVES, tree_of(12)))


def test_disagreements_name_the_node_and_who_lacks_it():
    assert people.disagreements({"ann": HALVES, "bob": FINER, "cy": HALVES}) == [("bob", 3, ["ann", "cy"])]


@pytest.fixture
def study(tmp_path):
    with Study.create(tmp_path, 12, strategy=in_stages(HALVES)) as study:
        yield study


def test_a_record_counts_every_kind_and_neither_breaks_nor_what_was_undone(study):
    first = put(study, "ann", [0, 1, 2], [0])
    put(study, "ann", [2, 0, 1], [1], repeats=first)
    put(study, "bob", [2, 0, 1], [0], repeats=first)
    screens = [Screen("triplet", (0, 1, last)) for last in range(3, 7)]
    study.ledger.record("ann", list(map(Reply, screens, [[0], None, [], []], [3600, 28, 5, 50])))
    study.ledger.undo("ann", 7)
    study.tell([0, 1, 2], 0, "program", source="model")
    ann, bob, program = people.records(study).values()
    assert ann == (4, (1 + 1 + 120 + 28 + 5) / 60, 3, (1, 1), (0, 1), ["person"])
    assert [study.log.transcript(name).size for name in ("ann", "nobody", "")] == [4, 0, 6]
    assert (bob.consistency, bob.agreement) == ((0, 0), (0, 1))
    assert np.isnan([program.minutes, program.seconds_each]).all() and program.sources == ["model"]


CHECKS = [
    Screen("check", (0, 1, 3, 4), 1),
    Screen("check", (2, 1, 4, 5), 1),
    Screen("check", (0, 2, 5, 3), 1),
]
ELSEWHERE = [Screen("check", (0, 1, 2, 6), 1), Screen("check", (3, 4, 5, 7), 1)]
PARTED, JOINED = (CHECKS, [[2, 3]] * 3), (CHECKS, [[]] * 3)


@pytest.mark.parametrize(
    ("ann", "bob", "is_supported"),
    [
        (PARTED, JOINED, True),
        (PARTED, (ELSEWHERE * 3, [[3]] * 6), False),
        ((ELSEWHERE * 3, [[3]] * 6), JOINED, False),
        (PARTED, PARTED, False),
        (PARTED, (CHECKS[:2], [[], []]), False),
        (PARTED, (CHECKS * 3, [[]] * 3 + [[2, 3]] * 6), False),
    ],
    ids=["both", "bob not asked", "ann not asked", "only the trees differ", "too few", "slips"],
)
def test_a_finer_group_is_a_difference_only_where_both_peoples_answers_say_so(study, ann, bob, is_supported):
    study.tell_screens(*ann, "ann")
    study.tell_screens(*bob, "bob")
    found = people.disagreements({"ann": FINER, "bob": HALVES}, study)
    assert found == [("ann", 3, ["bob"])] * is_supported


def test_a_branch_is_no_difference_when_only_a_leaf_in_it_is(study):
    branched, flat = tree_of(12, [0, 1, 2, 6, 7], range(3), [6, 7]), tree_of(12, range(6), [6, 7])
    study.tell_screens(*PARTED, "ann")
    study.tell_screens(*JOINED, "bob")
    found = people.disagreements({"ann": branched, "bob": flat}, study)
    assert found == [("ann", node_of(branched, range(3)), ["bob"])]


def test_groups_that_cross_differ_by_forced_triplets_too(study):
    trees, questions = {"ann": HALVES, "bob": ALTERNATE}, np.array(list(itertools.combinations(range(12), 3)))
    for person, tree in trees.items():
        study.tell(questions, tree.pair_depths(questions).argmax(axis=1), person)
    assert people.disagreements(trees, study) == people.disagreements(trees)
    assert len(people.disagreements(trees)) == 4
