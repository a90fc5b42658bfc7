"""The groups that people have named, made or used, as a tree without items, and the labels that mean them."""

import collections
import dataclasses
import functools
import zlib
from collections.abc import Mapping
from typing import Any

from hke_jax.hierarchy.labels import Label
from hke_jax.storage.names import folded
from hke_jax.storage.statements import FIRST_DERIVED_ID

ROOT = 0


@dataclasses.dataclass
class Group:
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


class _Index:
    """Named groups by their label, by its spelling, and by the spelling of their own name."""

    def __init__(self) -> None:
        self.by_label: dict[Label, int] = {}
        self.by_spelling: dict[Label, int] = {}
        self.by_name = collections.defaultdict[str, set[Label]](set)

    def add(self, label: Label, group: int) -> None:
        spelt = tuple(map(spelling, label))
        self.by_label.setdefault(label, group)
        self.by_spelling.setdefault(spelt, group)
        self.by_name[spelt[-1]].add(spelt)


class Groups(dict[int, Group]):
    """By identity.

    Attributes:
        retired: for each group that was merged or deleted, the one that took over its items.
    """

    def __init__(self) -> None:
        super().__init__({ROOT: Group(-1, is_inner=True, is_used=True)})
        self.retired: dict[int, int] = {}
        self._former: dict[Label, int] = {}
        self._index: _Index | None = None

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

    def holds_several(self, group: int) -> bool:
        """Whether it is known to be more than one concept."""
        return self[group].is_inner or any(each.parent == group for each in self.values())

    def label(self, group: int) -> Label:
        return tuple(name for each in reversed(self.lineage(group)) if (name := self[each].name))

    def labels(self) -> Mapping[Label, int]:
        """Of the named groups."""
        return self._indexed().by_label

    def find(self, label: Label, was_offered: bool = False) -> int | None:
        """The group that a person means. An offer may be older than a rename, a move or a merge."""
        index = self._indexed()
        if label in index.by_label:
            return index.by_label[label]
        if was_offered and (former := self.heir(self._former.get(label, ROOT))) in self and former:
            return former
        spelt = tuple(map(spelling, self.rooted(label)))
        if spelt not in index.by_spelling and len(label) == 1 and len(index.by_name[spelt[-1]]) == 1:
            [spelt] = index.by_name[spelt[-1]]
        return index.by_spelling.get(spelt)

    def today(self, label: Label) -> Label:
        """A label that was given at any time, as its group is called now."""
        return self.label(group) if (group := self.find(label, was_offered=True)) else label

    def found(self, label: Label, now: int, identity: int = ROOT) -> int:
        """The group at this path, which is made if need be.

        Unless it had an `identity` before, that follows from the path, so every process gives it the same.
        """
        index, label, group = self._indexed(), self.rooted(label), ROOT
        for depth in range(1, len(label) + 1):
            spelt, parent = tuple(map(spelling, label[:depth])), group
            if (group := index.by_label.get(label[:depth], index.by_spelling.get(spelt, -1))) < 0:
                group = FIRST_DERIVED_ID + zlib.crc32("\0".join(spelt).encode()) % FIRST_DERIVED_ID
                group = identity if depth == len(label) and identity not in self else group
                while group in self or group in self.retired:
                    group += 1
                self[group] = Group(parent, label[depth - 1], since=now)
                index.add(self.label(group), group)
            self[group].is_used = True
        return group

    def rooted(self, label: Label) -> Label:
        """Where the root has a name, every label starts with it."""
        root = self[ROOT].name
        return (root, *label) if root and spelling(label[0]) != spelling(root) else label

    def remember_labels(self) -> None:
        self._former |= self.labels()

    def add(self, described: Mapping[str, Any], now: int) -> None:
        parent = next((above for above in map(self.heir, described["above"]) if above in self), ROOT)
        traits = {key: value for key, value in described.items() if key in Group.__dataclass_fields__}
        new, size = described["id"], len(described.get("items", ()))
        self[new], self._index = Group(parent, size=size, since=now, **traits), None
        for below in described["below"]:
            if below in self and self[below].parent == parent:
                self[below].parent = new

    def rename(self, group: int, name: str) -> None:
        self[group].name, self._index = name, None

    def move(self, group: int, parent: int) -> None:
        # Once an earlier move is taken back, this one may ask for a circle.
        if not self.is_within(parent, group):
            self[group].parent, self[group].is_fixed, self._index = parent, True, None

    def dissolve(self, group: int, heir: int) -> None:
        del self[group]
        self._index = None
        for each in self.values():
            if each.parent == group:
                each.parent = heir

    def _indexed(self) -> _Index:
        if self._index is None:
            index = _Index()
            for group in (group for group, each in self.items() if each.name):
                index.add(self.label(group), group)
            self._index = index
        return self._index
