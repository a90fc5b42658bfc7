"""The model's inputs under `jit`: its view of the features, its first leaves, and answers as its rows.

A study makes these on the host instead, where the search for neighbours need not be exact and the number of
first leaves can depend on the features.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from hke_jax.core.geometry import distance, matmul, normalize
from hke_jax.models.concepts.pure.answerers import Answerers
from hke_jax.models.concepts.pure.checks import Checks
from hke_jax.models.concepts.pure.placements import Placements
from hke_jax.models.concepts.pure.prior import ItemGraph
from hke_jax.models.concepts.pure.state import Data
from hke_jax.models.concepts.pure.triplets import Triplets
from hke_jax.screens.batch import ScreenBatch, triplet_answers, triplet_kinds
from hke_jax.screens.kinds.check import CHECK
from hke_jax.screens.kinds.triplet import ANCHORED, FIRST, SECOND

NEIGHBOURS = 32
RIDGE = 0.2
# One more coordinate keeps a point's length, which tells groups apart where features are few.
LIFT = 0.2
# The Gaussian kernel's bandwidth, or reach, is the mean squared distance to the neighbour of this rank.
REACH_RANK, LEAST_REACH = 10, 0.01
_ROWS_AT_ONCE = 256
_LLOYD_STEPS = 10


def _directions(features: Float[Array, "items features"]) -> Float[Array, "items features+1"]:
    centred = features - features.mean(axis=0)
    squares = jnp.sum(centred**2, axis=1, keepdims=True)
    points = centred * jax.lax.rsqrt(squares + squares.mean() / 4 + 1e-30)
    return normalize(jnp.pad(points, [(0, 0), (0, 1)], constant_values=LIFT))


def items_of(features: Float[Array, "items features"]) -> ItemGraph:
    """Features that are all equal count as none. The search compares all pairs, in bounded memory."""
    points, numbers = _directions(features), jnp.arange(len(features))

    def nearest(item: Int[Array, ""]) -> Int[Array, " neighbours"]:
        nearness = jnp.where(numbers == item, -jnp.inf, matmul(points, points[item]))
        return jax.lax.top_k(nearness, min(NEIGHBOURS, len(points) - 1))[1]

    neighbours = jax.lax.map(nearest, numbers, batch_size=_ROWS_AT_ONCE)
    reach = distance(points, points[neighbours[:, :REACH_RANK][:, -1]]).mean().clip(LEAST_REACH)

    def regressed(item: Int[Array, ""]) -> Float[Array, " neighbours"]:
        local = points[jnp.append(item, neighbours[item])]
        kernel = jnp.exp(jnp.minimum(2 * matmul(local, local.T) - 2, 0) / reach)
        return jnp.linalg.solve(kernel[1:, 1:] + RIDGE * jnp.eye(len(local) - 1), kernel[1:, 0])

    weights, differ = (
        jax.lax.map(regressed, numbers, batch_size=_ROWS_AT_ONCE),
        jnp.any(features != features[0]),
    )
    return ItemGraph(points * differ, neighbours * differ, weights * differ, jnp.ones(len(points), bool))


def first_leaves(key: PRNGKeyArray, items: ItemGraph, count: int) -> Int[Array, " items"]:
    """Spherical k-means++. With no features, `count` items are alone in their leaves, and the rest wait."""
    points, keys = items.points, jax.random.split(key, count + 1)

    def seeded(gaps: Float[Array, " items"], key: PRNGKeyArray) -> tuple[Array, Array]:
        centre = points[jax.random.categorical(key, jnp.log(gaps + 1e-12))]
        return jnp.minimum(gaps, distance(points, centre)), centre

    def nearest(centres: Float[Array, "count dim"]) -> Int[Array, " items"]:
        return matmul(points, centres.T).argmax(axis=1)

    centres = jax.lax.scan(seeded, jnp.full(len(points), 4, points.dtype), keys[1:])[1]
    centres = jax.lax.fori_loop(
        0, _LLOYD_STEPS, lambda _, old: normalize(jax.ops.segment_sum(points, nearest(old), count)), centres
    )
    turn = jax.random.permutation(keys[0], len(points))
    return jnp.where(points.any(), nearest(centres), jnp.where(turn < count, turn, -1))


def odd_by_appearance(
    features: Float[Array, "items features"], screens: ScreenBatch
) -> Int[Array, " screens"]:
    """The position outside the nearest pair, which holds any anchor; -1 with no features."""
    gaps = distance(features[screens.items[:, FIRST]], features[screens.items[:, SECOND]])
    gaps = gaps.at[:, 0].set(jnp.where(screens.kind == ANCHORED, jnp.inf, gaps[:, 0]))
    return jnp.where(jnp.any(features != features[0]), gaps.argmin(axis=1), -1)


def _gathered(
    wanted: Bool[Array, " rows"], items: Int[Array, "rows positions"], *columns: Array
) -> list[Array]:
    """The wanted rows first, as the model expects, and then padding."""
    order = jnp.argsort(~wanted, stable=True)
    blanked = (jnp.where(wanted, column.T, jnp.zeros((), column.dtype)).T for column in columns)
    return [column[order] for column in (jnp.where(wanted[:, None], items, -1), *blanked)]


def data_of(
    items: ItemGraph,
    features: Float[Array, "items features"],
    screens: ScreenBatch,
    odd: Bool[Array, "screens 11"],
) -> Data:
    """One person's answers. One that is not on offer, such as two marks in a triplet, is left out."""
    answers, person = triplet_answers(screens, odd), jnp.zeros(len(screens), int)
    columns = triplet_kinds(screens), answers, odd_by_appearance(features, screens), person > 0, person
    return Data(
        items,
        Checks(*_gathered(screens.kind == CHECK.number, screens.items, screens.examples, odd, person)),
        Triplets(*_gathered(answers >= 0, screens.items[:, :3], *columns)),
        Placements.none(len(features)),
        Answerers.alone(),
    )
