import itertools

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit

from hke_jax.core.concepts.splits import by_checks


def test_the_evidence_of_two_checks_that_share_an_item_is_exact():
    lean = np.array([0.2, 1.0, -0.4, 0.6, -1.2], np.float32)
    shown, heard = np.array([[0, 1, 2], [2, 3, 4]]), np.array([[4, 4, -4], [4, -3, 4]], np.float32)
    told = jnp.zeros((2, *shown.shape))
    for _ in range(3):
        told, weights, of_checks = by_checks(lean, jnp.ones(5), shown, jnp.zeros(2, int), heard, told)

    exact = 0
    for *sides, first, second in itertools.product([-1, 1], repeat=7):
        is_missed = np.array(sides)[shown] != [[first], [second]]
        exact += expit(2.5 * lean * sides).prod() * np.exp(-heard[is_missed].sum())
    exact /= np.prod(1 + np.exp(-heard[:, 0]))
    assert np.log(weights.sum(axis=0)).sum() + of_checks.sum() == pytest.approx(np.log(exact), abs=1e-3)
