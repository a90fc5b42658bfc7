"""Making statements, and taking them back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label, checked_label, checked_name, node_labels
from hke_jax.storage.database import Database
from hke_jax.storage.records import EVERYONE
from hke_jax.storage.statements import Action, Statement
from hke_jax.study.arguments import checked_index, checked_indices
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.curation.curation import Curation
from hke_jax.study.curation.implied import ROWS_EACH
from hke_jax.study.curation.inferring import Members
from hke_jax.study.curation.stated_groups import ROOT

_SPLIT_ROUNDS = 5


class Editor:
    """One author's statements. Nodes are numbered as in the tree that the author saw.

    Each method returns its statement's number, or None where all is as stated already. So a request that
    is sent twice counts once.
    """

    def __init__(self, database: Database, curation: Curation, author: str) -> None:
        self._database, self._curation, self._author = database, curation, author

    def name(self, seen: CuratedTree, node: int, text: str) -> int | None:
        node, text = _node(seen, node), checked_name(text)
        group = seen.described(node)
        with self._curation.lock:
            stated = self._curation.stated(seen.participant)
            now = stated.groups.get(stated.heir(group["id"]))
            if text == (now.name if now else ""):
                return None
            return self._state("name", seen.participant, groups=[group], group=group["id"], name=text)

    def move_items(self, seen: CuratedTree, items: Iterable[int], node: int) -> int | None:
        movers, group = _items(seen, items), seen.described(_node(seen, node))
        with self._curation.lock:
            stated = self._curation.stated(seen.participant)
            if np.all(stated.is_fixed[movers] & (stated.home[movers] == group["id"])):
                return None
            detail = {"group": group["id"], "items": movers, "left": _left(seen, movers, node)}
            return self._state("move_items", seen.participant, groups=[group], **detail)

    def move_node(self, seen: CuratedTree, node: int, parent: int) -> int | None:
        node, parent = _node(seen, node), _node(seen, parent)
        groups = [seen.described(parent), seen.described(node)]
        above, moved = (group["id"] for group in groups)
        with self._curation.lock:
            stated = self._curation.stated(seen.participant)
            is_inside_now = stated.heir(above) in stated.groups and moved in stated.lineage(
                stated.heir(above)
            )
            if seen.tree.common_node(node, parent) == node or is_inside_now:
                raise InputError("A node cannot go inside itself; choose a parent outside it.")
            if (now := stated.groups.get(moved)) and now.is_fixed and now.parent == above:
                return None
            return self._state("move_node", seen.participant, groups=groups, group=moved, parent=above)

    def new_group(self, seen: CuratedTree, items: Iterable[int], name: str, parent: int) -> int | None:
        members, name, above = _items(seen, items), checked_name(name), seen.described(_node(seen, parent))
        if not members and not name:
            raise InputError("A new group needs items or a name; give one of them.")
        new = {"above": [above["id"]], "name": name, "is_fixed": True}
        return self._found("new_group", seen, above, new, items=members, left=_left(seen, members))

    def split(
        self, seen: CuratedTree, node: int, apart: Iterable[int], staying: Iterable[int], name: str
    ) -> int | None:
        node, apart, staying = _node(seen, node), _items(seen, apart), _items(seen, staying)
        members = seen.members(node)
        for item in np.setdiff1d(apart + staying, members):
            raise InputError(f"Item {item} is not in node {node}; give only items of the node to split.")
        for item in np.intersect1d(apart, staying):
            raise InputError(f"Item {item} cannot both leave and stay; give it once.")
        if not 0 < len(apart) < len(members):
            raise InputError(
                "A split needs some of the node's items, and not all; give those that belong apart."
            )
        source = seen.described(node)
        source_group = seen.stated.groups.get(source["id"])
        new = {
            "above": source["above"],
            "name": checked_name(name),
            "items": _proposed(seen, members, apart, staying),
            "is_fixed": bool(source_group and source_group.is_fixed),
        }
        detail = {"source": source["id"], "items": apart, "staying": staying, "left": _left(seen, apart)}
        return self._found("split", seen, source, new, **detail)

    def merge(self, seen: CuratedTree, nodes: Iterable[int]) -> int | None:
        tree = seen.tree
        merged = checked_indices(nodes, len(tree.parent), "node")
        if len(merged) < 2:
            raise InputError("A merge needs at least two different nodes; give more.")
        if any(np.sum(tree.common_node(merged, node) == node) > 1 for node in merged):
            raise InputError("A node cannot be merged with one inside it; move its items up instead.")
        children = [child for node in merged for child in tree.children[node] if not tree.suggested[child]]
        # Its children are stated too, or the model's two nodes would live on inside the one.
        groups = [seen.described(node) for node in merged]
        for child in children:
            described = seen.described(child)
            groups.append(described | {"above": [int(tree.id[tree.parent[child]])], "is_fixed": True})
        first, *others = tree.id[merged].tolist()
        with self._curation.lock:
            if len(set(map(self._curation.stated(seen.participant).heir, [first, *others]))) == 1:
                return None
            return self._state("merge", seen.participant, groups=groups, group=first, others=others)

    def label(self, participant: str, labels: Mapping[int, Any], paths: Iterable[Any] = ()) -> int | None:
        """Puts items under these names, and makes the groups of any further `paths`. It needs no model."""
        if not isinstance(labels, Mapping):
            raise InputError("`labels` must map item numbers to names, such as {7: ('animal', 'bird')}.")
        size = self._curation.size()
        wanted = {checked_index(item, size, "item"): checked_label(label) for item, label in labels.items()}
        with self._curation.lock:
            stated, last_id = self._curation.stated(participant), self._curation.last_id(participant)
            root = stated.groups[ROOT].name
            known = self._named_groups(participant)
            described: dict[Label, dict[str, Any]] = {}

            def group_of(path: Label) -> int:
                path = (root, *path) if root and path[0] != root else path
                above = ROOT
                for depth in range(1 + bool(root), len(path) + 1):
                    if (part := path[:depth]) not in described:
                        number = known.get(part, last_id + len(described) + 1)
                        described[part] = {"id": number, "above": [above], "below": [], "name": part[-1]}
                    above = described[part]["id"]
                return above

            for path in paths:
                group_of(checked_label(path))
            items, homes = list(wanted), list(map(group_of, wanted.values()))
            if described.keys() <= known.keys() and np.all(
                (stated.home[items] == homes) & (stated.placed_by[items] > 0)
            ):
                return None
            return self._state(
                "labels", participant, groups=list(described.values()), items=items, homes=homes
            )

    def _named_groups(self, participant: str) -> dict[Label, int]:
        """The identity of the first group that has each label."""
        stated = self._curation.stated(participant)
        tree = stated.tree()
        names = {node: group.name for node, group in enumerate(stated.listed(tree)) if group.name}
        labels = node_labels(tree, names)
        return {labels[node]: int(tree.id[node]) for node in reversed(names)}

    def leave_out(self, items: int | Iterable[int]) -> list[int]:
        """One statement for each item that is not left out already, so that each can come back alone."""
        items = checked_indices(items, self._curation.size(), "item")
        with self._curation.lock:
            left_out = self._curation.left_out()
            with self._database.transaction():
                return [self._state("leave_out", EVERYONE, item=item) for item in items if not left_out[item]]

    def bring_back(self, items: int | Iterable[int]) -> None:
        wanted = set(checked_indices(items, self._curation.size(), "item"))
        left = (each for each in self._curation.statements.standing() if each.action == "leave_out")
        self.take_back([each.id for each in left if each.detail["item"] in wanted])

    def take_back(self, numbers: Iterable[int]) -> None:
        """Those that were taken back already stay so."""
        with self._curation.lock:
            statements, standing = list(map(self._statement, numbers)), self._curation.statements.standing()
            wanted = {each.id for each in statements}
            with self._database.transaction():
                for each in standing:
                    if each.id in wanted:
                        self._state("withdraw", each.participant, statement=each.id)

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

    def _statement(self, number: object) -> Statement:
        for each in self._curation.statements.all():
            if not isinstance(number, bool) and each.id == number and each.action != "withdraw":
                return each
        raise InputError(f"There is no statement {number!r}; `statements()` lists them.")

    def _found(
        self, action: Action, seen: CuratedTree, host: dict[str, Any], new: dict[str, Any], **detail: Any
    ) -> int | None:
        """States a group that no tree has had."""
        with self._curation.lock:
            for last in self._curation.standing(seen.participant)[-1:]:
                if last.action == action and last.detail["items"] == detail["items"]:
                    earlier_host, earlier = last.detail["groups"]
                    if (earlier_host["id"], earlier["name"]) == (host["id"], new["name"]):
                        return None
            number = self._curation.last_id(seen.participant) + 1
            groups = [host, new | {"id": number, "below": [], "among": len(seen.placed)}]
            return self._state(action, seen.participant, groups=groups, group=number, **detail)

    def _state(self, action: Action, participant: str, **detail: Any) -> int:
        self._curation.store_identities()
        return self._curation.statements.add(action, participant, self._author, **detail)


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

    points, is_apart = seen.model.points[members], np.isin(members, apart)
    is_free = ~is_apart & ~np.isin(members, staying) & ~seen.is_stated[members]
    goes, stays = is_apart, np.isin(members, staying) if staying else ~is_apart
    for _ in range(_SPLIT_ROUNDS):
        centres = np.stack([points[stays].mean(axis=0), points[goes].mean(axis=0)])
        proposed = is_apart | (is_free & (pairwise_distances_argmin(points, centres) == 1))
        if proposed.all():
            break
        goes, stays = proposed, ~proposed
    return members[goes & ~is_apart].tolist()
