"""The records of the model of concepts: its parameters, its data and its state."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from hke_jax.models.concepts.pure.answerers import Answerers
from hke_jax.models.concepts.pure.beliefs import Beliefs
from hke_jax.models.concepts.pure.checks import Checks
from hke_jax.models.concepts.pure.merges import Merges
from hke_jax.models.concepts.pure.placements import Placements
from hke_jax.models.concepts.pure.prior import ItemGraph
from hke_jax.models.concepts.pure.splits import Splits
from hke_jax.models.concepts.pure.trees import TreeParams, Trees
from hke_jax.models.concepts.pure.triplets import Triplets, pattern_likelihoods


class Params(NamedTuple):
    """Settings of the model of concepts. Odds are natural logarithms.

    Attributes:
        lapse: the prior mean of the share of answers that are given at random.
        least_lapse: no answer is trusted as if that share were lower.
        novelty: the prior score of a concept that has no leaf yet.
        grain_spread: the prior standard deviation of `State.grain`.
        merge_odds, split_odds: the odds at which two leaves merge, and at which one splits.
        lone_odds: the most that one item or one triplet may add to those, since it may be a slip.
        tree: the settings of the tree above the leaves.
    """

    lapse: float = 0.04
    least_lapse: float = 0.02
    novelty: float = -1.5
    grain_spread: float = 1.5
    merge_odds: float = 1.9
    split_odds: float = 2.5
    lone_odds: float = 1.5
    tree: TreeParams = TreeParams()


class Data(NamedTuple):
    """The items, and all that was said so far. Answers come first in their arrays, and padding after."""

    items: ItemGraph
    checks: Checks
    triplets: Triplets
    placements: Placements
    answerers: Answerers


class State(NamedTuple):
    """What is believed. Leaves live in a fixed number of slots, and a slot of size 0 is free.

    Attributes:
        beliefs: about each item's leaf.
        trees: samples of the tree above the leaves.
        merges, splits: the changes to the leaves that are being weighed.
        centres, sizes: each leaf's mean direction, and its number of items.
        weights: of the features' scores for a leaf.
        lapse: the estimated share of answers that most people give at random.
        lapses, lapse_fits: each person's share, and their log-likelihood at each of `RATES`.
        by_appearance: the estimated share of ties that the participant breaks by appearance.
        grain: how much coarser each leaf's concept is than the features suggest, in log odds.
        grain_record: each grain's log-likelihood, by the merges that made the leaf.
        age: the passes since each item's shortlist was renewed.
    """

    beliefs: Beliefs
    trees: Trees
    merges: Merges
    splits: Splits
    centres: Float[Array, "leaves dim"]
    sizes: Float[Array, " leaves"]
    weights: Float[Array, " 5"]
    lapse: Float[Array, ""]
    lapses: Float[Array, " people"]
    lapse_fits: Float[Array, "people rates"]
    by_appearance: Float[Array, ""]
    grain: Float[Array, " leaves"]
    grain_record: Float[Array, "leaves grains"]
    age: Float[Array, " items"]

    def lapse_of(self, person: Int[Array, " rows"], params: Params) -> Float[Array, " rows"]:
        return jnp.maximum(self.lapses[person], params.least_lapse)

    def likelihoods(self, triplets: Triplets, params: Params) -> Float[Array, "triplets 5"]:
        """The probability of each answer under each pattern, as its person is thought to answer."""
        return pattern_likelihoods(triplets, self.lapse_of(triplets.person, params), self.by_appearance)


class Info(NamedTuple):
    """How many leaves a step merged away, split, and founded for an item that fitted none."""

    merges: Int[Array, ""]
    splits: Int[Array, ""]
    births: Int[Array, ""]
