"""Placing items that the study never saw, by the same prior from the features as its own items."""

from typing import NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Float, Int

from hke_jax.data.inputs import Inputs
from hke_jax.models.concepts.pure import model
from hke_jax.models.concepts.pure.prior import ItemGraph
from hke_jax.models.concepts.pure.state import State
from hke_jax.models.features import Prepared
from hke_jax.models.neighbours import Points
from hke_jax.models.padding import padded

_AT_ONCE = 1024

_predict = jax.jit(model.predict_leaves)


class Unseen(NamedTuple):
    """Their scaled features and unit vectors, their neighbours, and their likeliest leaves, in order."""

    points: Points
    directions: Points
    neighbours: Int[np.ndarray, "items neighbours"]
    weights: Float[np.ndarray, "items neighbours"]
    leaves: Int[np.ndarray, "items shortlist"]
    probabilities: Float[np.ndarray, "items shortlist"]

    @classmethod
    def of(cls, new: Inputs, items: Prepared, state: State) -> Self:
        points = items.scaled(new)
        located, found = items.located(points), []
        for start in range(0, new.size, _AT_ONCE):
            chunk = ItemGraph._make(
                padded(np.asarray(each[start : start + _AT_ONCE]), _AT_ONCE) for each in located
            )
            found.append(jax.device_get(_predict(state, items.graph, chunk)))
        leaves, probabilities = (np.concatenate(each)[: new.size] for each in zip(*found, strict=True))
        directions, neighbours, weights = map(np.asarray, located[:3])
        return cls(points, directions, neighbours, weights, leaves, probabilities)
