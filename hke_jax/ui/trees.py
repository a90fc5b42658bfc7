"""Showing trees and editing them. An edit names the version of the tree that its author saw."""

import collections
import contextlib
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hke_jax.data.files import digest
from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import node_labels
from hke_jax.storage.rows import EVERYONE
from hke_jax.study import people
from hke_jax.study.arguments import checked_index
from hke_jax.study.conflicts import conflicts
from hke_jax.study.curated import CuratedTree
from hke_jax.study.editor import Editor
from hke_jax.study.study import Study
from hke_jax.ui.answering import Reply
from hke_jax.ui.background import Background
from hke_jax.ui.media import describe

_TYPICAL = 8
_PAGE = 96
_VERSIONS_KEPT = 64
_DISAGREEMENTS_SHOWN = 20


class Trees:
    """`owner` is a person, or `EVERYONE` for the common tree. Suggested nodes are shown too."""

    def __init__(self, study: Study, background: Background) -> None:
        self._study, self._background = study, background
        self._seen: collections.OrderedDict[tuple[str, str], CuratedTree] = collections.OrderedDict()
        self._lock = threading.Lock()

    def tree(self, owner: str, version: str = "") -> Reply:
        """The latest tree there is; none until the first model is ready. `version` is still on show."""
        with self._lock, contextlib.suppress(KeyError):
            self._seen.move_to_end((owner, version))
        if owner != EVERYONE and owner not in people.people(self._study):
            raise InputError(f"Nobody has answered as {owner!r}; choose another tree.")
        is_behind = self._background.is_behind(owner)
        model = self._background.latest(owner)
        return {
            "tree": model and self._shown(self._study.curation.apply(owner, model)),
            "learning": is_behind,
            "trouble": self._background.trouble,
            "people": people.people(self._study),
        }

    def typical(self, owner: str, version: str, nodes: list[int]) -> Reply:
        seen = self._recall(owner, version)
        checked = [checked_index(node, len(seen.tree.parent), "node") for node in _listed(nodes)]
        return {"items": [self._describe(seen.typical_items(node, _TYPICAL)) for node in checked]}

    def members(self, owner: str, version: str, node: int, start: int) -> Reply:
        """A page of the node's items, the most doubtful first."""
        seen = self._recall(owner, version)
        items = seen.doubtful_first(checked_index(node, len(seen.tree.parent), "node"))
        page = items[checked_index(start, len(items) + 1, "position") :][:_PAGE]
        return {
            "items": [
                shown
                | {"confidence": _number(seen.tree.confidence[item]), "moved": bool(seen.is_stated[item])}
                for item, shown in zip(page, self._describe(page), strict=True)
            ]
        }

    def name(self, owner: str, version: str, node: int, name: str, author: str = "") -> Reply:
        return self._edit(owner, version, author, lambda editor, seen: [editor.name(seen, node, name)])

    def move_items(self, owner: str, version: str, items: list[int], node: int, author: str = "") -> Reply:
        return self._edit(
            owner, version, author, lambda editor, seen: [editor.move_items(seen, _listed(items), node)]
        )

    def move_node(self, owner: str, version: str, node: int, parent: int, author: str = "") -> Reply:
        return self._edit(owner, version, author, lambda editor, seen: [editor.move_node(seen, node, parent)])

    def leave_out_items(self, owner: str, version: str, items: list[int], author: str = "") -> Reply:
        return self._edit(owner, version, author, lambda editor, seen: editor.leave_out(_listed(items)))

    def bring_back_items(self, owner: str, version: str, items: list[int], author: str = "") -> Reply:
        return self._edit(owner, version, author, lambda editor, seen: editor.bring_back(_listed(items)))

    def withdraw(self, owner: str, version: str, edits: list[int], author: str = "") -> Reply:
        return self._edit(owner, version, author, lambda editor, seen: editor.take_back(_listed(edits)))

    def release(self, owner: str, version: str, edit: int, items: list[int], author: str = "") -> Reply:
        return self._edit(owner, version, author, lambda editor, seen: [editor.release(edit, _listed(items))])

    def reaffirm(self, owner: str, version: str, edit: int, author: str = "") -> Reply:
        return self._edit(owner, version, author, lambda editor, seen: [editor.reaffirm(edit)])

    def compare(self) -> Reply:
        """Each person's record, and the nodes on which their trees differ."""
        study, names = self._study, people.people(self._study)
        is_behind = any(map(self._background.is_behind, (EVERYONE, *names)))
        learned = {owner: self._background.latest(owner) for owner in (EVERYONE, *names)}
        ready = {
            owner: study.curation.apply(owner, each).confirmed for owner, each in learned.items() if each
        }
        common = ready.pop(EVERYONE, None)
        rows = [
            {
                "name": name,
                "answered": study.log.transcript(name).size,
                "consistency": people.consistency(study, name)._asdict(),
                "agreement": _number(people.agreement(ready[name].tree, common.tree))
                if common and name in ready
                else None,
            }
            for name in names
        ]
        differences = people.disagreements({name: each.tree for name, each in ready.items()})
        return {
            "people": rows,
            "learning": is_behind,
            "disagreements": [
                {
                    "person": person,
                    "lacking": lacking,
                    "name": ready[person].node_names.get(node),
                    "size": int(ready[person].tree.sizes[node]),
                    "items": self._describe(ready[person].typical_items(node, _TYPICAL)),
                }
                for person, node, lacking in differences[:_DISAGREEMENTS_SHOWN]
            ],
        }

    def _edit(
        self,
        owner: str,
        version: str,
        author: str,
        edit: Callable[[Editor, CuratedTree], Sequence[int | None] | None],
    ) -> Reply:
        """The tree after it is that of the same model, so that nothing else changes before the person's eyes."""
        seen = self._recall(owner, version)
        edits = list(filter(None, edit(self._study.editor(author), seen) or ()))
        return {"tree": self._shown(self._study.curation.apply(owner, seen.model)), "edits": edits}

    def _shown(self, curated: CuratedTree) -> Reply:
        tree, (shape, version) = curated.tree, _version(curated)
        with self._lock:
            self._seen[curated.participant, version] = curated
            self._seen.move_to_end((curated.participant, version))
            if len(self._seen) > _VERSIONS_KEPT:
                self._seen.popitem(last=False)
        has_label = np.array([bool(path) for path in node_labels(tree, curated.node_names)])
        columns = tree.parent.tolist(), tree.totals(curated.placed).tolist(), tree.suggested.tolist()
        return {
            "version": version,
            "shape": shape,
            "nodes": [
                {
                    "id": node,
                    "parent": parent,
                    "children": tree.children[node],
                    "size": size,
                    "support": _number(tree.support[node]),
                    "suggested": suggested,
                    "name": curated.node_names.get(node, ""),
                    "identity": int(tree.id[node]),
                }
                for node, (parent, size, suggested) in enumerate(zip(*columns, strict=True))
            ],
            "labelled": int(has_label[tree.node_of_item[curated.placed]].sum()),
            "conflicts": [
                {
                    "edit": each.statement,
                    "words": each.words,
                    "items": self._describe(np.array(each.items[:_TYPICAL])),
                    "placed": [
                        item for item in each.items if curated.stated.placed_by[item] == each.statement
                    ],
                }
                for each in conflicts(curated, self._study.log)
            ],
            "left_out": self._describe(np.flatnonzero(curated.left_out)),
        }

    def _recall(self, owner: str, version: str) -> CuratedTree:
        if (owner, version) not in self._seen:
            self.tree(owner)  # After a restart, the same tree has the same version.
        if (seen := self._seen.get((owner, version))) is None:
            raise InputError("The tree has changed since you saw it; try again on the new one.")
        # Names that were given meanwhile count too, as long as every node is still the one that was seen.
        current = self._study.curation.apply(owner, seen.model)
        return current if _version(current)[0] == _version(seen)[0] else seen

    def _describe(self, items: np.ndarray) -> list[Reply]:
        return describe(self._study.catalogue, items)


def _version(curated: CuratedTree) -> tuple[str, str]:
    """A digest of which items stand where, and one that covers the statements too."""
    arrays = curated.tree.parent, curated.tree.node_of_item, curated.placed
    shape = digest(b"".join(array.tobytes() for array in arrays))
    return shape, digest(repr((shape, curated.node_names, [each.id for each in curated.statements])).encode())


def _listed(values: Any) -> list[int]:
    if not isinstance(values, list):
        raise InputError(f"Expected a list of numbers, not {values!r}; reload the page.")
    return values


def _number(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 3)
