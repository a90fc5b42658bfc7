"""The check: examples of a concept, and then other items. Those that are not of the concept are marked."""

import dataclasses
from collections.abc import Collection

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from hke_jax.screens.kind import (
    MOST_EXAMPLES,
    MOST_OTHERS,
    AnyArray,
    Believed,
    Chance,
    ScreenKind,
    Seen,
)


@dataclasses.dataclass(frozen=True)
class CheckKind(ScreenKind):
    """The concept is the commonest class among the examples, and the first on a tie."""

    def allows(self, positions: Collection[int]) -> bool:
        return True

    def likelihood(
        self, believed: Believed, odd: Bool[Array, "*screens width"], lapse: Float[ArrayLike, "..."]
    ) -> Float[Array, " *screens"]:
        """Each judgement lapses by itself. The sum over the concept, on the last axis, is exact."""
        slip = jnp.asarray(lapse)[..., None] / 2
        if_member, if_not = (
            jnp.where(believed.shown, jnp.where(marks, slip, 1 - slip), 1)[..., None] for marks in (odd, ~odd)
        )
        member, stranger = believed.membership * if_member, (1 - believed.membership) * if_not
        (m0, m1, m2), (s0, s1, s2) = (jnp.unstack(each[..., :3, :], axis=-2) for each in (member, stranger))
        # The first example gives the concept, unless the second and third agree on another.
        can_outvote = (believed.examples == MOST_EXAMPLES)[..., None]
        agree = can_outvote * jnp.prod(believed.membership[..., 1:3, :] * if_not[..., 1:3, :], axis=-2)
        unopposed = jax.nn.relu(s1 * s2 - (agree.sum(axis=-1, keepdims=True) - agree))
        first_three = m0 * (m1 * m2 + m1 * s2 + s1 * m2 + unopposed) + can_outvote * s0 * m1 * m2
        return jnp.sum(first_three * jnp.prod((member + stranger)[..., 3:, :], axis=-2), axis=-1)

    def answer(self, seen: Seen) -> Bool[AnyArray, "*screens width"]:
        return seen.classes != concept_of(seen.classes, seen.examples)

    def guess(self, chance: Chance, shape: tuple[int, ...]) -> Bool[AnyArray, "*screens width"]:
        return chance.random(size=shape) < 1 / 2


def concept_of(classes: AnyArray, examples: AnyArray) -> AnyArray:
    """For classes `[..., width]`, that of each check's concept, as `[..., 1]`."""
    arrays, first = classes.__array_namespace__(), classes[..., :MOST_EXAMPLES]
    is_example = np.arange(first.shape[-1]) < arrays.asarray(examples)[..., None]
    votes = ((first[..., None] == first[..., None, :]) & is_example[..., None, :]).sum(axis=-1)
    return arrays.take_along_axis(first, votes.argmax(axis=-1, keepdims=True), axis=-1)


CHECK = CheckKind("check", 3, 8.93, range(1, MOST_EXAMPLES + 1), range(MOST_OTHERS + 1))
