"""Editing trees, and the history of that. An edit says what its author saw, and fails if that changed."""

import types
from collections.abc import Callable, Mapping, Sequence

import msgspec
import numpy as np

from hke_jax.errors import InputError
from hke_jax.study.arguments import checked_indices
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.curation.editor import Editor, TwinError, changed
from hke_jax.study.curation.history import Entry
from hke_jax.study.study import Study
from hke_jax.ui.protocol import Json
from hke_jax.ui.tree.views import Views

# Items that are left out together are one statement each, made in the same moment.
_SAME_MOMENT_SECONDS = 0.1


class Saw(msgspec.Struct, frozen=True, array_like=True):
    """A node as the page showed it, with the items by which it did, if those had come."""

    identity: int
    name: str
    items: Sequence[int] = ()


# By node number.
Seen = Mapping[str, Saw]
_UNSAID: Seen = types.MappingProxyType({})


class _Edit:
    """An editor, the tree that is edited, and where the nodes that were seen are in it."""

    def __init__(self, editor: Editor, tree: CuratedTree, saw: Seen, is_as_shown: bool) -> None:
        self.editor, self.tree, self._saw, self._is_as_shown = editor, tree, saw, is_as_shown

    def node(self, number: int) -> int:
        if self._is_as_shown:
            return number
        if (saw := self._saw.get(str(number))) is None:
            raise InputError("The tree has changed since you saw it; try again on the new one.")
        tree, items = self.tree.tree, checked_indices(saw.items, len(self.tree.placed), "item")
        holds_most = 2 * tree.totals(np.isin(np.arange(len(tree.node_of_item)), items)) > len(items)
        if saw.identity in self.tree.stated.groups or not items:
            nodes = np.flatnonzero(tree.id == saw.identity)
        else:  # The server may have been stopped before it had stored the identity.
            nodes = np.flatnonzero(holds_most & ~np.isin(tree.id, list(self.tree.stated.groups)))
            nodes = nodes[np.lexsort([tree.suggested[nodes] * -1, tree.id[nodes] == saw.identity])][-1:]
        if not len(nodes):
            raise changed(saw.name, saw.name)
        return int(nodes[0])

    def heirs(self, numbers: Sequence[int]) -> set[int]:
        """What has become of these nodes, which tells that a request was already granted."""
        saws = (self._saw.get(str(number)) for number in numbers)
        return {
            self.tree.stated.groups.heir(saw.identity) if saw else -1 - turn for turn, saw in enumerate(saws)
        }


class Editing:
    """Each reply has the tree after the edit, and the `edits` that would take it back.

    If another group has the name, nothing is done, and the reply has its node as the `twin`.
    """

    def __init__(self, study: Study, views: Views) -> None:
        self._study, self._views = study, views

    def name(
        self, owner: str, version: str, node: int, name: str, author: str = "", saw: Seen = _UNSAID
    ) -> Json:
        def act(edit: _Edit) -> int | None:
            seen = saw.get(str(node))
            examples = checked_indices(seen.items, len(edit.tree.placed), "item") if seen else []
            return edit.editor.name(
                edit.tree, edit.node(node), name, examples or None, seen.name if seen else None
            )

        return self._edit(owner, version, author, saw, act)

    def move_items(
        self, owner: str, version: str, items: list[int], node: int, author: str = "", saw: Seen = _UNSAID
    ) -> Json:
        return self._edit(
            owner, version, author, saw, lambda e: e.editor.move_items(e.tree, items, e.node(node))
        )

    def confirm(
        self,
        owner: str,
        version: str,
        items: list[int],
        nodes: Sequence[int] = (),
        author: str = "",
        saw: Seen = _UNSAID,
    ) -> Json:
        """`nodes` are those in which the items were shown."""

        def act(edit: _Edit) -> int | None:
            edit.node(nodes[0] if nodes else 0)  # Without them, only the very tree that was seen will do.
            return edit.editor.confirm(edit.tree, items, list(map(edit.node, nodes)))

        return self._edit(owner, version, author, saw, act)

    def move_node(
        self, owner: str, version: str, node: int, parent: int, author: str = "", saw: Seen = _UNSAID
    ) -> Json:
        return self._edit(
            owner, version, author, saw, lambda e: e.editor.move_node(e.tree, e.node(node), e.node(parent))
        )

    def new_group(
        self,
        owner: str,
        version: str,
        items: list[int],
        name: str = "",
        parent: int = 0,
        path: Sequence[str] = (),
        author: str = "",
        saw: Seen = _UNSAID,
    ) -> Json:
        """At a `path` from the root down, or else under a `parent`."""

        def act(edit: _Edit) -> int | None:
            if path:
                return edit.editor.new_group_at(edit.tree, items, path)
            return edit.editor.new_group(edit.tree, items, name, parent and edit.node(parent))

        return self._edit(owner, version, author, saw, act)

    def split(
        self,
        owner: str,
        version: str,
        node: int,
        items: list[int],
        name: str,
        author: str = "",
        saw: Seen = _UNSAID,
    ) -> Json:
        return self._edit(
            owner, version, author, saw, lambda e: e.editor.split(e.tree, e.node(node), items, (), name)
        )

    def merge(
        self, owner: str, version: str, nodes: list[int], author: str = "", saw: Seen = _UNSAID
    ) -> Json:
        def act(edit: _Edit) -> int | None:
            is_done = len(set(nodes)) > len(edit.heirs(nodes)) == 1
            return None if is_done else edit.editor.merge(edit.tree, list(map(edit.node, nodes)))

        return self._edit(owner, version, author, saw, act)

    def delete_group(
        self, owner: str, version: str, node: int, author: str = "", saw: Seen = _UNSAID
    ) -> Json:
        def act(edit: _Edit) -> int | None:
            is_done = str(node) in saw and saw[str(node)].identity in edit.tree.stated.groups.retired
            return None if is_done else edit.editor.delete(edit.tree, edit.node(node))

        return self._edit(owner, version, author, saw, act)

    def leave_out_items(
        self, owner: str, version: str, items: list[int], author: str = "", saw: Seen = _UNSAID
    ) -> Json:
        return self._edit(owner, version, author, saw, lambda e: e.editor.leave_out(items))

    def bring_back_items(
        self, owner: str, version: str, items: list[int], author: str = "", saw: Seen = _UNSAID
    ) -> Json:
        return self._edit(owner, version, author, saw, lambda e: e.editor.bring_back(items))

    def withdraw(
        self, owner: str, version: str, edits: list[int], author: str = "", saw: Seen = _UNSAID
    ) -> Json:
        return self._edit(owner, version, author, saw, lambda e: e.editor.take_back(edits))

    def release(
        self, owner: str, version: str, edit: int, items: list[int], author: str = "", saw: Seen = _UNSAID
    ) -> Json:
        return self._edit(owner, version, author, saw, lambda e: e.editor.release(edit, items))

    def reaffirm(self, owner: str, version: str, edit: int, author: str = "", saw: Seen = _UNSAID) -> Json:
        return self._edit(owner, version, author, saw, lambda e: e.editor.reaffirm(edit))

    def dependents(self, owner: str, edits: list[int]) -> Json:
        """The `words` of the later edits that would be taken back with these."""
        later = self._study.editor().dependents(edits)
        return {"words": [each.words for each in self._study.statements(owner or None) if each.id in later]}

    def history(self, owner: str) -> Json:
        """Every edit of this tree, the newest first."""
        runs: list[list[Entry]] = []
        for entry in self._study.statements(owner or None):
            if runs and _continues(runs[-1][-1], entry):
                runs[-1].append(entry)
            else:
                runs.append([entry])
        details = {each.id: each.detail for each in self._study.curation.statements.all()}

        def words(run: list[Entry]) -> str:
            if run[0].action != "leave_out":
                return run[0].words
            name = self._study.catalogue.items.names[details[run[0].id]["item"]]
            return f"Left out {len(run):,} items" if len(run) > 1 else f"Left out “{name}”"

        return {
            "entries": [
                {
                    "edits": [entry.id for entry in run],
                    "words": words(run),
                    "author": run[0].author,
                    "time": run[0].time.isoformat(),
                    "stands": any(entry.stands for entry in run),
                }
                for run in reversed(runs)
            ]
        }

    def _edit(
        self,
        owner: str,
        version: str,
        author: str,
        saw: Seen,
        act: Callable[[_Edit], Sequence[int] | int | None],
    ) -> Json:
        """The tree after it is that of the same model, so that nothing else changes on the page.

        A tree that was on show before a restart may be gone. Its nodes are then looked for in the latest.
        """
        view, is_as_shown = self._views.recall_or_latest(owner, version)
        try:
            made = act(_Edit(self._study.editor(author, twins=False), view.curated, saw, is_as_shown)) or []
            twin = None
        except TwinError as error:
            made, twin = [], error.group
        view = self._views.of(owner, view.model)
        reply = {"tree": self._views.show(view), "edits": [made] if isinstance(made, int) else list(made)}
        return reply if twin is None else reply | {"twin": view.tree.id.tolist().index(twin)}


def _continues(last: Entry, entry: Entry) -> bool:
    is_alike = last.action == entry.action == "leave_out" and last.author == entry.author
    return is_alike and (entry.time - last.time).total_seconds() < _SAME_MOMENT_SECONDS
