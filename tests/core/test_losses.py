import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from hke_jax import adaptive_margin, dual_triplet_loss, exponential_loss, triplet_loss
from tests.core import reference

POINTS = np.random.default_rng(0).normal(size=(3, 40, 4)) / 2
MARGINS = np.linspace(0, 1, 40)
# Its sides are 3, 4 and 5.
TRIANGLE = np.array([[0.0, 0.0], [3.0, 0.0], [0.0, 4.0]])

either_distance = pytest.mark.parametrize("squared", [True, False])


@either_distance
@pytest.mark.parametrize("loss", [triplet_loss, dual_triplet_loss, exponential_loss])
def test_losses_match_their_formulas(loss, squared):
    columns = list(POINTS) if loss is exponential_loss else [*POINTS, MARGINS]
    expected = [getattr(reference, loss.__name__)(*row, squared) for row in zip(*columns, strict=True)]
    assert_allclose(loss(*columns, squared=squared), expected, rtol=1e-5, atol=1e-6)


def test_losses_on_a_right_triangle():
    assert triplet_loss(*TRIANGLE, margin=8) == 9 - 16 + 8
    assert triplet_loss(*TRIANGLE, margin=1, squared=False) == 0
    assert dual_triplet_loss(*TRIANGLE, margin=17) == (9 - 16 + 17) + (9 - 25 + 17)
    assert dual_triplet_loss(*TRIANGLE, margin=1.5, squared=False) == 0.5
    assert exponential_loss(*TRIANGLE, squared=False) == pytest.approx(np.exp(-1))


def test_the_dual_loss_ignores_the_order_of_the_pair():
    a, b, odd = POINTS
    assert_allclose(dual_triplet_loss(a, b, odd, MARGINS), dual_triplet_loss(b, a, odd, MARGINS), rtol=1e-6)


def test_a_coinciding_pair_is_still_pushed_from_the_odd_item():
    pair, odd = np.zeros(2), np.array([3.0, 4.0])
    gradients = jax.jit(jax.grad(lambda points: dual_triplet_loss(*points, 6.0, squared=False)))
    assert_allclose(gradients([pair, pair, odd]), [[0.6, 0.8], [0.6, 0.8], [-1.2, -1.6]], rtol=1e-6)


def test_points_far_from_the_origin_keep_their_precision():
    assert triplet_loss(*TRIANGLE + 1e6, margin=8) == 1


@either_distance
def test_the_adaptive_margin_matches_its_formula_and_ignores_padding(squared):
    centroids = np.random.default_rng(1).normal(size=(5, 4, 3))
    mask = np.arange(4) < np.arange(5)[:, None]
    expected = [reference.adaptive_margin(centroids[n, :n], 0.2, 0.7, squared) for n in range(5)]
    centroids[~mask] = np.nan
    margins = jax.jit(adaptive_margin, static_argnames="squared")(centroids, mask, 0.2, 0.7, squared=squared)
    assert_allclose(margins, expected, rtol=1e-5)


def test_the_adaptive_margin_of_a_right_triangle():
    assert adaptive_margin(TRIANGLE, squared=False) == pytest.approx(0.4 + 0.5 * (3 + 4 + 5) / 3)


def test_the_exponential_loss_can_follow_its_tangent():
    def loss(gap):
        return exponential_loss(np.zeros(1), gap, np.zeros(1), squared=False, linear_above=2.0)

    assert_allclose(
        [loss(np.array([gap])) for gap in (1.0, 2.0, 500.0)], [np.e, np.e**2, 499 * np.e**2], 1e-5
    )
    assert_allclose(jax.grad(loss)(np.array([500.0])), [np.e**2], 1e-5)
