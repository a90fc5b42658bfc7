"""The likelihood of a check, and belief propagation through it.

A check has one unknown: the concept that the participant saw in its examples. Each item shown is marked if it
is of another concept, except by a lapse, which marks it with probability one half.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from hke_jax.models.concepts.pure.beliefs import Beliefs, Messages, first_occurrences, looked_up, pick

EXAMPLES = 3


class Checks(NamedTuple):
    """Answered checks. `items` has the examples first, and is -1 on padding; `person` says who answered."""

    items: Int[Array, "checks positions"]
    examples: Int[Array, " checks"]
    marked: Bool[Array, "checks positions"]
    person: Int[Array, " checks"]

    @property
    def is_example(self) -> Bool[Array, "checks positions"]:
        return jnp.arange(self.items.shape[1]) < self.examples[:, None]


def member_odds(checks: Checks, lapse: Float[ArrayLike, " #checks"]) -> Float[Array, "checks positions"]:
    """The likelihood of each judgement if the item is of the check's concept, over that if it is not."""
    odds = 2 / jnp.asarray(lapse)[..., None] - 1
    return jnp.where(checks.items < 0, 1, jnp.where(checks.marked, 1 / odds, odds))


def check_messages(
    checks: Checks, cavities: Beliefs, lapse: Float[ArrayLike, " #checks"]
) -> tuple[Messages, Float[Array, "checks positions"]]:
    """The messages to the items, and each item's cavity probability of being of the check's concept.

    `cavities` are the beliefs about the items shown, without this check's own messages.
    """
    membership = cavities.membership
    # The candidates for the concept are each item's likeliest leaf, and each example's second likeliest.
    best = membership.argmax(axis=-1)
    second = jnp.where(jnp.arange(membership.shape[-1]) == best[..., None], -1, membership).argmax(axis=-1)
    named = jnp.concatenate(
        [pick(cavities.leaves, best), pick(cavities.leaves, second)[:, :EXAMPLES]], axis=1
    )
    shown = jnp.concatenate([checks.items, checks.items[:, :EXAMPLES]], axis=1) >= 0
    named = jnp.where(shown & first_occurrences(jnp.where(shown, named, -1)), named, -1)[:, None]
    member = looked_up(cavities.leaves, membership, named)

    odds = member_odds(checks, lapse)[..., None]
    # An unmarked example defines the concept, so its leaf outweighs those of the other items shown.
    defines = (checks.is_example & ~checks.marked)[..., None]
    votes = jnp.log(1 - member + member * odds * jnp.where(defines, named.shape[-1], 1) + 1e-12)
    others = jnp.where(named >= 0, votes.sum(axis=1, keepdims=True) - votes, -jnp.inf)
    top = jnp.maximum(others.max(axis=-1, keepdims=True), 0)
    concept, unnamed = jnp.exp(others - top), jnp.exp(-top)
    total = concept.sum(axis=-1, keepdims=True) + unnamed
    values = jnp.log((total + concept * (odds - 1)) / (total + unnamed * (odds - 1)))
    return Messages(named, jnp.where(named >= 0, values, 0)), jnp.sum(member * concept / total, axis=-1)
