"""The groups that people have named, made or used, as a tree without items, and the labels that mean them."""

import copy
import functools
import itertools
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from hke_jax.hierarchy.labels import Label
from hke_jax.storage.names import folded
from hke_jax.storage.statements import FIRST_DERIVED_ID

ROOT = 0


class Group(NamedTuple):
    """A node that lives on whatever the model learns.

    Attributes:
        size: the number of items that it had when a person picked it out in a tree; 0 if a label made it.
        since: when it was made, or got a name, in steps of the record.
        is_inner: whether it had groups inside then.
        was_suggested: whether it was a part of a leaf that only the features proposed.
        is_fixed: whether a person put it directly under its parent.
        is_merged: whether a person joined it from several leaves.
        is_used: whether anything but its name relies on it.
    """

    parent: int
    name: str = ""
    size: int = 0
    since: int = 0
    is_inner: bool = False
    was_suggested: bool = False
    is_fixed: bool = False
    is_merged: bool = False
    is_used: bool = False


@functools.lru_cache(2**16)
def spelling(name: str) -> str:
    """The same for names that differ only in case or spacing."""
    return folded(name.replace("_", " "))


def spelt(label: Label) -> Label:
    return tuple(map(spelling, label))


class Groups(dict[int, Group]):
    """By identity, oldest first. A change takes no longer for the groups that it leaves alone.

    Attributes:
        retired: for each group that was merged or deleted, the one that took over its items.
    """

    def __init__(self) -> None:
        super().__init__({ROOT: Group(-1, is_inner=True, is_used=True)})
        self.retired: dict[int, int] = {}
        self._children: dict[int, frozenset[int]] = {ROOT: frozenset()}
        self._made, self._order = 0, {ROOT: 0}
        # The named groups by their label, by its spelling, and by that of their own name; the oldest first.
        self._label_of: dict[int, Label] = {}
        self._by_label: dict[object, tuple[int, ...]] = {}
        self._by_spelling: dict[object, tuple[int, ...]] = {}
        self._by_name: dict[object, tuple[int, ...]] = {}
        self._former: dict[Label, int] = {}
        self._unremembered: set[Label] = set()

    def copy(self) -> Self:
        """What its tables hold is immutable, so it can be shared."""
        twin = type(self)()
        twin.update(self)
        vars(twin).update({name: copy.copy(table) for name, table in vars(self).items()})
        return twin

    def heir(self, group: int) -> int:
        while group in self.retired:
            group = self.retired[group]
        return group

    def lineage(self, group: int) -> list[int]:
        """The group and those above it."""
        groups = [group]
        while groups[-1] != ROOT:
            groups.append(self[groups[-1]].parent)
        return groups

    def is_within(self, group: int, other: int) -> bool:
        return group == other or other in self.lineage(group)

    def inside(self, group: int) -> list[int]:
        """The group and those below it, each after its parent; none if there is no such group."""
        groups = [group] if group in self else []
        for each in groups:
            groups += self._children[each]
        return groups

    def by_depth(self) -> list[int]:
        """The root first, and the oldest first on each level."""
        levels = [[ROOT]]
        while below := frozenset[int]().union(*map(self._children.__getitem__, levels[-1])):
            levels.append(sorted(below, key=self._order.__getitem__))
        return list(itertools.chain(*levels))

    def holds_several(self, group: int) -> bool:
        """Whether it is known to be more than one concept."""
        return self[group].is_inner or bool(self._children[group])

    def label(self, group: int) -> Label:
        return tuple(name for each in reversed(self.lineage(group)) if (name := self[each].name))

    def labels(self) -> dict[Label, int]:
        """Of the named groups, oldest first."""
        named = (self._label_of[group] for group in self if group in self._label_of)
        return {label: self._by_label[label][0] for label in named}

    def depth(self) -> int:
        """The length of the longest label."""
        return max(map(len, self._label_of.values()), default=0)

    def at(self, label: Label, is_exact: bool = True) -> int | None:
        """The oldest group that has this label, or one that is spelt alike."""
        groups = self._by_label.get(label) if is_exact else self._by_spelling.get(spelt(label))
        return groups[0] if groups else None

    def find(self, label: Label, was_offered: bool = False) -> int | None:
        """The group that a person means. An offer may be older than a rename, a move or a merge."""
        if label in self._by_label:
            return self._by_label[label][0]
        if was_offered and (former := self.heir(self._former.get(label, ROOT))) in self and former:
            return former
        if (group := self.at(self.rooted(label), is_exact=False)) is not None or len(label) != 1:
            return group
        namesakes = self._by_name.get(spelling(self.rooted(label)[-1]), ())
        return namesakes[0] if len({spelt(self._label_of[each]) for each in namesakes}) == 1 else None

    def today(self, label: Label) -> Label:
        """A label that was given at any time, as its group is called now."""
        return self.label(group) if (group := self.find(label, was_offered=True)) else label

    def found(self, label: Label, now: int, identity: int = ROOT) -> int:
        """The group at this path, which is made if need be.

        Unless it had an `identity` before, that follows from the path, so every process gives it the same.
        """
        label, group = self.rooted(label), ROOT
        for depth in range(1, len(label) + 1):
            part, parent = label[:depth], group
            if existing := self._by_label.get(part) or self._by_spelling.get(spelt(part)):
                group = existing[0]
            else:
                group = FIRST_DERIVED_ID + zlib.crc32("\0".join(spelt(part)).encode()) % FIRST_DERIVED_ID
                group = identity if depth == len(label) and identity not in self else group
                while group in self or group in self.retired:
                    group += 1
                self._make(group, Group(parent, part[-1], since=now))
            self.use(group)
        return group

    def rooted(self, label: Label) -> Label:
        """Where the root has a name, every label starts with it."""
        root = self[ROOT].name
        return (root, *label) if root and spelling(label[0]) != spelling(root) else label

    def remember_labels(self) -> None:
        """As they are now, so that they lead to their groups after a change."""
        self._former |= {
            each: self._by_label[each][0] for each in self._unremembered if each in self._by_label
        }
        self._unremembered.clear()

    def add(self, described: Mapping[str, Any], now: int) -> None:
        parent = next((above for above in map(self.heir, described["above"]) if above in self), ROOT)
        traits = {key: value for key, value in described.items() if key in Group._fields}
        self._make(described["id"], Group(parent, size=len(described.get("items", ())), since=now, **traits))
        for below in described["below"]:
            if below in self and self[below].parent == parent:
                self.change(below, parent=described["id"])

    def use(self, group: int) -> None:
        if not self[group].is_used:
            self.change(group, is_used=True)

    def change(self, group: int, **traits: Any) -> None:
        before = self[group]
        after = self[group] = before._replace(**traits)
        if after.parent != before.parent:
            self._children[before.parent] -= {group}
            self._children[after.parent] |= {group}
        if (after.parent, after.name) != (before.parent, before.name):
            for each in self.inside(group):
                self._index(each)

    def move(self, group: int, parent: int) -> None:
        # Once an earlier move is taken back, this one may ask for a circle.
        if not self.is_within(parent, group):
            self.change(group, parent=parent, is_fixed=True)

    def dissolve(self, group: int, heir: int) -> None:
        for child in self._children[group]:
            self.change(child, parent=heir)
        self.change(group, name="")
        self._children[self.pop(group).parent] -= {group}
        del self._children[group], self._order[group]

    def _make(self, identity: int, group: Group) -> None:
        self._made += 1
        self[identity], self._order[identity], self._children[identity] = group, self._made, frozenset()
        self._children[group.parent] |= {identity}
        self._index(identity)

    def _index(self, group: int) -> None:
        """Files it under its present label, and no longer under any other."""
        for table, key in self._entries(self._label_of.pop(group, ())):
            if others := tuple(each for each in table.pop(key) if each != group):
                table[key] = others
        if self[group].name:
            self._label_of[group] = self.label(group)
        for table, key in self._entries(self._label_of.get(group, ())):
            table[key] = tuple(sorted([*table.get(key, ()), group], key=self._order.__getitem__))

    def _entries(self, label: Label) -> list[tuple[dict[object, tuple[int, ...]], object]]:
        """Where a label that comes or goes is filed."""
        if not label:
            return []
        self._unremembered.add(label)
        return [
            (self._by_label, label),
            (self._by_spelling, spelt(label)),
            (self._by_name, spelling(label[-1])),
        ]
