"""A model's tree with all that people have said laid over it."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np
from jaxtyping import Bool, Float, Int

from hke_jax.adapting.classifier import Classifier
from hke_jax.bars import progress_bar
from hke_jax.config import Config
from hke_jax.data.inputs import Inputs
from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label, node_labels
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.strategy import Placement
from hke_jax.storage.statements import FIRST_DERIVED_ID, Statement
from hke_jax.study.curation.inferring import TYPICAL
from hke_jax.study.curation.judgements import last_checks
from hke_jax.study.curation.record import Record
from hke_jax.study.curation.stated_groups import Mask, Members, Said, StatedGroups
from hke_jax.study.learning.model import Model
from hke_jax.study.learning.outsiders import unlabelled_sample

Value = TypeVar("Value")

_VOTERS = 3
# More items than this get a working set by default, and a new model's tree then takes seconds to read.
LARGE = 2 * Config.working_set


def is_large(items: int) -> bool:
    return items > LARGE


class Basis:
    """What an item's place rests on. Plain numbers, as NumPy is slow with enums."""

    NONE, STATED, OFFERED, CHECKED, MODEL_LABELLED, INFERRED = range(6)
    WORDS = ("", "stated", "offered", "checked", "model-labelled", "inferred")


@dataclasses.dataclass(frozen=True, eq=False)
class CuratedTree:
    """One participant's tree at one moment. Immutable, so a statement can refer to the tree that was seen.

    Attributes:
        tree: items that are left out or not yet encoded stand at its root.
        record, stated: what was said of it, and what that adds up to.
        known: true for the items that the model knew.
        reliability: by which people's labels were weighed, if any differed.
        learn: gives the model, which a tree that was stored does without.
        is_stand_in: whether it is shown while no model is ready, and so must do without.
    """

    participant: str
    tree: Tree
    record: Record
    stated: StatedGroups
    known: Mask
    left_out: Mask
    reliability: Mapping[str, float]
    learn: Callable[[], Model]
    is_stand_in: bool = False

    @property
    def model(self) -> Model:
        return self.learn()

    @property
    def statements(self) -> Sequence[Statement]:
        """Those that stand."""
        return self.record.statements.standing

    @functools.cached_property
    def placed(self) -> Mask:
        """True for the items that have a place in the tree."""
        return (self.known & ~self.left_out) | (self.stated.said >= Said.LEFT)

    @functools.cached_property
    def is_stated(self) -> Mask:
        """True for the items that a person put in place."""
        return self.stated.said >= Said.PICKED

    @functools.cached_property
    def node_names(self) -> dict[int, str]:
        groups = map(self.stated.groups.get, self.tree.id.tolist())
        return {node: group.name for node, group in enumerate(groups) if group and group.name}

    @functools.cached_property
    def is_offered_node(self) -> Bool[np.ndarray, " nodes"]:
        """True where a name has items by a guess alone, since nothing was said of any."""
        tree, stated = self.tree, self.stated
        direct = np.isin(tree.id, np.r_[stated.home, stated.hint]).astype(int)
        is_named = np.isin(np.arange(len(direct)), list(self.node_names))
        return is_named & (tree.sum_up(direct) == 0) & (tree.sizes > 0)

    @functools.cached_property
    def _named_home(self) -> Members:
        """Each item's deepest node with a name, or the root."""
        is_kept = np.isin(np.arange(len(self.tree.parent)), [0, *self.node_names])
        return np.flatnonzero(is_kept)[self.tree.renumbering(~is_kept)][self.tree.node_of_item]

    @functools.cached_property
    def confirmed(self) -> Self:
        """Without the suggested nodes."""
        return dataclasses.replace(self, tree=self.tree.without(self.tree.suggested))

    def basis(self) -> list[str]:
        return list(map(Basis.WORDS.__getitem__, self.bases.tolist()))

    @functools.cached_property
    def bases(self) -> Int[np.ndarray, " items"]:
        """Each item's `Basis`. A person overrules a program."""
        told, tree, stated = self.record.told, self.confirmed.tree, self.stated
        told = told.where(
            ~np.isin(told.ids, told.marks["answer"][told.marks["items"].max(axis=1) >= len(stated.said)])
        )
        is_judged, belongs = last_checks(tree, told.where(~told.by_program).screens)
        _, belongs_by_program = last_checks(tree, told.where(told.by_program).screens)
        said = np.where(stated.shown == stated.home, stated.said, Said.NOTHING)
        is_refused = np.isin(np.arange(len(said)), list(stated.refused)) & (said == Said.NOTHING)
        bases = {
            Basis.NONE: ~self.placed,
            Basis.STATED: said >= Said.PICKED,
            Basis.OFFERED: self.is_offered_node[self._named_home],
            Basis.CHECKED: (said >= Said.ACCEPTED) | (belongs & ~(is_refused & stated.overruled)),
            Basis.MODEL_LABELLED: (said == Said.BY_PROGRAM) | (belongs_by_program & ~is_judged),
        }
        return np.select(list(bases.values()), list(bases), Basis.INFERRED).astype(np.int8)

    def labels(self) -> list[tuple[str, ...]]:
        return self.by_label(lambda label: label)

    def by_label(self, value: Callable[[Label], Value]) -> list[Value]:
        """The value of each item's label, which is found once for each node."""
        values = list(map(value, [*node_labels(self.tree, self.node_names), ()]))
        return list(map(values.__getitem__, np.where(self.left_out, -1, self.tree.node_of_item).tolist()))

    def members(self, node: int) -> Members:
        items = self.tree.items_under(node)
        return items[self.placed[items]]

    def typical_first(self, items: Members) -> Members:
        """The surest first; among equals, and where the strategy gives no confidence, the most central.

        Confidence alone decides where the embedding is not at hand.
        """
        confidence = self.tree.confidence[items]
        if (
            not len(items)
            or self.is_stand_in
            or (is_large(len(self.known)) and not np.isnan(confidence).all())
        ):
            return items[np.argsort(-np.nan_to_num(confidence, nan=1), kind="stable")]
        points: Float[np.ndarray, "members dim"] = np.nan_to_num(self.model.embeddings[items])
        distance = np.linalg.norm(points - points.mean(axis=0), axis=1)
        return items[np.lexsort([distance, -np.nan_to_num(confidence, nan=1).round(2)])]

    def typical_items(self, node: int, count: int) -> Members:
        """Drawn from the node's children in turn, so that they show its whole range."""
        items = self.typical_first(self.members(node))
        if self.tree.is_leaf[node]:
            return items[:count]
        is_branch = self.tree.parent == node
        is_branch[node] = True
        branches = self.tree.renumbering(~is_branch)[self.tree.node_of_item[items]]
        sizes, order, turn = np.bincount(branches), np.argsort(branches, kind="stable"), np.zeros(len(items))
        turn[order] = np.arange(1, len(items) + 1) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        return items[np.argsort(turn / np.sqrt(sizes[branches]), kind="stable")[:count]]

    @functools.cached_property
    def classifier(self) -> Classifier:
        if self.tree.suggested.any():
            return self.confirmed.classifier
        model, tree = self.model, self.tree
        rows = np.flatnonzero(self.placed[model.scope.item_of_row])
        items = model.scope.item_of_row[rows]
        vectors = model.scope.inputs_of(items).vectors() if len(items) else None
        if vectors is None or not np.ptp(vectors, axis=0).any():
            raise InputError(
                "The items' features are absent or all equal, so new items cannot be placed; give others."
            )
        homes, is_given = tree.node_of_item[items], self.stated.said[items] > Said.NOTHING
        others = unlabelled_sample(model.scope.inputs) if model.scope.has_outsiders else None
        with progress_bar(desc="Fitting the classifier"):
            fitted = Classifier.fit(
                vectors, homes, tree.confidence[items], model.scope.is_fresh(items), is_given, others
            )
            return fitted.with_embedding(vectors, homes, model.embeddings_of_rows[rows])

    def embed(self, new: Inputs) -> Float[np.ndarray, "new dim"]:
        """Here and below, `new` comes from `Model.inputs_of`."""
        found = self.model.embed(new)
        return self.classifier.embed(np.asarray(new.vectors())) if found is None else found

    def place(self, new: Inputs) -> Placement:
        """In the tree without suggestions."""
        if self.model.places_by_classifier:
            return self.classifier.place(np.asarray(new.vectors()))
        return self._placed_by_strategy(new)

    def _placed_by_strategy(self, new: Inputs) -> Placement:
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
                shares = vote.fit(self.model.points(peers), homes).predict_proba(points()[rows])
                nodes[rows] = vote.classes_[shares.argmax(axis=1)]
                confidence[rows] *= shares.max(axis=1)
        return Placement(nodes, confidence)

    def _peers(self, node: int) -> Members:
        """The items that show where a node of the model is in this tree; none for what fits nothing."""
        model_tree = self.model.tree
        real = model_tree.renumbering(model_tree.suggested)
        if not real[node] and real.any():
            return np.zeros(0, int)
        usable = self.model.known & self.placed
        peers = np.flatnonzero((real[model_tree.node_of_item] == real[node]) & usable)
        if not len(peers):
            peers = np.intersect1d(model_tree.items_under(node), np.flatnonzero(usable))
        in_leaves = peers[self.tree.is_leaf[self.tree.node_of_item[peers]]]
        return in_leaves if 2 * len(in_leaves) >= len(peers) and real.any() else peers

    def described(self, node: int, seen: Sequence[int] | None = None) -> dict[str, Any]:
        """The node as a statement stores it: enough to make it again if nothing earlier does.

        Args:
            seen: the items by which the person was shown it; by default the typical ones.
        """
        tree, nodes, name = self.tree, np.arange(len(self.tree.parent)), self.node_names.get(node, "")
        if not node:
            return {"id": int(tree.id[0]), "above": [], "below": [], "title": name}
        is_group = np.isin(tree.id, list(self.stated.groups)) & (nodes != node)
        common, members = tree.common_node(nodes, node), self.members(node)
        shown = self.typical_items(node, TYPICAL) if seen is None else np.array(seen, int)
        # An item that has its own word in here must not outlast that word, if it is taken back.
        is_inside = np.isin(self.stated.home[shown], tree.id[common == node])
        is_given = is_inside & (self.stated.said[shown] >= Said.LEFT)
        return {
            "id": int(tree.id[node]),
            "above": tree.id[is_group & (common == nodes)][::-1].tolist(),
            "below": tree.id[is_group & (common == node)].tolist(),
            "items": members[self.stated.said[members] <= Said.KNOWN].tolist(),
            "seen": shown[~is_given].tolist(),
            "is_inner": not tree.suggested[tree.children[node]].all(),
            "was_suggested": bool(tree.suggested[node]),
            "title": name,
            # The sort that made the group may yet be undone.
            **({"name": name} if tree.id[node] >= FIRST_DERIVED_ID else {}),
        }
