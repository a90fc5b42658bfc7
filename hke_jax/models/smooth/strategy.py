"""The smooth model of graded similarity, as a strategy of its own."""

import functools

import numpy as np
from jaxtyping import PRNGKeyArray

from hke_jax.data.inputs import Inputs
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.concepts.embedding import joint_axes
from hke_jax.models.features import prepare
from hke_jax.models.forecasts import forced
from hke_jax.models.neighbours import Points
from hke_jax.models.smooth import lapses as smooth_lapses
from hke_jax.models.smooth import questions as smooth_questions
from hke_jax.models.smooth import state as smooth
from hke_jax.models.smooth.own_fits import own_fits
from hke_jax.models.smooth.posterior import SmoothParams
from hke_jax.models.smooth.state import Smooth
from hke_jax.models.smooth.tree import smooth_tree
from hke_jax.models.strategy import Evidence, OwnFits, Request, Status, Strategy, host_rng
from hke_jax.models.views import Remembered
from hke_jax.screens.answers import Triplets


def smooth_strategy(params: SmoothParams, dimension: int) -> Strategy:
    """It has nothing to say before its first update, and knows no screens."""

    @Remembered
    def embedding(state: Smooth, evidence: Evidence) -> Points:
        return joint_axes([smooth.coordinates(state.posterior)], [1], dimension)

    @Remembered
    def tree(state: Smooth, evidence: Evidence) -> Tree:
        points, asked = smooth.coordinates(state.posterior), np.unique(state.learned)
        return smooth_tree(points, np.asarray(state.posterior.samples.points), asked, params.least_gap)

    def update(key: PRNGKeyArray, state: Smooth, evidence: Evidence) -> Smooth:
        if not state.features.size:
            state = state._replace(features=smooth.features_of(evidence.items, params))
        return smooth.learn(host_rng(key), state, forced(evidence), params)

    def propose(key: PRNGKeyArray, state: Smooth, evidence: Evidence, request: Request) -> Triplets:
        return smooth_questions.propose(host_rng(key), state.posterior, request)

    def embed(state: Smooth, evidence: Evidence, new: Inputs | None) -> Points | None:
        return embedding(state, evidence) if new is None else None

    def status(state: Smooth, evidence: Evidence) -> Status:
        answers = forced(evidence)
        fits = smooth_lapses.lapse_fits(state.posterior, answers, state.weights_of(answers))
        return Status(float(state.posterior.samples.lapse.mean()), lapse_fits=fits)

    def fits(state: Smooth, evidence: Evidence) -> OwnFits:
        features = functools.cache(lambda: smooth.personal_features(state.posterior, evidence.items, params))
        return lambda answers: own_fits(np.random.default_rng(0), state.posterior, features(), answers)

    return Strategy(
        lambda key, items: Smooth.none(),
        update,
        propose,
        tree,
        embed,
        lambda state, evidence, shown, anchored: smooth.predict(state.posterior, shown, anchored),
        status=status,
        prepare=prepare,
        own_fits=fits,
    )
