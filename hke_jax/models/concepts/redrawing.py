"""The state of the model of concepts, once some of its items have given way to others."""

import numpy as np
from jaxtyping import Int

from hke_jax.models.concepts.learning import Concepts
from hke_jax.models.concepts.state import Beliefs
from hke_jax.screens.marking import AnyArray


def redrawn(concepts: Concepts, like: Int[np.ndarray, " items"]) -> Concepts:
    """Each item starts in the leaf of the former one that it is `like`. The next update infers it anew."""
    state = concepts.model
    rows = np.r_[like, len(like) : len(state.beliefs.home)]
    stays, beliefs = rows == np.arange(len(rows)), Beliefs._make(each[rows] for each in state.beliefs)
    beliefs = beliefs._replace(
        probabilities=beliefs.probabilities * stays[:, None],
        support=beliefs.support * stays,
        lean=beliefs.lean * stays,
        is_judged=beliefs.is_judged & stays,
    )
    founder: AnyArray = np.where(stays[state.leaves.founder], state.leaves.founder, -1)
    return concepts._replace(
        model=state._replace(beliefs=beliefs, leaves=state.leaves._replace(founder=founder))
    )
