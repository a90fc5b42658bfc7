"""An embedding fitted to the answers alone: a linear map of the features, plus a free offset for each item."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from hke_jax.core.geometry import matmul, opposite_distances
from hke_jax.data.answers import Answers, Triplets
from hke_jax.training.padding import bucket, padded

_STEPS = 200
_LAPSE = 0.01


class Penalties(NamedTuple):
    """The ridge penalties on the offsets and on the map, and the number of coordinates in use."""

    offsets: float
    kernel: float
    dimension: int


class Ordinal(NamedTuple):
    kernel: Float[np.ndarray, "features dim"]
    points: Float[np.ndarray, "items dim"]


def _first_answer_probability(points: Float[Array, "rows 3 dim"], anchored: Bool[Array, " rows"]) -> Array:
    """Of `a, b, odd` or `anchor, near, far`: a softmax over the pairs' negative squared distances."""
    logits = -opposite_distances(points[:, 0], points[:, 1], points[:, 2])
    logits = logits.at[:, 0].set(jnp.where(anchored, -jnp.inf, logits[:, 0]))
    return (1 - _LAPSE) * jax.nn.softmax(logits)[:, 2] + _LAPSE / jnp.where(anchored, 2, 3)


_jitted_probability = jax.jit(_first_answer_probability)


def answer_probability(
    model: Ordinal, triplets: Triplets, anchored: Bool[np.ndarray, " rows"]
) -> Float[np.ndarray, " rows"]:
    size = bucket(len(triplets))
    return np.asarray(_jitted_probability(model.points[padded(triplets, size)], padded(anchored, size)))[
        : len(triplets)
    ]


@jax.jit
def _fit(
    offsets: Float[ArrayLike, "items dim"],
    features: Float[ArrayLike, "items features"],
    triplets: Int[Array, "rows 3"],
    anchored: Bool[Array, " rows"],
    weights: Float[Array, " rows"],
    penalties: Penalties,
) -> tuple[Float[Array, "features dim"], Float[Array, "items dim"]]:
    def objective(params: tuple[Array, Array]) -> Array:
        kernel, offsets = params
        points = (matmul(features, kernel) + offsets) * (jnp.arange(kernel.shape[1]) < penalties.dimension)
        surprise = -jnp.log(_first_answer_probability(points[triplets], anchored))
        return (
            jnp.sum(weights * surprise)
            + penalties.offsets * jnp.sum(offsets**2)
            + penalties.kernel * jnp.sum(kernel**2)
        )

    optimizer = optax.adam(optax.cosine_decay_schedule(0.2, _STEPS), b2=0.99)

    def step(_: int, carry: tuple[optax.Params, optax.OptState]) -> tuple[optax.Params, optax.OptState]:
        updates, state = optimizer.update(jax.grad(objective)(carry[0]), carry[1])
        return optax.apply_updates(carry[0], updates), state

    params = jnp.zeros((jnp.shape(features)[1], jnp.shape(offsets)[1])), jnp.asarray(offsets)
    return jax.lax.fori_loop(0, _STEPS, step, (params, optimizer.init(params)))[0]


def fit_ordinal(
    features: Float[np.ndarray, "items features"],
    answers: Answers,
    weights: Float[np.ndarray, " rows"],
    penalties: Penalties,
    dimension: int,
) -> Ordinal:
    """The most probable embedding. Its cost follows the items that were asked about, not all items."""
    asked, triplets = np.unique(answers.triplets, return_inverse=True)
    items, rows = min(bucket(len(asked)), len(features)), bucket(answers.size)
    start = np.random.default_rng(0).normal(0, 0.01, (items, dimension)).astype(np.float32)
    columns = (padded(column, rows) for column in (triplets, answers.anchored, weights.astype(np.float32)))
    kernel, offsets = jax.device_get(_fit(start, padded(features[asked], items), *columns, penalties))
    in_use = np.arange(dimension) < penalties.dimension
    points = features @ kernel
    points[asked] += offsets[: len(asked)]
    return Ordinal(kernel * in_use, points * in_use)
