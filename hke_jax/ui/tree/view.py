"""One tree at one moment, as the page shows it."""

import functools

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.data.files import digest
from hke_jax.hierarchy.labels import node_labels
from hke_jax.models.strategy import Status
from hke_jax.storage.log import Position
from hke_jax.study.arguments import checked_index
from hke_jax.study.curation.conflicts import conflicts, suggested_nodes
from hke_jax.study.curation.curated import Basis, CuratedTree
from hke_jax.study.curation.inferring import TYPICAL
from hke_jax.study.curation.stated_groups import Mask, Members
from hke_jax.study.learning.model import Model
from hke_jax.study.study import Study
from hke_jax.ui.media import describe
from hke_jax.ui.protocol import Json, number
from hke_jax.ui.tree.progress import AUDIT_KINDS, audit_state, estimates, next_steps

Stamp = tuple[Position, int]

_SURE, _LIKELY = 0.8, 0.5
# The centre of more items than this is slow to find, and says little.
_MANY = 5000


class View:
    """Immutable, so each of its parts is computed once. Nodes are numbered with the suggested ones.

    Attributes:
        model: None for the labels that were stored, which stand in until there is one.
        stamp: how far the record went, which with the model decide the tree.
        shape: a digest of which items stand where.
        version: one that covers the statements too.
    """

    def __init__(self, study: Study, curated: CuratedTree, model: Model | None, stamp: Stamp) -> None:
        self._study, self.owner, self.model, self.stamp = study, curated.participant, model, stamp
        self.curated, self.tree = curated, curated.tree
        self.learned = model.position if model else stamp[0]
        arrays = self.tree.parent, self.tree.node_of_item, curated.placed
        self.shape = digest(b"".join(array.tobytes() for array in arrays))
        stated = curated.node_names, [each.id for each in curated.statements]
        self.version = digest(repr((self.shape, *stated)).encode())

    def node(self, node: int) -> int:
        return checked_index(node, len(self.tree.parent), "node")

    def typical_first(self, items: Members) -> Members:
        confidence = self.tree.confidence[items]
        if len(items) <= _MANY or np.isnan(confidence).all():
            return self.curated.typical_first(items)
        return items[np.argsort(-np.nan_to_num(confidence, nan=1), kind="stable")]

    def examples(self, node: int) -> Members:
        """Typical items; of a very large node, those of its largest groups."""
        members = self.curated.members(node)
        sizes = np.bincount(homes := self.homes[members])
        if len(members) <= _MANY or np.count_nonzero(sizes) < TYPICAL:
            return self.curated.typical_items(node, TYPICAL)
        largest = np.argsort(-sizes, kind="stable")[:TYPICAL]
        return np.array([self.typical_first(members[homes == home])[0] for home in largest])

    @functools.cached_property
    def homes(self) -> Int[np.ndarray, " items"]:
        """Each item's deepest node that is more than a suggestion."""
        real = np.flatnonzero(~self.tree.suggested | (self.tree.parent < 0))
        return real[self.curated.confirmed.tree.node_of_item]

    @functools.cached_property
    def is_checked(self) -> Mask:
        return (self.curated.bases == Basis.STATED) | (self.curated.bases == Basis.CHECKED)

    @functools.cached_property
    def is_doubtful(self) -> Mask:
        return (self.curated.bases == Basis.INFERRED) & (self.tree.confidence < _SURE)

    @functools.cached_property
    def is_tentative(self) -> Bool[np.ndarray, " nodes"]:
        """True for the branches that rest on the features alone. Early on, they nest the leaves deeply."""
        tree = self.tree
        is_branch = np.isin(np.arange(len(tree.parent)), tree.parent[~tree.suggested])
        return is_branch & (tree.parent >= 0) & (tree.support < _LIKELY)

    @functools.cached_property
    def fits_nothing(self) -> Mask:
        """True for the items that the model leaves at the root, or alone in a group without a name."""
        is_lonely = self.tree.sizes == 1
        is_lonely[list(self.curated.node_names)] = False
        is_lonely[0] = True
        return is_lonely[self.homes] & self.curated.placed & ~self.curated.is_stated

    @functools.cached_property
    def unread(self) -> int:
        """The number of items that were not encoded in time for this model."""
        curated = self.curated
        present = self._study.catalogue.present[: len(curated.placed)]
        return int(np.sum(present & ~curated.placed & ~curated.left_out))

    @functools.cached_property
    def lacks_label(self) -> Mask:
        """True for items with no name, a guessed one, or only that of a parent that nobody put them in."""
        curated = self.curated.confirmed
        homes = curated.tree.node_of_item
        is_final = curated.tree.is_leaf[homes] | self.is_checked
        is_named = np.isin(homes, list(curated.node_names)) & (self.curated.bases != Basis.OFFERED)
        return curated.placed & ~(is_named & is_final)

    @functools.cached_property
    def progress(self) -> Json:
        curated = self.curated.confirmed
        tree, placed = curated.tree, curated.placed
        is_group = tree.is_leaf & (tree.parent >= 0)
        # An item that is alone fits nothing, and is better moved than named.
        unnamed = tree.id[is_group & (tree.totals(self.lacks_label) > 1)].tolist()
        checked, items = int(self.is_checked.sum()), int(placed.sum() + self.unread)
        audit = audit_state(self._study, curated, self._study.audits.under_way(curated, AUDIT_KINDS))
        return estimates(self._study, self.owner, self.model) | {
            "owner": self.owner,
            "groups": int(np.sum(is_group & (tree.totals(placed) > 0))),
            "unnamed": unnamed,
            "items": items,
            "unread": self.unread,
            "labelled": int(np.sum(placed & ~self.lacks_label)),
            "checked": checked,
            "audit": audit,
            "steps": next_steps(
                self.model.status if self.model else Status(), items - checked, len(unnamed), audit
            ),
        }

    @property
    def progress_at_hand(self) -> Json | None:
        """For a call that must not wait for it."""
        return vars(self).get("progress")

    @functools.cached_property
    def outline(self) -> Json:
        return {
            "version": self.version,
            "shape": self.shape,
            "nodes": self._nodes(),
            "progress": self.progress,
            "doubtful": int(self.is_doubtful.sum()),
            "unlabelled": int(self.lacks_label.sum()),
            "unfit": int(self.fits_nothing.sum()),
            "conflicts": self._conflicts(),
            "left_out": describe(self._study.catalogue, np.flatnonzero(self.curated.left_out)),
        }

    def _nodes(self) -> list[Json]:
        tree = self.tree
        columns = tree.parent, tree.totals(self.curated.placed), tree.suggested, tree.id
        return [
            {
                "id": node,
                "parent": parent,
                "children": tree.children[node],
                "size": size,
                "support": number(tree.support[node]),
                "suggested": suggested,
                "tentative": bool(self.is_tentative[node]),
                "name": self.curated.node_names.get(node, ""),
                "offered": bool(self.curated.is_offered_node[node]),
                "identity": identity,
            }
            for node, (parent, size, suggested, identity) in enumerate(
                zip(*(column.tolist() for column in columns), strict=True)
            )
        ]

    def _conflicts(self) -> list[Json]:
        placed_by = self.curated.stated.placed_by
        return [
            {
                "edit": each.statement,
                "words": each.words,
                "items": self._disputed(each.items[:TYPICAL]),
                "placed": [item for item in each.items if placed_by[item] == each.statement],
            }
            for each in conflicts(self.curated, self._study.log)
        ]

    def _disputed(self, items: list[int]) -> list[Json]:
        labels, real = node_labels(self.tree, self.curated.node_names), np.flatnonzero(~self.tree.suggested)
        suggested = (
            suggested_nodes(self.curated.confirmed, self._study.log, items)
            if self.model
            else [None] * len(items)
        )
        return [
            shown
            | {
                "label": labels[self.homes[item]],
                "suggested": node and labels[real[node]],
                "suggested_node": node and int(real[node]),
            }
            for item, node, shown in zip(
                items, suggested, describe(self._study.catalogue, items), strict=True
            )
        ]
