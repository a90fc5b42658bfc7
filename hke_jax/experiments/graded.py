"""Similarity that is graded and has no classes: `predict` against a plain embedding of the same answers."""

from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.optimize import minimize
from scipy.special import log_softmax

from hke_jax.experiments.trials import scratch_study
from hke_jax.models.sampling import draw_triplets
from hke_jax.screens.answers import Triplets

_DIMENSION = 3
_TEST_QUESTIONS = 20_000
_ROUND = 50
_FIRST, _SECOND = [1, 0, 0], [2, 2, 1]


def _log_chances(points: Float[np.ndarray, "items dim"], questions: Triplets) -> Float[np.ndarray, "rows 3"]:
    return log_softmax(
        -np.sum((points[questions[:, _FIRST]] - points[questions[:, _SECOND]]) ** 2, axis=2), axis=1
    )


def _plain_embedding(
    answers: Triplets, size: int, rng: np.random.Generator
) -> Float[np.ndarray, "items dim"]:
    """The best of five fits of the very model that made the answers, with its true dimension and prior."""

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        points = flat.reshape(size, _DIMENSION)
        logs = _log_chances(points, answers)
        pulls = (
            2
            * (np.eye(3)[2] - np.exp(logs))[..., None]
            * (points[answers[:, _FIRST]] - points[answers[:, _SECOND]])
        )
        gradient = points.copy()
        np.add.at(gradient, answers[:, _FIRST], pulls)
        np.subtract.at(gradient, answers[:, _SECOND], pulls)
        return flat @ flat / 2 - logs[:, 2].sum(), gradient.ravel()

    fits = [
        minimize(objective, rng.normal(0, 0.1, size * _DIMENSION), jac=True, method="L-BFGS-B")
        for _ in range(5)
    ]
    return min(fits, key=lambda fit: fit.fun).x.reshape(size, _DIMENSION)


def run_graded(size: int, with_features: bool, budgets: tuple[int, ...], seed: int) -> dict[str, Any]:
    """Accuracy on random questions, for a participant who answers by distances between normal points."""
    rng = np.random.default_rng([3, seed])
    points = rng.normal(size=(size, _DIMENSION))
    features = points @ rng.normal(size=(_DIMENSION, 16)) + 2 * rng.normal(size=(size, 16))

    def answer(questions: Triplets) -> np.ndarray:
        return np.argmax(_log_chances(points, questions) + rng.gumbel(size=questions.shape), axis=1)

    test = draw_triplets(rng, np.arange(size), _TEST_QUESTIONS)
    odd, curve = answer(test), {}
    with scratch_study(features if with_features else size, "default", seed) as study:
        for budget in budgets:
            while (missing := budget - len(study.answers())) > 0:
                questions = study.ask(min(missing, _ROUND))
                study.tell(questions, answer(questions), source="simulated")
            chances = {
                "predict": study.predict(test),
                "plain": _log_chances(_plain_embedding(study.answers(), size, rng), test),
                "ceiling": _log_chances(points, test),
            }
            curve[str(budget)] = {
                name: 100 * float(np.mean(each.argmax(axis=1) == odd)) for name, each in chances.items()
            }
    return {"curve": curve}
