"""The leaves under their stated groups: what to offer for an item, and how right the labels are."""

import dataclasses
import functools

import numpy as np
import scipy.sparse
from jaxtyping import Bool, Float, Int
from scipy.special import softmax

from hke_jax.hierarchy.labels import Label
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.concepts.calibration import Calibration
from hke_jax.models.concepts.programs import Review, last_labels, reviewed
from hke_jax.models.concepts.readout import Readout
from hke_jax.models.strategy import Evidence
from hke_jax.screens.kinds.sort import MOST_OFFERS
from hke_jax.screens.screen import Screen

_NAME_SHARPNESS = 12.0
# Where a program's label is wrong, the right one is among those that the model finds likely this often.
_SLIPS_FOUND = 0.7

ByItem = Int[np.ndarray, " rows"]


@dataclasses.dataclass(frozen=True, eq=False)
class Labelling:
    """`group_ids` are the identities of the model's names."""

    readout: Readout
    evidence: Evidence
    group_ids: Int[np.ndarray, " names"]

    @functools.cached_property
    def group_of_name(self) -> Int[np.ndarray, " names"]:
        groups = {identity: group for group, identity in enumerate(self.evidence.stated.id.tolist())}
        return np.array([groups.get(identity, 0) for identity in self.group_ids.tolist()])

    @functools.cached_property
    def group_of_leaf(self) -> Int[np.ndarray, " slots"]:
        """0, the root, for a leaf with no name."""
        return self.group_of_name[np.asarray(self.readout.state.leaves.name)] * (self.readout.sizes > 0)

    @functools.cached_property
    def leaf_of_group(self) -> Int[np.ndarray, " groups"]:
        """Each group's largest leaf, or -1."""
        leaves, by_size = np.full(len(self.evidence.stated.id), -1), np.argsort(self.readout.sizes)
        leaves[self.group_of_leaf[by_size]], leaves[0] = by_size, -1
        return leaves

    @functools.cached_property
    def _is_offered(self) -> Bool[np.ndarray, " groups"]:
        stated = self.evidence.stated
        return np.array([bool(name) for name in stated.names]) & ~stated.is_inner

    @functools.cached_property
    def has_label(self) -> Bool[np.ndarray, " slots"]:
        """Whether a leaf's group can be offered."""
        return self._is_offered[self.group_of_leaf]

    @functools.cached_property
    def review(self) -> Review:
        return reviewed(self.evidence)

    @functools.cached_property
    def given(self) -> Int[np.ndarray, " items"]:
        """The group that each item was last put in, or `NO_GROUP`. It keeps that, whatever is inferred."""
        return np.maximum(last_labels(self.evidence, of_programs=False), self.review.group)

    @functools.cached_property
    def is_labelled(self) -> Bool[np.ndarray, " items"]:
        """Whether the item was given a label that is as fine as any."""
        return (self.given >= 0) & ~self.evidence.stated.is_inner[self.given]

    @functools.cached_property
    def is_placed(self) -> Bool[np.ndarray, " items"]:
        """Whether that label came from an edit, and so is certain."""
        return self.is_labelled & np.isin(
            np.arange(self.readout.size), np.flatnonzero(self.evidence.stated.group_of_item >= 0)
        )

    @functools.cached_property
    def raw_confidence(self) -> Float[np.ndarray, " items"]:
        """In the leaf that is shown, which for a labelled item is that of its label."""
        readout = self.readout
        in_group = np.sum(
            readout.probabilities * (self.group_of_leaf[readout.leaves] == self.given[:, None]), axis=1
        )
        in_group = np.where(self.leaf_of_group[self.given] < 0, 1 - readout.certainty, in_group)
        in_group = np.where(self.review.group >= 0, self.review.confidence, in_group)
        return np.where(self.is_labelled, in_group.clip(max=1), readout.confidence)

    @functools.cached_property
    def calibration(self) -> Calibration:
        return Calibration.of(self.evidence)

    @functools.cached_property
    def confidence(self) -> Float[np.ndarray, " items"]:
        """The probability that an item is right, as label accuracy counts it.

        Forecasts test what the features say, so they calibrate only the items that no answer has placed.
        Of two leaves of one concept, only the larger is right.
        """
        readout, raw = self.readout, self.raw_confidence
        confirmed = -np.expm1(-np.asarray(readout.state.beliefs.support)[: readout.size].clip(0))
        calibrated = confirmed * raw + (1 - confirmed) * self.calibration(raw)
        rank = readout.sizes + readout.size * self.has_label + np.linspace(0, 0.5, len(readout.sizes))
        is_first = np.prod(1 - readout.doubts.sameness * (rank > rank[:, None]), axis=1)
        return np.select([self.is_placed, self.is_labelled], [1, raw], calibrated * is_first[readout.home])

    @functools.cached_property
    def tree(self) -> Tree:
        """A node is a group if it is the lowest that holds the group's leaves, and holds no other's."""
        tree, stated, nodes = self.readout.tree, self.evidence.stated, self.readout.node_of_leaf
        named, ids = np.flatnonzero(self.group_of_leaf), np.full(len(tree.parent), -1)
        inside = np.zeros((len(stated.id), len(tree.parent)), np.int16)
        np.add.at(inside, (self.group_of_leaf[named], nodes[named]), 1)
        inside = tree.sum_up(Tree.of(stated.parent, []).sum_up(inside).T).T
        is_group = (inside == inside[:, :1]) & (inside == inside[0]) & (inside > 0)
        is_group[:, 0] = False
        for group in np.flatnonzero(is_group.any(axis=1))[::-1]:
            if group and len(free := np.flatnonzero(is_group[group] & (ids < 0))):
                ids[free[-1]] = stated.id[group]
        leaf = np.where(self.is_labelled, self.leaf_of_group[self.review.group.clip(0)], -1)
        homes = np.where(leaf >= 0, nodes[leaf], tree.node_of_item)
        return dataclasses.replace(tree, node_of_item=homes, confidence=self.confidence, id=ids)

    @functools.cached_property
    def _group_of_concept(self) -> scipy.sparse.csr_array:
        """For each leaf, the probability that its concept is that of each group on offer."""
        has_leaf = self._is_offered & (self.leaf_of_group >= 0)
        sameness = self.readout.doubts.sameness[:, self.leaf_of_group] * has_leaf
        return scipy.sparse.csr_array(sameness / sameness.sum(axis=1, keepdims=True).clip(1))

    def likeliest_groups(
        self, items: ByItem
    ) -> tuple[Int[np.ndarray, "rows offers"], Float[np.ndarray, "rows offers"]]:
        """The likeliest groups that have a name, and their probabilities."""
        readout, stated = self.readout, self.evidence.stated
        is_offered = self._is_offered
        has_leaf, chances = (
            self.leaf_of_group >= 0,
            np.zeros((len(items), len(stated.id) + MOST_OFFERS), np.float32),
        )
        chances[:, : len(stated.id)] = (readout.memberships[items] @ self._group_of_concept).toarray()
        # The names that no leaf has yet share the rest by their own meaning, as far as they go round.
        if len(groups := np.flatnonzero(is_offered & ~has_leaf)):
            prepared, share = (
                self.evidence.items,
                len(groups) / max(np.sum(~self.has_label & (readout.sizes > 0)), len(groups)),
            )
            nearness = np.asarray(prepared.graph.points)[items] @ prepared.name_points(stated)[groups].T
            rest = (1 - chances.sum(axis=1, keepdims=True)).clip(0)
            chances[:, groups] = share * rest * softmax(_NAME_SHARPNESS * nearness, axis=1)
        rows = np.flatnonzero((self.is_labelled & (self.review.group >= 0))[items])
        given, right = self.given[items[rows]], self.review.confidence[items[rows], None]
        chances[rows, given] = 0
        chances[rows] *= _SLIPS_FOUND * (1 - right) / (chances[rows].sum(axis=1, keepdims=True) + 1e-30)
        chances[rows, given] = right[:, 0]
        best = np.argsort(-chances, axis=1, kind="stable")[:, :MOST_OFFERS]
        return best, np.take_along_axis(chances, best, axis=1)

    def forecast(self, screen: Screen) -> Float[np.ndarray, " shown"] | None:
        """The model's own probability that each item is marked, or does not keep its first offer."""
        readout, items = self.readout, np.array(screen.items)
        if screen.kind == "check":
            concept = readout.home[items[:1]]
            member = readout.of_concept(items, concept)
            return 1 - member * np.where(np.arange(len(items)) > 0, member[0], 1)
        if screen.kind != "sort":
            return None
        labels, (groups, chances) = [*self.labels, *[None] * MOST_OFFERS], self.likeliest_groups(items)
        is_first = [
            [labels[each] in offered[:1] for each in row]
            for row, offered in zip(groups, screen.offers, strict=True)
        ]
        apart = readout.split[readout.home[items]] * readout.doubts.minority[items]
        return 1 - np.sum(chances * is_first, axis=1).clip(0, 1) * (1 - apart)

    @functools.cached_property
    def labels(self) -> list[Label]:
        return self.evidence.stated.labels
