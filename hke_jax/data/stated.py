"""What people have stated about the tree, as a strategy gets it."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from hke_jax.hierarchy.labels import Label, node_labels
from hke_jax.hierarchy.tree import Tree

NO_GROUP = -1


class Stated(NamedTuple):
    """The groups that people have named, made or used. Group 0 is the root, and a parent comes first.

    Each group exists for certain, lies inside its parent, and is apart from its siblings. The model may find
    further nodes between and below them.

    Attributes:
        id: each group's identity, which outlasts every change of these arrays.
        parent: the nearest stated group above; -1 at the root.
        names: empty for a group that has none.
        is_inner: whether the group is known to hold several concepts.
        is_undivided: whether it is known to be one concept, as a merge of leaves says.
        group_of_item: where a person put each item, which is certain; else `NO_GROUP`.
        seen_in: for the other items, the group in which a person saw and accepted each; else `NO_GROUP`.
        is_moved: true for the placed items that a person took out of the node that showed them.
        hinted_in: for items of which nobody has spoken, a group for which there is weak evidence, such as a
            label that another model inferred; else `NO_GROUP`.
        name_features: the names encoded as the items are, zero for no name. None unless the items are texts
            that the study encodes itself.
    """

    id: Int[np.ndarray, " groups"]
    parent: Int[np.ndarray, " groups"]
    names: tuple[str, ...]
    is_inner: Bool[np.ndarray, " groups"]
    is_undivided: Bool[np.ndarray, " groups"]
    group_of_item: Int[np.ndarray, " items"]
    seen_in: Int[np.ndarray, " items"]
    is_moved: Bool[np.ndarray, " items"]
    hinted_in: Int[np.ndarray, " items"]
    name_features: Float[np.ndarray, "groups features"] | None = None

    @classmethod
    def none(cls, size: int = 0) -> Self:
        nowhere = np.full(size, NO_GROUP)
        root = np.zeros(1, int), np.full(1, -1), ("",), np.ones(1, bool), np.zeros(1, bool)
        return cls(*root, nowhere, nowhere, np.zeros(size, bool), nowhere)

    @property
    def is_empty(self) -> bool:
        return len(self.id) == 1 and not np.any(self.group_of_item != NO_GROUP)

    @property
    def labels(self) -> list[Label]:
        """Each group's names from the root down, as a sort offers them."""
        return node_labels(
            Tree.of(self.parent, []), {group: name for group, name in enumerate(self.names) if name}
        )

    def take(self, items: Int[np.ndarray, " rows"]) -> Self:
        return self._replace(
            group_of_item=self.group_of_item[items],
            seen_in=self.seen_in[items],
            is_moved=self.is_moved[items],
            hinted_in=self.hinted_in[items],
        )
