"""Each item's belief over a shortlist of leaves, and the messages that answers send to it."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

SHORTLIST = 12
TINY = 1e-20
# Keeps the exponential of an item's summed messages finite in float32.
_MOST_LOG_RATIO = 30.0


class Beliefs(NamedTuple):
    """A prior from the features, and a likelihood from the answers, on each item's shortlist.

    Attributes:
        leaves: the shortlist.
        prior: of each listed leaf.
        novel: the prior that the item is of a concept that has no leaf.
        unlisted: `novel`, and the prior of all other leaves, less what answers have ruled out of it.
        log_ratio: the answers' log-likelihood ratio of each listed leaf, against one that is not listed.
    """

    leaves: Int[Array, "*items shortlist"]
    prior: Float[Array, "*items shortlist"]
    novel: Float[Array, " *items"]
    unlisted: Float[Array, " *items"]
    log_ratio: Float[Array, "*items shortlist"]

    def take(self, items: Int[Array, "..."]) -> Self:
        return jax.tree.map(lambda values: values[items], self)

    @property
    def _weights(self) -> Float[Array, "*items shortlist"]:
        return self.prior * jnp.exp(jnp.clip(self.log_ratio, -_MOST_LOG_RATIO, _MOST_LOG_RATIO))

    @property
    def marginal(self) -> Float[Array, " *items"]:
        """The likelihood of the item's answers, against that for a leaf that is not listed."""
        return self._weights.sum(axis=-1) + self.unlisted + TINY

    @property
    def membership(self) -> Float[Array, "*items shortlist"]:
        return self._weights / self.marginal[..., None]

    @property
    def confirmed(self) -> Float[Array, " *items"]:
        """How far answers, rather than the features, have placed the item, from 0 to 1."""
        return -jnp.expm1(-jnp.abs(self.log_ratio).max(axis=-1))

    def likeliest(self) -> tuple[Int[Array, " *items"], Float[Array, " *items"]]:
        """Each item's likeliest leaf, and its probability."""
        membership = self.membership
        return pick(self.leaves, membership.argmax(axis=-1)), membership.max(axis=-1)


class Messages(NamedTuple):
    """What each screen says of each of its items: log-likelihood ratios of a few leaves against the rest."""

    leaves: Int[Array, "screens #positions named"]
    values: Float[Array, "screens positions named"]

    def on(
        self, shortlists: Int[Array, "screens positions shortlist"]
    ) -> Float[Array, "screens positions shortlist"]:
        """The same messages, on the items' shortlists."""
        return looked_up(self.leaves, self.values, shortlists)

    def times(self, shares: Float[Array, "screens positions"]) -> Self:
        return self._replace(values=self.values * shares[..., None])


def pick(values: Array, places: Int[Array, "..."]) -> Array:
    """One entry of each row."""
    return jnp.take_along_axis(values, places[..., None], axis=-1)[..., 0]


def looked_up(
    keys: Int[Array, "... entries"], values: Float[Array, "... entries"], wanted: Int[Array, "... wanted"]
) -> Float[Array, "... wanted"]:
    """In each row, the sum of the values under each wanted key."""
    # Written out, these few terms fuse into one loop, where a sum over a short axis would not.
    terms = (jnp.where(keys[..., k, None] == wanted, values[..., k, None], 0) for k in range(keys.shape[-1]))
    return sum(terms, jnp.zeros(()))


def first_occurrences(keys: Int[Array, "... entries"]) -> Bool[Array, "... entries"]:
    earlier = jnp.tri(keys.shape[-1], k=-1, dtype=bool)
    return ~jnp.any((keys[..., :, None] == keys[..., None, :]) & earlier, axis=-1)
