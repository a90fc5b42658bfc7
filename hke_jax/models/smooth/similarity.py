"""Graded similarity: a model of how alike two items are, and of the answers that follow.

Every parameter is standard normal a priori, and some of them set the scales of the others. So the answers
decide how many axes matter, how hard each is penalised, and where the model lies between a dot product and
a distance. The items are not independent, though: they gather around a few centres, as things of a kind do.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from hke_jax.core.geometry import matmul

# With this many axes there are answers enough to tell single properties apart, and most items lack each.
SPARSE_AXES = 64

_SHARPNESS, _THRESHOLD = 3.0, 1.2
_MOST_LOGIT = 30.0
# The centres' share of the first axis's variance, and its fall from axis to axis. The later axes are
# mostly noise, which would hold each item to the centre that it met first.
_CENTRE_SHARE, _CENTRE_DECAY = 0.85, 0.88


class Shared(NamedTuple):
    """The parameters that all items and axes share."""

    level: Float[Array, ""]
    decay: Float[Array, ""]
    from_features: Float[Array, ""]
    distance: Float[Array, ""]
    bias: Float[Array, ""]
    bend: Float[Array, ""]
    knee: Float[Array, ""]
    lapse: Float[Array, ""]
    trust: Float[Array, ""]


class Parameters(NamedTuple):
    """`items` holds each item's offsets and then its bias; `axes`, each axis's scale, threshold and share."""

    items: Float[Array, "items dim+1"]
    kernel: Float[Array, "features dim"]
    axes: Float[Array, "3 dim"]
    shared: Float[Array, " shared"]
    centres: Float[Array, "centres dim"]


class Geometry(NamedTuple):
    """Two items' similarity is `points[i] @ points[j] + bias[i] + bias[j]`, and is then `bent`.

    `bias` is minus half the squared length for a distance, and zero for a dot product. `trust` weighs
    another model's logits, where there are any.
    """

    points: Float[Array, "items dim"]
    bias: Float[Array, " items"]
    bend: Float[Array, ""]
    knee: Float[Array, ""]
    lapse: Float[Array, ""]
    trust: Float[Array, ""]


def log_prior(parameters: Parameters) -> Float[Array, ""]:
    """Up to a constant. With any centres, each item's offsets are from an equal mixture of normals."""
    total = -sum(jnp.sum(part**2) for part in parameters) / jnp.float32(2)
    if not len(parameters.centres):
        return total
    offsets = parameters.items[:, :-1]
    share = _CENTRE_SHARE * _CENTRE_DECAY ** np.arange(offsets.shape[1])
    means, precision = np.sqrt(share) * parameters.centres, 1 / (1 - share)
    scores = matmul(offsets * precision, means.T) - jnp.sum(means**2 * precision, axis=1) / 2
    return total + jax.nn.logsumexp(scores, axis=1).sum() - jnp.sum(offsets**2 * (precision - 1)) / 2


def geometry_of(parameters: Parameters, features: Float[Array, "items features"]) -> Geometry:
    """`features` have a mean squared length of one, or are all zero."""
    shared, (scale, threshold, share) = Shared(*parameters.shared), parameters.axes
    share = jax.nn.sigmoid(2 * shared.from_features + share)
    offsets = jnp.where(jnp.any(features != 0), jnp.sqrt(1 - 0.999 * share), 1) * parameters.items[:, :-1]
    latent = jnp.sqrt(share) * matmul(features, parameters.kernel) + offsets
    spread = 0.8
    if len(scale) >= SPARSE_AXES:
        # A rare property shows late, and must not lose its axis before then.
        spread = 0.25
        latent = 3 / _SHARPNESS * jax.nn.softplus(_SHARPNESS * (latent - _THRESHOLD - 0.5 * threshold))
    ranks = jnp.log1p(jnp.arange(len(scale)))
    points = latent * jnp.exp(shared.level - (0.7 + 0.4 * shared.decay) * ranks + spread * scale)
    lengths = jnp.sum(points**2, axis=1)
    return Geometry(
        points=points,
        bias=jnp.exp(shared.bias - 2) * parameters.items[:, -1] - (0.7 + 0.5 * shared.distance) * lengths / 2,
        bend=jnp.tanh(0.5 * shared.bend),
        knee=3 * shared.knee,
        lapse=jax.nn.sigmoid(1.5 * shared.lapse - 3.5),
        trust=1.25 * jax.nn.sigmoid(1 + shared.trust),
    )


def bent(similarities: Float[Array, "..."], geometry: Geometry) -> Float[Array, "..."]:
    """The slope is `1 - bend` far below the knee, and `1 + bend` far above it."""
    return similarities + geometry.bend * jnp.sqrt((similarities - geometry.knee) ** 2 + 4)


def all_pairs(geometry: Geometry) -> Float[Array, "items items"]:
    """Similarities before the bend, as one product."""
    ones = jnp.ones_like(geometry.bias)
    left, right = (
        jnp.column_stack([geometry.points, *ends]) for ends in ((geometry.bias, ones), (ones, geometry.bias))
    )
    return matmul(left, right.T)


def _pair_similarities(
    geometry: Geometry, triplets: Int[Array, "3 rows"], dense: bool
) -> Float[Array, "3 rows"]:
    first, second = triplets[jnp.array([0, 0, 1])], triplets[jnp.array([1, 2, 2])]
    if dense:
        places = jnp.minimum(first, second) * len(geometry.bias) + jnp.maximum(first, second)
        return all_pairs(geometry).ravel().at[places].get(mode="promise_in_bounds")
    (a, b, c), bias = geometry.points[triplets], geometry.bias
    products = jnp.stack([jnp.sum(x * y, axis=1) for x, y in ((a, b), (a, c), (b, c))])
    return products + bias[first] + bias[second]


def is_dense(items: int, rows: int) -> bool:
    """Whether one product of all pairs costs less than gathering the rows' points."""
    return items**2 <= min(50 * rows, 1 << 26)


def pair_probabilities(
    geometry: Geometry,
    triplets: Int[Array, "3 rows"],
    anchored: Bool[Array, " rows"],
    base: Float[Array, "3 rows"] | None = None,
) -> tuple[Float[Array, " rows"], ...]:
    """That items 0 and 1, 0 and 2, or 1 and 2 are kept together: a softmax of similarities, with lapses.

    An anchored question's item 0 is the anchor. `base` holds another model's logits for the same pairs.
    """
    dense = is_dense(len(geometry.bias), len(anchored))
    logits = bent(_pair_similarities(geometry, triplets, dense), geometry)
    logits = logits if base is None else logits + geometry.trust * base
    # Written out, this is five times faster on a CPU than a softmax over an axis of three.
    second, third = (jnp.exp(jnp.minimum(logits[pair] - logits[0], _MOST_LOGIT)) for pair in (1, 2))
    third = jnp.where(anchored, 0, third)
    kept, chance = (1 - geometry.lapse) / (1 + second + third), geometry.lapse / jnp.where(anchored, 2, 3)
    return kept + chance, kept * second + chance, kept * third + jnp.where(anchored, 0, chance)
