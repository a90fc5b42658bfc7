"""What was said, as targets for training, and its likelihood."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from hke_jax.hierarchy.ranks import ranks_within
from hke_jax.screens.answers import Answers

TRIPLETS_AN_ITEM = 4


class Lessons(NamedTuple):
    """About some items, the *examples*. The *classes* are the finest nodes in which answers put any.

    Attributes:
        home: each example's class, or -1 where that is not known.
        sets: sets of classes. The first is that of all, which says nothing.
        claims: the sets in which each example lies: by its answers, and by the tree's next node above.
        weights: the probability that each claim is right.
        triplets: in the examples' numbers.
    """

    home: Int[np.ndarray, " examples"]
    sets: Bool[np.ndarray, "sets classes"]
    claims: Int[np.ndarray, "examples 2"]
    weights: Float[np.ndarray, "examples 2"]
    triplets: Answers

    @property
    def size(self) -> int:
        return len(self.home)

    def triplets_among(self, is_allowed: Bool[np.ndarray, " examples"]) -> Self:
        return self._replace(triplets=self.triplets.take(is_allowed[self.triplets.triplets].all(axis=1)))

    def drawn_triplets(self, rng: np.random.Generator) -> Int[np.ndarray, "examples drawn"]:
        """For each example, a few of the triplets that show it, and then -1."""
        order = rng.permutation(3 * self.triplets.size)
        example = self.triplets.triplets.ravel()[order]
        rank = ranks_within(example)
        drawn, is_kept = np.full((self.size, TRIPLETS_AN_ITEM), -1), rank < TRIPLETS_AN_ITEM
        drawn[example[is_kept], rank[is_kept]] = order[is_kept] // 3
        return drawn


def claim_log_likelihood(
    logits: Float[Array, "... classes"], allowed: Bool[Array, "... classes"]
) -> Float[Array, "..."]:
    """Of lying in any of the allowed classes."""
    return jax.nn.logsumexp(jnp.where(allowed, jax.nn.log_softmax(logits), -1e4), axis=-1)


def triplet_log_likelihood(
    points: Float[Array, "... 3 dim"], anchored: Bool[Array, "..."], sharpness: float
) -> Float[Array, "..."]:
    """Of the first two unit vectors being kept together. An anchor is in either pair."""
    logits = sharpness * jnp.sum(points[..., [0, 0, 1], :] * points[..., [1, 2, 2], :], axis=-1)
    return jax.nn.log_softmax(logits.at[..., 2].add(-1e4 * anchored))[..., 0]
