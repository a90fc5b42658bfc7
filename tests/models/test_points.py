import numpy as np
import pytest
from scipy.special import log_softmax

from hke_jax import InputError, Study, VirtualParticipant, hierarchy_purity
from hke_jax.models.points.fit import surprise
from hke_jax.models.sampling import draw_triplets


@pytest.mark.parametrize("items", [5, 500], ids=["all pairs", "gathered"])
def test_the_likelihood_is_a_softmax_of_softened_distances(items):
    rng = np.random.default_rng(0)
    points, rows, anchored = (
        rng.normal(size=(items, 3)),
        draw_triplets(rng, np.arange(items), 20),
        np.arange(20) < 9,
    )
    logits = -np.sqrt(1 + np.sum((points[rows[:, [0, 0, 1]]] - points[rows[:, [1, 2, 2]]]) ** 2, axis=2))
    logits[anchored, 2] = -np.inf
    np.testing.assert_allclose(
        surprise(points, rows.T, anchored), -log_softmax(logits, axis=1)[:, 0], rtol=1e-4
    )


def test_it_learns_a_tree_and_predicts_other_answers(tmp_path):
    rng, participant = np.random.default_rng(0), VirtualParticipant([[0, 1], [2, 3]], np.arange(24) % 4)
    study = Study.create(tmp_path, 24, "quick_fit")
    assert study.tree().parent.tolist() == [-1]
    questions = study.ask(700)
    study.tell(questions, participant.answer(questions, rng))
    assert hierarchy_purity(study.tree(), participant.tree) > 99
    assert study.predict([[0, 4, 1], [2, 0, 1]]).argmax(axis=1).tolist() == [2, 0]
    anchor, near, far = study.predict([[0, 1, 2]], kind="anchored")[0]
    assert anchor == 0 and near > far and near + far == pytest.approx(1)


def test_it_says_that_it_cannot_place_new_items(tmp_path):
    with pytest.raises(InputError, match="ignores features"):
        Study.create(tmp_path, np.eye(4), "quick_fit").embed(np.eye(4))
