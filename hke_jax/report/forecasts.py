"""How well each answer was predicted before it was given."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from hke_jax.screens.answers import Triplets
from hke_jax.screens.kinds.triplet import ANCHORED
from hke_jax.screens.transcript import SOURCES, Source, Transcript

_CALIBRATION_BINS = 10


def hits(
    probabilities: Float[np.ndarray, "rows 3"], choices: Int[np.ndarray, " rows"]
) -> Float[np.ndarray, " rows"]:
    """1 where the likeliest option was chosen. Ties share the point, so guessing scores chance."""
    likeliest = np.isclose(probabilities, probabilities.max(axis=1, keepdims=True))
    return likeliest[np.arange(len(choices)), choices] / likeliest.sum(axis=1)


def chance(anchored: Bool[np.ndarray, " rows"]) -> float:
    return float(np.where(anchored, 1 / 2, 1 / 3).mean())


class Calibration(NamedTuple):
    """Options in bins by their forecast: its mean, the share that were chosen, and how many there are."""

    forecast: Float[np.ndarray, " bins"]
    chosen: Float[np.ndarray, " bins"]
    options: Int[np.ndarray, " bins"]


class Forecasts(NamedTuple):
    """Of `total` answers that stand, those that have a forecast. `number` counts among all, from 1."""

    total: int
    number: Int[np.ndarray, " rows"]
    anchored: Bool[np.ndarray, " rows"]
    questions: Triplets
    choices: Int[np.ndarray, " rows"]
    probabilities: Float[np.ndarray, "rows 3"]
    sources: Sequence[Source] = ()

    @classmethod
    def of(cls, told: Transcript) -> Self:
        """Of the forced triplets. People are asked for the item nearer an anchor, so that is its choice."""
        marks = told.marks[told.is_forced]
        numbers = np.flatnonzero(np.isfinite(marks["forecast"][:, 0]))
        rows = marks[numbers]
        anchored = rows["kind"] == ANCHORED
        order = np.where(anchored[:, None], [0, 2, 1], [0, 1, 2])
        chosen, forecasts = (np.take_along_axis(rows[name], order, axis=1) for name in ("marked", "forecast"))
        sources = [SOURCES[source] for source in told.answers["source"][told.rows_of(rows["answer"])]]
        return cls(
            len(marks),
            numbers + 1,
            anchored,
            rows["items"][:, :3],
            chosen.argmax(axis=1),
            forecasts.astype(float),
            sources,
        )

    @property
    def size(self) -> int:
        return len(self.number)

    @property
    def given(self) -> Float[np.ndarray, " rows"]:
        """The probability of the answer that came."""
        return self.probabilities[np.arange(self.size), self.choices]

    @property
    def accuracy(self) -> float:
        return float(hits(self.probabilities, self.choices).mean())

    @property
    def expected_accuracy(self) -> float:
        """What `accuracy` would be if the forecasts were exactly as sure as they deserve."""
        return float(self.probabilities.max(axis=1).mean())

    def calibration(self) -> Calibration:
        is_option = np.arange(3) >= self.anchored[:, None]
        forecast, chosen = self.probabilities[is_option], (np.arange(3) == self.choices[:, None])[is_option]
        bins = np.minimum(forecast * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
        _, bins, count = np.unique(bins, return_inverse=True, return_counts=True)
        return Calibration(np.bincount(bins, forecast) / count, np.bincount(bins, chosen) / count, count)

    def surprises(self, count: int) -> Int[np.ndarray, " surprises"]:
        """The rows of the least expected answers, among those that got less than half of chance."""
        rows = np.flatnonzero(self.given < np.where(self.anchored, 1 / 4, 1 / 6))
        return rows[np.argsort(self.given[rows], kind="stable")[:count]]
