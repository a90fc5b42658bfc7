"""Naming groups from a screen, which knows them by their labels and their examples."""

import collections
from collections.abc import Sequence

from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label, checked_label
from hke_jax.study.arguments import checked_indices
from hke_jax.study.curation.editor import Editor, TwinError, changed
from hke_jax.ui.protocol import Json
from hke_jax.ui.tree.view import View
from hke_jax.ui.tree.views import Views


def heading_of(view: View | None, examples: Sequence[int]) -> Label | None:
    """The label of the examples' group; empty if that has no name, and None if they are in no group."""
    if view is None or not (node := _node_of(view, examples)):
        return None
    return view.curated.stated.groups.label(view.tree.id[node]) if node in view.curated.node_names else ()


class Naming:
    """Each method gives the `edits` that it made, or the label of a `twin` that only `merge` would join."""

    def __init__(self, editor: Editor, views: Views, view: View) -> None:
        self._editor, self._views, self._view = editor, views, view

    def name_examples(self, examples: list[int], label: Sequence[str], shown: Label, merge: bool) -> Json:
        """A group with no name joins the one that has this label. No label removes its name."""
        view = self._now()
        examples, path = (
            checked_indices(examples, len(view.homes), "item"),
            checked_label(label) if label else (),
        )
        if (heading := heading_of(view, examples)) is None:
            raise InputError("These examples are no longer a group; name them in the tree.")
        groups, node = view.curated.stated.groups, _node_of(view, examples)
        meant = groups.find(path) if path else None
        if heading != shown and meant != view.tree.id[node] and (path or heading):
            raise changed("/".join(shown), "/".join(heading))
        if meant is not None and meant != view.tree.id[node]:
            if heading and not merge:
                return {"edits": [], "twin": groups.label(meant)}
            return self._made(self._join(meant, examples))
        if (meant is not None and path[-1:] == heading[-1:]) or path[:-1] in ((), heading[:-1]):
            return self._made(self._editor.name(view.curated, node, path[-1] if path else "", examples))
        made = self._editor.new_group_at(view.curated, [], path)
        return self._made(made, self._join(self._now().curated.stated.groups.find(path), examples))

    def rename(self, label: Sequence[str], name: str, merge: bool) -> Json:
        view, path = self._now(), checked_label(label)
        if (group := view.curated.stated.groups.find(path, was_offered=True)) is None:
            raise changed(path[-1], path[-1])
        ids = view.tree.id.tolist()
        try:
            return self._made(
                self._editor.name(view.curated, ids.index(group), checked_label(name)[0], [], path[-1])
            )
        except TwinError as twin:
            if not merge:
                return {"edits": [], "twin": twin.label}
            return self._made(self._editor.merge(view.curated, map(ids.index, [twin.group, group]), []))

    def _join(self, group: int | None, examples: list[int]) -> int | None:
        view = self._now()
        nodes = view.tree.id.tolist().index(group), _node_of(view, examples)
        if view.tree.common_node(*nodes) in nodes or view.curated.stated.groups.holds_several(
            view.tree.id[nodes[0]]
        ):
            return self._editor.move_items(view.curated, examples, nodes[0])
        return self._editor.merge(view.curated, nodes, examples)

    def _now(self) -> View:
        return self._views.of(self._view.owner, self._view.model)

    def _made(self, *edits: int | None) -> Json:
        self._now()  # The very next screen may show the same group.
        return {"edits": [edit for edit in edits if edit]}


def _node_of(view: View, examples: Sequence[int]) -> int:
    """The node that most of them are in."""
    homes = collections.Counter(int(view.homes[item]) for item in examples if item < len(view.homes))
    return max(homes, key=homes.__getitem__, default=0)
