"""The decorrelated batch of Kumari et al."""

from typing import Literal

import jax
import jax.numpy as jnp
from jax.sharding import Mesh
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Int32

from hke_jax.core import distances
from hke_jax.core.candidates import candidate_entropies
from hke_jax.core.fps import farthest_point_sampling, farthest_point_sampling_by_rows
from hke_jax.core.geometry import matmul
from hke_jax.core.shapes import check_shapes, checked_mask

TripletDistance = Literal["gradient", "centroidal", "euclidean", "oriented"]

# Up to this length, a shortlist's distances are computed all at once.
_ALL_PAIRS = 4096


def select_decorrelated(
    hidden: Float[ArrayLike, "items hidden"],
    kernel: Float[ArrayLike, "hidden dim"],
    triplets: Int[ArrayLike, "triplets 3"],
    size: int,
    *,
    shortlist: int | None = None,
    distance: TripletDistance = "gradient",
    mask: Bool[ArrayLike, " triplets"] | None = None,
    mu: float = 1e-6,
    squared: bool = True,
    anchored: bool = True,
    mesh: Mesh | None = None,
) -> Int32[Array, " size"]:
    """Rows of `triplets` that are uncertain and unlike each other, in the order chosen.

    It keeps the `shortlist` most uncertain (by default `2 * size`), then samples farthest points under
    `rho(t, u) = H(t) H(u) d(t, u)`. The embedding is `hidden @ kernel`. `mask` is false on padding.
    A shortlist of over 4,096 goes through `farthest_point_sampling_by_rows`. The candidates are scored on
    all devices of `mesh`, if one is given.

    >>> hidden = jax.random.normal(jax.random.key(0), (9, 4))
    >>> sorted(select_decorrelated(hidden, jnp.eye(4), jnp.arange(9).reshape(3, 3), size=3).tolist())
    [0, 1, 2]
    """
    triplets = jnp.asarray(triplets)
    check_shapes(
        hidden=(hidden, "items hidden"), kernel=(kernel, "hidden dim"), triplets=(triplets, "triplets 3")
    )
    mask = checked_mask(mask, len(triplets), size, "triplets")
    if shortlist is not None and shortlist < size:
        raise ValueError(f"`shortlist` must be at least `size`, {size}; got {shortlist}.")
    entropies = candidate_entropies(matmul(hidden, kernel), triplets, mu, squared, anchored, mesh)
    length = min(2 * size if shortlist is None else shortlist, len(triplets))
    entropies, rows = jax.lax.top_k(jnp.where(mask, entropies, -1), length)
    return rows[
        decorrelate(
            hidden, kernel, triplets[rows], entropies, mask[rows], size, distance, mu, squared, anchored
        )
    ]


def decorrelate(
    hidden: Float[ArrayLike, "items hidden"],
    kernel: Float[ArrayLike, "hidden dim"],
    shortlist: Int[Array, "kept 3"],
    entropies: Float[Array, " kept"],
    mask: Bool[Array, " kept"],
    size: int,
    distance: TripletDistance,
    mu: float,
    squared: bool,
    anchored: bool,
) -> Int32[Array, " size"]:
    """The second half of `select_decorrelated`: rows of a shortlist whose entropies are known."""
    points = matmul(hidden, kernel)[shortlist]
    match distance:
        case "gradient":
            metric = distances.gradient_metric(hidden, kernel, shortlist, mu, squared, anchored)
        case "centroidal":
            metric = distances.centroidal_metric(points)
        case "euclidean":
            metric = distances.euclidean_metric(points, anchored)
        case "oriented":
            metric = distances.oriented_metric(points, anchored)
        case _:
            raise ValueError(
                f"`distance` must be gradient, centroidal, euclidean or oriented; got {distance!r}."
            )
    if len(shortlist) <= _ALL_PAIRS:
        return farthest_point_sampling(entropies[:, None] * entropies * metric.all_pairs(), size, mask)
    return farthest_point_sampling_by_rows(lambda t: entropies[t] * entropies * metric.row(t), size, mask)
