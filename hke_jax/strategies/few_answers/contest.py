"""Which model leads: that of crisp concepts, or the smooth model of graded similarity.

The concepts lead until the smooth model has foretold the forced answers clearly better. Once that lead is
decisive, or the answers are more than the concepts' model takes, only the smooth model goes on learning.
Screens ask about concepts by their very words, so a study that holds any has no contest.
"""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, PRNGKeyArray

from hke_jax.core.concepts.state import Params
from hke_jax.data.answers import Answers
from hke_jax.strategies.base import Evidence, host_rng
from hke_jax.strategies.few_answers import learning, smooth
from hke_jax.strategies.few_answers.features import Prepared
from hke_jax.strategies.few_answers.learning import Concepts
from hke_jax.strategies.few_answers.smooth import Smooth

# In nats, summed over the answers that both models foretold.
_CLEAR_LEAD, _DECISIVE_LEAD = 20.0, 40.0
# The concepts' model picks odd-one-out questions that it cannot foretell, and may trail at first even where
# concepts are crisp. It gets this many nats for each, until there are so many answers.
_FAVOUR, _FAVOUR_UNTIL = 0.1, 2500
# The smooth model is tried once it has this many answers an item, and again whenever they have grown so much.
_ANSWERS_AN_ITEM, _LEAST_ANSWERS, _GROWTH = 3, 200, 1.3
_MOST_AT_ONCE = 500


class State(NamedTuple):
    """`lead` is the smooth model's over the concepts', in nats; infinite once those have stopped learning."""

    concepts: Concepts
    smooth: Smooth
    lead: float

    @property
    def is_graded(self) -> bool:
        return bool(self.lead >= _CLEAR_LEAD)

    @property
    def has_concepts(self) -> bool:
        return bool(np.isfinite(self.lead))


def forced(evidence: Evidence) -> Answers:
    return evidence.answers.take(evidence.answers.forced)


def first_state(key: PRNGKeyArray, items: Prepared, params: Params) -> State:
    return State(learning.first_concepts(key, items, params), Smooth.none(), 0.0)


def caught_up(rng: np.random.Generator, state: State, items: Prepared, answers: Answers) -> Smooth:
    """The smooth model, having learned these answers."""
    own = (
        state.smooth
        if state.smooth.features.size
        else state.smooth._replace(features=smooth.features_of(items))
    )
    return smooth.learn(rng, own, answers, tested=state.has_concepts)


def both_forecasts(concepts: Concepts, own: Smooth) -> Float[np.ndarray, "2 rows"]:
    """The concepts' and the smooth model's, of the answers that both foretold."""
    forecasts = np.stack([concepts.forecasts, own.forecasts])
    return forecasts[:, np.isfinite(forecasts).all(axis=0)]


def _compared(key: PRNGKeyArray, state: State, items: Prepared, answers: Answers) -> State:
    own = caught_up(host_rng(key), state, items, answers)
    of_concepts, of_smooth = np.log(both_forecasts(state.concepts, own)).sum(axis=1)
    favoured = np.sum(np.isfinite(own.forecasts) & ~answers.anchored) if answers.size <= _FAVOUR_UNTIL else 0
    lead = float(of_smooth - of_concepts - _FAVOUR * favoured)
    return State(state.concepts, own, np.inf if lead >= _DECISIVE_LEAD else lead)


def update(key: PRNGKeyArray, state: State, evidence: Evidence, params: Params) -> State:
    items, answers = evidence.items, forced(evidence)
    if evidence.screens.size:
        return State(learning.learn(key, state.concepts, evidence, answers, params), state.smooth, 0.0)
    first_try = max(_ANSWERS_AN_ITEM * items.inputs.size, _LEAST_ANSWERS)
    if answers.size > learning.MOST_FORCED:
        state = state._replace(lead=np.inf)
    while state.has_concepts:
        # Many new answers are learned in parts, to spare the concepts' model those that it would lose on.
        learned = len(state.concepts.learned)
        end = max(2 * learned, first_try, _MOST_AT_ONCE)
        part = answers if answers.size - learned <= _MOST_AT_ONCE else answers.take(slice(end))
        key, learn_key, compare_key = jax.random.split(key, 3)
        state = state._replace(concepts=learning.learn(learn_key, state.concepts, evidence, part, params))
        if state.is_graded or part.size >= max(first_try, _GROWTH * len(state.smooth.learned)):
            state = _compared(compare_key, state, items, part)
        if part.size == answers.size:
            return state
    return state._replace(smooth=caught_up(host_rng(key), state, items, answers))
