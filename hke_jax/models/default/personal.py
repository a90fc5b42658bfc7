"""One person's predictions, which start from what other people answered.

The person's logits are those of the others' model, times a learned weight, plus a smooth model's residual.
"""

import functools
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float

from hke_jax.models.concepts import learning
from hke_jax.models.default.selection import State
from hke_jax.models.features import Prepared
from hke_jax.models.forecasts import (
    LEAST_ANSWERS,
    both_forecasts,
    forced,
    second_weight,
    with_forecasts,
)
from hke_jax.models.smooth import state as smooth
from hke_jax.models.smooth.posterior import (
    Posterior,
    SmoothParams,
    mean_probabilities,
    pair_logits,
    sample_posterior,
)
from hke_jax.models.smooth.state import Smooth
from hke_jax.models.strategy import Crowd, Evidence, Strategy, by_position
from hke_jax.models.views import Remembered
from hke_jax.screens.answers import Answers, Triplets

# With this many answers an item, one person's hardly show in everyone's model, which can then be shared.
_PLENTY = 100
# The others' model has a prior weight of this many of the person's answers.
_HALF_SAY = 10


def _others(crowd: Crowd, evidence: Evidence, rng: np.random.Generator, params: SmoothParams) -> Posterior:
    if crowd.answers.size >= max(_PLENTY * evidence.items.inputs.size, 5 * evidence.answers.size):
        common: State = crowd.state()
        if common.is_graded:
            return common.smooth.posterior
    return sample_posterior(rng, smooth.features_of(evidence.items, params), crowd.answers, params)


class Personal(NamedTuple):
    """A mixture of the smooth models, with `weight`, and the person's model of concepts.

    `others` is fitted to other people's answers. `individual` adds this person's departure from it, and is
    None with too few answers.
    """

    state: State
    others: Posterior
    individual: Posterior | None
    weight: float

    @classmethod
    def fit(cls, state: State, evidence: Evidence, params: SmoothParams) -> Self:
        assert evidence.crowd is not None
        rng, answers = np.random.default_rng(0), forced(evidence)
        others = _others(evidence.crowd, evidence, rng, params)
        base = pair_logits(others, answers.triplets, answers.anchored)
        if (told := evidence.screens.size + evidence.labelled.size) > answers.size:
            return cls(state, others, None, _HALF_SAY / (told + _HALF_SAY))
        if answers.size < LEAST_ANSWERS:
            fitted = (
                second_weight(np.stack([state.concepts.forecasts, np.exp(base[:, 0])])) if answers.size else 1
            )
            return cls(state, others, None, (answers.size * fitted + _HALF_SAY) / (answers.size + _HALF_SAY))
        blank = Smooth.none()._replace(features=smooth.personal_features(others, evidence.items, params))

        def learn(before: Smooth, part: Answers) -> Smooth:
            return smooth.learn(rng, before, part, params, base[: part.size])

        if state.is_decided:
            return cls(state, others, learn(blank, answers).posterior, 1.0)
        latest = with_forecasts(learn, blank, answers)
        return cls(state, others, latest.posterior, second_weight(both_forecasts(state.concepts, latest)))

    def forecast(
        self, items: Prepared, triplets: Triplets, anchored: Bool[np.ndarray, " rows"]
    ) -> Float[np.ndarray, " rows"]:
        """The probability of each row as an answer."""
        base = pair_logits(self.others, triplets, anchored)
        graded = (
            np.exp(base)
            if self.individual is None
            else mean_probabilities(self.individual, triplets, anchored, base)
        )[:, 0]
        if self.weight == 1:
            return graded
        return self.weight * graded + (1 - self.weight) * learning.forecast(
            self.state.concepts.state(items), triplets, anchored
        )


def personalised(strategy: Strategy, params: SmoothParams) -> Strategy:
    """The default strategy, whose `predict` draws on the crowd, where there is one."""
    personal: Remembered[State, Personal] = Remembered(functools.partial(Personal.fit, params=params))

    def predict(
        state: State, evidence: Evidence, shown: Triplets, anchored: bool
    ) -> Float[np.ndarray, "rows 3"]:
        if evidence.crowd is None and strategy.predict:
            return strategy.predict(state, evidence, shown, anchored)
        return by_position(
            functools.partial(personal(state, evidence).forecast, evidence.items), shown, anchored
        )

    return strategy._replace(predict=predict)
