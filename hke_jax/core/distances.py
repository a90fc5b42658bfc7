"""The four distances between triplets of Kumari et al. Each gives the matrix of all pairs.

An anchored triplet has its anchor first. With `anchored=False` the order of the items does not matter.
"""

import itertools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from hke_jax.core.geometry import distance, matmul, normalize, safe_sqrt
from hke_jax.core.gradients import gradient_factors
from hke_jax.core.shapes import check_shapes

_ROWS_AT_ONCE = 16


def _by_rows(row: Callable[[Array], Array], summaries: Array) -> Float[Array, "triplets triplets"]:
    # A few rows at a time, or the differences would take triplets * triplets * dim of memory.
    return jax.lax.map(row, summaries, batch_size=_ROWS_AT_ONCE)


def _checked(points: Float[ArrayLike, "triplets 3 dim"]) -> Float[Array, "triplets 3 dim"]:
    check_shapes(points=(points, "triplets 3 dim"))
    return jnp.asarray(points, float)


def centroidal_distances(points: Float[ArrayLike, "triplets 3 dim"]) -> Float[Array, "triplets triplets"]:
    """The distance between the means of the three embeddings.

    >>> centroidal_distances(jnp.array([[[0.0], [1.0], [2.0]], [[4.0], [4.0], [4.0]]])).round(3).tolist()
    [[0.0, 3.0], [3.0, 0.0]]
    """
    centroids = jnp.mean(_checked(points), axis=1)
    return _by_rows(lambda centroid: distance(centroid, centroids, squared=False), centroids)


def euclidean_distances(
    points: Float[ArrayLike, "triplets 3 dim"], anchored: bool = True
) -> Float[Array, "triplets triplets"]:
    """The distance between concatenated embeddings, averaged over the orders `ijk` and `ikj` of one triplet.

    Without an anchor, the average is over all six orders.
    """
    points = _checked(points)
    orders = list(itertools.permutations(range(3)))[: 2 if anchored else 6]

    def row(triplet: Float[Array, "3 dim"]) -> Float[Array, " triplets"]:
        gaps = {(i, j): distance(triplet[i], points[:, j]) for order in orders for j, i in enumerate(order)}
        lengths = [safe_sqrt(gaps[i, 0] + gaps[j, 1] + gaps[k, 2]) for i, j, k in orders]
        return jnp.mean(jnp.stack(lengths), axis=0)

    return _by_rows(row, points)


def oriented_distances(
    points: Float[ArrayLike, "triplets 3 dim"], anchored: bool = True
) -> Float[Array, "triplets triplets"]:
    """The distance between the anchors, plus `1 - cos` of the resultants `r = phi_j + phi_k - 2 phi_i`.

    Without an anchor, it is the average over the nine ways to pick one in each triplet.
    """
    points = _checked(points)
    anchors = points[:, : 1 if anchored else 3]
    resultants = jnp.sum(points[:, None] - anchors[:, :, None], axis=2)
    directions = jnp.mean(normalize(resultants), axis=1)

    def row(own: Float[Array, "anchors dim"]) -> Float[Array, " triplets"]:
        return jnp.mean(distance(own[:, None], anchors[:, None], squared=False), axis=(1, 2))

    return _by_rows(row, anchors) + jnp.maximum(1 - matmul(directions, directions.T), 0)


def gradient_distances(
    hidden: Float[ArrayLike, "items hidden"],
    kernel: Float[ArrayLike, "hidden dim"],
    triplets: Int[ArrayLike, "triplets 3"],
    mu: float = 1e-6,
    squared: bool = True,
    anchored: bool = True,
) -> Float[Array, "triplets triplets"]:
    """`1 - cos` of the `gradient_embeddings`, without building them. A zero gradient is at 1 from all."""
    inputs, pulls = gradient_factors(hidden, kernel, triplets, mu, squared, anchored, rescale=True)
    products = jnp.zeros((len(inputs), len(inputs)))
    for s, t in itertools.product(range(2), repeat=2):
        products += matmul(inputs[:, s], inputs[:, t].T) * matmul(pulls[:, s], pulls[:, t].T)
    lengths = safe_sqrt(jnp.diagonal(products))
    lengths = jnp.where(lengths > 0, lengths, 1)
    return jnp.clip(1 - products / lengths[:, None] / lengths, 0, 2)
