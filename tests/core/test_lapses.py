import jax
import numpy as np
import pytest

from hke_jax.core.lapses import RATES, estimate_lapses


def fits(rates, answers=400):
    """Of yes-or-no answers that are foretold exactly, with just the expected number wrong."""
    wrong = answers * np.array(rates)[:, None] / 2
    return wrong * np.log(RATES / 2) + (answers - wrong) * np.log1p(-RATES / 2)


def test_outliers_get_their_own_rates_and_leave_the_shared_one_alone():
    shared, personal = jax.jit(estimate_lapses)(fits([0.05, 0.05, 0.05, 0.5, 1]), 0.04)
    assert shared == pytest.approx(0.05, abs=0.01)
    np.testing.assert_allclose(personal, [0.05, 0.05, 0.05, 0.5, 1], atol=0.03)


def test_someone_who_cannot_be_an_outlier_has_the_shared_rate():
    shared, [own] = estimate_lapses(fits([0.3]), 0.04, outlier=0)
    assert own == pytest.approx(shared) and 0.2 < shared < 0.3
