"""The records of the model of concepts: its settings, its items and what it believes."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from hke_jax.core.geometry import distance, normalize
from hke_jax.models.concepts.trees.posterior import TreeParams, Trees
from hke_jax.screens.kinds.triplet import ANCHORED, FIRST, SECOND

# The last slot is never a leaf. It stands for any concept that has none yet.
NOVEL = -1
NEVER = -50.0
SHORTLIST = 12
# One more coordinate keeps a point's length, which tells groups apart where features are few.
LIFT = 0.2


def linked_neighbours(items: int) -> int:
    """Few items make small concepts."""
    return min(max(items // 10, 2), 12)


class Params(NamedTuple):
    """Settings of the model of concepts. Odds are natural logarithms.

    Attributes:
        lapse: the prior mean of the share of answers that are given at random.
        least_lapse: no check or triplet is trusted as if that share were lower.
        novelty: the log odds, before any answer, of a concept with no leaf against an item's usual leaf.
        merge_odds, split_odds: the odds at which two leaves merge, and at which one splits.
        lone_odds: the most that one item or one triplet may add to those, since it may be a slip.
        tree: the settings of the tree above the leaves.
    """

    lapse: float = 0.04
    least_lapse: float = 0.02
    novelty: float = -2.0
    merge_odds: float = 1.5
    split_odds: float = 2.5
    lone_odds: float = 3.0
    tree: TreeParams = TreeParams()


class Items(NamedTuple):
    """The features as unit vectors, and each item's nearest others. With no features, all points are zero.

    `smoothed` adds the mean of its neighbours to each point, and `present` is false on padding.
    """

    points: Float[Array, "items dim"]
    smoothed: Float[Array, "items dim"]
    neighbours: Int[Array, "items neighbours"]
    present: Bool[Array, " items"]

    @classmethod
    def of(cls, points: Array, neighbours: Array, present: Array) -> Self:
        total = jax.lax.scan(lambda total, column: (total + points[column], None), 0 * points, neighbours.T)[
            0
        ]
        return cls(
            points, normalize(points + total / neighbours.shape[1]) * present[:, None], neighbours, present
        )

    @property
    def has_features(self) -> Bool[Array, ""]:
        return self.points[0].any()

    def odd_by_appearance(self, shown: Int[Array, "triplets 3"], kind: ArrayLike) -> Int[Array, " triplets"]:
        """The position outside the nearest pair, which holds any anchor; -1 with no features."""
        gaps = distance(self.points[shown[:, FIRST]], self.points[shown[:, SECOND]])
        gaps = gaps.at[:, 0].set(jnp.where(kind == ANCHORED, jnp.inf, gaps[:, 0]))
        return jnp.where(self.has_features, gaps.argmin(axis=1), -1)

    @property
    def links(self) -> Float[Array, "items neighbours"]:
        """The weight of each neighbour. It falls with its rank, and an item's sum to one."""
        weights = 1 / (3.0 + jnp.arange(self.neighbours.shape[1]))
        return weights / weights.sum() * (self.present & self.has_features)[:, None]


class Beliefs(NamedTuple):
    """About each item's leaf.

    Attributes:
        leaves, probabilities: the likeliest slots, in order.
        home, certainty: the leaf that the item is put in, and its probability.
        support: the answers' log-likelihood ratio for that leaf.
        origin: the leaf that the features alone favour.
        lean: the log odds that the item is in the second half of its `origin`.
        is_judged: whether any answer is about it.
    """

    leaves: Int[Array, "items shortlist"]
    probabilities: Float[Array, "items shortlist"]
    home: Int[Array, " items"]
    certainty: Float[Array, " items"]
    support: Float[Array, " items"]
    origin: Int[Array, " items"]
    lean: Float[Array, " items"]
    is_judged: Bool[Array, " items"]

    @property
    def confirmed(self) -> Float[Array, " items"]:
        """How far answers, and not the features, have placed the item, from 0 to 1."""
        return -jnp.expm1(-jnp.maximum(self.support, 0))


class Leaves(NamedTuple):
    """About each slot.

    Attributes:
        name: the row of `Names` that the leaf has; 0 for none.
        partners, merge_odds: the leaves that are likeliest to be of its concept, and the log odds of that.
        split_odds: the log odds that its halves are two concepts.
        founder: an item of it that is probably of a concept with no leaf, or -1.
    """

    name: Int[Array, " slots"]
    partners: Int[Array, "slots partners"]
    merge_odds: Float[Array, "slots partners"]
    split_odds: Float[Array, " slots"]
    founder: Int[Array, " slots"]


class Weights(NamedTuple):
    """A normal posterior over the weights of the features' scores."""

    mean: Float[Array, " scores"]
    precision: Float[Array, "scores scores"]


class Slips(NamedTuple):
    """How people err.

    Attributes:
        lapses: the share of each one's answers that are given at random.
        fits: each one's log-likelihood at each lapse rate of `RATES`.
        overall: the share of all answers that are given at random.
        overlook: the share of wrong first offers that are left standing.
        by_appearance: the share of ties that are broken by appearance.
    """

    lapses: Float[Array, " people"]
    fits: Float[Array, "people rates"]
    overall: Float[Array, ""]
    overlook: Float[Array, ""]
    by_appearance: Float[Array, ""]


class State(NamedTuple):
    """A pytree of the items, and of all that is believed. Leaves live in slots, of which some are free."""

    items: Items
    beliefs: Beliefs
    leaves: Leaves
    trees: Trees
    weights: Weights
    slips: Slips

    @property
    def lapse(self) -> Float[Array, ""]:
        """The estimated share of answers that are given at random."""
        return self.slips.overall

    @property
    def slots(self) -> int:
        return len(self.leaves.name)

    @property
    def is_placed(self) -> Bool[Array, " items"]:
        """With no features, an item is in no leaf until answers say which."""
        return self.items.present & (self.items.has_features | (self.beliefs.certainty > 0.5))

    def total(self, values: Float[Array, "items ..."]) -> Float[Array, "slots ..."]:
        """The sum over each leaf's items."""
        return jax.ops.segment_sum(values, jnp.where(self.is_placed, self.beliefs.home, -1), self.slots)

    @property
    def masses(self) -> Float[Array, " items"]:
        """What each item counts for in its leaf: its certainty, and half of that if no answer confirms it."""
        return self.is_placed * self.beliefs.certainty * (1 + self.beliefs.confirmed) / 2

    @property
    def centres(self) -> Float[Array, "slots dim"]:
        return normalize(self.total(self.masses[:, None] * self.items.smoothed))

    @property
    def sizes(self) -> Float[Array, " slots"]:
        return self.total(jnp.ones(len(self.is_placed)))


class Info(NamedTuple):
    """How many leaves a step merged away, split, and founded for an item that fitted none."""

    merges: Int[Array, ""]
    splits: Int[Array, ""]
    births: Int[Array, ""]


def usual_size(sizes: Float[Array, " slots"]) -> Float[Array, ""]:
    """A geometric mean, which one large leaf does not sway. Leaves of one item do not count."""
    return jnp.exp(jnp.log(sizes.clip(1)).sum() / jnp.sum(sizes > 1).clip(1))


def likeliest(values: Float[Array, "... slots"]) -> Int[Array, "..."]:
    """The best leaf, never `NOVEL`. On a CPU, two plain reductions are several times faster than `argmax`."""
    leaves = values[..., :NOVEL]
    is_best = leaves == leaves.max(axis=-1, keepdims=True)
    return jnp.max(is_best * jnp.arange(leaves.shape[-1], dtype=float), axis=-1).astype(int)


def pick(values: Array, places: Int[Array, "..."]) -> Array:
    """One entry of each row."""
    return jnp.take_along_axis(values, places[..., None], axis=-1)[..., 0]
