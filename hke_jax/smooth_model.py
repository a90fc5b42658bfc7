"""Graded similarity as pure functions: a posterior over embeddings, sampled by Langevin dynamics.

A state is one sample. Average `predict` over steps, or over chains under `vmap`, which foretells answers
better than any one fit. Shapes are fixed, and the caller applies `jit`.

>>> from hke_jax import smooth_model
>>> key = jax.random.key(0)
>>> state = jax.jit(smooth_model.init)(key, jnp.zeros((3, 1)))
>>> screens = ScreenBatch.triplets(jnp.tile(jnp.arange(3), (50, 1)), "odd_one_out")
>>> state, info = jax.jit(smooth_model.step)(key, state, screens, screens.items == 2)
>>> int(jax.jit(smooth_model.predict)(state, screens[0]).argmax()), jax.jit(smooth_model.embed)(state).shape
(2, (3, 16))
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from hke_jax.core.geometry import widened
from hke_jax.core.shapes import check_shapes
from hke_jax.models.smooth import langevin, sampling
from hke_jax.models.smooth.similarity import (
    SPARSE_AXES,
    Geometry,
    Parameters,
    Shared,
    geometry_of,
    pair_probabilities,
)
from hke_jax.screens.batch import ScreenBatch, checked_odd, flattened, is_triplet, triplet_answers
from hke_jax.screens.kinds.triplet import ANCHORED, FIRST, SECOND

__all__ = ["Info", "State", "embed", "init", "predict", "step"]

# For each position marked, the positions with that one last. An anchor stays first.
_MARKED_LAST = np.c_[FIRST, SECOND, np.arange(3)]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False)
class State:
    """A pytree that holds one chain. Its fields are private: read it with this module's functions."""

    _features: Float[Array, "items features"]
    _parameters: Parameters
    _chain: langevin.Chain

    @property
    def lapse(self) -> Float[Array, ""]:
        """This sample's share of answers that are given at random."""
        return _geometry(self).lapse


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Info:
    """`log_likelihood` is the answers' mean, at the new sample. It levels off as the chain mixes."""

    log_likelihood: Float[Array, ""]


def _geometry(state: State) -> Geometry:
    return geometry_of(state._parameters, state._features)


def init(key: PRNGKeyArray, features: Float[ArrayLike, "items features"], dimension: int = 16) -> State:
    """A chain near the origin. If all rows of `features` are equal, the items have none.

    `dimension` is static, and is the most axes in use: the answers decide how many matter. From 64 on, axes
    are sparse and not negative.
    """
    check_shapes(features=(features, "items features"))
    features = widened(features)
    centred = (features - features.mean(axis=0)) * jnp.any(features != features[0])
    features = centred * jax.lax.rsqrt(jnp.sum(centred**2, axis=1).mean() + 1e-30)
    (count, width), keys = features.shape, jax.random.split(key, 4)
    parameters = Parameters(
        sampling.FIRST_SPREAD * jax.random.normal(keys[0], (count, dimension + 1)),
        sampling.FIRST_SPREAD * jax.random.normal(keys[1], (width, dimension)),
        jnp.zeros((3, dimension)),
        jnp.zeros(len(Shared._fields)),
        jax.random.normal(keys[3], (sampling.CENTRES * (dimension < SPARSE_AXES), dimension)),
    )
    position = ravel_pytree(parameters)[0]
    momentum = jax.random.normal(keys[2], position.shape)
    return State(
        features, parameters, langevin.Chain(position, momentum, jnp.zeros_like(position), jnp.zeros(()))
    )


def step(
    key: PRNGKeyArray,
    state: State,
    screens: ScreenBatch,
    odd: Bool[ArrayLike, "*screens positions"],
    moves: int = 100,
) -> tuple[State, Info]:
    """The next sample, after this many `moves`, given all the answers so far. A new chain needs about 500.

    It learns from triplets of any kind that have one position marked, and leaves other screens out.
    """
    answers, screens = triplet_answers(screens, checked_odd(screens, odd)).ravel(), flattened(screens)
    used = (answers >= 0) & (answers < 3)
    rows = jnp.take_along_axis(screens.items.clip(0), jnp.asarray(_MARKED_LAST)[used * answers], axis=1).T
    problem = sampling.Problem(state._features, rows, screens.kind == ANCHORED, used.astype(float), None)
    _, chain, parameters, _ = sampling.advance(key, state._chain, state._parameters, problem, moves)
    fit = sampling.log_likelihood(parameters, problem) / used.sum().clip(1)
    return State(state._features, parameters, chain), Info(fit)


def predict(state: State, screens: ScreenBatch) -> Float[Array, "*screens 3"]:
    """That each position of a triplet is the one marked, by this sample. Zeros for checks and padding."""
    rows = flattened(screens)
    together = pair_probabilities(_geometry(state), rows.items[:, :3].clip(0).T, rows.kind == ANCHORED)
    return (jnp.stack(together[::-1], axis=1) * is_triplet(rows)[:, None]).reshape(*screens.kind.shape, 3)


def embed(state: State) -> Float[Array, "items dimension"]:
    """This sample's points. Axes turn from sample to sample, so average distances and not coordinates."""
    return _geometry(state).points
