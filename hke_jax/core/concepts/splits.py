"""The odds that a leaf holds two concepts.

Each leaf is halved where its items are least linked, by power iteration on the neighbours' graph, and the
answers pull the halves their way. The halves are then weighed as a merge is, in reverse.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from hke_jax.core.concepts.beliefs import Beliefs, pick
from hke_jax.core.concepts.checks import Checks
from hke_jax.core.concepts.merges import sameness_logit
from hke_jax.core.concepts.prior import Items, Votes
from hke_jax.core.concepts.triplets import ALIKE, FIRST, PATTERNS, SECOND, TIED
from hke_jax.core.geometry import normalize

# The log odds that a typical item of one half is of that half's concept, if the halves are two.
_SIDE_ODDS = 2.5
# The probability that two halves tie with a third leaf, rather than pair up against it.
_HALVES_TIE = 0.3


class Splits(NamedTuple):
    """Each leaf's likeliest split.

    Attributes:
        origin: each item's leaf, were it not for the answers that refused it.
        lean: how far each item lies towards the second half; about 1 for a typical one.
        second: each item's probability of being in the second half.
        prior: the log odds that the halves are one concept, by the features.
        evidence: the answers' log-likelihood ratio of that.
        strongest: the largest part against it that rests on one item or one triplet.
        stake: the number of items in the smaller half.
    """

    origin: Int[Array, " items"]
    lean: Float[Array, " items"]
    second: Float[Array, " items"]
    prior: Float[Array, " leaves"]
    evidence: Float[Array, " leaves"]
    strongest: Float[Array, " leaves"]
    stake: Float[Array, " leaves"]


def change_by_split(
    homes: Int[Array, "triplets 3"], certainty: Float[Array, "triplets 3"], second: Float[Array, "triplets 3"]
) -> tuple[Int[Array, " triplets"], Float[Array, "triplets 5"]]:
    """The leaf that a triplet shows more than once, and how the patterns change if it is split."""
    a, b, unit = second[:, FIRST], second[:, SECOND], jnp.eye(PATTERNS)
    paired = homes[:, FIRST] == homes[:, SECOND]
    alone = second * (1 - a) * (1 - b) + (1 - second) * a * b
    parted = _HALVES_TIE * (a + b - 2 * a * b) * paired
    of_three = alone @ (unit[:3] - unit[ALIKE])
    of_two = parted @ (unit[TIED] - unit[:3])
    change = jnp.where(paired.all(axis=1, keepdims=True), of_three, of_two)
    return jnp.where(paired[:, 0], homes[:, 1], homes[:, 0]), certainty.prod(axis=1, keepdims=True) * change


def splits_of(
    items: Items,
    votes: Votes,
    beliefs: Beliefs,
    lean: Float[Array, " items"],
    checks: Checks,
    check_messages: Float[Array, "checks positions shortlist"],
    triplets: tuple[Int[Array, "triplets 3"], Int[Array, "triplets 3"], Float[Array, "triplets 3"], Float[Array, "triplets 5"]],
) -> Splits:
    capacity, posterior = len(votes.sizes), beliefs.posterior
    unrefused = posterior * jnp.exp(-beliefs.evidence.clip(-20, 0))
    place = unrefused.argmax(axis=1)
    origin, member = pick(beliefs.leaves, place), pick(posterior, place)
    weight = items.present * 1.0
    links = items.affinities * (origin[items.neighbours] == origin[:, None])
    heard = pick(check_messages, place[checks.items])
    of_leaf = origin[checks.items]
    concept = pick(of_leaf, jnp.argmax(checks.is_example & ~checks.marked, axis=1))
    heard *= of_leaf == concept[:, None]
    defines = checks.is_example & ~checks.marked & (of_leaf == concept[:, None])

    def total(values: Array) -> Array:
        return jax.ops.segment_sum(values * weight, origin, capacity)

    def mean(values: Array, among: Array) -> Array:
        return (total(values * among) / (total(among) + 1e-6))[origin]

    def walk(_: int, lean: Array) -> Array:
        lean += jnp.sum(links * (lean[items.neighbours] - lean[:, None]), axis=1) / 1.5
        lean -= mean(lean, weight)
        return lean * jax.lax.rsqrt(mean(lean**2, weight) + 1e-12)

    shown, homes, certainty, lifts = triplets
    inside = origin[shown] == homes

    def lift_by_split(second: Array) -> Array:
        return jnp.maximum(1 + jnp.sum(change_by_split(homes, certainty, second)[1] * lifts, axis=1), 0.05)

    def refine(_: int, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        lean, second, _, said, _ = carry
        lean = jax.lax.fori_loop(0, 4, walk, lean + 2 * (second - jax.nn.sigmoid(_SIDE_ODDS * lean)))
        low, high = mean(lean, 1.0 * (lean <= 0)), mean(lean, 1.0 * (lean > 0))
        lean = ((2 * lean - low - high) / (high - low + 1e-6)).clip(-1.5, 1.5)
        before = jax.nn.sigmoid(_SIDE_ODDS * lean)
        # A check is about the half that its other examples are in. An item in the other half would not hear it.
        sides = defines * _SIDE_ODDS * lean[checks.items]
        about = jax.nn.sigmoid(sides.sum(axis=1, keepdims=True) - sides)
        unheard = [jnp.log1p(missed * jnp.expm1(-heard)) for missed in (about, 1 - about)]
        if_first, if_second = (
            share * jnp.exp(jnp.zeros_like(lean).at[checks.items].add(each).clip(-15, 15))
            for share, each in zip((1 - before, before), unheard, strict=True)
        )
        ratio = 1 - member + member * (if_first + if_second)
        odds = jnp.log(if_second / if_first)
        cavities = jax.nn.sigmoid(inside * (odds.at[shown].add(said)[shown] - said))
        sides = jnp.where(jnp.eye(3, dtype=bool)[:, None, None], jnp.arange(2.0)[:, None, None], cavities)
        if_first, if_second = jnp.log(jax.vmap(jax.vmap(lift_by_split))(sides)).T.swapaxes(0, 1)
        said = inside * (if_second - if_first)
        return lean, jax.nn.sigmoid(odds.at[shown].add(said)), jnp.log(ratio.clip(1e-3)), said, jnp.log(lift_by_split(cavities))

    start = lean, jax.nn.sigmoid(_SIDE_ODDS * lean), lean, jnp.zeros(shown.shape), jnp.zeros(len(shown))
    lean, second, of_items, _, of_triplets = jax.lax.fori_loop(0, 4, refine, start)
    leaf, _ = change_by_split(homes, certainty, certainty)
    half = 2 * origin + (second > 0.5)
    sizes = jax.ops.segment_sum(weight, half, 2 * capacity).reshape(capacity, 2)
    centres = normalize(jax.ops.segment_sum(items.points, half, 2 * capacity)).reshape(capacity, 2, -1)
    flow = total(jnp.sum(links * (half[items.neighbours] != half[:, None]), axis=1)) / 2
    usual = votes.sizes.sum() / jnp.count_nonzero(votes.sizes)
    prior = sameness_logit(flow, sizes.prod(axis=1), jnp.sum(centres[:, 0] * centres[:, 1], axis=1), usual)
    return Splits(
        origin,
        lean,
        second,
        jnp.where(sizes.min(axis=1) > 0, prior, 50),
        -total(of_items).at[leaf].add(of_triplets),
        jnp.zeros(capacity).at[origin].max(of_items * weight).at[leaf].max(of_triplets),
        sizes.min(axis=1),
    )
