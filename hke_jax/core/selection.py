"""The decorrelated batch of Kumari et al."""

from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Int32

from hke_jax.core import distances
from hke_jax.core.fps import farthest_point_sampling
from hke_jax.core.geometry import matmul
from hke_jax.core.shapes import check_shapes
from hke_jax.core.uncertainty import odd_one_out_entropy, triplet_entropy

TripletDistance = Literal["gradient", "centroidal", "euclidean", "oriented"]

# Chunks whose gathered embeddings stay in the processor's cache.
_TRIPLETS_AT_ONCE = 2048


def candidate_entropies(
    embeddings: Float[ArrayLike, "items dim"],
    triplets: Int[ArrayLike, "triplets 3"],
    mu: float = 1e-6,
    squared: bool = True,
    anchored: bool = True,
) -> Float[Array, " triplets"]:
    """The entropy of many triplets of item numbers, in bounded memory."""
    check_shapes(embeddings=(embeddings, "items dim"), triplets=(triplets, "triplets 3"))
    table = jnp.asarray(embeddings)
    entropy = triplet_entropy if anchored else odd_one_out_entropy
    return jax.lax.map(
        lambda row: entropy(table[row[0]], table[row[1]], table[row[2]], mu, squared),
        jnp.asarray(triplets),
        batch_size=_TRIPLETS_AT_ONCE,
    )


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
) -> Int32[Array, " size"]:
    """Rows of `triplets` that are uncertain and unlike each other, in the order chosen.

    It keeps the `shortlist` most uncertain (by default `2 * size`), then samples farthest points under
    `rho(t, u) = H(t) H(u) d(t, u)`. The embedding is `hidden @ kernel`. `mask` is false on padding.

    >>> hidden = jax.random.normal(jax.random.key(0), (9, 4))
    >>> sorted(select_decorrelated(hidden, jnp.eye(4), jnp.arange(9).reshape(3, 3), size=3).tolist())
    [0, 1, 2]
    """
    triplets = jnp.asarray(triplets)
    mask = jnp.ones(triplets.shape[:1], bool) if mask is None else jnp.asarray(mask, bool)
    check_shapes(
        hidden=(hidden, "items hidden"),
        kernel=(kernel, "hidden dim"),
        triplets=(triplets, "triplets 3"),
        mask=(mask, "triplets"),
    )
    if not 0 <= size <= len(triplets):
        raise ValueError(f"`size` must be between 0 and the number of triplets, {len(triplets)}; got {size}.")
    if shortlist is not None and shortlist < size:
        raise ValueError(f"`shortlist` must be at least `size`, {size}; got {shortlist}.")
    embeddings = matmul(hidden, kernel)
    entropies = jnp.where(mask, candidate_entropies(embeddings, triplets, mu, squared, anchored), -1)
    entropies, rows = jax.lax.top_k(
        entropies, min(2 * size if shortlist is None else shortlist, len(triplets))
    )
    kept = triplets[rows]
    match distance:
        case "gradient":
            apart = distances.gradient_distances(hidden, kernel, kept, mu, squared, anchored)
        case "centroidal":
            apart = distances.centroidal_distances(embeddings[kept])
        case "euclidean":
            apart = distances.euclidean_distances(embeddings[kept], anchored)
        case "oriented":
            apart = distances.oriented_distances(embeddings[kept], anchored)
        case _:
            raise ValueError(
                f"`distance` must be gradient, centroidal, euclidean or oriented; got {distance!r}."
            )
    return rows[farthest_point_sampling(entropies[:, None] * entropies * apart, size, mask[rows])]
