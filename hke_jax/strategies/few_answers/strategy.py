"""The few-answers method behind the strategy seam."""

import collections
import functools
from collections.abc import Callable
from typing import TypeVar

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Float, PRNGKeyArray

from hke_jax.config import Config
from hke_jax.data.answers import Answers, Triplets, in_answer_order
from hke_jax.data.inputs import Inputs
from hke_jax.errors import InputError
from hke_jax.hierarchy.tree import Tree
from hke_jax.strategies.base import Evidence, Placement, Request, Status, Strategy, host_rng
from hke_jax.strategies.few_answers import consensus, learning, membership, questions
from hke_jax.strategies.few_answers.beliefs import Beliefs, normalized
from hke_jax.strategies.few_answers.embedding import Blend
from hke_jax.strategies.few_answers.features import Points, feature_space
from hke_jax.strategies.few_answers.state import Belief, Prepared
from hke_jax.strategies.sampling import draw_triplets
from hke_jax.training.encoder import Encoder, Variables
from hke_jax.training.fit import Recipe, fit

_TREE_ANSWERS = 4096

View = TypeVar("View")


def _remembered(view: Callable[[Belief, Evidence], View]) -> Callable[[Belief, Evidence], View]:
    """Costly views are made only when they are read, and once for each of the last few states."""
    recent: collections.deque[tuple[Belief, View]] = collections.deque(maxlen=4)

    def remembered(belief: Belief, evidence: Evidence) -> View:
        for known, result in list(recent):
            if known is belief:
                return result
        recent.append((belief, result := view(belief, evidence)))
        return result

    return remembered


def _prepare(key: PRNGKeyArray, inputs: Inputs) -> Prepared:
    vectors = inputs.vectors()
    return Prepared(inputs, None if vectors is None else feature_space(vectors, host_rng(key)))


def _update(key: PRNGKeyArray, belief: Belief, evidence: Evidence) -> Belief:
    return learning.learn(key, belief, evidence.items.space, evidence.answers)


def _propose(key: PRNGKeyArray, belief: Belief, evidence: Evidence, request: Request) -> Triplets:
    return questions.propose(host_rng(key), belief, request)


def _by_position(
    probability: Callable[[Triplets, np.ndarray], Float[np.ndarray, " rows"]], shown: Triplets, anchored: bool
) -> Float[np.ndarray, "rows 3"]:
    """Each position's probability of being chosen, from the probability of an answer."""
    choices = np.tile(np.arange(3), len(shown))
    answers = in_answer_order(np.repeat(shown, 3, axis=0), choices, anchored)
    return normalized(
        (probability(answers, np.full(len(answers), anchored)) * (choices >= anchored)).reshape(-1, 3)
    )


def _forecast(
    belief: Belief, evidence: Evidence, shown: Triplets, anchored: bool
) -> Float[np.ndarray, "rows 3"]:
    return _by_position(functools.partial(learning.forecast, belief), shown, anchored)


def _unseen(belief: Belief, items: Prepared, new: Inputs) -> tuple[Points, Beliefs]:
    vectors = new.vectors()
    if items.space is None or vectors is None:
        raise InputError(
            "These items' features are absent or all equal, so new items cannot be placed; give better ones."
        )
    points = items.space.scaling(vectors)
    return points, membership.unseen_beliefs(belief, items.space, points)


def _place(belief: Belief, evidence: Evidence, new: Inputs) -> Placement:
    return consensus.place(belief, _unseen(belief, evidence.items, new)[1])


def _tree(belief: Belief, evidence: Evidence) -> Tree:
    return consensus.with_suggestions(consensus.item_tree(belief), belief, evidence.items.space)


def _status(belief: Belief, evidence: Evidence) -> Status:
    if not evidence.answers.size:
        return Status()
    return Status(float(belief.lapse), consensus.is_settled(belief))


def _trained(
    config: Config, module: nn.Module, belief: Belief, evidence: Evidence
) -> tuple[Encoder, Variables]:
    """The user's encoder, trained on the answers and on more that the tree would give."""
    encoder = Encoder.build(config, evidence.items.inputs, module)
    values, tree = encoder.values(evidence.items.inputs), consensus.item_tree(belief)
    drawn = draw_triplets(np.random.default_rng(0), np.arange(len(values)), _TREE_ANSWERS)
    depths = tree.pair_depths(drawn)
    imagined = Answers.of(in_answer_order(drawn, depths.argmax(axis=1), False)[np.ptp(depths, axis=1) > 0])
    answers = Answers(*map(np.concatenate, zip(evidence.answers, imagined, strict=True)))
    key, margins = jax.random.key(0), np.full(answers.size, config.margin)
    return encoder, fit(key, module, encoder.init(key, values), values, answers, margins, Recipe.of(config))


def few_answers_strategy(config: Config, module: nn.Module | None) -> Strategy:
    @_remembered
    def blend(belief: Belief, evidence: Evidence) -> Blend:
        space = evidence.items.space
        return Blend.fit(belief, space and space.points, evidence.answers, config.dimension)

    trained = None if module is None else _remembered(functools.partial(_trained, config, module))

    def embed(belief: Belief, evidence: Evidence, new: Inputs | None) -> Float[np.ndarray, "items dim"]:
        if trained is not None:
            encoder, variables = trained(belief, evidence)
            if new is None:
                return encoder.embed(variables, encoder.values(evidence.items.inputs))
            return encoder.embed_new(variables, new)
        own = blend(belief, evidence)
        return own.embeddings if new is None else own.embed(*_unseen(belief, evidence.items, new))

    def predict(
        belief: Belief, evidence: Evidence, shown: Triplets, anchored: bool
    ) -> Float[np.ndarray, "rows 3"]:
        return _by_position(blend(belief, evidence).forecast, shown, anchored)

    return Strategy(
        init=learning.first_belief,
        update=_update,
        propose=_propose,
        tree=_tree,
        embed=embed,
        predict=predict,
        forecast=_forecast,
        place=_place,
        status=_status,
        prepare=_prepare,
    )
