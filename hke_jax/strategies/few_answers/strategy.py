"""The few-answers method behind the strategy seam."""

import collections
from collections.abc import Callable
from typing import TypeVar

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Float, PRNGKeyArray
from sklearn.metrics import pairwise_distances_argmin

from hke_jax.config import Config
from hke_jax.core.concepts.state import Params
from hke_jax.core.concepts.trees import TreeParams
from hke_jax.data.answers import Answers, Triplets, in_answer_order
from hke_jax.data.inputs import Inputs
from hke_jax.data.screens import Screen
from hke_jax.hierarchy.tree import Tree
from hke_jax.strategies.base import (
    Crowd,
    Evidence,
    Placement,
    Request,
    ScreenRequest,
    Status,
    Strategy,
    by_position,
    host_rng,
)
from hke_jax.strategies.few_answers import choosing, contest, learning, smooth_lapses, smooth_questions
from hke_jax.strategies.few_answers.contest import State
from hke_jax.strategies.few_answers.embedding import Blend, Embedding
from hke_jax.strategies.few_answers.features import Prepared, prepare
from hke_jax.strategies.few_answers.fitting_in import FittingIn
from hke_jax.strategies.few_answers.personal import Personal
from hke_jax.strategies.few_answers.reading import Reading
from hke_jax.strategies.few_answers.smooth_tree import smooth_tree
from hke_jax.strategies.few_answers.unseen import Unseen
from hke_jax.strategies.sampling import draw_triplets
from hke_jax.training.encoder import Encoder, Variables
from hke_jax.training.fit import Recipe, fit

_TREE_ANSWERS = 4096

View = TypeVar("View")


def _same_crowd(first: Crowd | None, second: Crowd | None) -> bool:
    if first is None or second is None:
        return first is second
    return np.array_equal(first.answers.triplets, second.answers.triplets)


def _remembered(view: Callable[[State, Evidence], View]) -> Callable[[State, Evidence], View]:
    """Costly views are made only when they are read, and once for each of the last few states."""
    recent: collections.deque[tuple[State, Crowd | None, View]] = collections.deque(maxlen=4)

    def remembered(state: State, evidence: Evidence) -> View:
        for known, crowd, result in list(recent):
            if known is state and _same_crowd(crowd, evidence.crowd):
                return result
        recent.append((state, evidence.crowd, result := view(state, evidence)))
        return result

    return remembered


def _forecast(
    state: State, evidence: Evidence, shown: Triplets, anchored: bool
) -> Float[np.ndarray, "rows 3"]:
    """By the leading model alone, which needs no further fit."""
    leader = Blend(state.concepts, state.smooth.posterior, float(state.is_graded))
    return by_position(leader.forecast, shown, anchored)


def _trained(config: Config, module: nn.Module, tree: Tree, evidence: Evidence) -> tuple[Encoder, Variables]:
    """The user's encoder, trained on the answers and on more that the tree would give."""
    encoder = Encoder.build(config, evidence.items.inputs, module)
    values = encoder.values(evidence.items.inputs)
    drawn = draw_triplets(np.random.default_rng(0), np.arange(len(values)), _TREE_ANSWERS)
    depths = tree.pair_depths(drawn)
    imagined = Answers.of(in_answer_order(drawn, depths.argmax(axis=1), False)[np.ptp(depths, axis=1) > 0])
    answers = Answers.joined([evidence.answers, imagined])
    key, margins = jax.random.key(0), np.full(answers.size, config.margin)
    return encoder, fit(key, module, encoder.init(key, values), values, answers, margins, Recipe.of(config))


def _params(config: Config) -> Params:
    own = {name: getattr(config, name) for name in Params._fields if name != "tree"}
    return Params(**own, tree=TreeParams(*(getattr(config, f"tree_{name}") for name in TreeParams._fields)))


def few_answers_strategy(config: Config, module: nn.Module | None) -> Strategy:
    params, blend, personal = _params(config), _remembered(Blend.fit), _remembered(Personal.fit)

    @_remembered
    def reading(state: State, evidence: Evidence) -> Reading:
        return Reading(state.concepts.model, evidence.items.inputs.size)

    @_remembered
    def embedding(state: State, evidence: Evidence) -> Embedding:
        return Embedding(blend(state, evidence), reading(state, evidence), evidence.items, config.dimension)

    @_remembered
    def fitting_in(state: State, evidence: Evidence) -> FittingIn:
        own = reading(state, evidence)
        return FittingIn(np.asarray(evidence.items.items.points)[: own.size], own.home, evidence.items.reach)

    @_remembered
    def confirmed_tree(state: State, evidence: Evidence) -> Tree:
        if state.is_graded:
            return smooth_tree(state.smooth.posterior, np.unique(evidence.answers.triplets))
        return reading(state, evidence).tree

    @_remembered
    def trained(state: State, evidence: Evidence) -> tuple[Encoder, Variables]:
        assert module is not None
        return _trained(config, module, confirmed_tree(state, evidence), evidence)

    def unseen(state: State, evidence: Evidence, new: Inputs) -> Unseen:
        return Unseen.of(new, evidence.items, state.concepts.model)

    def init(key: PRNGKeyArray, items: Prepared) -> State:
        return contest.first_state(key, items, params)

    def update(key: PRNGKeyArray, state: State, evidence: Evidence) -> State:
        return contest.update(key, state, evidence, params)

    def propose(key: PRNGKeyArray, state: State, evidence: Evidence, request: Request) -> Triplets:
        if state.is_graded:
            return smooth_questions.propose(host_rng(key), state.smooth.posterior, request)
        return choosing.forced_triplets(host_rng(key), reading(state, evidence), evidence, request, params)

    def propose_screens(
        key: PRNGKeyArray, state: State, evidence: Evidence, request: ScreenRequest
    ) -> list[Screen]:
        return (
            []
            if state.is_graded
            else choosing.screens(host_rng(key), reading(state, evidence), evidence, request, params)
        )

    def tree(state: State, evidence: Evidence) -> Tree:
        if state.is_graded or evidence.items.points is None:
            return confirmed_tree(state, evidence)
        return reading(state, evidence).with_suggestions

    def embed(state: State, evidence: Evidence, new: Inputs | None) -> Float[np.ndarray, "items dim"]:
        if module is not None:
            encoder, variables = trained(state, evidence)
            if new is None:
                return encoder.embed(variables, encoder.values(evidence.items.inputs))
            return encoder.embed_new(variables, new)
        if new is None:
            return embedding(state, evidence).of_items
        return embedding(state, evidence).of_unseen(unseen(state, evidence, new))

    def place(state: State, evidence: Evidence, new: Inputs) -> Placement:
        found = unseen(state, evidence, new)
        if not state.is_graded:
            fits = fitting_in(state, evidence).probability(found.directions, found.neighbours, found.weights)
            return reading(state, evidence).placement(found.leaves, found.probabilities, fits)
        own = embedding(state, evidence)
        nearest = pairwise_distances_argmin(own.of_unseen(found), own.of_items)
        return Placement(confirmed_tree(state, evidence).node_of_item[nearest], np.full(new.size, np.nan))

    def predict(
        state: State, evidence: Evidence, shown: Triplets, anchored: bool
    ) -> Float[np.ndarray, "rows 3"]:
        model = blend(state, evidence) if evidence.crowd is None else personal(state, evidence)
        return by_position(model.forecast, shown, anchored)

    def status(state: State, evidence: Evidence) -> Status:
        if not evidence.answers.size + evidence.screens.size:
            return Status()
        if state.is_graded:
            return Status(float(state.smooth.posterior.samples.lapse.mean()))
        return Status(float(state.concepts.model.lapse), reading(state, evidence).settled)

    def lapse_fits(state: State, evidence: Evidence) -> Float[np.ndarray, "people rates"]:
        if state.is_graded:
            answers = contest.forced(evidence)
            return smooth_lapses.lapse_fits(state.smooth.posterior, answers, state.smooth.weights_of(answers))
        return learning.lapse_fits(state.concepts)

    return Strategy(
        init,
        update,
        propose,
        tree,
        embed,
        predict,
        _forecast,
        place,
        status,
        prepare,
        propose_screens,
        reads_stated=True,
        lapse_fits=lapse_fits,
    )
