"""A plain embedding of the answers alone, with random questions: the quickest fit."""

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Float, PRNGKeyArray

from hke_jax.config import Config
from hke_jax.data.inputs import Inputs
from hke_jax.errors import InputError
from hke_jax.hierarchy.builders import configured_tree
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.metric.random import propose_at_random
from hke_jax.models.padding import bucket, padded
from hke_jax.models.points.fit import fit_points, surprise
from hke_jax.models.strategy import Evidence, Strategy, by_position
from hke_jax.screens.answers import Triplets

Points = Float[np.ndarray, "items dim"]

_surprise = jax.jit(surprise)


def _embed(points: Points, evidence: Evidence, new: Inputs | None) -> Points:
    if new is not None:
        raise InputError(
            "The strategy 'points' ignores features, so it cannot place new items; use 'default'."
        )
    return points


def _predict(
    points: Points, evidence: Evidence, shown: Triplets, anchored: bool
) -> Float[np.ndarray, "rows 3"]:
    def probability(answers: Triplets, kinds: np.ndarray) -> Float[np.ndarray, " rows"]:
        columns = (padded(column, bucket(len(answers))).T for column in (answers, kinds))
        return np.exp(-np.asarray(_surprise(points, *columns)))[: len(answers)]

    return by_position(probability, shown, anchored)


def points_strategy(config: Config, encoder: nn.Module | None) -> Strategy:
    if encoder is not None:
        raise InputError("The strategy 'points' trains no encoder; choose another strategy.")

    def init(key: PRNGKeyArray, items: Inputs) -> Points:
        return np.zeros((items.size, config.dimension), np.float32)

    def update(key: PRNGKeyArray, points: Points, evidence: Evidence) -> Points:
        answers = evidence.answers
        columns = answers.triplets, answers.anchored, np.ones(answers.size, bool)
        rows = (padded(column, bucket(answers.size)).T for column in columns)
        return np.asarray(fit_points(key, *rows, shape=points.shape, steps=config.steps))

    def tree(points: Points, evidence: Evidence) -> Tree:
        return configured_tree(config, points)

    return Strategy(init, update, propose_at_random, tree, _embed, _predict)
