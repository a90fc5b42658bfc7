"""Scoring millions of candidate questions, given as item numbers."""

import functools

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, ArrayLike, Float, Int

from hke_jax.core.geometry import fused_distances, widened
from hke_jax.core.shapes import check_shapes
from hke_jax.core.uncertainty import anchored_chances, entropy_of, odd_chances

# A backend that does write out the gathered rows holds this many numbers of each item at a time.
_NUMBERS_AT_ONCE = 1 << 24


def _entropies(
    table: Float[Array, "items dim"], triplets: Int[Array, "rows 3"], mu: float, squared: bool, anchored: bool
) -> Float[Array, " rows"]:
    def of_chunk(chunk: Int[Array, "size 3"]) -> Float[Array, " size"]:
        a, b, c = (table.at[chunk[:, slot]].get(mode="clip") for slot in range(3))
        sides = fused_distances([(a, b), (a, c), (b, c)][: 2 if anchored else 3], squared)
        return entropy_of(anchored_chances(sides[0], sides[1], mu) if anchored else odd_chances(sides, mu))

    count = len(triplets)
    chunks = count * table.shape[1] // _NUMBERS_AT_ONCE + 1
    rows = jnp.pad(triplets, [(0, -count % chunks), (0, 0)]).reshape(chunks, -1, 3)
    return jax.lax.map(of_chunk, rows).ravel()[:count]


def candidate_entropies(
    embeddings: Float[ArrayLike, "items dim"],
    triplets: Int[ArrayLike, "triplets 3"],
    mu: float = 1e-6,
    squared: bool = True,
    anchored: bool = True,
    mesh: Mesh | None = None,
) -> Float[Array, " triplets"]:
    """`triplet_entropy`, or `odd_one_out_entropy`, of many triplets of item numbers, in bounded memory.

    With a `mesh`, whose axes must be of type `Auto`, each device scores a share and all get the result.

    >>> round(candidate_entropies(jnp.eye(3), jnp.array([[0, 1, 2]])).item(), 4)
    0.6931
    """
    check_shapes(embeddings=(embeddings, "items dim"), triplets=(triplets, "triplets 3"))
    table, rows = widened(embeddings), jnp.asarray(triplets, int)
    score = functools.partial(_entropies, squared=squared, anchored=anchored)
    if not len(rows):
        return jnp.zeros(0)
    if mesh is None or mesh.size == 1:
        return score(table, rows, mu)
    whole, split = PartitionSpec(), PartitionSpec(mesh.axis_names)
    shares = jax.shard_map(score, mesh=mesh, in_specs=(whole, split, whole), out_specs=split)(
        table, jnp.pad(rows, [(0, -len(rows) % mesh.size), (0, 0)]), mu
    )
    return jax.lax.with_sharding_constraint(shares, jax.NamedSharding(mesh, whole))[: len(rows)]
