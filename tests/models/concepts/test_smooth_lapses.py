import numpy as np

from hke_jax import Study
from hke_jax.models.sampling import draw_triplets


def test_among_graded_answers_careless_people_are_told_from_those_who_steadily_differ(tmp_path):
    rng = np.random.default_rng(0)
    points, questions = rng.normal(size=(60, 3)), draw_triplets(rng, np.arange(60), 400)
    gaps = np.linalg.norm(points[questions[:, [1, 0, 0]]] - points[questions[:, [2, 2, 1]]], axis=2)
    with Study.create(tmp_path, 60) as study:
        for number in range(42):
            study.tell(questions, np.argmax(rng.gumbel(size=gaps.shape) - 1.5 * gaps, axis=1), number)
        for number in range(42, 50):
            study.tell(questions, rng.integers(3, size=len(questions)) * (number < 44), number)
        other = np.linalg.norm(
            np.ptp(rng.normal(size=(60, 2))[questions[:, [[1, 2], [0, 2], [0, 1]]]], axis=2), axis=2
        )
        minds = {"otherwise": -2 * other, "contrary": 1.5 * gaps, "largest": 2 * points[questions, 0]}
        minds["lapsing"] = -1.5 * gaps * (rng.random((400, 1)) < 0.5)
        for name, logits in minds.items():
            study.tell(questions, np.argmax(rng.gumbel(size=gaps.shape) + logits, axis=1), name)
        found = list(study.least_reliabilities().values())
        assert min(found[:42]) > 0.8 and max(found[42:50]) < 0.15
        assert study.model("").state.smooth.weights[42:50].max() < 0.15
        found = study.reliabilities()
        assert max(found[str(number)] for number in range(42, 50)) < 0.15
        assert min(found[name] for name in ("otherwise", "contrary", "largest")) > 0.8
        assert 0.3 < found["lapsing"] < 0.7
        assert study.status("lapsing") == (1 - found["lapsing"], False)
        assert study.status("contrary").reliability == found["contrary"]
