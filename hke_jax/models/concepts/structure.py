"""The odds of changes to the leaves: merges, splits, and new leaves for items that fit none."""

import functools
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from hke_jax.models.concepts.messages import SAME_LEAF, CheckNote, Depths, TripletNote, member_odds
from hke_jax.models.concepts.names import Ancestry, strays
from hke_jax.models.concepts.observations import Observations
from hke_jax.models.concepts.state import NEVER, NOVEL, Leaves, Params, State, likeliest, pick, usual_size
from hke_jax.screens.kinds.triplet import ALIKE, FIRST, FREE, PATTERNS, SECOND, TIED

PARTNERS = 8
# The prior log odds that two groups are one concept are twice the log density of the links between them, plus
# an offset. It is fitted on a grid, under a normal prior: its means for two leaves and for a leaf's halves,
# and its standard deviation.
_OFFSETS, _USUAL_OFFSETS, _OFFSET_SPREAD = np.linspace(-4, 8, 25, dtype=np.float32), (1.5, -0.5), 1.5
# A leaf with no name is likelier to be part of one that has, by these log odds.
_TO_NAMED = 2.0
# Even groups with no link between them may be one concept.
_FEWEST_LINKS = 0.03
# The most that the features' log odds may say for a merge, and against a split.
_MOST_FOR_MERGE, _MOST_FOR_WHOLE = 1.0, 3.0
# The log odds that a typical item is of its own half's concept, if the halves are two.
_TYPICAL_LEAN = 2.5
# The prior odds that a leaf and its only sibling are one concept, however they look.
_SIBLING_ODDS = 0.1
# The probability that two halves tie with a third leaf, and do not pair up against it.
_HALVES_TIE = 0.3


def halved(key: PRNGKeyArray, state: State) -> State:
    """Cuts each leaf across its principal axis, by power iteration from the last cut."""
    items, origin = state.items, state.beliefs.origin

    def total(values: Array) -> Array:
        return jax.ops.segment_sum(values, jnp.where(items.present, origin, -1), state.slots)

    def mean(values: Float[Array, " items"]) -> Float[Array, " items"]:
        return (total(values) / total(jnp.ones_like(values)).clip(1))[origin]

    def iterate(_: int, lean: Float[Array, " items"]) -> Float[Array, " items"]:
        side = jnp.tanh(lean) - mean(jnp.tanh(lean))
        lean = jnp.sum(items.smoothed * total(side[:, None] * items.smoothed)[origin], axis=1)
        lean -= mean(lean)
        return _TYPICAL_LEAN * lean / (mean(jnp.abs(lean)) + 1e-6)

    start = state.beliefs.lean + 0.1 * jax.random.normal(key, origin.shape)
    return state._replace(beliefs=state.beliefs._replace(lean=jax.lax.fori_loop(0, 2, iterate, start)))


def change_by_merge(note: TripletNote, patterns: Float[Array, "triplets 5"]) -> Float[Array, "triplets 3 5"]:
    """For each position, how the patterns' probabilities change if the other two items' leaves are one."""
    homes, first, second = note.homes, note.homes[:, FIRST], note.homes[:, SECOND]
    joins = (homes == first) | (homes == second)
    merged = jnp.eye(PATTERNS)[jnp.where(joins, ALIKE, jnp.arange(3))]
    # A triplet that shows a leaf twice has the same pair at two positions.
    counts = (first != second) & ~(joins & (jnp.arange(3) > jnp.where(homes == first, FIRST, SECOND)))
    return (counts * note.certainty.prod(axis=1, keepdims=True))[..., None] * (merged - patterns[:, None])


def change_by_split(
    state: State, shown: Int[Array, "triplets 3"], note: TripletNote
) -> tuple[Int[Array, " triplets"], Float[Array, "triplets 5"]]:
    """The leaf that a triplet shows more than once, and how the patterns change if that leaf is split."""
    homes, unit = note.homes, np.eye(PATTERNS, dtype=np.float32)
    second = jax.nn.sigmoid(state.beliefs.lean[shown] * (state.beliefs.origin[shown] == homes))
    a, b, paired = second[:, FIRST], second[:, SECOND], homes[:, FIRST] == homes[:, SECOND]
    alone, parted = (
        second * (1 - a) * (1 - b) + (1 - second) * a * b,
        _HALVES_TIE * (a + b - 2 * a * b) * paired,
    )
    of_three, of_two = (
        alone[..., None] * (unit[:3] - unit[ALIKE]),
        parted[..., None] * (unit[TIED] - unit[:3]),
    )
    change = jnp.where(paired.all(axis=1)[:, None, None], of_three, of_two).sum(axis=1)
    return jnp.where(paired[:, 0], homes[:, 1], homes[:, 0]), note.certainty.prod(
        axis=1, keepdims=True
    ) * change


class Heard(NamedTuple):
    """What belief propagation has found.

    Attributes:
        posterior: of the revised items.
        of_judgements: the summed messages to them from checks and labels.
        checks, triplets: those factors' notes.
        patterns: the probabilities of a triplet's patterns, with its items in their homes.
        lifts: its answer's likelihood under each pattern, over its probability as things stand.
        lapse: that of each check's person.
    """

    posterior: Float[Array, "revised slots"]
    of_judgements: Float[Array, "revised slots"]
    checks: CheckNote
    triplets: TripletNote
    patterns: Float[Array, "triplets 5"]
    lifts: Float[Array, "triplets 5"]
    lapse: Float[Array, " checks"]


def _for_merges(
    state: State, said: Observations, heard: Heard, counts: Bool[Array, " revised"], most: ArrayLike
) -> Float[Array, "slots slots"]:
    """The answers' log-likelihood ratio that two leaves are one concept."""
    home, posterior, of_each = state.beliefs.home[said.revised], heard.posterior, heard.of_judgements
    at_home, of_home = pick(posterior, home)[:, None], pick(of_each, home)[:, None]
    # In a merged leaf, an item has the better of the two leaves' support, and the worse of their refusals.
    merged = jnp.maximum(of_each, of_home).clip(0) + jnp.minimum(of_each, of_home).clip(max=0)
    gained = at_home * jnp.expm1((merged - of_home).clip(max=20)) + posterior * jnp.expm1(
        (merged - of_each).clip(max=20)
    )
    # A label's likelihood allows for slips already, and the only item of a leaf must count in full.
    is_whole = (said.is_labelled(len(state.is_placed)) | (state.sizes[home] == 1))[:, None]
    terms = jnp.log1p(gained.clip(-0.999)).clip(max=jnp.where(is_whole, jnp.inf, most))
    ratios = jax.ops.segment_sum(terms * counts[:, None], home, state.slots)

    homes, first, second = (
        heard.triplets.homes,
        heard.triplets.homes[:, FIRST],
        heard.triplets.homes[:, SECOND],
    )
    lifts = 1 + jnp.sum(change_by_merge(heard.triplets, heard.patterns) * heard.lifts[:, None], axis=2)
    # Three different leaves never favour a merge, since two may just be siblings. Nor does a forced answer
    # about them count against one, since all three may be one concept.
    of_three = jnp.where(said.triplets.kind[:, None] == FREE, lifts.clip(max=1), 1)
    lifts = jnp.where((homes == first) | (homes == second), lifts, of_three)
    ratios = ratios.at[first, second].add(jnp.log(lifts.clip(0.02)).clip(max=most) * said.triplets.weight)
    return ratios + ratios.T


def _for_splits(state: State, said: Observations, heard: Heard, most: ArrayLike) -> Float[Array, " slots"]:
    """The answers' log-likelihood ratio that a leaf's halves are two concepts."""
    checks, leaf, member = said.checks, heard.checks.leaf, heard.checks.by_cavity
    lean = state.beliefs.lean[checks.items] * (state.beliefs.origin[checks.items] == leaf[:, None])
    sides, odds = jax.nn.sigmoid(jnp.stack([-lean, lean]).clip(-3, 3)), member_odds(checks, heard.lapse)
    lift = member * (state.beliefs.origin[checks.items] == leaf[:, None]) * (odds - 1)
    terms = checks.weight * (jnp.log1p(lift * sides) - jnp.log1p(lift))
    # A check is about one half. That it is the half of its first example is no evidence.
    of_checks = jax.nn.logsumexp(terms.sum(axis=2), axis=0) - jax.nn.logsumexp(terms[:, :, 0], axis=0)
    repeated, change = change_by_split(state, said.triplets.items, heard.triplets)
    of_triplets = (
        jnp.log1p(jnp.sum(change * heard.lifts, axis=1).clip(-0.95)).clip(max=most)
        * said.triplets.weight[:, 0]
    )
    return jnp.zeros(state.slots).at[leaf].add(of_checks * ~checks.is_refusal).at[repeated].add(of_triplets)


def _sibling_shares(depths: Depths, alive: Bool[Array, " slots"]) -> Float[Array, "slots slots"]:
    """The probability that a leaf's sibling, drawn at random, is the other leaf."""
    depths = jnp.where(alive & (depths < SAME_LEAF), depths, -1)
    is_nearest = depths == depths.max(axis=2, keepdims=True)
    # On a CPU, a reduction over the first axis is several times slower.
    each_tree = (each / each.sum(axis=1, keepdims=True) for each in is_nearest)
    shares = functools.reduce(jnp.add, each_tree) / len(depths)
    return jnp.minimum(shares, shares.T)


def _halves(state: State) -> Int[Array, " items"]:
    return 2 * state.beliefs.origin + (state.beliefs.lean > 0)


def _feature_odds(state: State) -> tuple[Array, Array]:
    """The prior log odds of one concept, less the offset: of each two leaves, and each leaf's halves."""
    items, home, sizes, half = state.items, state.beliefs.home, state.sizes, _halves(state)

    def log_odds(links: Array, pairs: Array) -> Array:
        return 2 * jnp.log((links + _FEWEST_LINKS) / (pairs / usual_size(sizes) + 1))

    links = jnp.zeros((state.slots,) * 2).at[home[:, None], home[items.neighbours]].add(items.links)
    across = jnp.sum(items.links * (half[items.neighbours] == half[:, None] ^ 1), axis=1)
    counts, across = (_by_half(each, half, state.slots) for each in (1.0 * items.present, across))
    is_possible = (sizes[:, None] * sizes > 0) & ~jnp.eye(state.slots, dtype=bool)
    return (
        jnp.where(is_possible, log_odds(links + links.T, sizes[:, None] * sizes), NEVER),
        jnp.where(
            (counts.min(axis=1) > 1) & (sizes > 0), log_odds(across.sum(axis=1), counts.prod(axis=1)), -NEVER
        ),
    )


def _by_half(values: Array, half: Int[Array, " items"], slots: int) -> Float[Array, "slots 2"]:
    return jax.ops.segment_sum(values, half, 2 * slots).reshape(-1, 2)


def _offset(odds: Float[Array, " pairs"], ratios: Float[Array, " pairs"], usual: float) -> Float[Array, ""]:
    """How coarse this person's concepts are: the posterior mean, by what answers say of pairs of groups."""
    logits = odds[:, None] + _OFFSETS
    fit = jnp.sum(jax.nn.softplus(logits + ratios[:, None]) - jax.nn.softplus(logits), axis=0)
    return jnp.sum(jax.nn.softmax(fit - ((_OFFSETS - usual) / _OFFSET_SPREAD) ** 2 / 2) * _OFFSETS)


def _founders(state: State, said: Observations, heard: Heard, needs_leaf: Bool[Array, " revised"]) -> Array:
    """For each leaf, of the items that answers have ruled out of it, the likeliest to be of no other."""
    origin = state.beliefs.origin[said.revised]
    novel = heard.posterior[:, NOVEL] * state.beliefs.is_judged[said.revised] + needs_leaf
    is_best = (novel > 0.5) & (novel == jnp.zeros(state.slots).at[origin].max(novel)[origin])
    return jnp.full(state.slots, -1).at[origin].max(jnp.where(is_best, said.revised, -1))


class Told(NamedTuple):
    """What the answers say of changes to the leaves.

    Attributes:
        for_merges, for_splits: their log-likelihood ratios.
        together: the log odds that each leaf's name is one concept.
        in_both: from 0 to 1, how far that name was given in both of its halves, and so holds them together.
        founder: as in `Leaves`.
    """

    for_merges: Float[Array, "slots slots"]
    for_splits: Float[Array, " slots"]
    together: Float[Array, " slots"]
    in_both: Float[Array, " slots"]
    founder: Int[Array, " slots"]

    @classmethod
    def nothing(cls, slots: int) -> Self:
        none = jnp.zeros(slots)
        return cls(jnp.zeros((slots, slots)), none, none, none, jnp.full(slots, -1))

    @classmethod
    def of(cls, state: State, said: Observations, heard: Heard, above: Ancestry, params: Params) -> Self:
        beliefs, name, (is_mute, needs_leaf) = state.beliefs, state.leaves.name, strays(state, said, above)
        item, is_inside = said.labels.items[:, 0], above[name][:, name]
        bears_name = (item >= 0) & (name[beliefs.origin[item]] == said.labels.name)
        leans = bears_name * jnp.abs(jnp.tanh(beliefs.lean[item] / 2))
        for_merges = _for_merges(state, said, heard, ~is_mute, params.lone_odds)
        return cls(
            jnp.where(is_inside | is_inside.T, for_merges, NEVER),
            _for_splits(state, said, heard, params.lone_odds),
            said.names.together[name],
            _by_half(leans, _halves(state)[item], state.slots).min(axis=1).clip(max=1),
            _founders(state, said, heard, needs_leaf),
        )


def weighed(key: PRNGKeyArray, state: State, told: Told, depths: Depths) -> Leaves:
    """With new odds of each merge and split: the features' prior, times the answers' likelihood ratio."""
    (for_merges, for_splits, together, in_both, founder), name = told, state.leaves.name
    of_pairs, of_halves = _feature_odds(state)
    nearest = likeliest(of_pairs)
    offset = _offset(pick(of_pairs, nearest), pick(for_merges, nearest), _USUAL_OFFSETS[0])

    as_siblings = jnp.log(_SIBLING_ODDS * _sibling_shares(depths[::4], state.sizes > 0) + 1e-9)
    to_named = _TO_NAMED * ((together[:, None] > 0) != (together > 0))
    prior = (jnp.logaddexp(of_pairs + offset, as_siblings) + to_named).clip(max=_MOST_FOR_MERGE)
    prior = jnp.where((name[:, None] == name) & (together > 0), together, prior)
    merge_odds = jnp.where(of_pairs > NEVER, prior + for_merges, NEVER)
    merge_odds, partners = jax.lax.top_k(merge_odds + 1e-3 * jax.random.uniform(key, name.shape), PARTNERS)

    whole = (of_halves + _offset(of_halves, -for_splits, _USUAL_OFFSETS[1])).clip(0, _MOST_FOR_WHOLE)
    whole += together * in_both
    split_odds = jnp.where(of_halves < -NEVER, for_splits - whole, NEVER)
    return Leaves(name, partners, merge_odds, split_odds, founder)
