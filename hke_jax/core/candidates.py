"""Scoring millions of candidate questions, given as item numbers."""

import functools

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, ArrayLike, Float, Int

from hke_jax.core.geometry import safe_sqrt
from hke_jax.core.shapes import check_shapes
from hke_jax.core.uncertainty import anchored_chances, entropy_of, odd_chances

# Past 4,096 numbers, XLA's CPU backend hands a sum to a library, which needs its operand written out. Below
# that, a gather, its squares and their sum become one vectorised loop, which is six times faster.
_CPU_ROWS, _CPU_LANES, _MOST_FOLDS = 128, 16, 16
# One such loop runs on one core, and separate loops run side by side.
_CPU_LOOPS, _LEAST_FOR_SEVERAL = 4, 1 << 16
_ACCELERATOR_NUMBERS = 1 << 24


def _squared_length(gaps: Float[Array, "rows dim"]) -> Float[Array, " rows"]:
    folds, rest = divmod(gaps.shape[1], _CPU_LANES)
    if rest or not 1 < folds <= _MOST_FOLDS:
        return jnp.sum(gaps**2, axis=1)
    return jnp.sum(functools.reduce(jnp.add, jnp.split(gaps**2, folds, axis=1)), axis=1)


def _in_chunks(
    table: Float[Array, "items dim"], triplets: Int[Array, "rows 3"], anchored: bool, size: int, loops: int
) -> list[Float[Array, " rows"]]:
    """The squared distances of items 0 and 1, 0 and 2 and, with no anchor, 1 and 2."""

    def sides(chunk: Int[Array, "size 3"]) -> list[Float[Array, " size"]]:
        a, b, c = (
            table.at[chunk[:, slot]].get(mode="clip", wrap_negative_indices=False) for slot in range(3)
        )
        return [_squared_length(gaps) for gaps in (a - b, a - c, b - c)[: 2 if anchored else 3]]

    rows = jnp.pad(
        jnp.where(triplets < 0, triplets + len(table), triplets),
        [(0, -len(triplets) % (size * loops)), (0, 0)],
    )
    parts = [jax.lax.map(sides, part.reshape(-1, size, 3)) for part in jnp.split(rows, loops)]
    return [jnp.concatenate(side).ravel()[: len(triplets)] for side in zip(*parts, strict=True)]


def _entropies(
    table: Float[Array, "items dim"], triplets: Int[Array, "rows 3"], mu: float, squared: bool, anchored: bool
) -> Float[Array, " rows"]:
    count, dim = len(triplets), table.shape[1]
    loops = _CPU_LOOPS if count >= _LEAST_FOR_SEVERAL else 1
    sides = jax.lax.platform_dependent(
        cpu=lambda: _in_chunks(
            jnp.pad(table, [(0, 0), (0, -dim % _CPU_LANES)]), triplets, anchored, _CPU_ROWS, loops
        ),
        default=lambda: _in_chunks(
            table, triplets, anchored, min(count, _ACCELERATOR_NUMBERS // (dim + 1) + 1), 1
        ),
    )
    sides = sides if squared else [safe_sqrt(side) for side in sides]
    return entropy_of(anchored_chances(sides[0], sides[1], mu) if anchored else odd_chances(sides, mu))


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
    table, rows = jnp.asarray(embeddings, float), jnp.asarray(triplets, int)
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
