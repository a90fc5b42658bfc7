import numpy as np
import pytest

from hke_jax import Study
from hke_jax.report.forecasts import Forecasts, hits
from tests.studies import put


def test_only_answers_that_stand_count_and_each_meets_its_own_forecast(tmp_path):
    with Study.create(tmp_path, 9) as study:
        put(study, "first", [0, 1, 2], [2], forecast=[0.05, 0.15, 0.8])
        put(study, "first", [0, 1, 3], None, forecast=[0.5, 0.25, 0.25])
        put(study, "first", [0, 1, 4], [0], forecast=[0.5, 0.25, 0.25])
        study.ledger.undo("first", study.ledger.tally("first", ["odd_one_out"]).last_reply)
        put(study, "first", [0, 1, 5], [1])
        put(study, "first", [6, 7, 8], forecast=[0.05, 0.15, 0.8])
        study.tell([8, 7, 6], 2, "first")
        put(study, "second", [3, 4, 5], kind="anchored", forecast=[0, 0.15, 0.85])
        study.tell([3, 5, 4], 2, "second", "anchored")
        study.tell([1, 2, 3], 0, "second", source="imported")
        everyone, second = (Forecasts.of(study.log.counted(name)) for name in ("", "second"))

    assert (everyone.total, everyone.number.tolist()) == (5, [1, 3, 4])
    assert everyone.given.tolist() == pytest.approx([0.8, 0.05, 0.85])
    assert (everyone.accuracy, everyone.expected_accuracy) == pytest.approx((2 / 3, 2.45 / 3))
    assert everyone.surprises(5).tolist() == [1]
    forecast, chosen, options = everyone.calibration()
    assert options.tolist() == [2, 3, 3]
    assert forecast == pytest.approx([0.05, 0.15, 2.45 / 3]) and chosen == pytest.approx([1 / 2, 0, 2 / 3])
    assert (second.total, second.given.tolist()) == (2, pytest.approx([0.85]))


def test_a_guess_scores_chance():
    guesses = np.array([[1 / 3] * 3, [0, 0.5, 0.5], [0.4, 0.4, 0.2]])
    assert hits(guesses, np.array([0, 1, 2])) == pytest.approx([1 / 3, 1 / 2, 0])
