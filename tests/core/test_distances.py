"""Gradient embeddings, and the four distances between triplets."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import hke_jax
from tests.core import reference

_rng = np.random.default_rng(0)
HIDDEN, KERNEL = _rng.normal(size=(12, 5)), _rng.normal(size=(5, 3)) / 4
# More than one chunk of rows, with a remainder.
TRIPLETS = np.array([_rng.choice(12, 3, replace=False) for _ in range(19)])
POINTS = (HIDDEN @ KERNEL)[TRIPLETS]

gradient_embeddings = jax.jit(hke_jax.gradient_embeddings, static_argnames=("squared", "anchored"))
gradient_distances = jax.jit(hke_jax.gradient_distances, static_argnames=("squared", "anchored"))
DISTANCES = {
    "centroidal": jax.jit(lambda points, anchored: hke_jax.centroidal_distances(points)),
    "euclidean": jax.jit(hke_jax.euclidean_distances, static_argnames="anchored"),
    "oriented": jax.jit(hke_jax.oriented_distances, static_argnames="anchored"),
}

either_kind = pytest.mark.parametrize("anchored", [True, False])


def with_options_shuffled(anchored):
    triplets = TRIPLETS.copy()
    triplets[:, int(anchored) :] = np.random.default_rng(1).permuted(triplets[:, int(anchored) :], axis=1)
    return triplets


def test_gradient_embeddings_are_the_gradient_of_the_expected_loss():
    def expected_loss(kernel, triplet):
        i, j, k = jnp.asarray(HIDDEN)[triplet] @ kernel
        d_ij, d_ik = jnp.sum((i - j) ** 2), jnp.sum((i - k) ** 2)
        p = jax.lax.stop_gradient((0.1 + d_ik) / (0.2 + d_ik + d_ij))
        return p * jnp.exp(d_ij - d_ik) + (1 - p) * jnp.exp(d_ik - d_ij)

    expected = jax.jit(jax.vmap(jax.grad(expected_loss), (None, 0)))(KERNEL, TRIPLETS).reshape(19, 15)
    assert_allclose(gradient_embeddings(HIDDEN, KERNEL, TRIPLETS, mu=0.1), expected, rtol=1e-4, atol=1e-4)


@either_kind
@pytest.mark.parametrize("squared", [True, False])
def test_gradients_and_their_distance_match_the_chain_rule_in_any_order(squared, anchored):
    options = {"squared": squared, "anchored": anchored}
    gradients = [reference.expected_gradient(rows, KERNEL, **options) for rows in HIDDEN[TRIPLETS]]
    apart = reference.pairwise(reference.cosine_distance, gradients)
    for triplets in (TRIPLETS, with_options_shuffled(anchored)):
        assert_allclose(gradient_embeddings(HIDDEN, KERNEL, triplets, **options), gradients, 1e-4, 1e-4)
        assert_allclose(gradient_distances(HIDDEN, KERNEL, triplets, **options), apart, atol=1e-4)


def test_a_gradient_that_vanishes_at_even_odds_is_at_one_from_all():
    line, triplets = np.array([[0.0], [1.0], [-1.0], [3.0]]), np.array([[0, 1, 2], [0, 1, 3]])
    assert_allclose(gradient_distances(line, np.ones((1, 1)), triplets), [[1, 1], [1, 0]], atol=1e-6)


@either_kind
def test_the_gradient_distance_survives_a_loss_that_overflows(anchored):
    options = {"squared": True, "anchored": anchored}
    gradients = [reference.expected_gradient(rows, 7 * KERNEL, **options) for rows in HIDDEN[TRIPLETS]]
    assert np.max(gradients) > np.finfo(np.float32).max
    expected = reference.pairwise(reference.cosine_distance, gradients)
    assert_allclose(gradient_distances(HIDDEN, 7 * KERNEL, TRIPLETS, **options), expected, atol=1e-3)


@either_kind
@pytest.mark.parametrize("name", DISTANCES)
def test_distances_match_their_formulas_are_symmetric_and_ignore_the_order_of_options(name, anchored):
    expected = reference.pairwise(getattr(reference, f"{name}_distance"), POINTS, anchored=anchored)
    apart = np.asarray(DISTANCES[name](POINTS, anchored=anchored))
    assert_allclose(apart, expected, atol=1e-5)
    assert_allclose(apart, apart.T, atol=1e-5)
    shuffled = (HIDDEN @ KERNEL)[with_options_shuffled(anchored)]
    assert_allclose(DISTANCES[name](shuffled, anchored=anchored), apart, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("centroidal", 2), ("euclidean", (np.sqrt(16 + 4 + 0) + np.sqrt(16 + 1 + 1)) / 2), ("oriented", 4 + 2)],
)
def test_two_triplets_on_a_line_that_face_each_other(name, expected):
    points = np.array([[0.0, 1.0, 2.0], [4.0, 3.0, 2.0]])[..., None]
    assert DISTANCES[name](points, anchored=True)[0, 1] == pytest.approx(expected)
