"""The model's items and first leaves under `jit`.

A study makes these on the host instead, where the search for neighbours need not compare all pairs and the
number of first leaves can depend on the features.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from hke_jax.core.geometry import distance, matmul, normalize
from hke_jax.models.concepts.state import LIFT, Items, linked_neighbours

_ROWS_AT_ONCE = 256
_LLOYD_STEPS = 10


def _directions(features: Float[Array, "items features"]) -> Float[Array, "items features+1"]:
    centred = features - features.mean(axis=0)
    squares = jnp.sum(centred**2, axis=1, keepdims=True)
    points = centred * jax.lax.rsqrt(squares + squares.mean() / 4 + 1e-30)
    return normalize(jnp.pad(points, [(0, 0), (0, 1)], constant_values=LIFT))


def items_of(features: Float[Array, "items features"]) -> Items:
    """Features that are all equal count as none. The search compares all pairs, in bounded memory."""
    points, numbers = _directions(features), jnp.arange(len(features))

    def nearest(item: Int[Array, ""]) -> Int[Array, " neighbours"]:
        nearness = jnp.where(numbers == item, -jnp.inf, matmul(points, points[item]))
        return jax.lax.top_k(nearness, linked_neighbours(len(points)))[1]

    neighbours = jax.lax.map(nearest, numbers, batch_size=_ROWS_AT_ONCE)
    points *= jnp.any(features != features[0])
    return Items.of(points, neighbours, jnp.ones(len(points), bool))


def first_leaves(key: PRNGKeyArray, items: Items, count: int) -> Int[Array, " items"]:
    """Spherical k-means++. With no features, `count` items are alone in their leaves, and the rest wait."""
    points, clusters = items.points, min(count, len(items.points) // 2)
    keys = jax.random.split(key, clusters + 1)

    def seeded(gaps: Float[Array, " items"], key: PRNGKeyArray) -> tuple[Array, Array]:
        centre = points[jax.random.categorical(key, jnp.log(gaps + 1e-12))]
        return jnp.minimum(gaps, distance(points, centre)), centre

    def nearest(centres: Float[Array, "count dim"]) -> Int[Array, " items"]:
        return matmul(points, centres.T).argmax(axis=1)

    centres = jax.lax.scan(seeded, jnp.full(len(points), 4, points.dtype), keys[1:])[1]
    centres = jax.lax.fori_loop(
        0,
        _LLOYD_STEPS,
        lambda _, old: normalize(jax.ops.segment_sum(points, nearest(old), clusters)),
        centres,
    )
    turn = jax.random.permutation(keys[0], len(points))
    return jnp.where(points.any(), nearest(centres), jnp.where(turn < count, turn, -1))
