import itertools

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from hke_jax import odd_one_out_entropy, odd_one_out_probabilities, triplet_entropy, triplet_probability
from tests.core import reference

POINTS = np.random.default_rng(0).normal(size=(3, 40, 4))


@pytest.mark.parametrize("squared", [True, False])
@pytest.mark.parametrize(
    "function", [triplet_probability, triplet_entropy, odd_one_out_probabilities, odd_one_out_entropy]
)
def test_probabilities_and_entropies_match_their_formulas(function, squared):
    expected = [getattr(reference, function.__name__)(*row, squared, 0.3) for row in POINTS.swapaxes(0, 1)]
    assert_allclose(function(*POINTS, mu=0.3, squared=squared), expected, rtol=1e-5)


def test_three_points_on_a_line():
    points = np.array([[0.0], [1.0], [3.0]])
    assert triplet_probability(*points) == pytest.approx(9 / 10)
    assert triplet_entropy(*points) == pytest.approx(0.325083, rel=1e-5)
    assert_allclose(odd_one_out_probabilities(*points), np.array([9, 4, 36]) / 49, rtol=1e-5)


def test_odd_one_out_probabilities_follow_their_items():
    probabilities = np.asarray(odd_one_out_probabilities(*POINTS))
    for order in map(list, itertools.permutations(range(3))):
        assert_allclose(odd_one_out_probabilities(*POINTS[order]), probabilities[:, order], rtol=1e-6)


@pytest.mark.parametrize("mu", [1e-6, 0.0])
def test_equal_points_leave_every_answer_as_likely(mu):
    points = np.ones((3, 1))
    assert triplet_entropy(*points, mu) == pytest.approx(np.log(2))
    assert odd_one_out_entropy(*points, mu) == pytest.approx(np.log(3))


@pytest.mark.parametrize("mu", [1e-6, 0.0])
@pytest.mark.parametrize("entropy", [triplet_entropy, odd_one_out_entropy])
def test_a_sure_answer_has_no_entropy_and_a_finite_gradient(entropy, mu):
    points = np.array([[0.0], [0.0], [1e4]])
    value, gradient = jax.jit(jax.value_and_grad(lambda points: entropy(*points, mu)))(points)
    assert 0 <= value < 1e-10
    assert np.isfinite(gradient).all()
