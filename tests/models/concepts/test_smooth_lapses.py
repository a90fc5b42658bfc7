import numpy as np

from hke_jax import Study
from hke_jax.models.sampling import draw_triplets


def test_people_who_choose_at_random_or_all_take_the_first_item_are_found_among_graded_answers(tmp_path):
    rng = np.random.default_rng(0)
    points, questions = rng.normal(size=(60, 3)), draw_triplets(rng, np.arange(60), 400)
    gaps = np.linalg.norm(points[questions[:, [1, 0, 0]]] - points[questions[:, [2, 2, 1]]], axis=2)
    with Study.create(tmp_path, 60) as study:
        for number in range(42):
            study.tell(questions, np.argmax(rng.gumbel(size=gaps.shape) - 1.5 * gaps, axis=1), number)
        for number in range(42, 50):
            study.tell(questions, rng.integers(3, size=len(questions)) * (number < 44), number)
        found = list(study.least_reliabilities().values())
        assert min(found[:42]) > 0.8 and max(found[42:]) < 0.15
        assert study.model("").state.smooth.weights[42:].max() < 0.15


def test_a_steady_dissenter_among_graded_answers_is_reliable_by_a_smooth_model_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("hke_jax.models.concepts.learning.first_concepts", None)
    rng = np.random.default_rng(0)
    views, questions = rng.normal(size=(2, 30, 3)), draw_triplets(rng, np.arange(30), 800)
    gaps = np.linalg.norm(views[:, questions[:, [1, 0, 0]]] - views[:, questions[:, [2, 2, 1]]], axis=3)
    with Study.create(tmp_path, 30) as study:
        for number, own in enumerate([0 * gaps[0], gaps[1], *[gaps[0]] * 20]):
            study.tell(questions, np.argmax(rng.gumbel(size=own.shape) - 2.5 * own, axis=1), number)
        found = study.reliabilities()
        assert study.least_reliabilities()["1"] < 0.5 and found["1"] > 0.8 and found["0"] < 0.15
