"""What people have said adds up to: groups, and the last word on each item. No model has a vote here."""

import collections
import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.data.stated import NO_GROUP, Stated
from hke_jax.hierarchy.labels import Label
from hke_jax.hierarchy.tree import Tree
from hke_jax.storage.statements import Statement
from hke_jax.study.curation.groups import ROOT, Group, Groups

Members = Int[np.ndarray, " members"]
Mask = Bool[np.ndarray, " items"]
Meanings = Mapping[Label | None, int | None]


class Said:
    """What ties an item to its group, the weakest first. Plain numbers, as NumPy is slow with enums."""

    MARKED = -1  # Out of the group, on a check.
    NOTHING = 0
    BY_PROGRAM = 1  # A program's label on a sort.
    SEEN = 2  # Among the items that showed a person the group.
    ACCEPTED = 3  # On a check.
    LEFT = 4  # Under its first offer on a sort.
    PICKED = 5  # Or typed, on a sort.
    KNOWN = 6  # By a statement.
    SPLIT = 7  # By a statement, to that very node and no finer one.
    MOVED = 8  # The same, but as an exception, which tells nothing of its neighbours.


# These leave it open in which finer group an item is.
_OPEN = Said.NOTHING, Said.SEEN, Said.ACCEPTED
# Among people who disagree, what was merely let pass counts for less than what was chosen.
_WEIGHT_OF_ASSENT = 2 / 3


class Check(NamedTuple):
    """`examples` are among the items `kept`."""

    person: str
    examples: list[int]
    kept: list[int]
    marked: list[int]


class StatedGroups:
    """Each statement describes every group that it speaks of, so it holds whichever others are taken back.

    Attributes:
        home, said, said_at: the last word on each item: its group, of what kind, and at which step.
        placed_by: the statement that put each item there, or 0.
        hint: a group for which there is weak evidence, or `ROOT`.
        by_program: the group in which a program last put each item, or `ROOT`.
        refused: by item, the groups that it was marked out of since.
        shown: each item's deepest group in the tree. Only here are inferred members found.
        overruled: true for the items that are shown elsewhere than was inferred.
        left: for each item that was moved, a few of those that it was taken from.
        meant: by sort, the group that each of its labels stood for then.
        now, inferred_at: the number of steps so far, and at `adopt`.
        weights: what `reliability` gave, or None if no people had to be weighed.
    """

    def __init__(self, size: int, reliability: Callable[[], Mapping[str, float]] = dict) -> None:
        self.groups, self.now, self.inferred_at = Groups(), 0, 0
        self.home, self.said_at, self.placed_by, self.hint, self.shown = np.zeros((5, size), np.int32)
        self.by_program, self.said = np.zeros(size, np.int32), np.zeros(size, np.int8)
        self.overruled = np.zeros(size, bool)
        self.refused: dict[int, frozenset[int]] = {}
        self.left: dict[int, list[int]] = {}
        self.meant: dict[int, Meanings] = {}
        self.weights: Mapping[str, float] | None = None
        self._votes: dict[int, Mapping[str, tuple[int, int]]] = {}
        self._reliability = reliability
        self._loose_checks: list[tuple[int, Check]] = []

    def copy(self, reliability: Callable[[], Mapping[str, float]] = dict) -> Self:
        """To go on from. What its tables hold is replaced and never changed, so it can be shared."""
        twin, parts = copy.copy(self), vars(self).items()
        tables = {name: each.copy() for name, each in parts if isinstance(each, np.ndarray | dict | list)}
        vars(twin).update(tables, _reliability=reliability)
        return twin

    def apply(self, statement: Statement) -> None:
        action, detail, groups = statement.action, statement.detail, self.groups
        self.now += 1
        merged = (
            [groups.heir(each) for each in (detail["group"], *detail["others"])] if action == "merge" else []
        )
        for described in detail.get("groups", ()):
            self._describe(described, action in ("name", "merge"), merged)
            if action != "name":
                groups.use(groups.heir(described["id"]))
        group = groups.heir(detail.get("group", ROOT))
        if action == "name":
            self._name(group, detail["name"])
        elif action in ("move_items", "new_group"):
            self._place(detail["items"], group, Said.MOVED, statement)
        elif action == "split":
            self._describe(detail["groups"][0], is_subject=False)  # All that it rested on may have gone.
            self._place(detail["items"], group, Said.SPLIT, statement)
            self._place(detail["staying"], groups.heir(detail["source"]), Said.SPLIT, statement)
        elif action in ("labels", "confirm"):
            self._place(detail["items"], list(map(groups.heir, detail["homes"])), Said.KNOWN, statement)
            self.hint[detail.get("hinted", [])] = list(map(groups.heir, detail.get("hints", [])))
        elif action == "move_node":
            groups.move(group, groups.heir(detail["parent"]))
        elif action == "merge":
            for other in map(groups.heir, detail["others"]):
                self._merge(group, other)
        elif action == "delete" and group == detail["group"]:
            for each in groups.inside(group):
                groups.retired[each] = groups[each].parent
                self._dissolve(each, groups[each].parent)
        elif action == "release":
            self.forget([item for item in detail["items"] if self.placed_by[item] == detail["statement"]])

    def sort(self, person: str, labels: Iterable[tuple[int, int, int]]) -> None:
        """A later label overrides a statement that says otherwise, unless a program gave it."""
        self.now += 1
        for item, group, said in labels:
            if said == Said.BY_PROGRAM:
                self.by_program[item] = group
            if self.said[item] < Said.KNOWN or (said != Said.BY_PROGRAM and self.home[item] != group):
                self._vote(item, person, group, said)

    def check(self, check: Check, named: int | None = None, has_heading: bool = False) -> None:
        """It is about the group that was `named` over it, or else that which holds most of its examples.

        A statement holds against it, and is then in conflict. Marks beside one concept of a group that has
        several, or beside a part that was shown without a name, do not put an item out of the whole.
        """
        self.now += 1
        group = _majority(self.home, check.examples) if named is None else named
        if not group or not self.groups[group].name or (named is None and self.groups.holds_several(group)):
            self._loose_checks += [] if has_heading else [(self.now, check)]
            return
        for item in (item for item in check.kept if self.said[item] < Said.KNOWN):
            self._vote(item, check.person, group, Said.ACCEPTED)
        for item in check.marked if named is not None or not has_heading else ():
            if not self.groups.is_within(self.home[item], group):
                self._refuse(item, group)
            elif self.said[item] < Said.KNOWN:
                self._vote(item, check.person, group, Said.MARKED)

    def adopt(self, inferred: Int[np.ndarray, " items"]) -> None:
        """Shows each item in the group that was inferred for it, as far as what was said allows.

        A program's label gives way once a person has corrected it on any item.
        """
        self.shown, self.inferred_at = self.home.copy(), self.now
        self.overruled[:] = False
        given = np.flatnonzero(self.said == Said.BY_PROGRAM)
        given = given[np.isin(self.home[given], self.by_program[self.corrected()])]
        given = given[~self._are_within(self.home[given], inferred[given])]
        self.shown[given] = inferred[given]
        self._show(np.arange(len(inferred)), inferred)
        self.overruled |= ~self._are_within(inferred, self.shown)
        self.follow_loose_checks()

    def keep(self, shown: Int[np.ndarray, " items"]) -> None:
        """Shows each item in the group in which it was last shown."""
        is_elsewhere = (self.said >= Said.KNOWN) & ~self._are_within(shown, self.home)
        self.shown, self.inferred_at = np.where(is_elsewhere, self.home, shown), self.now
        self.overruled, self._loose_checks = is_elsewhere, []

    def follow_loose_checks(self) -> None:
        """Those whose examples have only an inferred place move their items with them, and fix nothing."""
        checks, self._loose_checks = self._loose_checks, []
        for when, check in checks:
            group = _majority(self.shown, check.examples)
            if not group or not self.groups[group].name or self.groups[group].since > when:
                continue
            is_one_concept = not self.groups.holds_several(group)
            for item in check.kept + (check.marked if is_one_concept else []):
                is_free = self.said[item] < Said.LEFT and self.said_at[item] < when
                is_kept, is_inside = item in check.kept, self.groups.is_within(self.shown[item], group)
                if is_free and is_kept != is_inside and group not in self.refused.get(item, ()):
                    self.shown[item] = group if is_kept else self.groups[group].parent
                    self.overruled[item] = True

    def forget(self, items: Sequence[int] | Members) -> None:
        items = np.array(items, int)
        for column in (self.home, self.said, self.placed_by, self.hint, self.shown):
            column[items] = 0
        for item in items.tolist():
            self._votes.pop(item, None)
            self.refused.pop(item, None)

    def corrected(self) -> Mask:
        """True for the items whose label by a program is not that by a person, nor a part of it."""
        by_both = (self.by_program != ROOT) & (self.said > Said.BY_PROGRAM)
        return by_both & ~self._are_within(self.by_program, self.home)

    def tree(self, groups_of_items: Int[np.ndarray, " items"]) -> Tree:
        """The groups as nodes, with their identities."""
        ids = self.groups.by_depth()
        node = dict(zip(ids, range(len(ids)), strict=True))
        parents = [node.get(self.groups[group].parent, -1) for group in ids]
        return Tree.of(parents, nodes_of(np.array(ids), groups_of_items), id=ids)

    def listed(self, tree: Tree) -> list[Group]:
        """In the order of the nodes of `tree()`."""
        return [self.groups[group] for group in tree.id.tolist()]

    def are_inner(self, tree: Tree) -> Bool[np.ndarray, " groups"]:
        return ~tree.is_leaf | [group.is_inner for group in self.listed(tree)]

    def for_strategy(self) -> Stated:
        tree = self.tree(self.home)
        groups, home, is_inner, said = self.listed(tree), tree.node_of_item, self.are_inner(tree), self.said
        is_seen = (said == Said.SEEN) | (said == Said.ACCEPTED)
        return Stated(
            tree.id,
            tree.parent,
            tuple(group.name for group in groups),
            is_inner,
            ~is_inner & [group.is_merged for group in groups],
            np.where(said >= Said.KNOWN, home, NO_GROUP),
            np.where(is_seen & (home > 0), home, NO_GROUP),
            said > Said.KNOWN,
            np.where((said == Said.NOTHING) & (self.hint != ROOT), nodes_of(tree.id, self.hint), NO_GROUP),
        )

    def groups_meant(self, ids: Members, labels: np.ndarray, column: str) -> Int[np.ndarray, " rows"]:
        """For a column of a transcript's `labels`, where each one's group is now among `ids`; or -1."""
        place: dict[int | None, int] = {group: row for row, group in enumerate(ids.tolist())}
        place |= {gone: place.get(self.groups.heir(gone), -1) or -1 for gone in self.groups.retired}
        rows = labels[["answer", column]].tolist()
        return np.array([place.get(self.meant[answer].get(label), -1) for answer, label in rows], int)

    def _describe(self, described: dict[str, Any], is_subject: bool, merged: Sequence[int] = ()) -> None:
        """A group rests on the items that were `seen`. Its other `items` are only shown in it.

        Being seen does not outweigh a mark, also not one out of a group that this one is `merged` with.
        """
        group, members = self.groups.heir(described["id"]), np.array(described.get("items", ()), int)
        if is_new := group not in self.groups:
            self.groups.add(described, self.now)
        if not len(members):
            return
        inside = self.groups.inside(group)

        def rests_here(items: Members | slice) -> Bool[np.ndarray, " members"]:
            return np.isin(self.home[items], inside) | np.isin(self.hint[items], inside)

        # Nearly always one of its members does, which saves a look at every item.
        if not (is_new or is_subject) and (rests_here(members).any() or rests_here(slice(None)).any()):
            return
        if "seen" not in described:  # Nobody vouched for any: a split's proposal, or a name of an old format.
            loose = members[(self.said[members] <= Said.ACCEPTED) & ~rests_here(members)]
            shown = np.where(np.isin(self.shown[loose], inside), self.shown[loose], group)
            self.forget(loose)
            self.hint[loose], self.shown[loose] = group, shown
        whole = {*self.groups.lineage(group), *merged}
        for item in (
            item for item in described.get("seen", ()) if whole.isdisjoint(self.refused.get(item, ()))
        ):
            home, said = self.home[item], int(self.said[item])
            is_finer = self.groups.is_within(group, home) and said <= Said.KNOWN
            if home not in inside and (is_finer or said <= Said.ACCEPTED):
                self._votes.pop(item, None)
                self._settle(item, group, max(said, Said.SEEN) if is_finer else Said.SEEN)
        if is_new:
            outside = members[~np.isin(self.shown[members], inside)]
            self._show(outside, np.full(len(outside), group))

    def _show(self, items: Members, groups: Members) -> None:
        """A label only grows finer, and one that was given does so only where a person later named a part."""
        said = self.said[items]
        may_move = np.isin(said, _OPEN)
        given = np.flatnonzero(~may_move & (said <= Said.KNOWN))
        parts = map(self.groups.__getitem__, groups[given].tolist())
        may_move[given] = [each.since if each.size else 0 for each in parts] > self.said_at[items[given]]
        may_move &= self._are_within(groups, self.home[items])
        self.shown[items[may_move]] = groups[may_move]
        for item in self.refused:
            self._lift(item)

    def _are_within(self, groups: Members, others: Members) -> Bool[np.ndarray, " members"]:
        found = (groups == others) | (others == ROOT)
        doubted = np.flatnonzero(~found & (groups != ROOT))
        pairs, pair_of = np.unique(groups[doubted].astype(int) << 32 | others[doubted], return_inverse=True)
        is_within = [self.groups.is_within(*divmod(pair, 1 << 32)) for pair in pairs.tolist()]
        found[doubted] = np.array(is_within, bool)[pair_of]
        return found

    def _vote(self, item: int, person: str, group: int, said: int) -> None:
        if said == Said.BY_PROGRAM:
            is_refused = not self.refused.get(item, frozenset()).isdisjoint(self.groups.lineage(group))
            if self.said[item] <= Said.BY_PROGRAM and not is_refused:
                self._settle(item, group, said)
            return
        votes = self._votes[item] = dict(self._votes.get(item, {}))
        earlier_group, earlier = votes.pop(person, (group, said))
        if said == Said.ACCEPTED and self.groups.is_within(self.home[item], group):
            group = self.home[item]  # That says nothing against a finer label.
        votes[person] = group, max(said, earlier) if earlier_group == group and said > 0 else said
        group, said = self._weighed(votes) if len(votes) > 1 else votes[person]
        if said == Said.MARKED or not group:
            self.home[item], self.said[item], self.said_at[item] = ROOT, Said.NOTHING, self.now
            self._refuse(item, group)
        else:
            self._settle(item, group, said)

    def _weighed(self, votes: dict[str, tuple[int, int]]) -> tuple[int, int]:
        """Each person's last word counts by their reliability, and the latest breaks a tie."""
        sides = collections.defaultdict[tuple[int, bool], list[tuple[float, int]]](list)
        self.weights = self._reliability()
        for person, (group, said) in reversed(votes.items()):
            weight = self.weights.get(person, 1) * (_WEIGHT_OF_ASSENT if 0 < said < Said.PICKED else 1)
            sides[group, said == Said.MARKED].append((weight, said))
        group, _ = side = max(sides, key=lambda side: sum(weight for weight, _ in sides[side]))
        return group, max(said for _, said in sides[side])

    def _settle(self, item: int, group: int, said: int) -> None:
        if said not in _OPEN or not self.groups.is_within(self.shown[item], group):
            self.shown[item] = group
        self.home[item], self.said[item], self.said_at[item] = group, said, self.now
        if said < Said.KNOWN:
            self.placed_by[item] = 0
        if item in self.refused:
            self.refused[item] = self.refused[item].difference(self.groups.lineage(group))

    def _refuse(self, item: int, group: int) -> None:
        self.refused[item] = self.refused.get(item, frozenset()) | {group}
        self._lift(item)

    def _lift(self, item: int) -> None:
        for group in self.refused[item] - {ROOT}:
            is_inside = self.groups.is_within(self.shown[item], group)
            if is_inside and not self.groups.is_within(self.home[item], group):
                self.shown[item], self.overruled[item] = self.groups[group].parent, True

    def _name(self, group: int, name: str) -> None:
        each = self.groups[group]
        self.groups.change(group, name=name, since=each.since if each.name else self.now)
        if not name and not each.is_used:
            self._dissolve(group, each.parent)

    def _place(self, items: list[int], groups: int | list[int], said: int, statement: Statement) -> None:
        self.forget(items)
        self.home[items] = self.shown[items] = groups
        self.said[items], self.said_at[items], self.placed_by[items] = said, self.now, statement.id
        left = statement.detail.get("left", {})
        self.left |= {item: left.get(str(item), []) for item in items}

    def _merge(self, group: int, other: int) -> None:
        if not self.groups.is_within(group, other):
            kept, gone = self.groups[group], self.groups[other]
            name, size, is_inner = (
                kept.name or gone.name,
                kept.size + gone.size,
                kept.is_inner or gone.is_inner,
            )
            self.groups.change(group, name=name, size=size, is_inner=is_inner, is_merged=True)
            self.groups.retired[other] = group
            self._dissolve(other, group)
            for item, refused in self.refused.items():
                renamed = frozenset(group if each == other else each for each in refused)
                self.refused[item] = renamed.difference(self.groups.lineage(self.home[item]))
                self._lift(item)

    def _dissolve(self, group: int, heir: int) -> None:
        self.groups.dissolve(group, heir)
        for column in (self.home, self.hint, self.shown, self.by_program):
            column[column == group] = heir
        self.said[(self.home == ROOT) & (self.said < Said.KNOWN)] = Said.NOTHING
        for item, votes in self._votes.items():
            for voter, (each, said) in votes.items():
                if each == group:
                    self._votes[item] = {
                        **self._votes[item],
                        voter: (ROOT if said == Said.MARKED else heir, said),
                    }


def nodes_of(ids: Int[np.ndarray, " nodes"], wanted: Members) -> Members:
    """Where each of the `wanted` identities stands among `ids`."""
    order = np.argsort(ids)
    nodes, others = np.full(len(wanted), order[0]), np.flatnonzero(wanted)  # Most are the root's.
    nodes[others] = order[np.searchsorted(ids[order], wanted[others])]
    return nodes


def _majority(groups: Int[np.ndarray, " items"], examples: list[int]) -> int:
    """The group of more than half of them, or else the root."""
    found = groups[examples].tolist()
    return next((group for group in found if 2 * found.count(group) > len(found)), ROOT)
