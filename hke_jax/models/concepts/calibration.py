"""Making probabilities true, by the forecasts that were stored with the study's own screens."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy.optimize import brentq
from scipy.special import expit, logit

from hke_jax.models.strategy import Evidence

# Until this many items have been judged, there is no telling how accurate the labels are.
LEAST_FORECASTS = 40
# A forecast's weight falls by e with this many later ones, since the model keeps changing.
_MEMORY = 300
# Labels refit the model itself. After this many, its forecasts' errors say ever less of today's.
_REFITTING = 30
# A forecast that an item will surely move says little about those that are thought to be right.
_LEAST_LIKELY = 0.9
_SUREST = 1e-4


def _odds(probability: Float[np.ndarray, "..."]) -> Float[np.ndarray, "..."]:
    return logit(np.clip(probability, _SUREST, 1 - _SUREST))


class Calibration(NamedTuple):
    """A logistic regression of whether an item stayed, with the forecast's log odds as its offset."""

    shift: float
    forecasts: int

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        screens, labelled = evidence.screens, evidence.labelled
        judged = (screens.items >= 0) & (screens.examples[:, None] > 0) & ~screens.is_example
        offered = (labelled.group >= 0) & (labelled.first_offer >= 0)
        time = np.r_[np.broadcast_to(screens.answer[:, None], judged.shape)[judged], labelled.answer[offered]]
        forecast = np.r_[screens.forecast[judged], labelled.forecast[offered]]
        stayed = np.r_[~screens.marked[judged], (labelled.group == labelled.first_offer)[offered]]
        newest_first = np.argsort(-time, kind="stable")
        rows = newest_first[forecast[newest_first] < _LEAST_LIKELY]
        odds, weights = _odds(1 - forecast[rows]), np.exp(-np.arange(len(rows)) / _MEMORY)
        precision = 1 + (np.isfinite(labelled.forecast).sum() / _REFITTING) ** 2

        def gradient(shift: float) -> float:
            return weights @ (stayed[rows] - expit(odds + shift)) - precision * shift

        return cls(brentq(gradient, -2 * _MEMORY, 2 * _MEMORY), len(rows))

    def __call__(self, probability: Float[np.ndarray, "..."]) -> Float[np.ndarray, "..."]:
        return expit(_odds(probability) + self.shift)
