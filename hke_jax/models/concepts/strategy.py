"""The model of crisp concepts, as a strategy of its own."""

import functools

import numpy as np
from jaxtyping import Float, PRNGKeyArray

from hke_jax.data.inputs import Inputs
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.concepts import choosing, learning
from hke_jax.models.concepts.embedding import LeafEmbedding
from hke_jax.models.concepts.fitting_in import FittingIn
from hke_jax.models.concepts.learning import Concepts
from hke_jax.models.concepts.pure.state import Params
from hke_jax.models.concepts.readout import Readout
from hke_jax.models.concepts.unseen import Unseen
from hke_jax.models.features import Prepared, prepare
from hke_jax.models.forecasts import forced
from hke_jax.models.strategy import Evidence, Placement, Request, Status, Strategy, by_position, host_rng
from hke_jax.models.views import Remembered
from hke_jax.screens.answers import Triplets
from hke_jax.screens.screen import Screen


def concepts_strategy(params: Params, dimension: int) -> Strategy:
    @Remembered
    def readout(state: Concepts, evidence: Evidence) -> Readout:
        return Readout(state.model, evidence.items.inputs.size)

    @Remembered
    def embedding(state: Concepts, evidence: Evidence) -> LeafEmbedding:
        return LeafEmbedding(readout(state, evidence), evidence.items, dimension)

    @Remembered
    def fitting_in(state: Concepts, evidence: Evidence) -> FittingIn:
        items, home = evidence.items, readout(state, evidence).home
        return FittingIn(np.asarray(items.graph.points)[: len(home)], home, items.reach)

    def init(key: PRNGKeyArray, items: Prepared) -> Concepts:
        return learning.first_concepts(key, items, params)

    def update(key: PRNGKeyArray, state: Concepts, evidence: Evidence) -> Concepts:
        return learning.learn(key, state, evidence, forced(evidence), params)

    def propose(key: PRNGKeyArray, state: Concepts, evidence: Evidence, request: Request) -> Triplets:
        return choosing.forced_triplets(host_rng(key), readout(state, evidence), evidence, request, params)

    def propose_screens(
        key: PRNGKeyArray, state: Concepts, evidence: Evidence, request: Request
    ) -> list[Screen]:
        return choosing.screens(host_rng(key), readout(state, evidence), evidence, request, params)

    def tree(state: Concepts, evidence: Evidence) -> Tree:
        found = readout(state, evidence)
        return found.tree if evidence.items.points is None else found.with_suggestions

    def embed(state: Concepts, evidence: Evidence, new: Inputs | None) -> Float[np.ndarray, "items dim"]:
        fitted = embedding(state, evidence)
        return (
            fitted.of_items if new is None else fitted.of_unseen(Unseen.of(new, evidence.items, state.model))
        )

    def place(state: Concepts, evidence: Evidence, new: Inputs) -> Placement:
        found = Unseen.of(new, evidence.items, state.model)
        fits = fitting_in(state, evidence).probability(found.directions, found.neighbours, found.weights)
        return readout(state, evidence).placement(found.leaves, found.probabilities, fits)

    def predict(
        state: Concepts, evidence: Evidence, shown: Triplets, anchored: bool
    ) -> Float[np.ndarray, "rows 3"]:
        return by_position(functools.partial(learning.forecast, state), shown, anchored)

    def status(state: Concepts, evidence: Evidence) -> Status:
        return Status(
            float(state.model.lapse), readout(state, evidence).settled, lapse_fits=learning.lapse_fits(state)
        )

    return Strategy(
        init,
        update,
        propose,
        tree,
        embed,
        predict,
        place=place,
        status=status,
        prepare=prepare,
        propose_screens=propose_screens,
        reads_stated=True,
    )
