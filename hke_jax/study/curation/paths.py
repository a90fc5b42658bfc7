"""Describing the groups on the way to labels, for a statement to store."""

from typing import Any

from hke_jax.hierarchy.labels import Label, check_depth
from hke_jax.study.curation.groups import ROOT, Groups

Described = dict[str, Any]


class Paths:
    """The groups on the way to some labels, with new identities for those that are missing."""

    def __init__(self, groups: Groups, last_id: int, is_exact: bool = True) -> None:
        self._groups, self._last_id, self._is_exact, self.is_new = groups, last_id, is_exact, False
        self._described: dict[Label, Described] = {}

    def group_of(self, path: Label) -> int:
        path, above = path and self._groups.rooted(path), ROOT
        check_depth(len(path))
        for depth in range(1 + bool(self._groups[ROOT].name), len(path) + 1):
            if (part := path[:depth]) not in self._described:
                if (number := self._groups.at(part, self._is_exact)) is None:
                    number = self._last_id = self._last_id + 1
                    self.is_new = True
                self._described[part] = {"id": number, "above": [above], "below": [], "name": part[-1]}
            above = self._described[part]["id"]
        return above

    def described(self) -> list[Described]:
        return list(self._described.values())
