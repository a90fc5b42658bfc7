"""The four distances between triplets of Kumari et al.

An anchored triplet has its anchor first. With `anchored=False` the order of the items does not matter.
They are computed by full-precision products of centred points, so a squared distance is exact to about a
millionth of the points' squared spread, and a smaller one is zero.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from hke_jax.core.geometry import matmul, normalize, safe_sqrt
from hke_jax.core.gradients import gradient_factors, squared_gradient_lengths
from hke_jax.core.shapes import check_shapes

Points = Float[ArrayLike, "triplets 3 dim"]
Pairs = Float[Array, "some triplets"]

_ROUNDING = 1e-6
# The products of this many rows with all the others are still in the cache when they are combined.
_CPU_ROWS = 128


class Metric(NamedTuple):
    """Arrays with a row for each triplet, and the distances `between` some of their rows and all."""

    summary: Any
    between: Callable[[Any, Any], Pairs]

    def all_pairs(self) -> Float[Array, "triplets triplets"]:
        count = len(jax.tree.leaves(self.summary)[0])
        if count <= _CPU_ROWS:
            return self.between(self.summary, self.summary)
        return jax.lax.platform_dependent(
            cpu=lambda: jax.lax.map(self.row, jnp.arange(count), batch_size=_CPU_ROWS),
            default=lambda: self.between(self.summary, self.summary),
        )

    def row(self, triplet: Int[Array, ""]) -> Float[Array, " triplets"]:
        return self.between(jax.tree.map(lambda rows: rows[triplet][None], self.summary), self.summary)[0]


class _Vectors(NamedTuple):
    values: Float[Array, "triplets dim"]
    squares: Float[Array, " triplets"]


def _vectors(values: Float[Array, "triplets dim"]) -> _Vectors:
    return _Vectors(values, jnp.sum(values**2, axis=1))


def _centred(points: Points) -> Float[Array, "triplets 3 dim"]:
    check_shapes(points=(points, "triplets 3 dim"))
    points = jnp.asarray(points, float)
    return points - jnp.mean(points, axis=(0, 1))


def _length(squares: Pairs, products: Pairs) -> Pairs:
    gaps = squares - 2 * products
    return safe_sqrt(jnp.where(gaps <= _ROUNDING * squares, 0, gaps))


def _apart(some: _Vectors, every: _Vectors) -> Pairs:
    return _length(some.squares[:, None] + every.squares, matmul(some.values, every.values.T))


def centroidal_metric(points: Points) -> Metric:
    return Metric(_vectors(jnp.mean(_centred(points), axis=1)), _apart)


def euclidean_metric(points: Points, anchored: bool) -> Metric:
    items = jnp.unstack(_centred(points), axis=1)
    turns = [items[start:] + items[:start] for start in range(1 if anchored else 3)]
    # Swapping the last two items keeps their sum and negates their difference, so both orders share products.
    parts = [(jnp.hstack([i, (j + k) / 2**0.5]), (j - k) / 2**0.5) for i, j, k in turns]

    def between(some: Any, every: Any) -> Pairs:
        squares, (kept, negated), lengths = some[0][:, None] + every[0], some[1][0], []
        for other_kept, other_negated in every[1]:
            same, opposite = matmul(kept, other_kept.T), matmul(negated, other_negated.T)
            lengths += [_length(squares, same + opposite), _length(squares, same - opposite)]
        return jnp.asarray(sum(lengths) / len(lengths))

    return Metric((_vectors(jnp.hstack(items)).squares, parts), between)


def oriented_metric(points: Points, anchored: bool) -> Metric:
    points = _centred(points)
    anchors = points[:, : 1 if anchored else 3]
    directions = jnp.mean(normalize(jnp.sum(points[:, None] - anchors[:, :, None], axis=2)), axis=1)

    def between(some: Any, every: Any) -> Pairs:
        lengths = [_apart(one, other) for one, other in itertools.product(some[0], every[0])]
        return sum(lengths) / len(lengths) + jnp.maximum(1 - matmul(some[1], every[1].T), 0)

    return Metric(([_vectors(anchor) for anchor in jnp.unstack(anchors, axis=1)], directions), between)


def gradient_metric(
    hidden: Float[ArrayLike, "items hidden"],
    kernel: Float[ArrayLike, "hidden dim"],
    triplets: Int[ArrayLike, "triplets 3"],
    mu: float,
    squared: bool,
    anchored: bool,
) -> Metric:
    inputs, pulls = gradient_factors(hidden, kernel, triplets, mu, squared, anchored, rescale=True)
    lengths = safe_sqrt(squared_gradient_lengths(inputs, pulls))
    pulls /= jnp.where(lengths > 0, lengths, 1)[:, None, None]

    def between(some: Any, every: Any) -> Pairs:
        pairs = itertools.product(some, every)
        cosines = sum(matmul(one[0], other[0].T) * matmul(one[1], other[1].T) for one, other in pairs)
        return jnp.clip(1 - cosines, 0, 2)

    return Metric([(inputs[:, term], pulls[:, term]) for term in range(2)], between)


def centroidal_distances(points: Points) -> Float[Array, "triplets triplets"]:
    """The distance between the means of the three embeddings.

    >>> apart = centroidal_distances(jnp.array([[[0.0], [1.0], [2.0]], [[4.0], [4.0], [4.0]]]))
    >>> [[round(each, 3) for each in row] for row in apart.tolist()]
    [[0.0, 3.0], [3.0, 0.0]]
    """
    return centroidal_metric(points).all_pairs()


def euclidean_distances(points: Points, anchored: bool = True) -> Float[Array, "triplets triplets"]:
    """The distance between concatenated embeddings, averaged over the orders `ijk` and `ikj` of one triplet.

    Without an anchor, the average is over all six orders.
    """
    return euclidean_metric(points, anchored).all_pairs()


def oriented_distances(points: Points, anchored: bool = True) -> Float[Array, "triplets triplets"]:
    """The distance between the anchors, plus `1 - cos` of the resultants `r = phi_j + phi_k - 2 phi_i`.

    Without an anchor, it is the average over the nine ways to pick one in each triplet.
    """
    return oriented_metric(points, anchored).all_pairs()


def gradient_distances(
    hidden: Float[ArrayLike, "items hidden"],
    kernel: Float[ArrayLike, "hidden dim"],
    triplets: Int[ArrayLike, "triplets 3"],
    mu: float = 1e-6,
    squared: bool = True,
    anchored: bool = True,
) -> Float[Array, "triplets triplets"]:
    """`1 - cos` of the `gradient_embeddings`, without building them. A zero gradient is at 1 from all."""
    return gradient_metric(hidden, kernel, triplets, mu, squared, anchored).all_pairs()
