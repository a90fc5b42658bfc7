"""Making probabilities true, by the forecasts that were stored with the study's own screens."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy.special import expit, logit

from hke_jax.models.strategy import Evidence

# Until this many items have been judged, there is no telling how accurate the labels are.
LEAST_FORECASTS = 40
# A forecast's weight falls by e with this many later ones, since the model keeps changing.
_MEMORY = 300
# The precisions of the prior, by which the model's own probabilities are true.
_PRECISION = np.diag([25.0, 4.0])
# A forecast that an item will surely move says little about those that are thought to be right.
_LEAST_LIKELY = 0.75
_SUREST = 1e-4


def _odds(probability: Float[np.ndarray, "..."]) -> Float[np.ndarray, "..."]:
    return logit(np.clip(probability, _SUREST, 1 - _SUREST))


class Calibration(NamedTuple):
    """Platt scaling: a logistic regression of whether an item stayed on the forecast's log odds."""

    slope: float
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
        inputs, weights = (
            np.c_[_odds(1 - forecast[rows]), np.ones(len(rows))],
            np.exp(-np.arange(len(rows)) / _MEMORY),
        )
        fitted = start = np.array([1.0, 0.0])
        for _ in range(20):
            p = expit(inputs @ fitted)
            gradient = inputs.T @ (weights * (stayed[rows] - p)) - _PRECISION @ (fitted - start)
            fitted = (
                fitted
                + np.linalg.solve((inputs.T * weights * p * (1 - p)) @ inputs + _PRECISION, gradient) / 2
            )
        return cls(max(fitted[0], 0), fitted[1], len(rows))

    def __call__(self, probability: Float[np.ndarray, "..."]) -> Float[np.ndarray, "..."]:
        return expit(self.slope * _odds(probability) + self.shift)
