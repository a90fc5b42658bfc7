"""Each answerer's likelihood over lapse rates, and the weight of a program's answers against people's."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from hke_jax.core.lapses import OUTLIERS, RATES
from hke_jax.models.concepts.pure.beliefs import Beliefs, pick
from hke_jax.models.concepts.pure.checks import Checks

# Where only the features have placed an item, their mistakes look like a lapse rate of up to this.
_FEATURES_LAPSE = 0.3
# A habit is to give every check the same answer, unread. These are its prior log odds, and the log
# probability of a judgement that departs from it.
_HABIT_ODDS, _DEPARTURE = -6.0, -14.0
# One mistake of the model's can cause all of a check's surprises, so it counts for at most this much.
_MOST_BY_CHECK = 2.0
# A program repeats its mistakes, so all its answers about one item count for about one of a person's.
_MOST_BY_PROGRAMS = 4.0


class Answerers(NamedTuple):
    """A slot for each person who has answered, which `Checks.person` and `Triplets.person` index.

    Attributes:
        outlier: the prior probability of a lapse rate of their own; 0 for someone who answers alone.
        gives_way: true for a program, whose answers count only where no person's contradict them.
    """

    outlier: Float[Array, " people"]
    gives_way: Bool[Array, " people"]

    @classmethod
    def alone(cls) -> Self:
        return cls(jnp.zeros(1), jnp.zeros(1, bool))

    @classmethod
    def of(cls, answered: Bool[np.ndarray, " people"], is_program: Bool[np.ndarray, " people"]) -> Self:
        """Until a person has answered, programs stand in for people."""
        gives_way = is_program & np.any(answered & ~is_program)
        outlier = np.where(gives_way, 1, OUTLIERS * (np.sum(answered & ~gives_way) > 1))
        return cls(*jax.device_put((outlier.astype(np.float32), gives_way)))


def answer_fits(exact: Float[Array, "..."], guess: Array | float) -> Float[Array, "... rates"]:
    """Log-likelihoods at each lapse rate, from each answer's leave-one-out probability at rates 0 and 1."""
    return jnp.log(exact[..., None] + RATES * (guess - exact)[..., None] + 1e-9)


def check_fits(
    checks: Checks, member: Float[Array, "checks positions"], confirmed: Float[Array, "checks positions"]
) -> tuple[Float[Array, "checks rates"], Float[Array, "checks habits"]]:
    """Each check's log-likelihood at each lapse rate, and its log odds for each habit.

    The habits are to mark nothing, the first item, the first after the examples, or all after them.
    `member` is the cavity probability that an item is of the check's concept. `confirmed` is how far that
    rests on other answers rather than on the features, from 0 to 1.
    """
    shown, agrees = checks.items >= 0, jnp.where(checks.marked, 1 - member, member)
    fits, floor = answer_fits(agrees, 0.5), np.searchsorted(RATES, _FEATURES_LAPSE)
    by_features = jnp.where(np.arange(len(RATES)) < floor, fits[..., floor, None], fits)
    mixed = by_features + confirmed[..., None] * (fits - by_features)
    position, examples = jnp.broadcast_arrays(np.arange(shown.shape[1]), checks.examples[:, None])
    habits = jnp.stack([position < 0, position == 0, position == examples, position >= examples], axis=-1)
    by_habit = _DEPARTURE * (checks.marked[..., None] != habits) - fits[..., floor // 2, None]
    mixed, by_habit = (jnp.sum(each * shown[..., None], axis=1) for each in (mixed, by_habit))
    return mixed, by_habit.clip(max=_MOST_BY_CHECK)


def person_fits(
    of_checks: Float[Array, "people rates"],
    by_habit: Float[Array, "people habits"],
    of_triplets: Float[Array, "people rates"],
) -> Float[Array, "people rates"]:
    """Each person's log-likelihoods. The rate of 1 also stands for the habits."""
    careless = jnp.logaddexp(of_checks[:, -1], of_checks.max(axis=1) + by_habit.max(axis=1) + _HABIT_ODDS)
    return of_checks.at[:, -1].set(careless) + of_triplets


def programs_share(
    beliefs: Beliefs, of_people: Float[Array, "items shortlist"], of_programs: Float[Array, "items shortlist"]
) -> Float[Array, " items"]:
    """The weight of programs' messages to each item. It is 0 if people's answers reject their leaf."""
    favoured = beliefs._replace(log_ratio=of_programs).membership.argmax(axis=1)
    is_refused = pick(of_people, favoured) < of_people.max(axis=1).clip(0) - 1
    strength = jnp.abs(of_programs).max(axis=1)
    return ~is_refused * jax.lax.rsqrt(1 + (strength / _MOST_BY_PROGRAMS) ** 2)
