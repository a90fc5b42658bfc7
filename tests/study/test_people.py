import numpy as np
import pytest

from hke_jax import Study
from hke_jax.study import people
from tests.scripted import groups_of, scripted, tree_of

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
