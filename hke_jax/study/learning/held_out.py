"""How well a study's way of learning predicts answers that it has not seen."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from hke_jax.data.rankings import Rankings
from hke_jax.models.sampling import draw_triplets
from hke_jax.models.strategy import Strategy
from hke_jax.screens.transcript import Transcript
from hke_jax.storage.records import EVERYONE
from hke_jax.study.learning.model import Model
from hke_jax.study.study import Study

LEAST_QUESTIONS = 50
_SHARE = 0.1
_MOST_QUESTIONS = 20_000
_DRAWN_QUESTIONS = 10_000
_TOLERANCE = 0.002


class HeldOutScore(NamedTuple):
    """`accuracy` and `chance` are in percent; `dimension` is the number of axes that the embedding needed."""

    answers: int
    accuracy: float
    chance: float
    log_loss: float
    dimension: int


def _held_out_rows(told: Transcript, rng: np.random.Generator) -> Bool[np.ndarray, " rows"]:
    """Whole questions and ranked trials, since a repeat of a question that was learned is no test."""
    keys, rows = told.answers["key"].copy(), told.rows_of(told.forced_ids)
    keys[rows] = keys[rows[Rankings.among(told.forced).first_row]]
    distinct, question = np.unique(keys, return_inverse=True)
    count = min(_SHARE * len(distinct), _MOST_QUESTIONS) if len(distinct) >= LEAST_QUESTIONS else 0
    return rng.permutation(len(distinct))[question] < count


def credit(probabilities: Float[np.ndarray, "rows 3"], position: int) -> Float[np.ndarray, " rows"]:
    """1 where the likeliest option is at `position`. Ties share the point, so guessing scores chance."""
    likeliest = np.isclose(probabilities, probabilities.max(axis=1, keepdims=True))
    return likeliest[:, position] / likeliest.sum(axis=1)


def _needed_axes(model: Model, rng: np.random.Generator) -> int:
    """The fewest leading axes whose distances answer random questions about as well as any number of them.

    The model's own probabilities are the judge, since they are far steadier than a few held-out answers.
    """
    asked = model.scope.item_of_row[np.unique(model.evidence.answers.triplets)]
    questions = draw_triplets(rng, asked, _DRAWN_QUESTIONS)
    points = model.embeddings[questions]
    odd = np.cumsum((points[:, [1, 0, 0]] - points[:, [2, 2, 1]]) ** 2, axis=2).argmin(axis=1)
    accuracies = np.take_along_axis(model.predict(questions, False), odd, axis=1).mean(axis=0)
    return max(int(np.argmax(accuracies >= accuracies.max() - _TOLERANCE)) + 1, 2)


def held_out_trial(study: Study, strategy: Strategy) -> HeldOutScore | None:
    """A new model learns nine tenths of the questions, and is tested on the rest. None for too few."""
    told, rng = study.log.counted(EVERYONE), np.random.default_rng(study.seed)
    is_test = _held_out_rows(told, rng)
    tests = told.where(is_test).triplets(from_checks=True)
    if not tests.size:
        return None
    blank = Model.blank(strategy, study.seed, study.scope(), study.config.working_set)
    model = blank.given(told.where(~is_test)).updated()

    scores = []
    for anchored, position in ((False, 2), (True, 1)):
        probabilities = model.predict(tests.triplets[tests.anchored == anchored], anchored)
        scores.append([credit(probabilities, position), np.log(np.maximum(probabilities[:, position], 1e-9))])
    accuracy, log_likelihood = np.concatenate(scores, axis=1).mean(axis=1).tolist()
    chance = float(np.mean(1 / (3 - tests.anchored)))
    return HeldOutScore(tests.size, 100 * accuracy, 100 * chance, -log_likelihood, _needed_axes(model, rng))
