import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from hke_jax.models.smooth import langevin, similarity
from hke_jax.models.smooth.similarity import Geometry, Parameters, Shared, geometry_of, pair_probabilities


def test_the_chain_samples_normals_of_very_different_widths():
    widths = np.repeat([0.01, 1.0], 2000)
    start = langevin.Chain(jnp.ones(4000), jnp.zeros(4000), jnp.zeros(4000), jnp.zeros(()))
    chain = langevin.advance(
        jax.random.key(0), start, lambda x: jnp.sum(((x - 0.9) / widths) ** 2) / 2, 1.0, 1000
    )
    scores = np.reshape((chain.position - 0.9) / widths, (2, -1))
    np.testing.assert_allclose(scores.mean(axis=1), 0, atol=0.1)
    np.testing.assert_allclose(scores.std(axis=1), 1, atol=0.1)


@pytest.mark.parametrize("dense", [False, True])
def test_a_distance_model_is_a_softmax_of_squared_distances(monkeypatch, dense):
    monkeypatch.setattr(similarity, "is_dense", lambda items, rows: dense)
    points = np.random.default_rng(0).normal(size=(5, 3))
    geometry = Geometry(*map(jnp.asarray, (points, -np.sum(points**2, axis=1) / 2, 0.0, 0.0, 0.1, 1.0)))
    found = np.array(pair_probabilities(geometry, jnp.array([[4, 0, 2]] * 2).T, jnp.array([False, True]))).T
    logits = -np.sum((points[[4, 4, 0]] - points[[0, 2, 2]]) ** 2, axis=1) / 2
    np.testing.assert_allclose(found[0], 0.9 * softmax(logits) + 0.1 / 3, rtol=1e-4)
    np.testing.assert_allclose(found[1], [*(0.9 * softmax(logits[:2]) + 0.05), 0], rtol=1e-4)


def test_with_many_axes_most_items_lack_each_property():
    axes = similarity.SPARSE_AXES
    items = np.random.default_rng(0).normal(size=(500, axes + 1))
    parameters = Parameters(
        items, np.zeros((1, axes)), np.zeros((3, axes)), np.zeros(len(Shared._fields)), np.zeros((0, axes))
    )
    points = np.asarray(jax.jit(geometry_of)(parameters, np.zeros((500, 1))).points)
    assert points.min() >= 0 and np.all(np.median(points, axis=0) < points.max(axis=0) / 20)


def test_the_prior_of_offsets_is_a_mixture_around_the_centres():
    rng, share = np.random.default_rng(0), 0.85 * 0.88 ** np.arange(4)
    gaps = []
    for _ in range(2):
        own = Parameters(*(rng.normal(size=shape) for shape in ((6, 5), (2, 4), (3, 4), 9, (3, 4))))
        mixed = norm.logpdf(own.items[:, None, :-1], np.sqrt(share) * own.centres, np.sqrt(1 - share))
        plain = sum(norm.logpdf(part).sum() for part in (own.items[:, -1], *own[1:]))
        gaps.append(jax.jit(similarity.log_prior)(own) - plain - logsumexp(mixed.sum(axis=2), axis=1).sum())
    np.testing.assert_allclose(*gaps, atol=1e-3)
