"""The learning curve: a new model learns ever more of the answers, and is tested on some it never sees."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from hke_jax.models.sampling import draw_triplets
from hke_jax.report.forecasts import chance, hits
from hke_jax.screens.answers import Answers
from hke_jax.screens.kind import KINDS, seconds_of
from hke_jax.storage.records import EVERYONE
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.learning.model import Model
from hke_jax.study.study import Study

LEAST_ANSWERS = 25
_HELD_OUT_SHARE = 0.2
_MOST_TESTS = 2000
# Closer together at first, where a curve is steepest.
_STAGES = np.linspace(0, 1, 7) ** 2


class Curve(NamedTuple):
    """After `learned` answers, the share predicted of `tests` held-out answers, and of the present tree's.

    `agreement` is None where the tree decides no question. `minutes` are those that the answers learned
    are assumed to take, and None for a study without screens. A check is tested on the triplets it implies.
    """

    learned: Int[np.ndarray, " stages"]
    accuracy: Float[np.ndarray, " stages"]
    agreement: Float[np.ndarray, " stages"] | None
    tests: int
    chance: float
    minutes: Float[np.ndarray, " stages"] | None


def learning_curve(study: Study, curated: CuratedTree) -> Curve | None:
    """None for too few answers. The stored forecasts would not do: questions get harder as a model learns."""
    model, rng = curated.model, np.random.default_rng(study.seed)
    told = model.transcript.renumbered(model.scope.item_of_row)
    is_test = rng.permutation(told.size) < min(_HELD_OUT_SHARE * told.size, _MOST_TESTS)
    training, tests = told.where(~is_test), told.where(is_test).triplets(from_checks=True)
    if told.size < LEAST_ANSWERS or not tests.size:
        return None
    implied = _answers_of_tree(curated, rng)

    learned = np.unique(np.ceil(_STAGES * training.size).astype(int))
    retrained = model.forgetting()
    accuracy, agreement = [], []
    for step, count in enumerate(learned):
        if count:
            retrained = retrained.given(training.where(np.arange(training.size) < count)).updated(step)
        accuracy.append(_accuracy(retrained, tests))
        if implied.size:
            agreement.append(_accuracy(retrained, implied))
    return Curve(
        learned,
        np.array(accuracy),
        np.array(agreement) if agreement else None,
        int(is_test.sum()),
        chance(tests.anchored),
        _minutes(study, training.ids)[learned] if told.size > told.forced.size else None,
    )


def _minutes(study: Study, ids: Int[np.ndarray, " answers"]) -> Float[np.ndarray, " answers+1"]:
    """On the reading clock, after none of these answers, after the first, and so on."""
    replies, clock = study.ledger.replies(EVERYONE, KINDS), study.catalogue.clock
    spent = [
        seconds_of(each.screen, clock, each.answer) if (each := replies.get(row)) else 0
        for row in ids.tolist()
    ]
    return np.cumsum([0, *spent]) / 60


def _answers_of_tree(curated: CuratedTree, rng: np.random.Generator) -> Answers:
    """Random questions that the tree decides, answered as it would."""
    if curated.placed.sum() < 3:
        return Answers.of([])
    questions = draw_triplets(rng, np.flatnonzero(curated.placed), _MOST_TESTS)
    depths = curated.tree.pair_depths(questions)
    odd_last = np.take_along_axis(questions, depths.argsort(axis=1), axis=1)
    return Answers.of(odd_last[np.ptp(depths, axis=1) > 0])


def _accuracy(model: Model, answers: Answers) -> float:
    total = 0.0
    for anchored in set(answers.anchored.tolist()):
        rows = answers.triplets[answers.anchored == anchored]
        total += hits(model.predict(rows, anchored), np.full(len(rows), 1 if anchored else 2)).sum()
    return total / answers.size
