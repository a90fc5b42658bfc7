"""Belief propagation between the items and the answers, in turns with the leaves' centres and names."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from hke_jax.models.concepts import messages, names, slips
from hke_jax.models.concepts.messages import Depths
from hke_jax.models.concepts.observations import Observations
from hke_jax.models.concepts.prior import Prior, refitted
from hke_jax.models.concepts.state import SHORTLIST, Params, State, likeliest, pick
from hke_jax.models.concepts.structure import Heard
from hke_jax.screens.kinds.triplet import ALIKE, FIRST, PATTERNS, SECOND

_TURNS = 2
_POSITIONS_AT_ONCE = 256

ByLeaf = Float[Array, "revised slots"]


class _Factors(NamedTuple):
    """One kind of answer. `send(columns, prior, cavity)` gives the messages and notes of some of its rows."""

    send: Callable[..., tuple[Array, Any]]
    columns: Any
    places: Int[Array, "answers positions"]
    weight: Float[Array, "answers positions"]

    def silent(self, slots: int) -> tuple[Array, Any]:
        belief = jax.ShapeDtypeStruct((*self.places.shape, slots), float)
        return jax.tree.map(jnp.zeros_like, jax.eval_shape(self.send, self.columns, belief, belief))

    def swept(
        self, log_prior: Array, others: Array, total: Array, sent: tuple[Array, Any]
    ) -> tuple[Array, Any]:
        """Sends the messages anew, a chunk at a time, and keeps their `total`. It skips the padding."""
        rows = len(self.places)
        chunk = min(_POSITIONS_AT_ONCE // self.places.shape[1], rows)
        used = jnp.max((self.places >= 0).any(axis=1) * jnp.arange(1, rows + 1))

        def part(arrays: Any, number: ArrayLike) -> Any:
            return jax.tree.map(
                lambda each: jax.lax.dynamic_slice_in_dim(each, number * chunk, chunk), arrays
            )

        def send(number: Array, carry: tuple[Array, Any, Array]) -> tuple[Array, Any, Array]:
            (total, sent, old), (columns, places, weight) = carry, part(self[1:], number)
            cavity = jax.nn.softmax(log_prior[places] + others[places] + total[places] - old)
            new, note = self.send(columns, jnp.exp(log_prior[places]), cavity)
            new = jnp.where(places[..., None] >= 0, weight[..., None] * new, 0)
            sent = jax.tree.map(
                lambda each, rows: jax.lax.dynamic_update_slice_in_dim(each, rows, number * chunk, 0),
                sent,
                (new, note),
            )
            # The next chunk is read here, after the writing, or XLA would copy all the messages each time.
            return total.at[places].add(new - old), sent, part(sent[0], number + 1)

        return jax.lax.fori_loop(0, (used + chunk - 1) // chunk, send, (total, sent, part(sent[0], 0)))[:2]


def _placed(
    state: State, revised: Int[Array, " revised"], log_prior: ByLeaf, evidence: ByLeaf, posterior: ByLeaf
) -> State:
    """With the revised items in their likeliest leaves."""
    beliefs, sizes = state.beliefs, state.sizes
    old, home = beliefs.home[revised], likeliest(posterior)
    is_alone = state.is_placed[revised] & (sizes[old] == 1)
    stays = is_alone & ((sizes[home] == 1) | (pick(posterior, home) < 0.5))
    home = jnp.where(stays, old, home)
    certainty, origin = pick(posterior, home), jnp.where(state.items.has_features, likeliest(log_prior), home)
    support = jnp.maximum(jnp.log(certainty + 1e-9) - pick(log_prior, home), pick(evidence, home))
    found = {"home": home, "certainty": certainty.clip(0.51 * stays), "support": support, "origin": origin}
    changed = {field: getattr(beliefs, field).at[revised].set(values) for field, values in found.items()}
    return state._replace(beliefs=beliefs._replace(**changed))


def _shortlisted(state: State, revised: Int[Array, " revised"], posterior: ByLeaf) -> State:
    (probabilities, leaves), beliefs = jax.lax.top_k(posterior, SHORTLIST), state.beliefs
    beliefs = beliefs._replace(
        leaves=beliefs.leaves.at[revised].set(leaves),
        probabilities=beliefs.probabilities.at[revised].set(probabilities),
    )
    return state._replace(beliefs=beliefs)


def placed_by_features(state: State, revised: Int[Array, " revised"]) -> State:
    """`propagated` before any answer, when the posterior is the prior."""
    no_names, silence = jnp.zeros_like(state.items.points[:1]), jnp.zeros((len(revised), state.slots))
    prior = Prior.of(state, no_names, None, revised)

    def turn(_: Array, carry: tuple[State, ByLeaf]) -> tuple[State, ByLeaf]:
        posterior = jnp.exp(log_prior := prior(carry[0])[0])
        return _placed(carry[0], revised, log_prior, silence, posterior), posterior

    state, posterior = jax.lax.fori_loop(0, _TURNS, turn, (state, silence))
    return _shortlisted(state, revised, posterior)


def propagated(
    state: State, said: Observations, depths: Depths, above: names.Ancestry, params: Params
) -> tuple[State, Heard]:
    """With new beliefs, weights and rates of slips. The leaves and the tree are held as they are."""
    sending = said._replace(labels=said.revised_labels or said.labels)
    (checks, triplets, labels), revised, rates, count = (
        sending[:3],
        said.revised,
        state.slips,
        len(state.is_placed),
    )
    (is_judged, is_shown), place = (
        said.shown(count),
        jnp.full(count + 1, -1).at[revised].set(jnp.arange(len(revised))),
    )
    is_judged &= state.beliefs.is_judged | (place[:-1] >= 0)
    prior = Prior.of(state, said.names.points, is_shown, revised)
    lapses = rates.lapses.clip(jnp.where(said.people.known_lapse > 0, 0, params.least_lapse))
    likelihoods = messages.pattern_likelihoods(triplets, lapses[triplets.person], rates.by_appearance)

    is_labelled = said.is_labelled(count)

    def factors(state: State) -> list[_Factors]:
        of_names = names.allowed_leaves(state, said, above), names.in_use(state, above)
        sends: tuple[Callable[..., Any], ...] = (
            lambda rows, *beliefs: messages.from_checks(rows, lapses[rows.person], *beliefs),
            lambda rows, _, cavity: messages.from_triplets(depths, rows, cavity),
            lambda rows, *beliefs: messages.from_labels(
                rows, *of_names, rates.lapses[rows.person], rates.overlook, *beliefs
            ),
        )
        kinds: Any = zip(sends, (checks, likelihoods, labels), (checks, triplets, labels), strict=True)
        return [_Factors(send, columns, place[each.items], each.weight) for send, columns, each in kinds]

    def turn(number: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
        state, _, of_judgements, of_triplets, sent = carry
        (log_prior, scores), beliefs, kinds, sent = prior(state), state.beliefs, factors(state), list(sent)
        # No message is kept between steps, so answers may come and go. The last support stands in at first.
        at_home = beliefs.home[revised, None] == jnp.arange(state.slots)
        start = (number == 0) * beliefs.support[revised, None].clip(0, 10) * at_home
        for kind in (2, 0):
            of_judgements, sent[kind] = kinds[kind].swept(
                log_prior, start + of_triplets, of_judgements, sent[kind]
            )
        of_triplets, sent[1] = kinds[1].swept(log_prior, start + of_judgements, of_triplets, sent[1])
        posterior = jax.nn.softmax(log_prior + of_judgements + of_triplets)
        is_first = (
            (is_judged & ~beliefs.is_judged)[revised] & of_judgements.any(axis=1) & state.items.has_features
        )
        # A label in a leaf with no name says more of that leaf than of how far the features can be trusted.
        is_told = is_labelled & (state.leaves.name[beliefs.home[revised]] > 0)
        weights = refitted(state.weights, scores, posterior - jnp.exp(log_prior), is_first, is_told)
        state = state._replace(weights=weights, beliefs=beliefs._replace(is_judged=is_judged))
        state = _placed(state, revised, log_prior, of_judgements + of_triplets, posterior)
        return names.named(state, said, above), posterior, of_judgements, of_triplets, sent

    silence = (
        *jnp.zeros((3, len(revised), state.slots)),
        [each.silent(state.slots) for each in factors(state)],
    )
    state, posterior, of_judgements, _, sent = jax.lax.fori_loop(0, _TURNS, turn, (state, *silence))
    of_checks, of_triplets, of_labels = (note for _, note in sent)

    homes, sure = of_triplets.homes, of_triplets.certainty.prod(axis=1, keepdims=True)
    patterns = messages.pattern_shares(depths[:, homes[:, FIRST], homes[:, SECOND]])
    expected = sure * patterns + (1 - sure) * (jnp.arange(PATTERNS) < ALIKE) / ALIKE
    extremes = jax.vmap(messages.pattern_likelihoods, (None, 0, 0))(
        triplets, jnp.array([0.0, 0, 1]), jnp.array([0.0, 1, 0])
    )
    rates = slips.estimated(
        rates, sending, of_checks, jnp.sum(extremes * expected, axis=2), of_labels, params
    )
    lifts = (
        likelihoods / jnp.sum(likelihoods * expected, axis=1, keepdims=True) * (triplets.items[:, :1] >= 0)
    )
    heard = Heard(posterior, of_judgements, of_checks, of_triplets, patterns, lifts, lapses[checks.person])
    return _shortlisted(state, revised, posterior)._replace(slips=rates), heard
