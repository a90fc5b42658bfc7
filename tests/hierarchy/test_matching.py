import dataclasses

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from hke_jax import Tree, label_accuracy
from hke_jax.hierarchy.matching import calibration, calibration_gap, label_scores

pytestmark = pytest.mark.oldest


@pytest.mark.parametrize(("nodes", "classes"), [(1, 1), (1, 5), (30, 7), (7, 30), (200, 200)])
def test_the_scores_are_those_of_scipy_and_scikit_learn(nodes, classes):
    rng = np.random.default_rng(0)
    truth = rng.integers(classes, size=500)
    found = np.where(rng.random(500) < 0.5, truth % nodes, rng.integers(nodes, size=500))
    counts = contingency_matrix(found, truth)
    assert label_scores(found, truth.astype(str)) == pytest.approx(
        {
            "label_accuracy": counts[linear_sum_assignment(counts, maximize=True)].sum() / 5,
            "leaves": len(counts),
            "nmi": 100 * normalized_mutual_info_score(truth, found),
        }
    )


def test_an_item_goes_by_its_deepest_node():
    found, truth = Tree.of([-1, 0, 1, 1], [2, 2, 3, 3, 1, 0]), Tree.of([-1, 0, 0], [1, 1, 2, 2, 2, 2])
    assert label_accuracy(found, truth) == label_accuracy(found, list("aabbbb")) == pytest.approx(400 / 6)
    assert label_scores(found, truth)["leaves"] == 2


def test_labels_of_other_items_are_refused():
    with pytest.raises(ValueError, match=r"\(2,\) and \(3,\)"):
        label_accuracy([0, 1], [0, 1, 2])


def test_the_calibration_gap_is_the_worst_of_the_full_tenths():
    truth = np.repeat([0, 1, 0, 0], [40, 10, 100, 49])
    found = Tree.of([-1], np.zeros(199), confidence=np.repeat([0.65, 1, 0.05], [50, 100, 49]))
    assert calibration_gap(calibration(found, truth)) == pytest.approx(15)
    assert (
        calibration_gap(calibration(dataclasses.replace(found, confidence=np.full(199, np.nan)), truth))
        is None
    )
