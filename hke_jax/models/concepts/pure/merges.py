"""The odds that two leaves are one concept."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from hke_jax.core.geometry import matmul
from hke_jax.models.concepts.pure.beliefs import Beliefs, pick
from hke_jax.models.concepts.pure.prior import ItemGraph, Votes
from hke_jax.models.concepts.pure.tree_layout import concepts_above
from hke_jax.models.concepts.pure.trees import Trees
from hke_jax.models.concepts.pure.triplets import pattern_probabilities
from hke_jax.screens.kinds.triplet import ALIKE, FIRST, PATTERNS, SECOND

PARTNERS = 8
# The prior odds that a leaf and its only sibling are one concept, even if their features differ.
_SIBLING_ODDS = 0.1


class MergeTerms(NamedTuple):
    """Independent log-likelihood ratios of a merge, each about one pair of leaves."""

    first: Int[Array, " terms"]
    second: Int[Array, " terms"]
    values: Float[Array, " terms"]


class Merges(NamedTuple):
    """Each leaf's likeliest partners.

    Attributes:
        prior: the log odds of being one concept, by the features and the tree.
        log_ratio: the answers' log-likelihood ratio.
    """

    partners: Int[Array, "leaves partners"]
    prior: Float[Array, "leaves partners"]
    log_ratio: Float[Array, "leaves partners"]

    @classmethod
    def none(cls, capacity: int) -> Self:
        return cls(jnp.zeros((capacity, PARTNERS), int), *jnp.zeros((2, capacity, PARTNERS)))


def sameness_logit(
    flow: Float[Array, "..."],
    pairs: Float[Array, "..."],
    cosine: Float[Array, "..."],
    usual_size: Float[Array, ""],
) -> Float[Array, "..."]:
    """The log odds that two groups are one concept, by a logistic regression on texts and pictures.

    `flow` is the weight of the neighbour graph's edges between them, and `pairs` the product of their sizes.
    """
    return 1.6 * jnp.log((flow + 0.03) * usual_size / jnp.maximum(pairs, 1)) + 4.3 * cosine - 0.5


def terms_of_checks(beliefs: Beliefs, log_ratio: Float[Array, "items shortlist"]) -> MergeTerms:
    """Each item's terms for merging its home with each other leaf on its shortlist.

    `log_ratio` is that of the checks alone. In a merged leaf, the item would have the sum of both leaves'.
    """
    membership = beliefs.membership
    best = membership.argmax(axis=1)
    home, at_home, for_home = (
        pick(values, best)[:, None] for values in (beliefs.leaves, membership, log_ratio)
    )
    gained = at_home * jnp.expm1(log_ratio.clip(max=20)) + membership * jnp.expm1(for_home.clip(max=20))
    values = jnp.log(jnp.maximum(1 + gained, 1e-3))
    return MergeTerms(jnp.broadcast_to(home, values.shape).ravel(), beliefs.leaves.ravel(), values.ravel())


def change_by_merge(
    homes: Int[Array, "triplets 3"],
    certainty: Float[Array, "triplets 3"],
    patterns: Float[Array, "triplets 5"],
) -> Float[Array, "triplets 3 5"]:
    """For each position, how the patterns' probabilities change if the other two items' leaves are one.

    `patterns` are those of the `homes` as they stand.
    """
    first, second = homes[:, FIRST], homes[:, SECOND]
    joins = (homes == first) | (homes == second)
    merged = jnp.eye(PATTERNS)[jnp.where(joins, ALIKE, jnp.arange(3))]
    # A triplet that shows a leaf twice has the same pair at two positions.
    counts = (first != second) & ~(joins & (jnp.arange(3) > jnp.where(homes == first, FIRST, SECOND)))
    return (counts * certainty.prod(axis=1, keepdims=True))[..., None] * (merged - patterns[:, None])


def terms_of_triplets(
    trees: Trees,
    homes: Int[Array, "triplets 3"],
    certainty: Float[Array, "triplets 3"],
    lifts: Float[Array, "triplets 5"],
) -> MergeTerms:
    """`lifts` are each answer's likelihood under each pattern, over its probability as things stand."""
    change = change_by_merge(homes, certainty, pattern_probabilities(trees, *homes.T))
    ratios = 1 + jnp.sum(change * lifts[:, None], axis=-1)
    # A triplet of three different leaves never favours a merge, since the pair may just be siblings. Nor does
    # a forced answer count against one, since all three may be one concept.
    of_three = jnp.maximum(ratios, lifts[:, ALIKE, None]).clip(max=1)
    repeats = (homes == homes[:, FIRST]) | (homes == homes[:, SECOND])
    return MergeTerms(
        homes[:, FIRST], homes[:, SECOND], jnp.log(jnp.where(repeats, ratios, of_three).clip(0.02))
    )


def _sibling_shares(trees: Trees, alive: Bool[Array, " leaves"]) -> Float[Array, "leaves leaves"]:
    """The probability that a leaf's sibling, drawn at random, is the other leaf."""

    def add(total: Array, tree: tuple[Array, Array, Array]) -> tuple[Array, None]:
        parent, is_concept, node_of_leaf = tree
        above = jnp.where(
            alive, concepts_above(parent, is_concept.at[0].set(True))[node_of_leaf], len(parent) - 1
        )
        siblings = jnp.zeros(len(parent)).at[above].add(1)[above] - 1
        return total + (above[:, None] == above) / jnp.maximum(siblings, 1), None

    some = jax.tree.map(lambda values: values[::4], trees.samples)
    total, _ = jax.lax.scan(
        add, jnp.zeros((len(alive),) * 2), (some.parent, some.is_concept, some.node_of_leaf)
    )
    return total / len(some.parent)


def merges_of(
    items: ItemGraph,
    votes: Votes,
    trees: Trees,
    terms: MergeTerms,
    stated: Float[Array, "leaves leaves"],
    lone_odds: ArrayLike,
    noise: Float[Array, " leaves"],
) -> Merges:
    """Each leaf's likeliest partners, with the prior and the summed `terms` of merging with them.

    A pair's largest term is capped at `lone_odds`, in case it is a lapse. `stated` holds the log odds from a
    person's edits of the tree, which count in full. `noise` breaks ties.
    """
    capacity, home, sizes = len(votes.sizes), votes.leaves[:, 0], votes.sizes
    alive, square = sizes > 0, jnp.zeros((capacity, capacity))
    flow = square.at[home[:, None], home[items.neighbours]].add(items.affinities)
    cosines = matmul(votes.centres, votes.centres.T)
    prior = sameness_logit((flow + flow.T) / 2, sizes[:, None] * sizes, cosines, votes.usual_size)
    smallness = jnp.minimum(votes.usual_size**2 / 4 / jnp.maximum(sizes[:, None] * sizes, 1), 4)
    prior = jnp.logaddexp(prior, jnp.log(_SIBLING_ODDS * smallness * _sibling_shares(trees, alive) + 1e-9))
    log_ratio = square.at[terms.first, terms.second].add(terms.values)
    log_ratio += log_ratio.T + stated
    strongest = square.at[terms.first, terms.second].max(terms.values)
    possible = alive[:, None] & alive & ~jnp.eye(capacity, dtype=bool)
    # Unlike features do not count against a merge that a person has stated.
    prior = jnp.where(possible, jnp.where(stated > 0, prior.clip(0), prior), -50)
    # Pairs that answers have told apart stay on the list, since the grain is estimated from them too.
    rank = (
        prior
        + jnp.maximum(log_ratio, 0.5 * log_ratio.clip(-4)) * possible
        + 1e-3 * jnp.sin(1e4 * noise[:, None] * noise)
    )
    partners = jax.lax.top_k(rank, PARTNERS)[1]
    slots = jnp.arange(capacity)[:, None]
    excess = jnp.maximum(jnp.maximum(strongest[slots, partners], strongest[partners, slots]) - lone_odds, 0)
    # A singleton leaf has only one item to give terms, so it gets no cap.
    excess *= jnp.minimum(sizes[:, None], sizes[partners]) > 1
    return Merges(partners, prior[slots, partners], (log_ratio * possible)[slots, partners] - excess)
