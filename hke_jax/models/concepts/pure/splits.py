"""The odds that a leaf holds two concepts.

This is spectral bisection. Power iteration on the neighbour graph gives each item of a leaf a coordinate, its
`lean`, which the answers' messages shift. The leaf is cut where the ratio cut is least, and the odds against
the split are those of merging the two halves.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from hke_jax.core.geometry import matmul, normalize
from hke_jax.models.concepts.pure.beliefs import TINY, Beliefs, pick
from hke_jax.models.concepts.pure.checks import Checks
from hke_jax.models.concepts.pure.merges import sameness_logit
from hke_jax.models.concepts.pure.prior import ItemGraph, Votes, unconfirmed_walks
from hke_jax.screens.kinds.triplet import ALIKE, FIRST, PATTERNS, SECOND, TIED

# The log odds that a typical item of one half is of that half's concept, if the halves are two.
_SIDE_ODDS = 2.5
# The probability that two halves tie with a third leaf, rather than pair up against it.
_HALVES_TIE = 0.3
# Corrects for selection: the halves were chosen to differ, so the features understate their log odds of
# being one concept by this much.
_CHOSEN_ODDS = 0.5
_ROUNDS, _WALKS = 4, 4
# The places along a leaf at which a cut is tried.
_LEVELS = 8
# Counted as crossing any cut, so that a loosely linked stray does not pass for a concept.
_STRAY_FLOW = 0.3

ByItem = Float[Array, " items"]
ByPosition = Float[Array, "triplets 3"]


class Splits(NamedTuple):
    """Each leaf's likeliest split.

    Attributes:
        origin: each item's leaf, ignoring the answers that count against a leaf.
        lean: how far each item lies towards the second half; about 1 for a typical one.
        second: each item's probability of being in the second half.
        prior: the log odds that the halves are one concept, by the features.
        log_ratio: the answers' log-likelihood ratio of that.
        stake: the number of items in the smaller half.
    """

    origin: Int[Array, " items"]
    lean: ByItem
    second: ByItem
    prior: Float[Array, " leaves"]
    log_ratio: Float[Array, " leaves"]
    stake: Float[Array, " leaves"]


class TripletLifts(NamedTuple):
    """Answered triplets. `lifts` are an answer's likelihood under each pattern, over its probability now."""

    items: Int[Array, "triplets 3"]
    homes: Int[Array, "triplets 3"]
    certainty: ByPosition
    lifts: Float[Array, "triplets 5"]


def repeated_leaf(homes: Int[Array, "triplets 3"]) -> Int[Array, " triplets"]:
    """The leaf that a triplet shows more than once, if there is one."""
    return jnp.where(homes[:, 1] == homes[:, 2], homes[:, 1], homes[:, 0])


def change_by_split(
    homes: Int[Array, "triplets 3"], certainty: ByPosition, second: ByPosition
) -> Float[Array, "triplets 5"]:
    """How the patterns' probabilities change if the `repeated_leaf` is split."""
    a, b, unit = second[:, FIRST], second[:, SECOND], jnp.eye(PATTERNS)
    paired = homes[:, FIRST] == homes[:, SECOND]
    alone = second * (1 - a) * (1 - b) + (1 - second) * a * b
    parted = _HALVES_TIE * (a + b - 2 * a * b) * paired
    of_three, of_two = matmul(alone, unit[:3] - unit[ALIKE]), matmul(parted, unit[TIED] - unit[:3])
    return certainty.prod(axis=1, keepdims=True) * jnp.where(
        paired.all(axis=1, keepdims=True), of_three, of_two
    )


def _with_prior(lean: Float[Array, "..."], weights: Float[Array, "2 ..."]) -> Float[Array, "2 ..."]:
    return jax.nn.sigmoid(_SIDE_ODDS * jnp.stack([-lean, lean])) * jnp.exp(weights.clip(-15, 15))


def by_checks(
    lean: ByItem,
    member: ByItem,
    shown: Int[Array, "checks positions"],
    defining: Int[Array, " checks"],
    heard: Float[Array, "checks positions"],
    told: Float[Array, "2 checks positions"],
) -> tuple[Float[Array, "2 checks positions"], Float[Array, "2 items"], Float[Array, " checks"]]:
    """One round of belief propagation between the items' halves and the half that each check is about.

    `heard` is each check's message to an item about the whole leaf, which applies only if both are of one
    half. `told` are the last round's messages to the items about the halves.

    Returns:
        The new messages; the items' weights in each half, which sum to 1 with no checks; and the checks'
        terms of the Bethe free energy, without which a check's doubt would count once for each of its items.
    """

    def summed(told: Array) -> Float[Array, "2 items"]:
        return jnp.zeros((2, len(lean))).at[:, shown].add(told)

    missed, inside = jnp.expm1(-heard), member[shown]
    sides = inside * _with_prior(lean[shown], summed(told)[:, shown] - told)
    sent = jnp.log1p(missed * sides[::-1] / (1 - inside + sides.sum(axis=0) + TINY))
    whole = sent.sum(axis=2, keepdims=True)
    about = jax.nn.softmax(whole - sent, axis=0)
    told = jnp.log1p(missed * about[::-1])
    # That a check is about the half of its `defining` example is no evidence.
    of_checks = jax.nn.logsumexp(whole[..., 0], axis=0) - pick(jax.nn.logsumexp(sent, axis=0), defining)
    of_checks -= jnp.log(jnp.sum(about * jnp.exp(sent), axis=0)).sum(axis=1)
    return told, _with_prior(lean, summed(told)), of_checks


def _by_triplets(triplets: TripletLifts, second: ByPosition) -> tuple[ByPosition, Float[Array, " triplets"]]:
    """Each triplet's messages for the second half, and its log-likelihood ratio of the split."""

    def log_lift(second: ByPosition) -> Float[Array, " triplets"]:
        change = change_by_split(triplets.homes, triplets.certainty, second)
        return jnp.log(jnp.maximum(1 + jnp.sum(change * triplets.lifts, axis=1), 0.05))

    each_fixed = jnp.where(jnp.eye(3, dtype=bool)[:, None, None], jnp.arange(2.0)[:, None, None], second)
    if_first, if_second = jax.vmap(jax.vmap(log_lift))(each_fixed).transpose(1, 2, 0)
    return if_second - if_first, log_lift(second)


def _weakest_level(
    items: ItemGraph,
    links: Float[Array, "items neighbours"],
    origin: Int[Array, " items"],
    lean: ByItem,
    capacity: int,
) -> ByItem:
    """The `lean` at which to cut each item's leaf, so that the fewest links cross, per pair parted."""
    low = jax.ops.segment_min(jnp.where(items.present, lean, jnp.inf), origin, capacity)[origin].clip(max=0)
    high = jax.ops.segment_max(jnp.where(items.present, lean, -jnp.inf), origin, capacity)[origin].clip(0)
    step = (high - low) / _LEVELS + 1e-6
    level = ((lean - low) / step).astype(int).clip(0, _LEVELS - 1)
    upward = links * jnp.sign(level[items.neighbours] - level[:, None])
    net = upward.sum(axis=1) - jnp.zeros_like(lean).at[items.neighbours].add(upward)
    flow, below = (
        jnp.zeros((capacity, _LEVELS)).at[origin, level].add(each * items.present).cumsum(axis=1)
        for each in (net / 2, 1.0)
    )
    pairs = below * (below[:, -1:] - below)
    best = jnp.where(pairs > 0, (flow + _STRAY_FLOW) / pairs.clip(1), jnp.inf).argmin(axis=1)
    return low + step * (best[origin] + 1)


def splits_of(
    items: ItemGraph,
    votes: Votes,
    beliefs: Beliefs,
    lean: ByItem,
    is_refuted: Bool[Array, " leaves"],
    checks: Checks,
    check_messages: Float[Array, "checks positions shortlist"],
    triplets: TripletLifts,
    lone_odds: ArrayLike,
) -> Splits:
    """Refines each leaf's cut, and weighs it.

    The search starts from the last `lean`; or, where that cut `is_refuted`, from the items farthest from any
    answer. The largest term of one item or triplet is capped at `lone_odds`, in case it is a lapse.
    """
    capacity, membership, weight = len(votes.sizes), beliefs.membership, items.present * 1.0
    place = jnp.argmax(membership * jnp.exp(-beliefs.log_ratio.clip(-20, 0)), axis=1)
    origin, member = pick(beliefs.leaves, place), pick(membership, place)
    links = items.affinities * (origin[items.neighbours] == origin[:, None])
    stands, shown = checks.is_example & ~checks.marked, origin[checks.items]
    defining = stands.argmax(axis=1)
    topic = pick(shown, defining)
    heard = pick(check_messages, place[checks.items]) * (shown == topic[:, None])
    at_home = origin[triplets.items] == triplets.homes

    def total(values: ByItem) -> Float[Array, " leaves"]:
        return jax.ops.segment_sum(values * weight, origin, capacity)

    def mean(values: ByItem, among: Array) -> ByItem:
        return (total(values * among) / (total(among) + 1e-6))[origin]

    def walk(_: int, lean: ByItem) -> ByItem:
        lean += jnp.sum(links * (lean[items.neighbours] - lean[:, None]), axis=1) / 1.5
        lean -= mean(lean, weight)
        return weight * lean * jax.lax.rsqrt(mean(lean**2, weight) + 1e-12)

    def refine(_: int, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        lean, second, said, told = carry[:4]
        lean = jax.lax.fori_loop(0, _WALKS, walk, lean + 2 * (second - jax.nn.sigmoid(_SIDE_ODDS * lean)))
        lean -= _weakest_level(items, links, origin, lean, capacity)
        typical = jnp.where(lean > 0, mean(lean, lean > 0), -mean(lean, lean <= 0))
        lean = (lean / (typical + 1e-6)).clip(-1.5, 1.5)
        told, (in_first, in_second), of_checks = by_checks(lean, member, checks.items, defining, heard, told)
        odds, of_items = jnp.log(in_second / in_first), 1 + member * (in_first + in_second - 1)
        cavities = odds.at[triplets.items].add(said)[triplets.items] - said
        said, of_triplets = _by_triplets(triplets, jax.nn.sigmoid(at_home * cavities))
        said *= at_home
        second = jax.nn.sigmoid(odds.at[triplets.items].add(said))
        return lean, second, said, told, jnp.log(of_items.clip(1e-3)), of_checks, of_triplets

    far = (
        unconfirmed_walks(items, links, jnp.exp(-pick(beliefs.log_ratio, place).clip(0)), _ROUNDS * _WALKS)
        + 1e-12
    )
    # Padding may be alone in a leaf, whose means are then zero.
    lean = jnp.where(is_refuted[origin] & items.present, far / mean(far, weight) - 1, lean)
    silent = at_home, jnp.stack([heard, heard]), lean, topic, at_home[:, 0]
    start = lean, jax.nn.sigmoid(_SIDE_ODDS * lean), *(jnp.zeros(like.shape) for like in silent)
    lean, second, *_, of_items, of_checks, of_triplets = jax.lax.fori_loop(0, _ROUNDS, refine, start)
    leaf = repeated_leaf(triplets.homes)
    strongest = jnp.zeros(capacity).at[origin].max(of_items * weight).at[leaf].max(of_triplets)
    for_split = total(of_items).at[leaf].add(of_triplets).at[topic].add(of_checks)
    log_ratio = jnp.maximum(strongest - lone_odds, 0) - for_split

    half = 2 * origin + (second > 0.5)
    sizes = jax.ops.segment_sum(weight, half, 2 * capacity).reshape(capacity, 2)
    centres = normalize(jax.ops.segment_sum(items.points, half, 2 * capacity)).reshape(capacity, 2, -1)
    flow = total(jnp.sum(links * (half[items.neighbours] != half[:, None]), axis=1)) / 2
    prior = sameness_logit(flow, sizes.prod(axis=1), centres.prod(axis=1).sum(axis=1), votes.usual_size)
    stake = sizes.min(axis=1)
    return Splits(origin, lean, second, jnp.where(stake > 0, prior + _CHOSEN_ODDS, 50), log_ratio, stake)
