"""Which model leads: the tree of crisp concepts, or the smooth model of graded similarity.

The tree leads until the smooth model has foretold the answers clearly better. Once that lead is decisive, or
the answers are more than the tree's learner can take, only the smooth model goes on learning.
"""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, PRNGKeyArray

from hke_jax.data.answers import Answers
from hke_jax.strategies.base import Evidence, host_rng
from hke_jax.strategies.few_answers import learning, smooth
from hke_jax.strategies.few_answers.smooth import Smooth
from hke_jax.strategies.few_answers.state import Belief, Prepared

# In nats, summed over the answers that both models foretold.
_CLEAR_LEAD, _DECISIVE_LEAD = 20.0, 40.0
# The tree picks odd-one-out questions that it cannot foretell, and so may trail at first even where concepts
# are crisp. It gets this many nats for each, until there are so many answers.
_FAVOUR, _FAVOUR_UNTIL = 0.1, 2500
# The smooth model is tried once it has this many answers an item, and again whenever they have grown so much.
_ANSWERS_AN_ITEM, _LEAST_ANSWERS, _GROWTH = 3, 200, 1.3
_MOST_AT_ONCE = 500
# The tree's learner takes this many new answers at once; they cost far less where every item is a block.
_MOST_FOR_THE_TREE, _MOST_ITEMWISE = 10_000, 100_000


class State(NamedTuple):
    """`lead` is the smooth model's over the tree, in nats; infinite once the tree has stopped learning."""

    belief: Belief
    smooth: Smooth
    lead: float

    @property
    def is_graded(self) -> bool:
        return bool(self.lead >= _CLEAR_LEAD)

    @property
    def has_tree(self) -> bool:
        return bool(np.isfinite(self.lead))


def first_state(key: PRNGKeyArray, items: Prepared) -> State:
    return State(learning.first_belief(key, items), Smooth.none(), 0.0)


def caught_up(rng: np.random.Generator, state: State, items: Prepared, answers: Answers) -> Smooth:
    """The smooth model, having learned these answers."""
    own = (
        state.smooth
        if state.smooth.features.size
        else state.smooth._replace(features=smooth.features_of(items))
    )
    return smooth.learn(rng, own, answers, tested=state.has_tree)


def both_forecasts(belief: Belief, own: Smooth) -> Float[np.ndarray, "2 rows"]:
    """The tree's and the smooth model's, of the answers that both foretold."""
    forecasts = np.stack([belief.forecasts, own.forecasts])
    return forecasts[:, np.isfinite(own.forecasts)]


def _learn_both(key: PRNGKeyArray, state: State, items: Prepared, answers: Answers, first_try: int) -> State:
    state = state._replace(belief=learning.learn(key, state.belief, items.space, answers))
    if not state.is_graded and answers.size < max(first_try, _GROWTH * len(state.smooth.learned)):
        return state
    own = caught_up(host_rng(jax.random.fold_in(key, 1)), state, items, answers)
    of_tree, of_smooth = np.log(both_forecasts(state.belief, own)).sum(axis=1)
    favoured = np.sum(np.isfinite(own.forecasts) & ~answers.anchored) if answers.size <= _FAVOUR_UNTIL else 0
    lead = float(of_smooth - of_tree - _FAVOUR * favoured)
    return State(state.belief, own, np.inf if lead >= _DECISIVE_LEAD else lead)


def update(key: PRNGKeyArray, state: State, evidence: Evidence) -> State:
    items, answers = evidence.items, evidence.answers
    first_try = max(_ANSWERS_AN_ITEM * items.inputs.size, _LEAST_ANSWERS)
    if answers.size - len(state.belief.learned) > (
        _MOST_ITEMWISE if state.belief.itemwise else _MOST_FOR_THE_TREE
    ):
        state = state._replace(lead=np.inf)
    while state.has_tree:
        # Many new answers are learned in parts, to spare the tree's learner those that it would lose on.
        learned = len(state.belief.learned)
        end = max(2 * learned, first_try, _MOST_AT_ONCE)
        end = answers.size if answers.size - learned <= _MOST_AT_ONCE else min(end, answers.size)
        state = _learn_both(key, state, items, answers.take(slice(end)), first_try)
        if end == answers.size:
            return state
        key = jax.random.fold_in(key, 2)
    return state._replace(smooth=caught_up(host_rng(key), state, items, answers))
