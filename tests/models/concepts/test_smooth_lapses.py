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
