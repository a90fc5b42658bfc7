"""How people err, estimated from how well each answer agrees with all the others."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from hke_jax.core.lapses import RATES, estimate_lapses
from hke_jax.models.concepts.messages import CheckNote, LabelNote
from hke_jax.models.concepts.observations import Labels, Observations
from hke_jax.models.concepts.state import Params, Slips
from hke_jax.screens.kinds.sort import MOST_OFFERS

# Against the features alone, the model's own mistakes look like a lapse rate of up to this.
_FEATURES_LAPSE = 0.3
# The prior log odds that someone answers by habit, and the log probability of a departure from it.
_HABIT_ODDS, _DEPARTURE = -6.0, -14.0
# The prior log odds that nobody ever breaks a tie by appearance.
_NEVER_BY_APPEARANCE = 6.0
_SHARES = np.linspace(0, 1, 21, dtype=np.float32)

Fits = Float[Array, "... rates"]


def _fits(exact: Array, guess: ArrayLike, rates: np.ndarray = RATES) -> Fits:
    """Log-likelihoods at each rate, from an answer's probabilities at the rates 0 and 1."""
    return jnp.log(exact[..., None] + rates * (guess - exact)[..., None] + 1e-9)


def _robust_fits(exact: Float[Array, "... 2"], guess: ArrayLike) -> Fits:
    """The last axis has the prior and the cavity. Only what other answers add can tell low rates apart."""
    both = _fits(exact, guess)
    floor = np.maximum(np.arange(len(RATES)), np.searchsorted(RATES, _FEATURES_LAPSE))
    return both[..., 1, :] - both[..., 0, :] + both[..., 0, floor]


def _by_person(
    exact: Float[Array, "rows positions 2"],
    guess: ArrayLike,
    departs: Bool[Array, "rows positions habits"],
    counts: Array,
    person: Array,
    people: int,
) -> Fits:
    """Sums judgements' log-likelihoods. The rate of 1 also stands for habits, which need no reading."""
    by_habit = _DEPARTURE * departs - jnp.log(exact[..., 1:].clip(0.05))
    both = jnp.sum(
        jnp.concatenate([by_habit, _robust_fits(exact, guess)], axis=-1) * counts[..., None], axis=1
    )
    by_habit, fits = jnp.split(jax.ops.segment_sum(both, person, people), [departs.shape[2]], axis=1)
    return fits.at[:, -1].max(fits.max(axis=1) + by_habit.max(axis=1) + _HABIT_ODDS)


def _overlook(
    labels: Labels, note: LabelNote, lapse: Float[Array, " labels"], prior_mean: ArrayLike
) -> Array:
    """The posterior mean, by what other answers say of the items whose first offers stood."""
    by_prior, by_cavity = jnp.unstack(
        _fits(note.right + lapse[:, None] * (note.by_slip - note.right), 1), axis=1
    )
    fit = jnp.sum(
        (by_cavity - by_prior) * (labels.stood & (labels.items[:, 0] >= 0) & (lapse < 0.5))[:, None], axis=0
    )
    return jnp.sum(jax.nn.softmax(fit + np.log(RATES) - RATES / prior_mean) * RATES)


def estimated(
    old: Slips,
    said: Observations,
    of_checks: CheckNote,
    of_triplets: Float[Array, "3 triplets"],
    of_labels: LabelNote,
    params: Params,
) -> Slips:
    """`of_triplets` has each answer's probability if ties are guessed, if they go by looks, and at random."""
    (checks, triplets, labels), people = said[:3], len(old.lapses)
    never, always, guess = of_triplets
    lapse = old.lapses[triplets.person].clip(params.least_lapse)
    fit = _fits(never + lapse * (guess - never), always + lapse * (guess - always), _SHARES).sum(axis=0)
    by_appearance = jnp.sum(jax.nn.softmax(fit + _NEVER_BY_APPEARANCE * (_SHARES == 0)) * _SHARES)

    right = of_labels.right + old.overlook * labels.stood[:, None] * (1 - of_labels.right)
    member = jnp.stack([of_checks.by_prior, of_checks.by_cavity], axis=2)
    agrees = jnp.where(checks.marked[..., None], 1 - member, member)
    # The habits are to mark no item or all, and to leave every first offer standing.
    departs = jnp.stack([checks.marked, ~checks.marked], axis=2)
    fits = _by_person(agrees, 0.5, departs, checks.is_judged, checks.person, people)
    fits = fits.at[triplets.person].add(_fits(never + by_appearance * (always - never), guess))
    fits += _by_person(
        right[:, None],
        of_labels.by_slip[:, None].clip(max=1 / MOST_OFFERS),
        ~labels.stood[:, None, None],
        labels.items >= 0,
        labels.person,
        people,
    )
    is_unknown = said.people.known_lapse == 0
    lapses = estimate_lapses(fits * is_unknown[:, None], params.lapse, said.people.outlier).personal
    counts = 1e-6 + sum(
        jax.ops.segment_sum(1.0 * (each.items[:, 0] >= 0), each.person, people)
        for each in (checks, triplets, labels)
    )
    return Slips(
        jnp.where(is_unknown, lapses.clip(max=0.99), said.people.known_lapse),
        fits,
        jnp.average(lapses, weights=counts * is_unknown * (said.people.outlier < 1)),
        _overlook(labels, of_labels, old.lapses[labels.person], params.lapse),
        by_appearance,
    )
