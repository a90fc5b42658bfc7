"""A model's tree with people's statements laid over it."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from hke_jax.data.inputs import Inputs
from hke_jax.hierarchy.labels import node_labels
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.strategy import Placement
from hke_jax.storage.statements import Statement
from hke_jax.study.curation.inferring import Mask, Members, inferred_homes
from hke_jax.study.curation.judgements import last_checks
from hke_jax.study.curation.overlay import overlaid
from hke_jax.study.curation.stated_groups import StatedGroups
from hke_jax.study.learning.model import Model

_VOTERS = 3


@dataclasses.dataclass(frozen=True, eq=False)
class CuratedTree:
    """One participant's tree at one moment. Immutable, so a statement can refer to the tree that was seen.

    Attributes:
        tree: items that are left out or not yet encoded stand at its root.
        statements: those about this tree that stand.
        stated: what they add up to.
    """

    participant: str
    model: Model
    tree: Tree
    statements: Sequence[Statement]
    stated: StatedGroups
    left_out: Mask

    @classmethod
    def of(cls, participant: str, model: Model, statements: Sequence[Statement], left_out: Mask) -> Self:
        """The model infers from the statements that it has learned. Later ones change only what they name."""
        usable, last = model.known & ~left_out, model.position.statement
        stated = StatedGroups.of(len(usable), (each for each in statements if each.id <= last))
        if len(stated.groups) > 1:
            stated.home = inferred_homes(stated, model, usable)
        for statement in statements:
            if statement.id > last:
                stated.apply(statement)
        stated.placed_by[left_out] = 0
        return cls(participant, model, overlaid(stated, model.tree, usable), statements, stated, left_out)

    @functools.cached_property
    def placed(self) -> Mask:
        """True for the items that have a place in the tree."""
        return (self.model.known & ~self.left_out) | self.is_stated

    @functools.cached_property
    def is_stated(self) -> Mask:
        """True for the items that a person put in place."""
        return self.stated.placed_by > 0

    @functools.cached_property
    def node_names(self) -> dict[int, str]:
        groups = map(self.stated.groups.get, self.tree.id.tolist())
        return {node: group.name for node, group in enumerate(groups) if group and group.name}

    @functools.cached_property
    def confirmed(self) -> Self:
        """Without the suggested nodes."""
        return dataclasses.replace(self, tree=self.tree.without(self.tree.suggested))

    def basis(self) -> list[str]:
        """What each item's place rests on; empty for an item that has none. A person overrules a program."""
        told, tree = self.model.transcript.renumbered(np.flatnonzero(self.model.known)), self.confirmed.tree
        is_judged, belongs = last_checks(tree, told.where(~told.by_program).screens)
        _, belongs_by_program = last_checks(tree, told.where(told.by_program).screens)
        cases = [~self.placed, self.is_stated, belongs, belongs_by_program & ~is_judged]
        return np.select(cases, ["", "stated", "checked", "model-labelled"], "inferred").tolist()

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
        points: Float[np.ndarray, "members dim"] = np.nan_to_num(self.model.embeddings[items])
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
        return items[np.argsort(self.is_stated[items], kind="stable")]

    def place(self, new: Inputs) -> Placement:
        """Each goes where its node's items now are, or by the nearest of them if statements parted them."""
        model_nodes, confidence = self.model.place(new)
        nodes, confidence = np.zeros(new.size, int), np.array(confidence, float)
        points = functools.cache(lambda: self.model.points_of(new))
        for node in np.unique(model_nodes).tolist():
            if not len(peers := self._peers(node)):
                continue
            homes, rows = self.tree.node_of_item[peers], np.flatnonzero(model_nodes == node)
            nodes[rows] = homes[0]
            if np.ptp(homes):
                from sklearn.neighbors import KNeighborsClassifier

                vote = KNeighborsClassifier(min(_VOTERS, len(peers)), weights="distance")
                shares = vote.fit(self.model.points[peers], homes).predict_proba(points()[rows])
                nodes[rows] = vote.classes_[shares.argmax(axis=1)]
                confidence[rows] *= shares.max(axis=1)
        return Placement(nodes, confidence)

    def _peers(self, node: int) -> Members:
        """The items that show where a node of the model is in this tree; none for what fits nothing."""
        model_tree = self.model.tree
        real = model_tree.renumbering(model_tree.suggested)
        if not real[node] and real.any():
            return np.zeros(0, int)
        usable = self.model.known & ~self.left_out
        peers = np.flatnonzero((real[model_tree.node_of_item] == real[node]) & usable)
        if not len(peers):
            peers = np.intersect1d(model_tree.items_under(node), np.flatnonzero(usable))
        in_leaves = peers[self.tree.is_leaf[self.tree.node_of_item[peers]]]
        return in_leaves if 2 * len(in_leaves) >= len(peers) and real.any() else peers

    def described(self, node: int) -> dict[str, Any]:
        """The node as a statement stores it: enough to make it again if no earlier statement does."""
        tree, nodes = self.tree, np.arange(len(self.tree.parent))
        if not node:
            return {"id": int(tree.id[0]), "above": [], "below": []}
        is_group = np.isin(tree.id, list(self.stated.groups)) & (nodes != node)
        common, members = tree.common_node(nodes, node), self.members(node)
        return {
            "id": int(tree.id[node]),
            "above": tree.id[is_group & (common == nodes)][::-1].tolist(),
            "below": tree.id[is_group & (common == node)].tolist(),
            "items": members[~self.stated.is_fixed[members]].tolist(),
            "among": len(self.placed),
            "is_inner": not tree.suggested[tree.children[node]].all(),
            "was_suggested": bool(tree.suggested[node]),
        }
