import itertools

import jax
import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose

from hke_jax import dirichlet_belief, dirichlet_mean, dirichlet_variance
from tests.core import reference

_rng = np.random.default_rng(0)
EMBEDDINGS, CLUSTERS = _rng.normal(size=(15, 3)), np.arange(15) % 3
QUESTIONS, ANSWERS = (np.array([_rng.choice(15, 3, replace=False) for _ in range(n)]) for n in (19, 50))

belief = jax.jit(dirichlet_belief, static_argnames="squared")


@pytest.mark.parametrize("squared", [True, False])
def test_the_belief_matches_its_definition(squared):
    expected = [reference.dirichlet_belief(EMBEDDINGS, CLUSTERS, row, ANSWERS, squared) for row in QUESTIONS]
    assert_allclose(belief(EMBEDDINGS, CLUSTERS, QUESTIONS, ANSWERS, squared=squared), expected, rtol=1e-5)


def test_similar_answers_count_by_their_distance():
    line, clusters = np.array([0.0, 10, 20, 1, 11, 30])[:, None], np.array([0, 1, 2, 0, 1, 3])
    same, one_away, two_away, dissimilar = [0, 1, 2], [2, 3, 1], [4, 2, 3], [0, 1, 5]
    concentration = belief(line, clusters, np.array([same]), np.array([same, one_away, two_away, dissimilar]))
    assert_allclose(concentration, [[1 + 10**-1, 1 + 10**-0.5, 1 + 10**0]], rtol=1e-6)


@pytest.mark.parametrize("embeddings", [EMBEDDINGS, np.ones_like(EMBEDDINGS)], ids=["distinct", "identical"])
def test_the_belief_follows_the_items_of_a_question(embeddings):
    expected = np.asarray(belief(embeddings, CLUSTERS, QUESTIONS, ANSWERS, squared=False))
    for order in map(list, itertools.permutations(range(3))):
        turned = belief(embeddings, CLUSTERS, QUESTIONS[:, order], ANSWERS[:, [1, 0, 2]], squared=False)
        assert_allclose(turned, expected[:, order], rtol=1e-5)


def test_padding_counts_for_nothing_and_no_answers_leave_the_prior():
    given = EMBEDDINGS, CLUSTERS, QUESTIONS
    expected = [
        reference.dirichlet_belief(EMBEDDINGS, CLUSTERS, row, ANSWERS[:9], False) for row in QUESTIONS
    ]
    assert_allclose(belief(*given, ANSWERS, np.arange(50) < 9), expected, rtol=1e-5)
    assert_allclose(belief(*given, ANSWERS, np.zeros(50, bool)), np.ones((19, 3)))
    assert_allclose(belief(*given, ANSWERS[:0]), np.ones((19, 3)))


def test_the_moments_match_scipy():
    concentrations = np.array([[1, 1, 1], [2.5, 1, 7], [100, 100, 100]])
    assert_allclose(dirichlet_mean(concentrations), [*map(scipy.stats.dirichlet.mean, concentrations)], 1e-6)
    assert_allclose(
        dirichlet_variance(concentrations), [*map(scipy.stats.dirichlet.var, concentrations)], 1e-6
    )
