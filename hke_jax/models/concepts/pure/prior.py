"""What the features say of an item's leaf, given where all the other items are thought to be.

It is a softmax over the leaves and one more class, a concept with no leaf yet. Its scores leave the item
itself out, and their weights are fitted to the answers.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from hke_jax.core.geometry import matmul, normalize
from hke_jax.models.concepts.pure.beliefs import SHORTLIST, TINY, Beliefs
from hke_jax.models.concepts.pure.placements import CERTAIN, Placements, permitted

_FAINT_VOTE, _FAINT_COSINE = 0.05, 0.1
# The scores' weights before any answer, as fitted on texts and pictures, and their standard deviations.
_USUAL_WEIGHTS, _WEIGHT_SPREADS = (1.2, 1.0, 4.2, -0.2), (0.1, 0.3, 1.0, 0.3, 1.0)
# An answer about an item also confirms those within this many steps of a random walk on the neighbour graph.
_REACH = 4
_FORBIDDEN = 1e-12


class ItemGraph(NamedTuple):
    """The features and their neighbour graph. All is zero for items with no features, and on padding.

    Attributes:
        points: unit vectors.
        neighbours: each item's nearest others.
        weights: those neighbours' weights in a kernel regression that predicts the item.
        present: false on padding.
    """

    points: Float[Array, "items dim"]
    neighbours: Int[Array, "items neighbours"]
    weights: Float[Array, "items neighbours"]
    present: Bool[Array, " items"]

    @property
    def affinities(self) -> Float[Array, "items neighbours"]:
        """The transition probabilities of a random walk on the graph."""
        positive = jnp.maximum(self.weights, 0)
        return positive / (positive.sum(axis=1, keepdims=True) + TINY)


class Votes(NamedTuple):
    """A summary of all the beliefs, from which each item's prior is computed.

    Attributes:
        leaves, shares: each item's two likeliest leaves, and their probabilities.
        confirmed: how far each item's leaf rests on answers about it or its neighbours, from 0 to 1.
        sizes: each leaf's number of items.
        totals: the weighted sum of each leaf's points.
    """

    leaves: Int[Array, "items 2"]
    shares: Float[Array, "items 2"]
    confirmed: Float[Array, " items"]
    sizes: Float[Array, " leaves"]
    totals: Float[Array, "leaves dim"]

    @property
    def centres(self) -> Float[Array, "leaves dim"]:
        return normalize(self.totals)

    @property
    def usual_size(self) -> Float[Array, ""]:
        """A geometric mean, which one large leaf does not sway. Lone items, mostly strays, do not count."""
        return jnp.exp(jnp.log(self.sizes.clip(1)).sum() / jnp.sum(self.sizes > 1).clip(1))


def unconfirmed_walks(
    items: ItemGraph, links: Float[Array, "items neighbours"], unconfirmed: Float[Array, " items"], steps: int
) -> Float[Array, " items"]:
    """The probability that a walk from each item keeps to the `links`, and meets no confirmed item."""

    def walk(_: int, alive: Array) -> Array:
        return unconfirmed * jnp.sum(links * alive[items.neighbours], axis=1)

    return jax.lax.fori_loop(0, steps, walk, unconfirmed)


def votes_of(items: ItemGraph, beliefs: Beliefs, capacity: int) -> Votes:
    shares, places = jax.lax.top_k(beliefs.membership * items.present[:, None], 2)
    leaves = jnp.take_along_axis(beliefs.leaves, places, axis=1)
    sizes = jnp.zeros(capacity).at[leaves[:, 0]].add(items.present)
    totals = jax.ops.segment_sum(shares[:, :1] * items.points, leaves[:, 0], capacity)
    confirmed = 1 - unconfirmed_walks(items, items.affinities, 1 - beliefs.confirmed, _REACH)
    return Votes(leaves, shares, confirmed, sizes, totals)


def first_weights(novelty: ArrayLike) -> Float[Array, " 5"]:
    return jnp.append(jnp.array(_USUAL_WEIGHTS), novelty)


def leaf_scores(
    items: ItemGraph, votes: Votes, own_leaf: Int[Array, " rows"], own_weight: Float[Array, " rows"]
) -> tuple[Float[Array, "4 rows leaves"], Float[Array, "rows leaves"]]:
    """For some `items`, each leaf's scores, and its size without the item.

    The scores are the neighbours' vote, that vote as far as it is confirmed, the nearness of the leaf's
    centre, and the leaf's relative size. An item that voted is taken out of `own_leaf`, in whose total it
    has `own_weight`.
    """
    rows, capacity = len(own_leaf), len(votes.sizes)
    cast = items.weights[..., None] * votes.shares[items.neighbours]
    vote = (
        jnp.zeros((rows, capacity))
        .at[jnp.arange(rows)[:, None, None], votes.leaves[items.neighbours]]
        .add(cast)
    )

    is_own = own_leaf[:, None] == jnp.arange(capacity)
    removed, length = is_own * own_weight[:, None], jnp.sum(items.points**2, axis=1, keepdims=True)
    products = matmul(items.points, votes.totals.T)
    squares = jnp.sum(votes.totals**2, axis=1) - 2 * removed * products + removed**2 * length
    cosines = (products - removed * length) * jax.lax.rsqrt(jnp.maximum(squares, 1e-4))
    # Logarithms give the prior heavy tails, as real features' mistakes have.
    vote = jnp.log1p(jnp.maximum(vote, 0) / _FAINT_VOTE)
    nearness = jnp.log(jnp.maximum(cosines, 0) + _FAINT_COSINE) * (length > 0)
    confirmed = jnp.sum(items.affinities * votes.confirmed[items.neighbours], axis=1, keepdims=True)
    sizes = votes.sizes - is_own
    relative_size = jnp.log(jnp.maximum(sizes, 1) / votes.usual_size)
    return jnp.stack([vote, confirmed * vote, nearness, relative_size]), sizes


def leaf_logits(
    scores: Float[Array, "4 rows leaves"], sizes: Float[Array, "rows leaves"], weights: Float[Array, " 5"]
) -> Float[Array, "rows leaves"]:
    """Relative to the class of concepts with no leaf, whose logit is the last weight."""
    logits = sum((weights[term] * scores[term] for term in range(4)), -weights[4])
    return jnp.where(sizes > 0, logits, -jnp.inf)


def shortlisted(
    items: ItemGraph,
    votes: Votes,
    placements: Placements,
    rows: Int[Array, " rows"],
    log_ratio: Float[Array, "rows leaves"],
    weights: Float[Array, " 5"],
) -> tuple[Beliefs, Float[Array, "rows shortlist 5"]]:
    """New beliefs about the items in `rows`, and the gradients of their listed logits over `weights`."""
    some = jax.tree.map(lambda values: values[rows], items)
    home = votes.leaves[rows, 0]
    scores, sizes = leaf_scores(some, votes, home, votes.shares[rows, 0])
    # For an item that is alone in its leaf, that leaf plays the part of the novel class.
    is_alone = (sizes == 0) & (votes.sizes > 0)
    # With no features its shortlist is arbitrary, so it stays there until the two leaves merge.
    logits = jnp.where(is_alone, CERTAIN * ~votes.totals.any(), leaf_logits(scores, sizes, weights))
    top = jnp.maximum(logits.max(axis=1, keepdims=True), 0)
    novel = jnp.exp(-top[:, 0]) * jnp.where(is_alone.any(axis=1), 1e-3, 1)
    prior = jnp.where(jnp.isfinite(logits), jnp.exp(jnp.maximum(logits - top, -12)), 0)
    placed, owners = placements.take(rows), placements.owners(votes.leaves[:, 0], len(votes.sizes))
    prior *= jnp.where(permitted(placed, owners), 1, _FORBIDDEN)
    novel *= jnp.where(placed.together > 0, _FORBIDDEN, 1)
    total = prior.sum(axis=1) + novel
    prior, novel = prior / total[:, None], novel / total

    # The list holds what the features favour, what the answers favour, and what the answers have ruled out.
    joint = prior * jnp.exp(jnp.clip(log_ratio, -CERTAIN, CERTAIN))
    membership = joint / (joint.sum(axis=1, keepdims=True) + novel[:, None] + TINY)
    is_refused = (log_ratio < -2) & (prior > 0)
    leaves = jax.lax.top_k(jnp.maximum(prior, jnp.sqrt(membership)) + 0.05 * is_refused, SHORTLIST)[1]
    unlisted = novel + joint.at[jnp.arange(len(rows))[:, None], leaves].set(0).sum(axis=1)

    def listed(values: Array) -> Array:
        return jnp.take_along_axis(values, leaves, axis=1)

    gradients = jnp.stack([*map(listed, scores), jnp.full(leaves.shape, -1.0)], axis=-1)
    gradients *= ~listed(is_alone)[..., None]
    return Beliefs(leaves, listed(prior), novel, unlisted, listed(log_ratio)), gradients


def refitted(
    weights: Float[Array, " 5"],
    beliefs: Beliefs,
    gradients: Float[Array, "rows shortlist 5"],
    novelty: ArrayLike,
) -> Float[Array, " 5"]:
    """One Fisher scoring step on the likelihood of the items' answers, under a normal prior."""

    def expected(probabilities: Array) -> Array:
        # Unlisted leaves are taken to score as the last one listed.
        rest = (
            (beliefs.unlisted - beliefs.novel) / beliefs.unlisted.clip(TINY) * (1 - probabilities.sum(axis=1))
        )
        return jnp.sum(probabilities[..., None] * gradients, axis=1) + rest[:, None] * gradients[:, -1]

    mean, spread = first_weights(novelty), jnp.array(_WEIGHT_SPREADS)
    scores = expected(beliefs.membership) - expected(beliefs.prior)
    information = matmul(scores.T, scores) + jnp.diag(spread**-2)
    return weights + matmul(jnp.linalg.inv(information), scores.sum(axis=0) - (weights - mean) / spread**2)
