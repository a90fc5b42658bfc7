"""Making statements, and taking them back."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import MAX_DEPTH, Label, check_depth, checked_label, checked_name
from hke_jax.storage.database import Database
from hke_jax.storage.records import EVERYONE
from hke_jax.storage.statements import FIRST_DERIVED_ID, Action, Statement
from hke_jax.study.arguments import checked_index, checked_indices
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.curation.curation import Curation
from hke_jax.study.curation.groups import ROOT, Groups, spelt
from hke_jax.study.curation.history import FOUNDING, dependents
from hke_jax.study.curation.implied import ROWS_EACH
from hke_jax.study.curation.paths import Described, Paths
from hke_jax.study.curation.stated_groups import Members, Said, StatedGroups
from hke_jax.study.curation.tree_statements import numbered

_SPLIT_ROUNDS = 5


class TwinError(InputError):
    """The `group` of this identity has the label that an edit would give to another."""

    def __init__(self, group: int, label: Label) -> None:
        super().__init__(
            f"There is a group “{'/'.join(label)}” already; merge the two, or choose another name."
        )
        self.group, self.label = group, label


class Editor:
    """One author's statements. Nodes are numbered as in the tree that the author saw.

    Each method returns its statement's number, or None where all is as stated already. So a request that
    is sent twice counts once. An edit is refused if a group that it speaks of has changed since it was seen.
    """

    def __init__(
        self, database: Database, curation: Curation, author: str, allows_twins: bool = True
    ) -> None:
        self._database, self._curation, self._author = database, curation, author
        self._allows_twins = allows_twins

    def name(
        self,
        seen: CuratedTree,
        node: int,
        text: str,
        examples: Sequence[int] | None = None,
        was: str | None = None,
    ) -> int | None:
        """It rests on the `examples`, or on the node's typical items. An offered name is accepted so too.

        Args:
            was: the name that the author saw, if that may not be the tree's.
        """
        node, text = _node(seen, node), checked_name(text)
        group = seen.described(node, examples)
        group["title"] = group["title"] if was is None else was
        with self._writing(seen, [group]) as now:
            named = now.groups.get(group["id"])
            is_offered = (
                seen.is_offered_node[node] and not np.isin(now.home, now.groups.inside(group["id"])).any()
            )
            if text == (named.name if named else "") and not is_offered:
                return None
            self._refuse_twin(now.groups, group["above"], text, group["id"])
            return self._edit("name", seen, now, [group], group=group["id"], name=text)

    def move_items(self, seen: CuratedTree, items: Iterable[int], node: int) -> int | None:
        movers, group = _items(seen, items), seen.described(_node(seen, node))
        left = _left(seen, movers, node)
        with self._writing(seen, [group]) as now:
            if np.all((now.said[movers] == Said.MOVED) & (now.home[movers] == group["id"])):
                return None
            return self._edit("move_items", seen, now, [group], group=group["id"], items=movers, left=left)

    def confirm(self, seen: CuratedTree, items: Sequence[int], nodes: Sequence[int] = ()) -> int | None:
        """States that the items are where they are, or were shown, in spite of any answers so far."""
        count, items, tree = len(items), _items(seen, items), seen.tree
        if nodes and not len(nodes) == count == len(items):
            raise InputError("Give each item once, with its node.")
        real = np.flatnonzero(~tree.suggested | (tree.parent < 0))[tree.renumbering(tree.suggested)]
        shown_in = [_node(seen, node) for node in nodes] or tree.node_of_item[items]
        distinct, places = np.unique(real[shown_in], return_inverse=True)
        groups = [seen.described(node, seen=[]) for node in distinct.tolist()]
        with self._writing(seen, groups) as now:
            if not items or self._is_repeated("confirm", seen, items):
                return None
            homes = [groups[place]["id"] for place in places]
            return self._edit("confirm", seen, now, groups, items=items, homes=homes)

    def move_node(self, seen: CuratedTree, node: int, parent: int) -> int | None:
        node, parent = _node(seen, node), _node(seen, parent)
        target, moved = groups = [seen.described(parent), seen.described(node)]
        with self._writing(seen, groups) as now:
            above = now.groups.heir(target["id"])
            is_inside_now = above in now.groups and now.groups.is_within(above, moved["id"])
            if seen.tree.common_node(node, parent) == node or is_inside_now:
                raise InputError("A node cannot go inside itself; choose a parent outside it.")
            if (group := now.groups.get(moved["id"])) and group.is_fixed and group.parent == above:
                return None
            self._refuse_twin(now.groups, [above, *target["above"]], moved["title"], moved["id"])
            return self._edit("move_node", seen, now, groups, group=moved["id"], parent=target["id"])

    def new_group(self, seen: CuratedTree, items: Iterable[int], name: str, parent: int) -> int | None:
        members, name, host = _items(seen, items), checked_name(name), seen.described(_node(seen, parent))
        if not members and not name:
            raise InputError("A new group needs items or a name; give one of them.")
        left = _left(seen, members)
        with self._writing(seen, [host]) as now:
            new = {"above": [host["id"], *host["above"]], "name": name, "is_fixed": True}
            return self._found("new_group", seen, now, [host], new, items=members, left=left)

    def new_group_at(self, seen: CuratedTree, items: Iterable[int], path: Sequence[str]) -> int | None:
        """`path` goes from the root down, and any groups that are missing on the way are made too."""
        members, path = _items(seen, items), checked_label(path)
        left = _left(seen, members)
        with self._writing(seen, []) as now:
            way = Paths(now.groups, self._curation.last_id(seen.participant), is_exact=False)
            new = {"above": [way.group_of(path[:-1])], "name": path[-1], "is_fixed": True}
            return self._found("new_group", seen, now, way.described(), new, items=members, left=left)

    def split(
        self, seen: CuratedTree, node: int, apart: Iterable[int], staying: Iterable[int], name: str
    ) -> int | None:
        node, apart, staying = _node(seen, node), _items(seen, apart), _items(seen, staying)
        members, name = seen.members(node), checked_name(name)
        for item in np.setdiff1d(apart + staying, members):
            raise InputError(f"Item {item} is not in node {node}; give only items of the node to split.")
        for item in np.intersect1d(apart, staying):
            raise InputError(f"Item {item} cannot both leave and stay; give it once.")
        if not 0 < len(apart) < len(members):
            raise InputError(
                "A split needs some of the node's items, and not all; give those that belong apart."
            )
        source, going, left = (
            seen.described(node),
            _proposed(seen, members, apart, staying),
            _left(seen, apart),
        )
        source["items"] = np.setdiff1d(source.get("items", []), apart + going).astype(int).tolist()
        source.pop("seen", None)
        with self._writing(seen, [source]) as now:
            is_fixed = source["id"] in now.groups and now.groups[source["id"]].is_fixed
            new = {"above": source["above"], "name": name, "items": going, "is_fixed": is_fixed}
            detail = {"source": source["id"], "items": apart, "staying": staying, "left": left}
            return self._found("split", seen, now, [source], new, **detail)

    def merge(
        self, seen: CuratedTree, nodes: Iterable[int], examples: Sequence[int] | None = None
    ) -> int | None:
        """With `examples`, the last node was shown by just those, and the others by their names."""
        tree = seen.tree
        merged = checked_indices(nodes, len(tree.parent), "node")
        if len(merged) < 2:
            raise InputError("A merge needs at least two different nodes; give more.")
        if any(np.sum(tree.common_node(merged, node) == node) > 1 for node in merged):
            raise InputError("A node cannot be merged with one inside it; move its items up instead.")
        parts = [
            seen.described(node, examples if node == merged[-1] or examples is None else [])
            for node in merged
        ]
        # Its children are stated too, or the model's two nodes would live on inside the one.
        children = [
            (part, seen.described(child) | {"is_fixed": True})
            for node, part in zip(merged, parts, strict=True)
            for child in tree.children[node]
            if not tree.suggested[child]
        ]
        groups = parts + [child for _, child in children]
        with self._writing(seen, groups) as now:
            first, *others = (part["id"] for part in parts)
            if len(set(map(now.groups.heir, [first, *others]))) == 1:
                return None
            for part, child in children:
                child["above"] = [part["id"]]
            return self._edit("merge", seen, now, groups, group=first, others=others)

    def delete(self, seen: CuratedTree, node: int) -> int | None:
        """Of a group that has no items, with any below it."""
        group = seen.described(node := _node(seen, node))
        with self._writing(seen, [group]) as now:
            if not node or len(seen.members(node)) or np.isin(now.home, now.groups.inside(group["id"])).any():
                raise InputError("Only an empty group can be deleted; move its items, or merge it, first.")
            if group["id"] not in now.groups:
                return None
            return self._edit("delete", seen, now, [group], group=group["id"])

    def label(
        self,
        participant: str,
        labels: Mapping[int, Any],
        paths: Iterable[Any] = (),
        hints: Mapping[int, Label] | None = None,
        **notes: Any,
    ) -> int | None:
        """Puts items under these names, and makes the groups of any further `paths`. It needs no model.

        The paths are a statement of their own, which stays if the labels are taken back.

        Args:
            hints: labels that were only inferred, which are weak evidence.
        """
        if not isinstance(labels, Mapping):
            raise InputError("`labels` must map item numbers to names, such as {7: ('animal', 'bird')}.")
        size, taxonomy = self._curation.size(), list(map(checked_label, paths))
        wanted = {checked_index(item, size, "item"): checked_label(label) for item, label in labels.items()}
        number, items, hints = None, list(wanted), hints or {}
        with self._transaction():
            way = Paths(self._curation.stated(participant).groups, self._curation.last_id(participant))
            for path in taxonomy:
                way.group_of(path)
            if way.is_new:
                number = self._state("labels", participant, groups=way.described(), items=[], homes=[])
            now = self._curation.stated(participant)
            way = Paths(now.groups, self._curation.last_id(participant))
            homes, hinted = (list(map(way.group_of, each.values())) for each in (wanted, hints))
            if np.any((now.home[items] != homes) | (now.placed_by[items] == 0)) or np.any(
                now.hint[[*hints]] != hinted
            ):
                detail = {"items": items, "homes": homes, "hinted": [*hints], "hints": hinted}
                number = self._state("labels", participant, groups=way.described(), **detail, **notes)
        return number

    def leave_out(self, items: int | Iterable[int]) -> list[int]:
        """One statement for each item that is not left out already, so that each can come back alone."""
        items = checked_indices(items, self._curation.size(), "item")
        with self._transaction():
            left_out = self._curation.left_out()
            return [self._state("leave_out", EVERYONE, item=item) for item in items if not left_out[item]]

    def bring_back(self, items: int | Iterable[int]) -> None:
        wanted = set(checked_indices(items, self._curation.size(), "item"))
        left = (each for each in self._curation.statements.standing() if each.action == "leave_out")
        self.take_back([each.id for each in left if each.detail["item"] in wanted])

    def take_back(self, numbers: Iterable[int]) -> None:
        """Also the statements that depend on these. Those that were taken back already stay so."""
        with self._transaction():
            wanted = {self._statement(number).id for number in numbers}
            wanted.update(self.dependents(wanted))
            for each in map(self._statement, sorted(wanted)):
                if self._curation.stands(each):
                    self._state("withdraw", each.participant, statement=each.id)

    def dependents(self, numbers: Iterable[int]) -> list[int]:
        """The statements that would be taken back with these."""
        wanted = {each.id: each for each in map(self._statement, numbers)}
        founded_in = {each.participant for each in wanted.values() if each.action in FOUNDING}
        trees = map(self._curation.standing, founded_in)
        return [number for statements in trees for number in dependents(statements, wanted)]

    def release(self, number: int, items: Iterable[int]) -> int:
        """Takes back what a statement said of some of its items."""
        statement, items = self._statement(number), checked_indices(items, self._curation.size(), "item")
        for item in np.setdiff1d(
            items, statement.detail.get("items", []) + statement.detail.get("staying", [])
        ):
            raise InputError(
                f"Statement {number} did not place item {item}; give its items, or none for all of it."
            )
        return self._state("release", statement.participant, statement=statement.id, items=items)

    def reaffirm(self, number: int) -> int:
        """The answers so far no longer count against the statement."""
        statement = self._statement(number)
        return self._state("reaffirm", statement.participant, statement=statement.id)

    def _statement(self, number: Any) -> Statement:
        is_number = isinstance(number, Real) and not isinstance(number, bool)
        if (
            is_number
            and (found := numbered(self._curation.statements.all(), number))
            and found.action != "withdraw"
        ):
            return found
        raise InputError(f"There is no statement {number!r}; `statements()` lists them.")

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._curation.lock:
            self._curation.stamp(EVERYONE)  # Rows that are first read inside a transaction are not kept.
            with self._database.transaction():
                yield

    @contextlib.contextmanager
    def _writing(self, seen: CuratedTree, groups: Sequence[Described]) -> Iterator[StatedGroups]:
        """All as it stands inside the write. Another process may have given a node's identity to a group."""
        with self._transaction():
            rows = self._curation.of_tree(seen.participant).rows[len(seen.record.statements.rows) :]
            taken = {group["id"]: group for each in reversed(rows) for group in each.detail.get("groups", ())}
            last_id = self._curation.last_id(seen.participant)
            for group in groups:
                if group["id"] in taken and group["id"] not in seen.stated.groups:
                    own, other = (set(each.get("items", ())) for each in (group, taken[group["id"]]))
                    if 2 * len(own & other) < len(own | other):
                        group["id"] = last_id = last_id + 1
            yield self._curation.stated(seen.participant)

    def _edit(
        self, action: Action, seen: CuratedTree, now: StatedGroups, groups: list[Described], **detail: Any
    ) -> int:
        for number, title in ((group["id"], group["title"]) for group in groups if "title" in group):
            name = now.groups[number].name if number in now.groups else ""
            if number in now.groups.retired or (name != title and (title or action in ("name", "merge"))):
                heir = now.groups.get(now.groups.heir(number))
                raise changed(title, heir.name if heir else "")
        before, number = now.groups.depth(), self._state(action, seen.participant, groups=groups, **detail)
        # At worst an edit puts one longest label inside another.
        may_be_deep = 2 * before + len(groups) > MAX_DEPTH
        if may_be_deep and (after := self._curation.stated(seen.participant).groups.depth()) > before:
            check_depth(after)
        return number

    def _found(
        self,
        action: Action,
        seen: CuratedTree,
        now: StatedGroups,
        hosts: list[Described],
        new: Described,
        **detail: Any,
    ) -> int | None:
        """States a group that no tree has had."""
        if self._is_repeated(action, seen, detail["items"]):
            *_, earlier = self._curation.standing(seen.participant)[-1].detail["groups"]
            if (earlier["above"][:1], earlier["name"]) == (new["above"][:1], new["name"]):
                return None
        if not any(host["id"] not in now.groups and "name" in host for host in hosts):
            self._refuse_twin(now.groups, new["above"], new["name"])
        own = (host["id"] for host in hosts if host["id"] < FIRST_DERIVED_ID)
        number = max([self._curation.last_id(seen.participant), *own]) + 1
        return self._edit(
            action, seen, now, [*hosts, new | {"id": number, "below": []}], group=number, **detail
        )

    def _is_repeated(self, action: Action, seen: CuratedTree, items: list[int]) -> bool:
        last = self._curation.standing(seen.participant)[-1:]
        answer = self._curation.stamp(seen.participant)[0].answer
        return any(
            (each.action, each.detail.get("items")) == (action, items) and each.after_answer >= answer
            for each in last
        )

    def _refuse_twin(self, groups: Groups, above: Sequence[int], name: str, own: int | None = None) -> None:
        parent = next((each for each in map(groups.heir, above) if each in groups), ROOT)
        wanted = spelt((*groups.label(parent), name))
        for label, twin in () if self._allows_twins or not name or own == ROOT else groups.labels().items():
            if twin != own and spelt(label) == wanted:
                raise TwinError(twin, label)

    def _state(self, action: Action, participant: str, **detail: Any) -> int:
        self._curation.store_identities()
        return self._curation.statements.add(action, participant, self._author, **detail)


def changed(was: str, now: str) -> InputError:
    before, after = (f"“{name}”" if name else "an unnamed group" for name in (was, now))
    change = f"What you saw as {before} is now {after}" if was != now else "That group has changed"
    return InputError(f"{change}; look at it again first.")


def _node(seen: CuratedTree, node: object) -> int:
    return checked_index(node, len(seen.tree.parent), "node")


def _items(seen: CuratedTree, items: Iterable[int]) -> list[int]:
    checked = checked_indices(items, len(seen.placed), "item")
    for item in checked:
        if not seen.placed[item]:
            raise InputError(f"Item {item} is left out or cannot be read; bring it back first.")
    return checked


def _left(seen: CuratedTree, movers: Sequence[int], target: int = -1) -> dict[int, list[int]]:
    """For each item, typical ones of the leaf that it is taken from."""
    confirmed = seen.confirmed.tree
    homes = confirmed.node_of_item
    stayers = {
        home: seen.typical_first(np.setdiff1d(np.flatnonzero((homes == home) & seen.placed), movers))[
            :ROWS_EACH
        ]
        for home in np.unique(homes[list(movers)]).tolist()
        if home and (target < 0 or confirmed.id[home] != seen.tree.id[target])
    }
    return {item: stayers[homes[item]].tolist() for item in movers if homes[item] in stayers}


def _proposed(seen: CuratedTree, members: Members, apart: Sequence[int], staying: Sequence[int]) -> list[int]:
    """The node's other items that go with those apart, by two means that start from the items given."""
    from sklearn.metrics import pairwise_distances_argmin

    points, is_apart = seen.model.points(members), np.isin(members, apart)
    is_free = ~is_apart & ~np.isin(members, staying) & (seen.stated.said[members] < Said.LEFT)
    goes, stays = is_apart, np.isin(members, staying) if staying else ~is_apart
    for _ in range(_SPLIT_ROUNDS):
        centres = np.stack([points[stays].mean(axis=0), points[goes].mean(axis=0)])
        proposed = is_apart | (is_free & (pairwise_distances_argmin(points, centres) == 1))
        if proposed.all():
            break
        goes, stays = proposed, ~proposed
    return members[goes & ~is_apart].tolist()
