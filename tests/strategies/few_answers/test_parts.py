import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

from hke_jax.strategies.few_answers import beliefs, features, likelihood

# Blocks 0 and 1 share a concept, and block 2 is outside it.
DEPTHS = np.array([[[2.0, 1, 0], [1, 2, 0], [0, 0, 1]]])
PAIRED = np.asarray(likelihood.pairing_probabilities(DEPTHS, np.ones(1)))


@pytest.mark.parametrize(
    ("answer", "anchored", "expected"),
    [
        ((0, 1, 2), False, 0.8),
        ((0, 2, 1), False, 0.1),
        ((0, 0, 0), False, 1 / 3),
        ((0, 1, 2), True, 0.85),
        ((0, 2, 1), True, 0.15),
        ((2, 0, 1), True, 0.5),
    ],
)
def test_an_answer_follows_the_tree_unless_it_is_a_lapse(answer, anchored, expected):
    assert likelihood.answer_probabilities(PAIRED, 0.3, anchored)[answer] == pytest.approx(expected)


@pytest.mark.parametrize("anchored", [False, True])
def test_the_table_sums_to_the_log_likelihood_over_chance(anchored):
    answers = np.array(list(itertools.product(range(3), repeat=3)))[::2]
    table = likelihood.evidence_table(answers, np.full(len(answers), anchored), np.full(len(answers), 0.7), 3)
    chances = likelihood.answer_probabilities(PAIRED, 0.3, anchored)[*answers.T]
    assert np.sum(table * PAIRED) == pytest.approx(np.log(chances * (3 - anchored)).sum(), abs=1e-4)


@pytest.mark.parametrize("lapse", [0.0, 0.1, 0.5])
def test_the_lapse_rate_is_recovered(lapse):
    wrong = round(3000 * lapse * 2 / 3)
    assert likelihood.estimate_lapse(np.r_[np.zeros(wrong), np.full(3000 - wrong, 3)]) == pytest.approx(
        lapse, abs=0.01
    )


def test_a_message_sums_the_other_two_items_out():
    rng = np.random.default_rng(0)
    table, cavities = (
        rng.random((3, 3, 3), np.float32),
        rng.dirichlet(np.ones(3), (130, 3)).astype(np.float32),
    )
    a, b, c = cavities.swapaxes(0, 1)
    expected = [
        np.einsum("ijk,rj,rk->ri", table, b, c),
        np.einsum("ijk,ri,rk->rj", table, a, c),
        np.einsum("ijk,ri,rj->rk", table, a, b),
    ]
    assert_allclose(
        beliefs.messages({False: table}, cavities, np.zeros(130, bool)), np.stack(expected, 1), rtol=1e-4
    )


def test_leaving_one_out_matches_a_refit_without_that_item():
    rng = np.random.default_rng(0)
    space, targets = features.feature_space(rng.normal(size=(30, 8)), rng), rng.random((30, 2))
    kernel = rbf_kernel(space.points.astype(float), gamma=space.gamma)
    refit = kernel[0, 1:] @ np.linalg.solve(kernel[1:, 1:] + 0.1 * np.eye(29), targets[1:])
    assert_allclose(features.leave_one_out(space.smoother, targets)[0], refit, atol=1e-3)


def test_items_beyond_the_sample_join_their_like(monkeypatch):
    monkeypatch.setattr(features, "_SAMPLE", 50)
    rng, classes = np.random.default_rng(0), np.arange(500) % 5
    space = features.feature_space(np.eye(5)[classes] + rng.normal(0, 0.05, (500, 5)), rng)
    assert space.smoother.basis.shape == (500, 50)
    np.testing.assert_array_equal(classes[space.sample][space.nearest_sampled()], classes)
