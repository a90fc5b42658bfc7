"""A tree that is being edited: find a remembered group of items in it, and move things about."""

import heapq
from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from hke_jax.hierarchy.tree import Tree

Mask = Bool[np.ndarray, " items"]

# Overlaps are intersection over union. A node is the same as a group from the first; below the second,
# the group's items are scattered.
_SAME = 2 / 3
SCATTERED = 1 / 2


class Group(NamedTuple):
    """A node as someone saw it. An item that had no place in that tree is neither inside nor outside."""

    inside: Mask
    outside: Mask

    def among(self, items: Mask) -> Self:
        return type(self)(self.inside & items, self.outside & items)


class Draft:
    """Nodes keep their numbers while the draft changes, and new ones are appended."""

    def __init__(self, tree: Tree) -> None:
        self.parent, self.support, self.suggested = map(list, (tree.parent, tree.support, tree.suggested))
        self.node_of_item, self.confidence = tree.node_of_item.copy(), tree.confidence.copy()
        self._needless_before = np.flatnonzero(tree.needless)

    def lineage(self, node: int) -> list[int]:
        """The node and its ancestors."""
        nodes = [node]
        while nodes[-1]:
            nodes.append(self.parent[nodes[-1]])
        return nodes

    def add_node(self, parent: int) -> int:
        self.parent.append(parent)
        self.support.append(np.nan)
        self.suggested.append(False)
        return len(self.parent) - 1

    def closest(self, group: Group, deepest: bool = True) -> int:
        """The node that overlaps the group most; of equals, the deepest or else the highest."""
        hits, misses, depth = self._counts(group)
        return _best(hits / (hits[0] + misses), depth if deepest else -depth)

    def locate(
        self, group: Group, taken: Collection[int] = (), deepest: bool = True
    ) -> tuple[int | None, float]:
        """The group's node, which is no longer a mere suggestion, and their overlap.

        Where the tree has merged the group into a larger node, or split it among siblings, a new node
        gathers it again. There is none if its items are scattered. A node that is `taken` is passed over,
        and so is any that would put a taken node of other items inside the group.
        """
        hits, misses, depth = self._counts(group)
        if not hits[0]:
            return None, 0.0
        overlap = hits / (hits[0] + misses)
        overlap[0] *= not misses[0]
        for other in taken:
            overlap[self.lineage(other) if misses[other] > hits[other] else other] = 0
        node = _best(overlap, depth if deepest else -depth)
        gathered, joining = self._gathering(group, hits, misses)
        host = _best(gathered, -depth)
        if max(overlap[node], gathered[host]) < SCATTERED:
            return None, 0.0
        if overlap[node] >= min(_SAME, gathered[host]):
            self.suggested[node] = False
            return node, float(overlap[node])
        node = self.add_node(host)
        for child in joining:
            if self.parent[child] == host:
                self.parent[child] = node
        self.node_of_item[group.inside & (self.node_of_item == host)] = node
        return node, float(gathered[host])

    def finish(self, kept: Collection[int]) -> tuple[Tree, Int[np.ndarray, " nodes"]]:
        """The tree without the nodes that the changes made needless, and each draft node's number in it."""
        tree, number = self._tree()
        is_kept = np.isin(np.arange(len(number)), number[list(kept)])
        dropped = tree.needless
        # Of two nodes with the same items, one that is kept or real takes the other's place.
        for node in np.flatnonzero(dropped & (tree.sizes > 0))[::-1]:
            above = tree.parent[node]
            if is_kept[node] or tree.suggested[above] > tree.suggested[node]:
                dropped[node], dropped[above] = False, True
        dropped[number[self._needless_before]] = False
        dropped &= ~is_kept
        return tree.without(dropped), tree.renumbering(dropped)[number]

    def _gathering(
        self, group: Group, hits: Int[np.ndarray, " nodes"], misses: Int[np.ndarray, " nodes"]
    ) -> tuple[Float[np.ndarray, " nodes"], Int[np.ndarray, " joining"]]:
        """The overlap that a new child of each node could reach, and the nodes that would join it."""
        joining = np.flatnonzero(hits[1:] > misses[1:]) + 1
        hosts, size = np.array(self.parent)[joining], len(hits)
        own = np.bincount(self.node_of_item[group.inside], minlength=size)
        found = own + np.bincount(hosts, hits[joining], size)
        return found / (hits[0] + np.bincount(hosts, misses[joining], size)), joining

    def _counts(self, group: Group) -> Int[np.ndarray, "3 nodes"]:
        """Each node's items inside the group, its items outside, and its depth."""
        tree, number = self._tree()
        return np.stack([tree.totals(group.inside), tree.totals(group.outside), tree.depth])[:, number]

    def _tree(self) -> tuple[Tree, Int[np.ndarray, " nodes"]]:
        """Parents before children, and otherwise in the draft's own order."""
        children: list[list[int]] = [[] for _ in self.parent]
        for node, parent in enumerate(self.parent[1:], start=1):
            children[parent].append(node)
        order, ready = [], [0]
        while ready:
            order.append(heapq.heappop(ready))
            for child in children[order[-1]]:
                heapq.heappush(ready, child)
        number = np.argsort(order)
        above, support, suggested = (
            np.array(column)[order] for column in (self.parent, self.support, self.suggested)
        )
        parents = np.r_[-1, number[above[1:]]]
        return Tree.of(parents, number[self.node_of_item], support, self.confidence, suggested), number


def _best(score: Float[np.ndarray, " nodes"], tie_break: Int[np.ndarray, " nodes"]) -> int:
    return int(np.lexsort([tie_break, score])[-1])
