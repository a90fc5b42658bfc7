"""The few-answers method behind the strategy seam."""

import collections
import functools
from collections.abc import Callable
from typing import TypeVar

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Float, PRNGKeyArray
from sklearn.metrics import pairwise_distances_argmin

from hke_jax.config import Config
from hke_jax.data.answers import Answers, Triplets, in_answer_order
from hke_jax.data.inputs import Inputs
from hke_jax.errors import InputError
from hke_jax.hierarchy.tree import Tree
from hke_jax.strategies.base import (
    Crowd,
    Evidence,
    Placement,
    Request,
    Status,
    Strategy,
    by_position,
    host_rng,
)
from hke_jax.strategies.few_answers import consensus, contest, membership, questions, smooth_questions
from hke_jax.strategies.few_answers.contest import State
from hke_jax.strategies.few_answers.embedding import Blend
from hke_jax.strategies.few_answers.features import Points, feature_space
from hke_jax.strategies.few_answers.personal import Personal
from hke_jax.strategies.few_answers.smooth_tree import smooth_tree
from hke_jax.strategies.few_answers.state import Prepared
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


def _prepare(key: PRNGKeyArray, inputs: Inputs) -> Prepared:
    vectors = inputs.vectors()
    return Prepared(inputs, None if vectors is None else feature_space(vectors, host_rng(key)))


def _propose(key: PRNGKeyArray, state: State, evidence: Evidence, request: Request) -> Triplets:
    if state.is_graded:
        return smooth_questions.propose(host_rng(key), state.smooth.posterior, request)
    return questions.propose(host_rng(key), state.belief, request)


def _forecast(
    state: State, evidence: Evidence, shown: Triplets, anchored: bool
) -> Float[np.ndarray, "rows 3"]:
    """By the leading model alone, which needs no further fit."""
    leader = Blend(state.belief, None, state.smooth.posterior, float(state.is_graded), dimension=0)
    return by_position(leader.forecast, shown, anchored)


def _unseen_points(items: Prepared, new: Inputs) -> Points:
    vectors = new.vectors()
    if items.space is None or vectors is None:
        raise InputError(
            "These items' features are absent or all equal, so new items cannot be placed; give better ones."
        )
    return items.space.scaling(vectors)


def _confirmed_tree(state: State, evidence: Evidence) -> Tree:
    if state.is_graded:
        return smooth_tree(state.smooth.posterior, np.unique(evidence.answers.triplets))
    return consensus.item_tree(state.belief)


def _status(state: State, evidence: Evidence) -> Status:
    if not evidence.answers.size:
        return Status()
    if state.is_graded:
        return Status(float(state.smooth.posterior.samples.lapse.mean()))
    return Status(float(state.belief.lapse), consensus.is_settled(state.belief))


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


def few_answers_strategy(config: Config, module: nn.Module | None) -> Strategy:
    blend = _remembered(functools.partial(Blend.fit, dimension=config.dimension))
    personal = _remembered(Personal.fit)
    confirmed_tree = _remembered(_confirmed_tree)

    @_remembered
    def trained(state: State, evidence: Evidence) -> tuple[Encoder, Variables]:
        assert module is not None
        return _trained(config, module, confirmed_tree(state, evidence), evidence)

    def tree(state: State, evidence: Evidence) -> Tree:
        own = confirmed_tree(state, evidence)
        return own if state.is_graded else consensus.with_suggestions(own, state.belief, evidence.items.space)

    def embed(state: State, evidence: Evidence, new: Inputs | None) -> Float[np.ndarray, "items dim"]:
        if module is not None:
            encoder, variables = trained(state, evidence)
            if new is None:
                return encoder.embed(variables, encoder.values(evidence.items.inputs))
            return encoder.embed_new(variables, new)
        if new is None:
            return blend(state, evidence).embeddings
        points = _unseen_points(evidence.items, new)
        return blend(state, evidence).embed(points)

    def place(state: State, evidence: Evidence, new: Inputs) -> Placement:
        points = _unseen_points(evidence.items, new)
        if not state.is_graded:
            return consensus.place(
                state.belief, membership.unseen_beliefs(state.belief, evidence.items.space, points)
            )
        own = blend(state, evidence)
        nearest = pairwise_distances_argmin(own.embed(points), own.embeddings)
        return Placement(confirmed_tree(state, evidence).node_of_item[nearest], np.full(new.size, np.nan))

    def predict(
        state: State, evidence: Evidence, shown: Triplets, anchored: bool
    ) -> Float[np.ndarray, "rows 3"]:
        model = blend(state, evidence) if evidence.crowd is None else personal(state, evidence)
        return by_position(model.forecast, shown, anchored)

    return Strategy(
        init=contest.first_state,
        update=contest.update,
        propose=_propose,
        tree=tree,
        embed=embed,
        predict=predict,
        forecast=_forecast,
        place=place,
        status=_status,
        prepare=_prepare,
    )
