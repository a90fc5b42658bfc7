"""Each model's record of the probability that it gave to each forced answer, before it learned it."""

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np
from jaxtyping import Float, Int

from hke_jax.models.strategy import Evidence
from hke_jax.screens.answers import Answers

# Fewer forecasts than this cannot weigh one model against another.
LEAST_ANSWERS = 30
# A first fit forecasts the answers after this share, before it learns them.
_FIRST_SHARE = 0.7
_WEIGHTS = np.linspace(0, 1, 21)


class HasForecasts(Protocol):
    """A state that holds the answers it has learned, and its forecast of each, or NaN."""

    @property
    def learned(self) -> Int[np.ndarray, "rows 3"]: ...

    @property
    def forecasts(self) -> Float[np.ndarray, " rows"]: ...


Forecasting = TypeVar("Forecasting", bound=HasForecasts)


def forced(evidence: Evidence) -> Answers:
    return evidence.answers.take(evidence.answers.forced)


def shared_rows(learned: Int[np.ndarray, "rows 3"], answers: Answers) -> int:
    """How many of the first answers are those learned. Any after one that was undone count as new."""
    count = min(len(learned), answers.size)
    return int(np.argmin(np.r_[np.all(learned[:count] == answers.triplets[:count], axis=1), False]))


def with_forecasts(
    learn: Callable[[Forecasting, Answers], Forecasting], state: Forecasting, answers: Answers
) -> Forecasting:
    """Having learned the answers. A first fit takes two stages, so that the second has forecasts."""
    if not shared_rows(state.learned, answers) and (first := int(_FIRST_SHARE * answers.size)):
        state = learn(state, answers.take(slice(first)))
    return learn(state, answers)


def both_forecasts(first: HasForecasts, second: HasForecasts) -> Float[np.ndarray, "2 rows"]:
    """Of the answers that both models forecast."""
    forecasts = np.stack([first.forecasts, second.forecasts])
    return forecasts[:, np.isfinite(forecasts).all(axis=0)]


def second_weight(forecasts: Float[np.ndarray, "2 rows"]) -> float:
    """The second model's share of the mixture that makes the answers likeliest."""
    first, second = forecasts
    fits = np.log(first + _WEIGHTS[:, None] * (second - first)).sum(axis=1)
    return float(_WEIGHTS[fits.argmax()])
