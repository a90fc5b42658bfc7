"""A tree over items."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped
from numpy.typing import ArrayLike


def by_value(values: Int[np.ndarray, " rows"], least: int = 0) -> list[Int[np.ndarray, " some"]]:
    """The rows that hold 0, those that hold 1, and so on, for at `least` so many values."""
    ends = np.cumsum(np.bincount(values, minlength=least))
    short = values.astype(np.min_scalar_type(len(ends)))  # NumPy sorts short integers by radix.
    return np.split(np.argsort(short, kind="stable"), ends[:-1])


@dataclasses.dataclass(frozen=True, eq=False)
class Tree:
    """Nodes with any number of children. Node 0 is the root, and a parent comes before its children.

    Attributes:
        parent: each node's parent; -1 at the root.
        node_of_item: the deepest node that holds each item.
        support: each node's probability of being one of the participant's; NaN where a strategy has none.
        confidence: each item's probability of belonging to its node; NaN likewise.
        suggested: true for nodes that the features propose and answers have not confirmed.
        id: each node's identity in its study, which stays while the node lives; -1 where it has none.
    """

    parent: Int[np.ndarray, " nodes"]
    node_of_item: Int[np.ndarray, " items"]
    support: Float[np.ndarray, " nodes"]
    confidence: Float[np.ndarray, " items"]
    suggested: Bool[np.ndarray, " nodes"]
    id: Int[np.ndarray, " nodes"] = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.id is None:
            object.__setattr__(self, "id", np.full(len(self.parent), -1))

    @classmethod
    def of(
        cls,
        parent: ArrayLike,
        node_of_item: ArrayLike,
        support: ArrayLike = np.nan,
        confidence: ArrayLike = np.nan,
        suggested: ArrayLike = False,
        id: ArrayLike = -1,
    ) -> Self:
        """A checked tree."""
        parents, homes = np.asarray(parent, int), np.asarray(node_of_item, int)
        later = np.arange(1, len(parents))
        if parents[:1].tolist() != [-1] or np.any((parents[1:] < 0) | (parents[1:] >= later)):
            raise ValueError("`parent` must be -1 at node 0, and an earlier node everywhere else.")
        if np.any((homes < 0) | (homes >= len(parents))):
            raise ValueError(f"`node_of_item` must hold node numbers from 0 to {len(parents) - 1}.")
        return cls(
            parents,
            homes,
            np.full(parents.shape, support, float),
            np.full(homes.shape, confidence, float),
            np.full(parents.shape, suggested, bool),
            np.full(parents.shape, id, int),
        )

    @classmethod
    def from_groups(cls, size: int, groups: Iterable[Int[np.ndarray, " members"]]) -> Self:
        """The tree whose nodes below the root are these sets of items, which are nested or disjoint."""
        parent, node_of_item = [-1], np.zeros(size, int)
        for group in sorted(filter(len, groups), key=len, reverse=True):
            parent.append(node_of_item[group[0]])
            node_of_item[group] = len(parent) - 1
        return cls.of(parent, node_of_item)

    @functools.cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.parent]
        for node in range(1, len(self.parent)):
            children[self.parent[node]].append(node)
        return children

    @functools.cached_property
    def is_leaf(self) -> Bool[np.ndarray, " nodes"]:
        return ~np.isin(np.arange(len(self.parent)), self.parent)

    @functools.cached_property
    def depth(self) -> Int[np.ndarray, " nodes"]:
        depth = np.zeros(len(self.parent), int)
        for node in range(1, len(depth)):
            depth[node] = depth[self.parent[node]] + 1
        return depth

    @functools.cached_property
    def sizes(self) -> Int[np.ndarray, " nodes"]:
        """The number of items under each node."""
        return self.counts(slice(None))

    def counts(self, items: np.ndarray | slice) -> Int[np.ndarray, " nodes"]:
        """How many of these items, given by number or as a mask, are under each node."""
        return self.sum_up(np.bincount(self.node_of_item[items], minlength=len(self.parent)))

    def totals(self, values: Shaped[np.ndarray, "items ..."]) -> Shaped[np.ndarray, "nodes ..."]:
        """The sum of `values` over the items under each node."""
        if values.dtype == bool and values.ndim == 1:
            return self.counts(values)
        direct = np.zeros((len(self.parent), *values.shape[1:]), np.result_type(values, int))
        np.add.at(direct, self.node_of_item, values)
        return self.sum_up(direct)

    def sum_up(self, values: Shaped[np.ndarray, "nodes ..."]) -> Shaped[np.ndarray, "nodes ..."]:
        """The sum of `values` over each node and its descendants."""
        totals = values.copy()
        for node in range(len(self.parent) - 1, 0, -1):
            totals[self.parent[node]] += totals[node]
        return totals

    def items_under(self, node: int | np.integer) -> Int[np.ndarray, " members"]:
        inside = [int(node)]
        for each in inside:
            inside += self.children[each]
        return np.sort(np.concatenate([self.items_at[each] for each in inside]))

    @functools.cached_property
    def items_at(self) -> list[Int[np.ndarray, " members"]]:
        """For each node, the items whose deepest node it is, ascending."""
        return by_value(self.node_of_item, len(self.parent))

    def common_node(self, first: ArrayLike, second: ArrayLike) -> Int[np.ndarray, "..."]:
        """The lowest common ancestor of nodes."""
        a, b = np.broadcast_arrays(first, second)
        while np.any(a != b):
            # The later of two nodes cannot be the other's ancestor.
            a, b = np.where(a > b, self.parent[a], a), np.where(b > a, self.parent[b], b)
        return a

    def pair_depths(self, questions: Int[np.ndarray, "questions 3"]) -> Int[np.ndarray, "questions 3"]:
        """For each position, the depth of the other two items' lowest common node."""
        return self.node_pair_depths(self.node_of_item[questions])

    def node_pair_depths(self, nodes: Int[np.ndarray, "questions 3"]) -> Int[np.ndarray, "questions 3"]:
        """`pair_depths` of items in these nodes."""
        return self.depth[self.common_node(nodes[:, [1, 0, 0]], nodes[:, [2, 2, 1]])]

    def renumbering(self, dropped: Bool[np.ndarray, " nodes"]) -> Int[np.ndarray, " nodes"]:
        """Each node's number in `without(dropped)`, or that of the ancestor into which it dissolves."""
        kept = ~dropped | (self.parent < 0)
        number = np.cumsum(kept) - 1
        for node in np.flatnonzero(~kept):
            number[node] = number[self.parent[node]]
        return number

    def without(self, dropped: Bool[np.ndarray, " nodes"]) -> Self:
        """The tree with some nodes dissolved into their parents. The root stays."""
        kept, number = ~dropped | (self.parent < 0), self.renumbering(dropped)
        parent = np.r_[-1, number[self.parent[kept][1:]]]
        homes, support = number[self.node_of_item], self.support[kept]
        return self.of(parent, homes, support, self.confidence, self.suggested[kept], self.id[kept])

    @property
    def needless(self) -> Bool[np.ndarray, " nodes"]:
        """True for nodes below the root that are empty, or hold all their parent's items."""
        return ((self.sizes == 0) | (self.sizes == self.sizes[self.parent])) & (self.parent >= 0)

    def compact(self) -> Self:
        return self.without(self.needless)

    def text(self, captions: Sequence[str] | None = None) -> str:
        """An outline, one line a node, with its size and caption."""
        lines, pending = [], [(0, "", "")]
        while pending:
            node, lead, indent = pending.pop()
            count = f"{self.sizes[node]} item{'s' * int(self.sizes[node] != 1)}"
            lines.append(f"{lead}{count}  {captions[node] if captions else ''}".rstrip())
            for rank, child in enumerate(reversed(self.children[node])):
                pending.append(
                    (child, indent + ("|-- " if rank else "`-- "), indent + ("|   " if rank else "    "))
                )
        return "\n".join(lines)
