"""The learner of Yin et al., with their choice of questions and with random ones."""

import jax
import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose

from hke_jax import Config, InputError, Tree, make_strategy
from hke_jax.models.metric.learning import MetricState, answer_margins
from hke_jax.models.metric.paper import node_proposals, rank_proposals, spread_over_items
from hke_jax.models.sampling import draw_triplets
from hke_jax.models.strategy import Evidence, Request
from hke_jax.screens.answers import Answers, question_keys
from tests.core import reference
from tests.scripted import groups_of

NONE = np.zeros((0, 3), int)
# Ten items in each of four leaves; the first two leaves share a parent.
TREE = Tree.of([-1, 0, 0, 0, 1, 1], np.repeat([4, 5, 2, 3], 10))
LINE = np.repeat([0.0, 2.0, 10.0, 20.0], 10)[:, None]
STATE = MetricState({}, LINE, TREE.parent, TREE.node_of_item)
ASKABLE = np.arange(40) != 7
TOLD = Answers.of([[0, 10, 20], [20, 30, 0], [0, 1, 30]])


def proposals(strategy, answers, anchored=False, **settings):
    propose = make_strategy({"strategy": strategy, **settings}).propose
    request = Request(300, ("anchored" if anchored else "odd_one_out",), ASKABLE, np.zeros(0, int), [], None)
    return propose(jax.random.key(0), STATE, Evidence(None, answers), request)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [0.4, 0.4 + 2 / 2, 0.4 + (9 + 19 + 10) / 3 / 2]),
        ({"squared": True}, [0.4, 0.4 + 4 / 2, 0.4 + (81 + 361 + 100) / 3 / 2]),
        ({"margin": 0.2, "margin_gain": 0}, [0.2, 0.2, 0.2]),
    ],
)
def test_an_answer_has_the_margin_of_its_lowest_node(settings, expected):
    in_leaf, in_parent, in_root = [0, 1, 2], [0, 1, 10], [0, 10, 20]
    margins = answer_margins(Config(**settings), TREE, LINE, np.array([in_leaf, in_parent, in_root]))
    assert_allclose(margins, expected, rtol=1e-6)


@pytest.mark.parametrize(("levels", "busy_leaves"), [(1, set()), (2, {2, 3}), (3, {2, 3, 4, 5})])
def test_each_node_of_the_top_levels_proposes_new_questions(levels, busy_leaves):
    seen = question_keys(np.array([[20, 21, item] for item in range(22, 30)]), anchored=False)
    drawn = node_proposals(
        np.random.default_rng(0), TREE, Request(1, ("odd_one_out",), ASKABLE, seen, [], None), levels, 60
    )
    keys, leaves = question_keys(drawn, anchored=False), TREE.node_of_item[drawn]
    assert len({*keys, *seen}) == len(keys) + len(seen)
    assert ASKABLE[drawn].all()
    inside = np.bincount(leaves[np.ptp(leaves, axis=1) == 0, 0])
    assert set(np.flatnonzero(inside > 25)) == busy_leaves


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["unasked", "disputed", "likely", "sure"]),
        ({"max_expected": 1}, ["unasked", "likely", "sure", "disputed"]),
        ({"max_expected": 1, "min_variance": 0.1}, ["unasked", "likely", "disputed", "sure"]),
    ],
)
def test_the_uncertain_come_first_and_the_rejected_last(settings, expected):
    questions = {"sure": [1, 11, 21], "likely": [1, 11, 31], "disputed": [1, 21, 31], "unasked": [11, 21, 31]}
    answered = np.array([[0, 10, 20]] * 4 + [[0, 10, 30]] + [[0, 20, 30], [20, 30, 0], [30, 0, 20]] * 4)
    ranked = rank_proposals(Config(**settings), STATE, np.array([*questions.values()]), answered)
    assert ranked.tolist() == [questions[name] for name in expected]


def test_accepted_proposals_come_by_falling_variance():
    drawn = draw_triplets(np.random.default_rng(0), np.arange(40), 600)  # More than one chunk.
    ranked = rank_proposals(Config(max_expected=1), STATE, drawn, TOLD.triplets)
    assert sorted(ranked.tolist()) == sorted(drawn.tolist())
    beliefs = [
        reference.dirichlet_belief(LINE, TREE.node_of_item, row, TOLD.triplets, False) for row in ranked
    ]
    variances = [scipy.stats.dirichlet.var(belief).sum() for belief in beliefs]
    assert np.all(np.diff(variances) < 1e-6) and variances[0] > variances[-1]


@pytest.mark.parametrize(("size", "expected"), [(3, [0, 1, 3]), (4, [0, 1, 3, 2]), (9, [0, 1, 3, 2])])
def test_an_item_that_has_had_its_share_waits_until_the_others_run_out(size, expected):
    ranked = np.array([[0, 1, 2], [0, 3, 4], [0, 5, 6], [7, 8, 9]])
    assert spread_over_items(ranked, size, items=40).tolist() == ranked[expected].tolist()


def test_the_first_round_is_random_and_later_ones_avoid_what_answers_foretell():
    def foretold(questions):
        return np.all(np.sort(TREE.node_of_item[questions]) == [2, 4, 5], axis=1).sum()

    at_random = proposals("random", TOLD)
    np.testing.assert_array_equal(proposals("paper", TOLD, first_round=4), at_random)
    assert foretold(proposals("paper", TOLD, first_round=3)) == 0 < foretold(at_random)


def test_anchored_answers_foretell_nothing():
    def after(triplet):
        return proposals("paper", Answers.of([triplet], anchored=True), first_round=1).tolist()

    assert after([0, 10, 20]) == after([20, 30, 0])


def test_random_questions_cover_the_askable_items():
    questions = proposals("random", Answers.of([]))
    assert questions.shape == (300, 3)
    assert set(questions.ravel()) == set(np.flatnonzero(ASKABLE))


@pytest.mark.parametrize(("builder", "sizes"), [("divisive", [10] * 4), ("average", [10] * 4 + [20, 30])])
def test_the_setting_chooses_the_builder(builder, sizes):
    tree = make_strategy({"strategy": "paper", "tree_builder": builder}).tree(STATE, None)
    assert sorted(map(len, groups_of(tree))) == sizes


def test_an_unknown_strategy_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match=r"'strategy' must be one of .*paper"):
        make_strategy({"strategy": "papre"})
