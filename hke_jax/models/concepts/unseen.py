"""Placing items that the study never saw, by the same prior from the features as its own items."""

from typing import NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Float, Int

from hke_jax.data.inputs import Inputs
from hke_jax.models.compiling import compiled
from hke_jax.models.concepts.inference import predict_leaves
from hke_jax.models.concepts.labelling import Labelling
from hke_jax.models.concepts.state import Items, State
from hke_jax.models.features import Located, Points
from hke_jax.models.padding import bucket, in_chunks, padded

_AT_ONCE = 2048


@compiled
def _predict(
    state: State, names: jax.Array, points: jax.Array, neighbours: jax.Array
) -> tuple[jax.Array, ...]:
    return predict_leaves(
        state, names, Items.of(points, neighbours, jax.numpy.ones(len(points), bool), state.items.points)
    )


class Unseen(NamedTuple):
    """Their scaled features, their place among the study's items, and their likeliest leaves, in order."""

    points: Points
    located: Located
    probabilities: Float[np.ndarray, "items shortlist"]
    leaves: Int[np.ndarray, "items shortlist"]

    @classmethod
    def of(cls, new: Inputs, labelling: Labelling) -> Self:
        items, state, groups = labelling.evidence.items, labelling.readout.state, labelling.group_of_name
        located = items.located(points := items.scaled(new))
        names = padded(items.name_points(labelling.evidence.stated)[groups], bucket(len(groups), state.slots))
        near = located.neighbours[:, : state.items.neighbours.shape[1]]
        return cls(
            points,
            located,
            *in_chunks(lambda *rows: _predict(state, names, *rows), _AT_ONCE, located.points, near),
        )
