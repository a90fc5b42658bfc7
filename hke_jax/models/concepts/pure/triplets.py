"""The likelihood of a triplet, forced or not, and belief propagation through it."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from hke_jax.core.geometry import matmul
from hke_jax.models.concepts.pure.beliefs import Beliefs, Messages, first_occurrences
from hke_jax.models.concepts.pure.trees import Trees, pair_depths
from hke_jax.screens.kinds.triplet import ALIKE, FIRST, PATTERNS, SECOND, TIED, answer_table

_APART = np.array([1, 1, 1, 1, 0], np.float32) / 4
# The probability that a leaf off the shortlist gives the same patterns as the mean of those on it.
_LIKE_LISTED = 0.7


class Triplets(NamedTuple):
    """Answered triplets.

    Attributes:
        items: -1 on padding.
        kind: `FREE`, `FORCED` or `ANCHORED`.
        answer: the odd position, `TIED` or `ALIKE`.
        apparent_odd: the position that is odd by the features, or -1.
        certain: true for a row that stands for a correction, and so is no lapse.
        person: who answered.
    """

    items: Int[Array, "triplets 3"]
    kind: Int[Array, " triplets"]
    answer: Int[Array, " triplets"]
    apparent_odd: Int[Array, " triplets"]
    certain: Bool[Array, " triplets"]
    person: Int[Array, " triplets"]


def pattern_likelihoods(
    triplets: Triplets, lapse: ArrayLike, by_appearance: ArrayLike
) -> Float[Array, "triplets 5"]:
    """The probability of each answer under each pattern; 1 on padding."""
    table = answer_table(
        triplets.kind, jnp.where(triplets.certain, 1e-3, lapse), triplets.apparent_odd, by_appearance
    )
    given = jnp.take_along_axis(table, triplets.answer[:, None, None], axis=2)[..., 0]
    return jnp.where(triplets.items[:, :1] < 0, 1, given)


def pattern_probabilities(
    trees: Trees, a: Int[Array, "..."], b: Int[Array, "..."], c: Int[Array, "..."]
) -> Float[Array, "... 5"]:
    """The share of sampled trees in which three leaves show each pattern. The arguments broadcast."""
    ab, ac, bc = pair_depths(trees, a, b), pair_depths(trees, a, c), pair_depths(trees, b, c)
    odd = [jnp.mean(deep > other, axis=0, dtype=float) for deep, other in ((bc, ab), (ac, ab), (ab, ac))]
    alike = ((a == b) & (a == c)).astype(float)
    return jnp.stack([*odd, 1 - sum(odd) - alike, alike], axis=-1)


def _with_outsider(
    position: Int[ArrayLike, "..."], others_alike: Bool[Array, "..."]
) -> Float[Array, "... 5"]:
    """The patterns if one item is in some other leaf than is thought."""
    return jnp.where(others_alike[..., None], jnp.eye(PATTERNS)[position], _APART)


def patterns_by_leaf(
    trees: Trees,
    leaves: Int[Array, "triplets 3 named"],
    homes: Int[Array, "triplets 3"],
    certainty: Float[Array, "triplets 3"],
) -> tuple[Float[Array, "triplets 3 named 5"], Float[Array, "triplets 3 5"]]:
    """The patterns' probabilities if an item is in each of its `leaves`, and if it is in some other.

    The other two items are in their `homes` with their `certainty`, or else outsiders.
    """
    first, second = homes[:, FIRST, None], homes[:, SECOND, None]
    sure_first, sure_second = certainty[:, FIRST, None, None], certainty[:, SECOND, None, None]
    # From the order of item, first, second, back to the order shown.
    to_shown = np.eye(PATTERNS, dtype=np.float32)[np.c_[np.arange(3), FIRST, SECOND, [[TIED, ALIKE]] * 3]]
    if_at_home = pattern_probabilities(trees, leaves, first, second)
    listed = sure_first * sure_second * if_at_home
    listed += (1 - sure_first) * sure_second * _with_outsider(1, leaves == second)
    listed += sure_first * (1 - sure_second) * _with_outsider(2, leaves == first)
    listed += (1 - sure_first) * (1 - sure_second) * _APART
    is_apart = ((leaves != first) & (leaves != second))[..., None]
    typical = (jnp.sum(listed * is_apart, axis=2) + 1e-3 * _APART) / (is_apart.sum(axis=2) + 1e-3)
    both = (sure_first * sure_second * (first == second)[..., None])[:, :, 0]
    unlisted = _LIKE_LISTED * typical + (1 - _LIKE_LISTED) * (
        both * jnp.eye(PATTERNS)[0] + (1 - both) * _APART
    )
    return matmul(listed, to_shown), matmul(unlisted[:, :, None], to_shown)[:, :, 0]


def triplet_messages(
    trees: Trees, likelihoods: Float[Array, "triplets 5"], cavities: Beliefs
) -> tuple[Messages, Float[Array, "triplets 5"]]:
    """The messages to the items, and the patterns' probabilities under the cavities.

    `cavities` are the beliefs about the items shown, without this triplet's own messages.
    """
    homes, certainty = cavities.likeliest()
    named = jnp.concatenate([cavities.leaves, homes[:, FIRST, None], homes[:, SECOND, None]], axis=-1)
    listed, unlisted = patterns_by_leaf(trees, named, homes, certainty)
    fit = jnp.sum(listed * likelihoods[:, None, None], axis=-1)
    values = jnp.log(fit / jnp.sum(unlisted * likelihoods[:, None], axis=-1, keepdims=True))
    membership = cavities.membership[..., None]
    patterns = (
        jnp.sum(membership * listed[:, :, : membership.shape[2]], axis=2)
        + (1 - membership.sum(axis=2)) * unlisted
    )
    return Messages(named, jnp.where(first_occurrences(named), values, 0)), patterns.mean(axis=1)
