"""Items that a person has put in a group, and what that says of the leaves that hold them.

A leaf belongs to the deepest group of any item placed in it. So no slot is tied to a group, and ownership
follows merges and splits by itself.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

CERTAIN = 30.0
# The log odds that two items under one name are one concept. Answers may yet show that the name is broader.
NAMED_TOGETHER = 6.0


class Placements(NamedTuple):
    """Groups are numbered in preorder. All is zero for an item that nobody placed, and on padding.

    Attributes:
        group: where the item was put.
        below: the number of groups inside that one.
        together: the log odds that the group is one concept; 0 if it is known to hold several.
    """

    group: Int[Array, " *items"]
    below: Int[Array, " *items"]
    together: Float[Array, " *items"]

    @classmethod
    def none(cls, count: int) -> Self:
        return cls(jnp.zeros(count, int), jnp.zeros(count, int), jnp.zeros(count))

    def take(self, items: Int[Array, "..."]) -> Self:
        return jax.tree.map(lambda values: values[items], self)

    def holds(self, other: Self) -> Bool[Array, "..."]:
        return (self.group == 0) | ((self.group <= other.group) & (other.group <= self.group + self.below))

    def owners(self, home: Int[Array, " items"], capacity: int) -> Self:
        """For each leaf, the placement of the group that owns it."""
        group = jnp.zeros(capacity, int).at[home].max(self.group)
        is_owner = self.group == group[home]
        return jax.tree.map(
            lambda field: jnp.zeros(capacity, field.dtype).at[home].max(field * is_owner), self
        )


def permitted(placed: Placements, owners: Placements) -> Bool[Array, "rows leaves"]:
    """An item placed in a concept may join only its leaves; one in a broader group, no rival group's."""
    rows = jax.tree.map(lambda values: values[:, None], placed)
    return jnp.where(rows.together > 0, rows.group == owners.group, rows.holds(owners) | owners.holds(rows))


def merge_log_ratio(owners: Placements) -> Float[Array, "leaves leaves"]:
    rows = jax.tree.map(lambda values: values[:, None], owners)
    is_nested = rows.holds(owners) | owners.holds(rows)
    return jnp.where(is_nested, rows.together * (rows.group == owners.group), -CERTAIN)


def whole_log_ratio(placed: Placements, half: Int[Array, " items"], capacity: int) -> Float[Array, " leaves"]:
    """The stated log odds that a leaf's halves are one concept. Leaf k has the halves 2k and 2k + 1."""
    together = placed.owners(half, 2 * capacity).together.reshape(capacity, 2)
    return jnp.where(together.max(axis=1) >= CERTAIN, CERTAIN, together.min(axis=1))
