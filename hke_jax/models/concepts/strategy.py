"""The model of crisp concepts, as a strategy of its own."""

import functools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, PRNGKeyArray

from hke_jax.data.inputs import Inputs
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.concepts import learning
from hke_jax.models.concepts.asking import choosing, sorts
from hke_jax.models.concepts.calibration import LEAST_FORECASTS
from hke_jax.models.concepts.embedding import leaf_embedding
from hke_jax.models.concepts.labelling import Labelling
from hke_jax.models.concepts.learning import Concepts
from hke_jax.models.concepts.observing import FIRST_PERSON
from hke_jax.models.concepts.readout import Readout
from hke_jax.models.concepts.state import Params
from hke_jax.models.features import Prepared, prepare
from hke_jax.models.forecasts import forced
from hke_jax.models.neighbours import Points
from hke_jax.models.strategy import (
    Evidence,
    Request,
    Status,
    Strategy,
    by_position,
    host_rng,
    triplet_forecasts,
)
from hke_jax.models.views import Remembered
from hke_jax.screens.answers import Triplets
from hke_jax.screens.screen import Screen

_TEN_MINUTES = 600.0


def concepts_strategy(params: Params, dimension: int) -> Strategy:
    @Remembered
    def readout(state: Concepts, evidence: Evidence) -> Readout:
        return state.readout(evidence.items, params)

    @Remembered
    def labelling(state: Concepts, evidence: Evidence) -> Labelling:
        return Labelling(readout(state, evidence), evidence, state.group_ids)

    @Remembered
    def embedding(state: Concepts, evidence: Evidence) -> Points:
        return leaf_embedding(readout(state, evidence), evidence.items, dimension)

    def init(key: PRNGKeyArray, items: Prepared) -> Concepts:
        return learning.first_concepts(key, items, params)

    def update(key: PRNGKeyArray, state: Concepts, evidence: Evidence) -> Concepts:
        return learning.learn(key, state, evidence, forced(evidence), params)

    def propose_screens(
        key: PRNGKeyArray, state: Concepts, evidence: Evidence, request: Request
    ) -> list[Screen]:
        screens = choosing.screens(host_rng(key), labelling(state, evidence), request)
        learning.rehearse_step(key, state, evidence, params)
        return screens

    def propose(key: PRNGKeyArray, state: Concepts, evidence: Evidence, request: Request) -> Triplets:
        return np.array([each.items for each in propose_screens(key, state, evidence, request)], int).reshape(
            -1, 3
        )

    def tree(state: Concepts, evidence: Evidence) -> Tree:
        found = labelling(state, evidence)
        return found.tree if evidence.items.points is None else found.readout.with_suggestions(found.tree)

    def embed(state: Concepts, evidence: Evidence, new: Inputs | None) -> Points | None:
        return embedding(state, evidence) if new is None else None

    def predict(
        state: Concepts, evidence: Evidence, shown: Triplets, anchored: bool
    ) -> Float[np.ndarray, "rows 3"]:
        return by_position(functools.partial(learning.forecast, state.state(evidence.items)), shown, anchored)

    def forecast(
        state: Concepts, evidence: Evidence, screens: Sequence[Screen]
    ) -> list[Float[np.ndarray, " shown"] | None]:
        known = [labelling(state, evidence).forecast(screen) for screen in screens]
        return triplet_forecasts(functools.partial(predict, state, evidence), screens, known)

    def status(state: Concepts, evidence: Evidence) -> Status:
        found, slips = labelling(state, evidence), state.model.slips
        status = Status(
            float(slips.overall), found.readout.settled, lapse_fits=np.asarray(slips.fits)[FIRST_PERSON:]
        )
        if found.calibration.forecasts < LEAST_FORECASTS:
            return status
        return status.having(
            accuracy=100 * float(found.confidence.mean()),
            gain=sorts.gain_in(_TEN_MINUTES, found, evidence.clock),
        )

    return Strategy(
        init,
        update,
        propose,
        tree,
        embed,
        predict,
        forecast,
        status=status,
        prepare=prepare,
        propose_screens=propose_screens,
        reads_stated=True,
        adapts=True,
    )
