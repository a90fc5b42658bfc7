import itertools

import numpy as np
import pytest

from hke_jax import Screen, Study
from hke_jax.report.curve import learning_curve
from tests.scripted import scripted, tree_of

HALVES = scripted(lambda evidence: tree_of(10, range(5), range(5, 10)))
QUESTIONS = np.array([(*pair, odd) for pair in itertools.combinations(range(5), 2) for odd in range(5, 10)])


def curve_of(tmp_path, predict, answers=50):
    with Study.create(tmp_path, 10, strategy=HALVES._replace(predict=predict)) as study:
        study.tell(QUESTIONS[:answers], np.full(answers, 2))
        return learning_curve(study, study.curated())


def test_it_rises_when_the_model_catches_on(tmp_path):
    def predict(state, evidence, rows, anchored):
        is_alone = ((rows // 5)[:, :, None] == (rows // 5)[:, None]).sum(axis=2) == 1
        return is_alone if evidence.answers.size >= 15 else np.full(rows.shape, 1 / 3)

    curve = curve_of(tmp_path, predict)
    assert (curve.tests, curve.learned.tolist()) == (10, [0, 2, 5, 10, 18, 28, 40])
    assert curve.accuracy == pytest.approx([1 / 3] * 4 + [1] * 3)
    assert curve.agreement == pytest.approx(curve.accuracy)


def test_learning_by_heart_earns_nothing(tmp_path):
    def predict(state, evidence, rows, anchored):
        is_learned = (rows[:, None] == evidence.answers.triplets).all(axis=2).any(axis=1)
        return np.where(is_learned[:, None], [0, 0, 1], 1 / 3)

    assert curve_of(tmp_path, predict).accuracy == pytest.approx([1 / 3] * 7)


def test_too_few_answers_give_none(tmp_path):
    assert curve_of(tmp_path, None, answers=24) is None


def test_a_study_of_checks_is_learned_in_stages_over_minutes(tmp_path):
    def predict(state, evidence, rows, anchored):
        return np.tile([0, 0, 1] if evidence.screens.size >= 15 else [1, 0, 0], (len(rows), 1))

    with Study.create(tmp_path, 10, strategy=HALVES._replace(predict=predict)) as study:
        study.tell_screens([Screen("check", row, 1) for row in QUESTIONS], [[2]] * 50)
        curve = learning_curve(study, study.curated())
    assert curve.minutes == pytest.approx(np.array([0, 2, 5, 10, 18, 28, 40]) * 3 / 60)
    assert (curve.tests, curve.accuracy.tolist()) == (10, [0] * 4 + [1] * 3)
