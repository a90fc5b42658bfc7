"""A model's tree with people's names and corrections laid over it."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from sklearn.metrics import pairwise_distances_argmin

from hke_jax.data.inputs import Inputs
from hke_jax.hierarchy.draft import Draft, Group, Mask
from hke_jax.hierarchy.labels import node_labels
from hke_jax.hierarchy.tree import Tree
from hke_jax.storage.edits import Edit
from hke_jax.strategies.base import Placement
from hke_jax.study.model import Model

Members = Int[np.ndarray, " members"]


class Name(NamedTuple):
    """A name, the items it was given to, and their node now: None if they are scattered."""

    edit: Edit
    items: Members
    node: int | None
    overlap: float

    @property
    def text(self) -> str:
        return self.edit.detail["name"]


@dataclasses.dataclass(frozen=True, eq=False)
class CuratedTree:
    """One participant's tree at one moment. Immutable, so an edit can refer to the very tree that was seen.

    Attributes:
        tree: the corrected tree. Items that are left out or not yet encoded stand at its root.
        heir: for each node of the model's tree, its node here.
        moved: the items that a person put in place, one by one.
    """

    participant: str
    model: Model
    tree: Tree
    names: Sequence[Name]
    heir: Int[np.ndarray, " model_nodes"]
    left_out: Mask
    moved: Mask

    @functools.cached_property
    def placed(self) -> Mask:
        return self.model.known & ~self.left_out

    @functools.cached_property
    def node_names(self) -> dict[int, str]:
        return dict(sorted((name.node, name.text) for name in self.names if name.node is not None))

    @functools.cached_property
    def confirmed(self) -> Self:
        """Without the suggested nodes."""
        number = self.tree.renumbering(self.tree.suggested)
        names = [
            name if name.node is None else name._replace(node=int(number[name.node])) for name in self.names
        ]
        tree = self.tree.without(self.tree.suggested)
        return dataclasses.replace(self, tree=tree, names=names, heir=number[self.heir])

    def labels(self) -> list[tuple[str, ...]]:
        paths = node_labels(self.tree, self.node_names)
        return [
            () if out else paths[node]
            for node, out in zip(self.tree.node_of_item, self.left_out, strict=True)
        ]

    def members(self, node: int) -> Members:
        items = self.tree.items_under(node)
        return items[self.placed[items]]

    def typical_first(self, items: Members) -> Members:
        """The surest first; among equals, and where the strategy gives no confidence, the most central."""
        if not len(items):
            return items
        points: Float[np.ndarray, "members dim"] = self.model.embeddings[items]
        distance = np.linalg.norm(points - points.mean(axis=0), axis=1)
        confidence = np.nan_to_num(self.tree.confidence[items], nan=1)
        return items[np.lexsort([distance, -confidence.round(2)])]

    def typical_items(self, node: int, count: int) -> Members:
        """Drawn from the node's children in turn, so that they show its whole range."""
        items = self.typical_first(self.members(node))
        nodes = np.arange(len(self.tree.parent))
        branch = nodes.copy()
        for below in nodes[node + 1 :]:
            if self.tree.parent[below] != node:
                branch[below] = branch[self.tree.parent[below]]
        branches, turn = branch[self.tree.node_of_item[items]], np.zeros(len(items))
        for each in np.unique(branches):
            size = np.sum(branches == each)
            turn[branches == each] = np.arange(1, size + 1) / np.sqrt(size)
        return items[np.argsort(turn, kind="stable")[:count]]

    def doubtful_first(self, node: int) -> Members:
        """All the node's items. Those that a person put in place come last."""
        items = self.typical_first(self.members(node))[::-1]
        return items[np.argsort(self.moved[items], kind="stable")]

    def place(self, new: Inputs) -> Placement:
        """Where edits have divided the model's node, a new item follows the nearest of that node's items."""
        own, confidence = self.model.place(new)
        nodes, embed = self.heir[own], functools.cache(lambda: self.model.embed(new))
        for node in np.unique(own):
            peers = np.flatnonzero((self.model.tree.node_of_item == node) & self.placed & ~self.moved)
            homes = self.tree.node_of_item[peers]
            if np.any(homes != self.heir[node]):
                nearest = pairwise_distances_argmin(embed()[own == node], self.model.embeddings[peers])
                nodes[own == node] = homes[nearest]
        return Placement(nodes, confidence)

    def remember(self, items: Members) -> dict[str, Any]:
        """A group as an edit stores it. Unplaced and later items are neither in it nor outside."""
        unplaced = np.flatnonzero(~self.placed)
        return {"items": items.tolist(), "unplaced": unplaced.tolist(), "of": len(self.placed)}


def curate(participant: str, model: Model, edits: Sequence[Edit], left_out: Mask) -> CuratedTree:
    """Replays the moves on the model's tree, and then finds each name's node."""
    draft, placed = Draft(model.tree), model.known & ~left_out
    moves = [edit.detail for edit in edits if edit.action == "move"]
    moved = _mask([move["group"]["items"][0] for move in moves if not move["whole_node"]], len(placed))
    for move in moves:
        _replay_move(draft, move, placed, moved)
    draft.node_of_item[left_out], draft.confidence[left_out] = 0, 0

    names: dict[int, Name] = {}
    scattered = []
    # Small groups first, so that a name finds the names inside it already in place.
    for edit, group in sorted(_named_groups(edits, len(placed)), key=_group_size):
        node, overlap = draft.locate(group.among(placed), taken=names)
        name = Name(edit, np.flatnonzero(group.inside & placed), node, overlap)
        if node is None:
            scattered.append(name)
        else:
            names[node] = name
    tree, number = draft.finish(kept=names)
    found = [name._replace(node=int(number[node])) for node, name in names.items()]
    heir = number[: len(model.tree.parent)]
    return CuratedTree(participant, model, tree, found + scattered, heir, left_out, moved)


def _replay_move(draft: Draft, move: dict[str, Any], placed: Mask, moved: Mask) -> None:
    group = _recall(move["group"], len(placed)).among(placed)
    target = _recall(move["target"], len(placed)).among(placed & ~group.inside)
    if np.any(target.inside & ~moved):
        # The model may have learned later moves already, and those must not hide the target.
        target = target.among(~moved)
    if not group.inside.any() or not target.inside.any():
        return
    node = draft.locate(group)[0] if move["whole_node"] else None
    home, _ = draft.locate(target, deepest=not move["lifted"])
    if home is None:
        home = draft.closest(target)
    if not move["whole_node"]:
        [item] = move["group"]["items"]
        # The model may find it a finer place inside, unless the move took it out of just such a place.
        if move["lifted"] or home not in draft.lineage(draft.node_of_item[item]):
            draft.node_of_item[item], draft.confidence[item] = home, 1
    elif node is None or node in draft.lineage(home):
        draft.node_of_item[group.inside] = draft.add_node(home)
    elif move["lifted"] or home not in draft.lineage(node):
        draft.parent[node] = home


def _named_groups(edits: Sequence[Edit], size: int) -> list[tuple[Edit, Group]]:
    """Each name's items, with those that later edits put under it or took from it."""
    groups: dict[int, tuple[Edit, Group]] = {}
    for edit in edits:
        items = edit.detail["group"]["items"]
        for relation, is_inside in (("joins", True), ("leaves", False)):
            for number in groups.keys() & edit.detail.get(relation, ()):
                _, group = groups[number]
                group.inside[items], group.outside[items] = is_inside, not is_inside
        if edit.action == "name":
            groups[edit.id] = edit, _recall(edit.detail["group"], size)
    return list(groups.values())


def _group_size(named: tuple[Edit, Group]) -> tuple[int, int]:
    edit, group = named
    return int(group.inside.sum()), len(edit.detail["group"]["items"])


def _recall(stored: dict[str, Any], size: int) -> Group:
    inside = _mask(stored["items"], size)
    return Group(inside, (np.arange(size) < stored["of"]) & ~inside & ~_mask(stored["unplaced"], size))


def _mask(items: Sequence[int], size: int) -> Mask:
    mask = np.zeros(size, bool)
    mask[list(items)] = True
    return mask
