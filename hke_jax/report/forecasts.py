"""How well each answer was predicted before it was given."""

import json
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from hke_jax.screens.answers import Triplets
from hke_jax.storage.database import Database
from hke_jax.storage.rows import EVERYONE, Source

_CALIBRATION_BINS = 10

# `tell` may give a question's items in another order, so the choice is found again by its item.
_QUERY = """
    SELECT number, questions.kind = 'anchored', questions.first, questions.second, questions.third,
        CASE chosen WHEN questions.first THEN 0 WHEN questions.second THEN 1 ELSE 2 END, source, forecast
    FROM (
        SELECT question, source, row_number() OVER (ORDER BY id) AS number,
            CASE choice WHEN 0 THEN first WHEN 1 THEN second ELSE third END AS chosen
        FROM answers WHERE state = 'given' AND ? IN (participant, ?)
            AND id NOT IN (SELECT undoes FROM answers WHERE undoes IS NOT NULL)
            AND participant NOT IN (SELECT value FROM json_each(?))
    ) LEFT JOIN questions ON questions.id = question ORDER BY number
"""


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
    def read(cls, database: Database, participant: str, excluded: Sequence[str] = ()) -> Self:
        answers = database.query(_QUERY, [participant, EVERYONE, json.dumps(excluded)])
        foreseen = [answer for answer in answers if answer[-1] is not None]
        table = np.array([answer[:-2] for answer in foreseen], int).reshape(-1, 6)
        probabilities = np.array([json.loads(answer[-1]) for answer in foreseen], float).reshape(-1, 3)
        columns = table[:, 0], table[:, 1] == 1, table[:, 2:5], table[:, 5]
        return cls(len(answers), *columns, probabilities, [answer[-2] for answer in foreseen])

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
