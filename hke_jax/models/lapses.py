"""People's lapse rates on the host, from forecasts of their answers."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from hke_jax.core.lapses import RATES, estimate_lapses
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.concepts.pure.answerers import check_fits, person_fits
from hke_jax.models.concepts.pure.checks import Checks
from hke_jax.models.concepts.pure.state import Params
from hke_jax.models.padding import bucket, padded
from hke_jax.screens.answers import Answers
from hke_jax.screens.evidence import ScreenAnswers

_SUREST = 0.98

_estimate = jax.jit(estimate_lapses)


def forecast_fits(
    forecasts: Float[np.ndarray, " rows"], answers: Answers, people: int
) -> Float[np.ndarray, "people rates"]:
    """Each person's log-likelihood at each lapse rate. The forecasts must not have seen these answers."""
    chance = 1 / (3 - answers.anchored)
    fits = (np.log(forecasts + rate * (chance - forecasts) + 1e-9) for rate in RATES)
    return np.stack([np.bincount(answers.participant, each, people) for each in fits], axis=1)


@functools.partial(jax.jit, static_argnames="people")
def _check_fits(checks: Checks, member: Float[jax.Array, "checks positions"], people: int) -> jax.Array:
    by_check = check_fits(checks, member, jnp.zeros_like(member))
    fits, by_habit = (jax.ops.segment_sum(each, checks.person, people) for each in by_check)
    return person_fits(fits, by_habit, jnp.zeros_like(fits))


def tree_fits(tree: Tree, checks: ScreenAnswers, people: int) -> Float[np.ndarray, "people rates"]:
    """The same for checks, which a tree that has not seen them predicts by its leaves."""
    leaves, is_example = tree.node_of_item[checks.items], checks.is_example
    votes = np.sum((leaves[:, :, None] == leaves[:, None]) & is_example[:, None], axis=2)
    concept = np.take_along_axis(leaves, votes.argmax(axis=1, keepdims=True), axis=1)
    sure = np.nan_to_num(tree.confidence, nan=1).clip(0.5, _SUREST)[checks.items]
    size = bucket(checks.size)
    columns = checks.examples, checks.marked, checks.participant, np.where(leaves == concept, sure, 1 - sure)
    *said, member = (jnp.asarray(padded(column, size)) for column in columns)
    shown = jnp.asarray(padded(checks.items + 1, size) - 1)
    return np.asarray(_check_fits(Checks(shown, *said), member, bucket(people)))[:people]


def personal_lapses(
    fits: Float[np.ndarray, "people rates"], prior_mean: float = Params().lapse
) -> tuple[float, Float[np.ndarray, " people"]]:
    """The rate that most people share, and each one's own."""
    relative = (fits - fits.max(axis=1, keepdims=True)).astype(np.float32)
    shared, personal = jax.device_get(_estimate(padded(relative, bucket(len(fits), least=512)), prior_mean))
    return float(shared), personal[: len(fits)].clip(0, 1)
