"""One strategy from two: that of crisp concepts, and the smooth model of graded similarity.

The concepts lead until the smooth model has predicted the forced answers clearly better. Once that lead is
decisive, or the answers are more than the concepts' model takes, only the smooth model goes on learning.
A screen's wording asks for concepts, so a study that holds any always uses the concepts.

The concepts' model is slow to compile, so it starts only when something needs it.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, get_type_hints

import jax
import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray

from hke_jax.models.concepts import learning, redrawing
from hke_jax.models.concepts.embedding import joint_axes
from hke_jax.models.concepts.learning import Concepts
from hke_jax.models.default.crispness import lead_over_trees
from hke_jax.models.forecasts import (
    LEAST_ANSWERS,
    both_forecasts,
    forced,
    second_weight,
    with_forecasts,
)
from hke_jax.models.smooth.state import Smooth
from hke_jax.models.strategy import Evidence, Request, Status, Strategy, triplet_forecasts
from hke_jax.models.views import Remembered
from hke_jax.screens.answers import Answers, Triplets
from hke_jax.screens.screen import Screen

# In nats, summed over the answers that both models forecast.
_CLEAR_LEAD, _DECISIVE_LEAD = 20.0, 40.0
# The concepts' model is never tried if the smooth model leads its own trees by this much more per answer.
_PLAIN_LEAD = 0.02
# The concepts' model picks odd-one-out questions that it cannot predict, and may trail at first even where
# concepts are crisp. It gets this many nats for each, until there are so many answers.
_FAVOUR, _FAVOUR_UNTIL = 0.1, 2500
# The smooth model is tried once it has this many answers an item, and again whenever they have grown so much.
_ANSWERS_AN_ITEM, _LEAST_ANSWERS, _GROWTH = 3, 200, 1.3
_MOST_AT_ONCE = 500


class State(NamedTuple):
    """Both models' states.

    Attributes:
        key: that from which the concepts start. Until then their arrays are empty.
        lead: the smooth model's log score less the concepts'; infinite once those have stopped learning.
    """

    key: PRNGKeyArray
    concepts: Concepts
    smooth: Smooth
    lead: float

    @property
    def is_graded(self) -> bool:
        return bool(self.lead >= _CLEAR_LEAD)

    @property
    def is_decided(self) -> bool:
        return bool(np.isinf(self.lead))

    @property
    def has_started(self) -> bool:
        return bool(self.concepts.counts.size)


class _Share(NamedTuple):
    """A model, and its weight in a blend."""

    strategy: Strategy
    state: Any
    weight: float


def _empty(kind: Any) -> Any:
    """A pytree of the nested named tuples `kind`, since a checkpoint is restored into the first state's."""
    return kind._make(map(_empty, get_type_hints(kind).values())) if hasattr(kind, "_fields") else np.zeros(0)


def either_model(concepts: Strategy, smooth: Strategy) -> Strategy:
    """The leader asks and gives the tree. `predict` and `embed` blend both, by their forecasts."""
    init_concepts, update_concepts, update_smooth = concepts.init, concepts.update, smooth.update

    @Remembered
    def first_concepts(state: State, evidence: Evidence) -> Concepts:
        return init_concepts(state.key, evidence.items)

    def started(state: State, evidence: Evidence) -> Concepts:
        return state.concepts if state.has_started else first_concepts(state, evidence)

    def caught_up(key: PRNGKeyArray, state: Smooth, evidence: Evidence, answers: Answers) -> Smooth:
        def learn(before: Smooth, part: Answers) -> Smooth:
            return update_smooth(jax.random.fold_in(key, part.size), before, evidence._replace(answers=part))

        return with_forecasts(learn, state, answers)

    def compared(key: PRNGKeyArray, state: State, evidence: Evidence, answers: Answers) -> State:
        fitted = caught_up(key, state.smooth, evidence, answers)
        of_concepts, of_smooth = np.log(both_forecasts(state.concepts, fitted)).sum(axis=1)
        favoured = np.sum(np.isfinite(fitted.forecasts) & ~answers.anchored) * (answers.size <= _FAVOUR_UNTIL)
        lead = float(of_smooth - of_concepts - _FAVOUR * favoured)
        return state._replace(smooth=fitted, lead=np.inf if lead >= _DECISIVE_LEAD else lead)

    def update(key: PRNGKeyArray, state: State, evidence: Evidence) -> State:
        if evidence.screens.size + evidence.labelled.size:
            return state._replace(concepts=update_concepts(key, started(state, evidence), evidence), lead=0.0)
        answers = forced(evidence)
        first_try = max(_ANSWERS_AN_ITEM * evidence.items.inputs.size, _LEAST_ANSWERS)
        if answers.size > learning.MOST_FORCED:
            state = state._replace(lead=np.inf)
        elif not (state.has_started or state.is_decided) and answers.size > max(first_try, _MOST_AT_ONCE):
            fitted = update_smooth(key, state.smooth, evidence)
            lead = lead_over_trees(fitted, evidence.items, answers)
            if lead >= _DECISIVE_LEAD + _PLAIN_LEAD * answers.size:
                return state._replace(smooth=fitted, lead=np.inf)
        while not state.is_decided:
            # Many new answers are learned in parts, to spare the concepts' model those that it would lose on.
            crisp = started(state, evidence)
            end = max(2 * len(crisp.learned), first_try, _MOST_AT_ONCE)
            part = answers if answers.size - len(crisp.learned) <= _MOST_AT_ONCE else answers.take(slice(end))
            key, learn_key, compare_key = jax.random.split(key, 3)
            state = state._replace(
                concepts=update_concepts(learn_key, crisp, evidence._replace(answers=part))
            )
            if state.is_graded or part.size >= max(first_try, _GROWTH * len(state.smooth.learned)):
                state = compared(compare_key, state, evidence, part)
            if part.size == answers.size:
                return state
        return state._replace(smooth=update_smooth(key, state.smooth, evidence))

    def leader(state: State, evidence: Evidence) -> _Share:
        if state.is_graded:
            return _Share(smooth, state.smooth, 1.0)
        return _Share(concepts, started(state, evidence), 1.0)

    def by_leader(name: str, state: State, evidence: Evidence, *arguments: Any) -> Any:
        strategy, leading, _ = leader(state, evidence)
        return getattr(strategy, name)(leading, evidence, *arguments)

    def propose(key: PRNGKeyArray, state: State, evidence: Evidence, request: Request) -> Triplets:
        strategy, leading, _ = leader(state, evidence)
        return strategy.propose(key, leading, evidence, request)

    def propose_screens(
        key: PRNGKeyArray, state: State, evidence: Evidence, request: Request
    ) -> list[Screen]:
        strategy, leading, _ = leader(state, evidence)
        return strategy.propose_screens(key, leading, evidence, request) if strategy.propose_screens else []

    def forecast(state: State, evidence: Evidence, screens: Sequence[Screen]) -> Any:
        if state.is_graded:
            return triplet_forecasts(functools.partial(by_leader, "predict", state, evidence), screens)
        return by_leader("forecast", state, evidence, screens)

    def status(state: State, evidence: Evidence) -> Status:
        has_answers = evidence.answers.size + evidence.screens.size + evidence.labelled.size
        return by_leader("status", state, evidence) if has_answers else Status()

    @Remembered
    def blend(state: State, evidence: Evidence) -> list[_Share]:
        if state.is_decided or (answers := forced(evidence)).size < LEAST_ANSWERS:
            return [leader(state, evidence)]
        fitted = caught_up(jax.random.key(0), state.smooth, evidence, answers)
        weight = second_weight(both_forecasts(state.concepts, fitted))
        shares = _Share(concepts, state.concepts, 1 - weight), _Share(smooth, fitted, weight)
        return [share for share in shares if share.weight]

    def predict(
        state: State, evidence: Evidence, shown: Triplets, anchored: bool
    ) -> Float[np.ndarray, "rows 3"]:
        parts = (
            weight * strategy.predict(substate, evidence, shown, anchored)
            for strategy, substate, weight in blend(state, evidence)
            if strategy.predict
        )
        return functools.reduce(np.add, parts)

    @Remembered
    def embedding(state: State, evidence: Evidence) -> Float[np.ndarray, "items dim"]:
        shares = blend(state, evidence)
        parts = [np.asarray(share.strategy.embed(share.state, evidence, None)) for share in shares]
        weights = [share.weight for share in shares]
        return parts[0] if len(parts) == 1 else joint_axes(parts, weights, parts[0].shape[1])

    def redrawn(state: State, like: Int[np.ndarray, " items"]) -> State:
        crisp = redrawing.redrawn(state.concepts, like) if state.has_started else state.concepts
        return state._replace(concepts=crisp, smooth=Smooth.none())

    return Strategy(
        lambda key, items: State(key, _empty(Concepts), Smooth.none(), 0.0),
        update,
        propose,
        functools.partial(by_leader, "tree"),
        lambda state, evidence, new: embedding(state, evidence) if new is None else None,
        predict,
        forecast,
        status=status,
        prepare=concepts.prepare,
        propose_screens=propose_screens,
        reads_stated=concepts.reads_stated,
        adapts=concepts.adapts,
        redrawn=redrawn,
        own_fits=lambda state, evidence: smooth.own_fits(state.smooth, evidence) if state.is_graded else None,
        version=2,
    )
