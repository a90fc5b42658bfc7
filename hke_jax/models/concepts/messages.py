"""Each kind of answer as a factor in belief propagation.

A factor gets its items' `prior`, from the features, and their `cavity`: the prior times all other answers.
It returns its messages, which are log-likelihood ratios of each slot, and a note of what it had expected.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from hke_jax.models.concepts.observations import Checks, Labels, Triplets
from hke_jax.models.concepts.state import NOVEL, likeliest, pick
from hke_jax.screens.kinds.triplet import ALIKE, FIRST, PATTERNS, SECOND, TIED, answer_table
from hke_jax.screens.marking import MOST_EXAMPLES

ByLeaf = Float[Array, "answers positions slots"]
# In each sampled tree, the depth of the lowest concept that holds two leaves.
Depths = Int[Array, "samples slots slots"]
SAME_LEAF = 127

# A check is this much likelier to be about an example's leaf than about that of another item that is kept.
_DEFINING = 30.0
# The share of slips that go to any label in use, and not to one that the features make plausible.
_WILD = 0.2
# However sure the features are, they are wrong about this often.
_FEATURES_ERR = 0.05


class CheckNote(NamedTuple):
    """The check's likeliest leaf, and the probability that each item is of its concept: by each belief."""

    leaf: Int[Array, " checks"]
    by_prior: Float[Array, "checks positions"]
    by_cavity: Float[Array, "checks positions"]


def member_odds(checks: Checks, lapse: Float[Array, " checks"]) -> Float[Array, "checks positions"]:
    """The likelihood of each judgement if the item is of the check's concept, over that if it is not."""
    odds = 2 / lapse[:, None] - 1
    return jnp.where(checks.items < 0, 1, jnp.where(checks.marked, 1 / odds, odds))


def from_checks(
    checks: Checks, lapse: Float[Array, " checks"], prior: ByLeaf, cavity: ByLeaf
) -> tuple[ByLeaf, CheckNote]:
    """A check's concept is unknown, and is summed out. An example that is not marked all but gives it."""
    slots = cavity.shape[-1]
    is_leaf = np.arange(slots) < slots - 1
    odds = (member_odds(checks, lapse) * jnp.where(checks.is_example & ~checks.marked, _DEFINING, 1))[
        ..., None
    ]
    votes = jnp.log1p(cavity * is_leaf * (odds - 1))
    total = votes.sum(axis=1)
    concept = jax.nn.softmax(total[:, None] - votes)
    note = CheckNote(
        likeliest(total), *(jnp.sum(each * concept * is_leaf, axis=2) for each in (prior, cavity))
    )
    # To mark all the examples, with nothing else shown, says only that they are not of one concept.
    others = jnp.where(checks.is_example[:, :MOST_EXAMPLES, None], cavity[:, :MOST_EXAMPLES] * is_leaf, 1)
    apart = (lapse[:, None, None] - 1) * others[:, FIRST] * others[:, SECOND]
    apart = jnp.pad(apart, [(0, 0), (0, cavity.shape[1] - MOST_EXAMPLES), (0, 0)])
    sent = jnp.log1p(jnp.where(checks.is_refusal[:, None, None], apart, concept * (odds - 1)))
    return sent - sent[..., NOVEL:], note


class TripletNote(NamedTuple):
    """The items' likeliest leaves by the cavities, and their probabilities."""

    homes: Int[Array, "triplets 3"]
    certainty: Float[Array, "triplets 3"]


def pattern_likelihoods(
    triplets: Triplets, lapse: ArrayLike, by_appearance: ArrayLike
) -> Float[Array, "triplets 5"]:
    """The probability of each answer under each pattern; 1 on padding."""
    table = answer_table(triplets.kind, lapse, triplets.apparent_odd, by_appearance)
    return jnp.where(triplets.items[:, :1] < 0, 1, pick(table, triplets.answer[:, None]))


def pattern_of(bc: Int[Array, "..."], ac: Int[Array, "..."], ab: Int[Array, "..."]) -> Int[Array, "..."]:
    """From the depths of three pairs: the position outside the deepest, or else `TIED` or `ALIKE`."""
    level = jnp.where(ab == SAME_LEAF, ALIKE, TIED)
    return jnp.where(bc > ab, 0, jnp.where(ac > ab, 1, jnp.where(ab > ac, 2, level)))


def pattern_shares(depths: Int[Array, "samples ... 3"]) -> Float[Array, "... 5"]:
    """The share of the sampled trees that show each pattern."""
    return jnp.mean(
        pattern_of(*jnp.unstack(depths, axis=-1))[..., None] == jnp.arange(PATTERNS), axis=0, dtype=float
    )


def from_triplets(
    depths: Depths, likelihoods: Float[Array, "triplets 5"], cavity: ByLeaf
) -> tuple[ByLeaf, TripletNote]:
    """Each item tries every leaf, with the other two in their likeliest. If they are not, it is a guess."""
    homes = likeliest(cavity)
    certainty, first, second = pick(cavity, homes), homes[:, FIRST], homes[:, SECOND]
    # The patterns in the order of the item, then the first of the others, then the second.
    turned = likelihoods[:, np.c_[np.arange(3), FIRST, SECOND, [[TIED, ALIKE]] * 3], None]

    def add(total: ByLeaf, depth: Int[Array, "slots slots"]) -> tuple[ByLeaf, None]:
        pattern = pattern_of(depth[first, second][..., None], depth[second], depth[first])
        return total + sum((pattern == each) * turned[:, :, each] for each in range(PATTERNS)), None

    fit = jax.lax.scan(add, jnp.zeros_like(cavity), depths)[0] / len(depths)
    # A concept with no leaf is apart from the other two's, and as likely as not near the item's leaves.
    guess, slots = turned[:, :, :ALIKE].mean(axis=2), np.arange(fit.shape[2])
    near = (cavity * (first[..., None] != slots) * (second[..., None] != slots) + 1e-6)[..., :NOVEL]
    beside = jnp.average(fit[..., :NOVEL], axis=2, weights=near, keepdims=True)
    fit = fit.at[..., NOVEL:].set(
        jnp.where((first == second)[..., None], turned[:, :, 0], (beside + guess) / 2)
    )
    sure = (certainty[:, FIRST] * certainty[:, SECOND])[..., None]
    fit = jnp.log(sure * fit + (1 - sure) * guess)
    return fit - fit[..., NOVEL:], TripletNote(homes, certainty)


class LabelNote(NamedTuple):
    """By the prior and by the cavity: the probability that the label is right, and that a slip gives it."""

    right: Float[Array, "labels 2"]
    by_slip: Float[Array, "labels 2"]


def from_labels(
    labels: Labels,
    allowed: Bool[Array, "names slots"],
    is_in_use: Bool[Array, " names"],
    lapse: Float[Array, " labels"],
    overlook: Float[Array, ""],
    prior: ByLeaf,
    cavity: ByLeaf,
) -> tuple[ByLeaf, LabelNote]:
    """A label is right, or an offer that was overlooked, or a slip. Slips go mostly to plausible labels."""
    fits, lapse = allowed[labels.name][:, None], lapse[:, None, None]
    wild = _WILD / prior.shape[2] * is_in_use[labels.name, None, None]
    plausible = jnp.sum(prior * fits, axis=2, keepdims=True) + wild + 1e-12
    by_slip = jnp.minimum(plausible / (1 + _FEATURES_ERR - prior), 1)
    unread = overlook * labels.stood[:, None, None]
    likelihood = jnp.where(fits, 1 - lapse + lapse * plausible, unread + lapse * by_slip)
    both = jnp.concatenate([prior, cavity], axis=1)
    note = LabelNote(
        jnp.sum(both * fits, axis=2), jnp.sum(both * jnp.where(fits, plausible, by_slip), axis=2)
    )
    return jnp.log(likelihood / (unread + lapse * plausible)), note
