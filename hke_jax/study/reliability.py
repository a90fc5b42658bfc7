"""How far each person's answers are from chance.

Someone whose answers fit the common model is reliable. Someone whose answers do not may be careless, or may
steadily see things otherwise; then their own model foretells their answers, and they are reliable too.
"""

import weakref
from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from hke_jax.core.lapses import RATES
from hke_jax.data.answers import Answers
from hke_jax.data.transcript import Transcript
from hke_jax.strategies.lapses import forecast_fits, personal_lapses
from hke_jax.study.model import Model

Fits = Float[np.ndarray, "people rates"]

# Below this, a person's own model is consulted.
IN_DOUBT = 0.8
# In nats against chance. A model that has seen only one person's answers finds some order in any.
_CLEAR_ORDER = 10.0
_FOLDS = 2


def _forecast(model: Model, answers: Answers) -> Float[np.ndarray, " rows"]:
    forecasts = np.zeros(answers.size)
    for anchored, position in ((False, 2), (True, 1)):
        own = answers.anchored == anchored
        forecasts[own] = model.predict(answers.triplets[own], anchored, quick=True)[:, position]
    return forecasts


def _for_people(fits: Fits, people: int) -> Fits:
    return np.r_[fits, np.zeros((people, len(RATES)))][:people]


def _unlearned_fits(model: Model, told: Transcript) -> Fits:
    answers = told.triplets(from_checks=True)
    return _for_people(forecast_fits(_forecast(model, answers), answers), len(told.names))


class Reliability:
    """Of the people in one study. What it works out for a model is kept for as long as that model is."""

    def __init__(self, seed: int, prior_lapse: float) -> None:
        self._seed, self._prior_lapse = seed, prior_lapse
        self._fits = weakref.WeakKeyDictionary[Model, Fits]()

    def by_common(self, common: Model, told: Transcript, excluded: list[str]) -> dict[str, float]:
        """`told` holds everyone's answers as far as the common model went, also those that it left out."""
        is_excluded = told.is_by(excluded)
        fits = self._learned_fits(common, told.where(~is_excluded))
        fits = fits + _unlearned_fits(common, told.where(is_excluded))
        return dict(zip(told.names, self._from_fits(fits), strict=True))

    def with_own(self, by_common: float, own: Callable[[], tuple[Model, Transcript]]) -> float:
        """`own` gives the person's own model and answers, which are seldom needed."""
        if not by_common < IN_DOUBT:
            return by_common
        fits = self._learned_fits(*own())
        is_orderly = len(fits) and fits.max() - fits[0, -1] >= _CLEAR_ORDER
        return max(by_common, self._from_fits(fits)[0]) if is_orderly else by_common

    def _from_fits(self, fits: Fits) -> list[float]:
        return (1 - personal_lapses(fits, self._prior_lapse)[1]).tolist()

    def _learned_fits(self, model: Model, told: Transcript) -> Fits:
        if model not in self._fits:
            if not told.size:
                fits = np.zeros((0, len(RATES)))
            elif model.strategy.lapse_fits is not None:
                fits = np.asarray(model.strategy.lapse_fits(model.state, model.evidence))
            else:
                fits = self._cross_validated(model, told)
            self._fits[model] = fits
        return _for_people(self._fits[model], len(told.names))

    def _cross_validated(self, model: Model, told: Transcript) -> Fits:
        fold, blank = (
            np.random.default_rng(self._seed).permutation(told.size) % _FOLDS,
            model.forgetting(self._seed),
        )
        fits = np.zeros((len(told.names), len(RATES)))
        for held_out in range(_FOLDS):
            trained = blank.given(told.where(fold != held_out))
            if trained.has_evidence:
                fits += _unlearned_fits(trained.updated(self._seed), told.where(fold == held_out))
        return fits
