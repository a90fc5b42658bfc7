"""A tree's likelihood, as one list of small factors: answers, and links between look-alike leaves.

Lists have a fixed capacity and are filled from the front, so that loops can stop at the last factor in use.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from hke_jax.core.geometry import matmul
from hke_jax.models.concepts.trees.layout import running_sums

_NEIGHBOURS = 6
_CHUNK = 128
_MOST_NATS = 20.0

Carry = TypeVar("Carry")


class Factors(NamedTuple):
    """Answers come first, then links, which are written as `(leaf, neighbour, neighbour)`.

    Attributes:
        leaves: the three leaves of each factor.
        gains: the log-likelihood if each position is the odd one, less that of a tie.
        links: the weight of a link; zero for an answer.
        answers: the number of answers.
        used: the number of answers and links.
        mentions: `3 * factor + position`, sorted by the leaf at that position.
        degree: each leaf's number of mentions.
    """

    leaves: Int[Array, "factors 3"]
    gains: Float[Array, "factors 3"]
    links: Float[Array, " factors"]
    answers: Int[Array, ""]
    used: Int[Array, ""]
    mentions: Int[Array, " mentions"]
    degree: Int[Array, " leaves"]


def fold_chunks(
    add: Callable[[Carry, Int[Array, " chunk"]], Carry],
    carry: Carry,
    count: Int[Array, ""],
    chunk: int = _CHUNK,
) -> Carry:
    """Folds `add` over the indices below `count`, a chunk at a time. The last chunk may run past `count`."""
    return jax.lax.fori_loop(
        0, (count + chunk - 1) // chunk, lambda i, carry: add(carry, i * chunk + jnp.arange(chunk)), carry
    )


def _true_first(mask: Bool[Array, " rows"]) -> Int[Array, " rows"]:
    """The indices at which `mask` holds, and then one that is out of range."""
    rows = jnp.arange(len(mask))
    places = jnp.where(mask, running_sums(mask.astype(int)) - 1, len(mask))
    return jnp.full_like(rows, len(mask)).at[places].set(rows, mode="drop")


def nearest_leaves(
    centres: Float[Array, "leaves dim"], alive: Bool[Array, " leaves"]
) -> tuple[Int[Array, "leaves neighbours"], Float[Array, "leaves neighbours"]]:
    """Each leaf's nearest others, with weights that sum to one, or to zero if nothing looks like it.

    A weight grows with the margin over the first leaf left out, so no length scale is needed.
    """
    slots, living = jnp.arange(len(alive)), _true_first(alive)
    count = min(_NEIGHBOURS + 1, len(alive))

    def add(found: tuple[Array, Array], rows: Array) -> tuple[Array, Array]:
        leaves = living[rows]
        cosines = jnp.where(alive & (slots != leaves[:, None]), matmul(centres[leaves], centres.T), 0)
        cosines, nearest = jax.lax.top_k(jnp.maximum(cosines, 0), count)
        return found[0].at[leaves].set(nearest.astype(int)), found[1].at[leaves].set(cosines)

    empty = jnp.zeros((len(alive), count), int), jnp.zeros((len(alive), count))
    nearest, cosines = fold_chunks(add, empty, alive.sum(), min(_CHUNK, len(alive)))
    margins = jnp.square(cosines[:, :-1] - cosines[:, -1:])
    return nearest[:, :-1], margins / jnp.maximum(margins.sum(axis=1, keepdims=True), 1e-12)


def is_informative(
    triples: Int[Array, "rows 3"], log_likelihoods: Float[Array, "rows 4"], alive: Bool[Array, " leaves"]
) -> Bool[Array, " rows"]:
    """Whether a row names three different living leaves, and favours some pattern."""
    living = (triples >= 0) & (triples < len(alive)) & alive[triples]
    distinct = triples != jnp.roll(triples, 1, axis=1)
    return jnp.all(living & distinct, axis=1) & (log_likelihoods.max(axis=1) > log_likelihoods.min(axis=1))


def _pooled(
    triples: Int[Array, "rows 3"], log_likelihoods: Float[Array, "rows 4"], alive: Bool[Array, " leaves"]
) -> tuple[Int[Array, "rows 3"], Float[Array, "rows 3"]]:
    """Sorted triples and their gains, which are zero for idle rows and summed over most repeats."""
    rows = jnp.arange(len(triples))
    low, high = triples.min(axis=1), triples.max(axis=1)
    leaves = jnp.stack([low, triples.sum(axis=1) - low - high, high], axis=1)
    valid = is_informative(triples, log_likelihoods, alive)
    # A floor keeps impossible patterns from swamping the sums along paths.
    floored = jnp.maximum(log_likelihoods, log_likelihoods.max(axis=1, keepdims=True) - _MOST_NATS)
    gains = floored[:, :3] - floored[:, 3:]
    gains = jnp.where(valid[:, None, None] & (leaves[:, :, None] == triples[:, None]), gains[:, None], 0).sum(
        2
    )
    # A hash finds repeats without a sort. A collision only leaves some of them unpooled.
    bucket = (leaves.astype(jnp.uint32) * jnp.array([73856093, 19349663, 83492791], jnp.uint32)).sum(axis=1)
    bucket = (bucket % max(len(rows) - 1, 1)).astype(int)
    first = jnp.full_like(rows, len(rows) - 1).at[bucket].min(jnp.where(valid, rows, len(rows) - 1))[bucket]
    return leaves, jnp.zeros_like(gains).at[jnp.where((leaves[first] == leaves).all(1), first, rows)].add(
        gains
    )


def _mentions(
    leaves: Int[Array, "factors 3"],
    answers: Int[Array, ""],
    used: Int[Array, ""],
    degree: Int[Array, " leaves"],
) -> Int[Array, " mentions"]:
    """A counting sort, which unlike a full one costs nothing for unused capacity."""

    def place(state: tuple[Array, Array], mentions: Array) -> tuple[Array, Array]:
        listed, free = state
        in_use = mentions // 3 < jnp.where(mentions % 3 == 2, answers, used)
        owner = jnp.where(in_use, leaves.ravel()[mentions], len(degree))
        earlier = jnp.sum((owner[:, None] == owner) & (mentions[:, None] > mentions), axis=1)
        places = jnp.where(in_use, free[owner] + earlier, len(listed))
        return listed.at[places].set(mentions, mode="drop"), free.at[owner].add(1, mode="drop")

    return fold_chunks(place, (jnp.zeros(leaves.size, int), running_sums(degree) - degree), 3 * used, 32)[0]


def factors_of(
    triples: Int[Array, "rows 3"],
    log_likelihoods: Float[Array, "rows 4"],
    alive: Bool[Array, " leaves"],
    neighbours: Int[Array, "leaves neighbours"],
    weights: Float[Array, "leaves neighbours"],
) -> Factors:
    """The answers that name three living leaves and favour some pattern, and the links of positive weight."""
    triples, gains = _pooled(triples, log_likelihoods, alive)
    linked = jnp.repeat(jnp.arange(len(alive)), neighbours.shape[1]), neighbours.ravel(), neighbours.ravel()
    informative = jnp.any(gains != 0, axis=1)
    in_use = jnp.concatenate([informative, weights.ravel() > 0])
    kept = _true_first(in_use)
    leaves, gains, links = (
        values.at[kept].get(mode="fill", fill_value=0)
        for values in (
            jnp.concatenate([triples, jnp.stack(linked, axis=1)]),
            jnp.pad(gains, ((0, weights.size), (0, 0))),
            jnp.pad(weights.ravel(), (len(triples), 0)),
        )
    )
    answers, used = informative.sum(), in_use.sum()
    degree = jnp.zeros(len(alive), int).at[triples].add(informative[:, None].astype(int))
    degree = degree.at[jnp.stack(linked[:2])].add((weights.ravel() > 0).astype(int))
    return Factors(leaves, gains, links, answers, used, _mentions(leaves, answers, used, degree), degree)
