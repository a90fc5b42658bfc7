"""What statements add up to: a tree of stated groups, and the items in them. No model is involved."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Bool

from hke_jax.data.stated import NO_GROUP, Stated
from hke_jax.hierarchy.tree import Tree
from hke_jax.storage.statements import Statement

ROOT = 0


@dataclasses.dataclass
class Group:
    """A node that a statement has named, made or used.

    Attributes:
        among: the number of items that the person saw it among; 0 if it came from a file.
        is_inner: whether it had groups inside.
        was_suggested: whether it was a part of a leaf that only the features proposed.
        is_fixed: whether a person put it directly under its parent.
        is_merged: whether a person joined it from several leaves.
        is_used: whether any statement but its name relies on it.
    """

    parent: int
    name: str = ""
    among: int = 0
    is_inner: bool = False
    was_suggested: bool = False
    is_fixed: bool = False
    is_merged: bool = False
    is_used: bool = False


class StatedGroups:
    """Each statement describes every group that it speaks of, so it holds whichever others are taken back.

    Attributes:
        groups: by identity.
        home: each item's deepest group: where it was put, or else where it was seen.
        placed_by: the statement that put each item there, or 0.
        is_fixed: true for the items that stand at that very group, and not in some finer node of it.
        left: for each item that was moved, a few of those that it was taken from.
    """

    def __init__(self, size: int) -> None:
        self.groups = {ROOT: Group(-1, is_inner=True, is_used=True)}
        self.home, self.placed_by = np.full(size, ROOT), np.zeros(size, int)
        self.is_fixed = np.zeros(size, bool)
        self.left: dict[int, list[int]] = {}
        self._merged_into: dict[int, int] = {}

    @classmethod
    def of(cls, size: int, statements: Iterable[Statement]) -> Self:
        stated = cls(size)
        for statement in statements:
            stated.apply(statement)
        return stated

    def apply(self, statement: Statement) -> None:
        action, detail = statement.action, statement.detail
        for described in detail.get("groups", ()):
            self._add(described, is_merged=action == "merge")
            self.groups[self.heir(described["id"])].is_used |= action != "name"
        group = self.heir(detail.get("group", ROOT))
        if action == "name":
            self._name(group, detail["name"])
        elif action in ("move_items", "new_group"):
            self._place(detail["items"], group, statement)
        elif action == "split":
            self._place(detail["items"], group, statement)
            self._place(detail["staying"], self.heir(detail["source"]), statement)
        elif action == "labels":
            self._place(detail["items"], list(map(self.heir, detail["homes"])), statement)
        elif action == "move_node":
            self._move(group, self.heir(detail["parent"]))
        elif action == "merge":
            for other in detail["others"]:
                self._merge(self.heir(group), self.heir(other))
        elif action == "release":
            items = [item for item in detail["items"] if self.placed_by[item] == detail["statement"]]
            self.home[items], self.placed_by[items], self.is_fixed[items] = ROOT, 0, False

    def heir(self, group: int) -> int:
        """The group itself, or the one into which it was merged."""
        while group in self._merged_into:
            group = self._merged_into[group]
        return group

    def lineage(self, group: int) -> list[int]:
        """The group and those above it."""
        groups = [group]
        while groups[-1] != ROOT:
            groups.append(self.groups[groups[-1]].parent)
        return groups

    def tree(self) -> Tree:
        """The groups as nodes, with their identities."""
        ids = np.array(sorted(self.groups, key=lambda group: len(self.lineage(group))))
        node = dict(zip(ids.tolist(), range(len(ids)), strict=True))
        parents = [node.get(self.groups[group].parent, -1) for group in node]
        order = np.argsort(ids)
        return Tree.of(parents, order[np.searchsorted(ids[order], self.home)], id=ids)

    def listed(self, tree: Tree) -> list[Group]:
        """In the order of the nodes of `tree()`."""
        return [self.groups[group] for group in tree.id.tolist()]

    def are_inner(self, tree: Tree) -> Bool[np.ndarray, " groups"]:
        return ~tree.is_leaf | [group.is_inner for group in self.listed(tree)]

    def for_strategy(self, left_out: Bool[np.ndarray, " items"]) -> Stated:
        tree = self.tree()
        groups, home, is_inner = self.listed(tree), tree.node_of_item, self.are_inner(tree)
        return Stated(
            tree.id,
            tree.parent,
            tuple(group.name for group in groups),
            is_inner,
            ~is_inner & [group.is_merged for group in groups],
            np.where((self.placed_by > 0) & ~left_out, home, NO_GROUP),
            np.where((self.placed_by == 0) & (home > 0) & ~left_out, home, NO_GROUP),
            self.is_fixed & ~left_out,
            np.full(len(home), NO_GROUP),
        )

    def _add(self, described: dict[str, Any], is_merged: bool) -> None:
        new = described["id"]
        if self.heir(new) in self.groups:
            # A merge is of the leaves as they were seen, or all but their stated items could part again.
            is_seen = is_merged and new in self.groups and not described.get("is_inner")
            if described.get("items") and (is_seen or self._awaits_items(new)):
                self.groups[new].among = described["among"]
                self._see(new, described["items"])
            return
        parent = next((above for above in map(self.heir, described["above"]) if above in self.groups), ROOT)
        traits = {key: value for key, value in described.items() if key in Group.__dataclass_fields__}
        self.groups[new] = Group(parent, **traits)
        for below in described["below"]:
            if below in self.groups and self.groups[below].parent == parent:
                self.groups[below].parent = new
        if items := described.get("items"):
            self._see(new, items)

    def _awaits_items(self, group: int) -> bool:
        """Whether it is a leaf that only its name ties to items, which an edit of it would then lose."""
        if group not in self.groups or np.any((self.home == group) & ~self.is_fixed):
            return False
        return all(each.parent != group for each in self.groups.values())

    def _see(self, group: int, items: list[int]) -> None:
        homes, is_placed = self.home[items], self.placed_by[items] > 0
        inside = [home for home in np.unique(homes).tolist() if group in self.lineage(home)]
        # A known label only grows finer.
        may_refine = ~self.is_fixed[items] & np.isin(homes, self.lineage(group))
        self.home[items] = np.where(np.where(is_placed, may_refine, ~np.isin(homes, inside)), group, homes)

    def _name(self, group: int, name: str) -> None:
        self.groups[group].name = name
        if not name and not self.groups[group].is_used:
            self._dissolve(group, self.groups[group].parent)

    def _place(self, items: Sequence[int], groups: int | Sequence[int], statement: Statement) -> None:
        rows = list(items)
        self.home[rows], self.placed_by[rows] = groups, statement.id
        self.is_fixed[rows] = statement.action != "labels"
        left = statement.detail.get("left", {})
        self.left |= {item: left.get(str(item), []) for item in rows}

    def _move(self, group: int, parent: int) -> None:
        # Once an earlier move is taken back, this one may ask for a circle.
        if group not in self.lineage(parent):
            self.groups[group].parent, self.groups[group].is_fixed = parent, True

    def _merge(self, group: int, other: int) -> None:
        if other in self.lineage(group):
            return
        kept, gone = self.groups[group], self.groups[other]
        kept.name, kept.is_inner, kept.is_merged = (
            kept.name or gone.name,
            kept.is_inner or gone.is_inner,
            True,
        )
        self._dissolve(other, group)
        self._merged_into[other] = group

    def _dissolve(self, group: int, heir: int) -> None:
        del self.groups[group]
        self.home[self.home == group] = heir
        for each in self.groups.values():
            if each.parent == group:
                each.parent = heir
