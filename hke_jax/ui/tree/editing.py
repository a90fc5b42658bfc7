"""Editing trees, and the history of that. An edit names the version of the tree that its author saw."""

from collections.abc import Callable, Sequence

from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.curation.editor import Editor
from hke_jax.study.curation.history import Entry
from hke_jax.study.study import Study
from hke_jax.ui.protocol import Json
from hke_jax.ui.tree.views import Views

# Items that are left out together are one statement each, made in the same moment.
_SAME_MOMENT_SECONDS = 0.1


class Editing:
    """Each reply has the tree after the edit, and the `edits` that would take it back."""

    def __init__(self, study: Study, views: Views) -> None:
        self._study, self._views = study, views

    def name(self, owner: str, version: str, node: int, name: str, author: str = "") -> Json:
        return self._edit(owner, version, author, lambda editor, seen: editor.name(seen, node, name))

    def move_items(self, owner: str, version: str, items: list[int], node: int, author: str = "") -> Json:
        return self._edit(owner, version, author, lambda editor, seen: editor.move_items(seen, items, node))

    def move_node(self, owner: str, version: str, node: int, parent: int, author: str = "") -> Json:
        return self._edit(owner, version, author, lambda editor, seen: editor.move_node(seen, node, parent))

    def new_group(
        self, owner: str, version: str, items: list[int], name: str, parent: int, author: str = ""
    ) -> Json:
        return self._edit(
            owner, version, author, lambda editor, seen: editor.new_group(seen, items, name, parent)
        )

    def split(
        self, owner: str, version: str, node: int, items: list[int], name: str, author: str = ""
    ) -> Json:
        return self._edit(
            owner, version, author, lambda editor, seen: editor.split(seen, node, items, (), name)
        )

    def merge(self, owner: str, version: str, nodes: list[int], author: str = "") -> Json:
        return self._edit(owner, version, author, lambda editor, seen: editor.merge(seen, nodes))

    def leave_out_items(self, owner: str, version: str, items: list[int], author: str = "") -> Json:
        return self._edit(owner, version, author, lambda editor, seen: editor.leave_out(items))

    def bring_back_items(self, owner: str, version: str, items: list[int], author: str = "") -> Json:
        return self._edit(owner, version, author, lambda editor, seen: editor.bring_back(items))

    def withdraw(self, owner: str, version: str, edits: list[int], author: str = "") -> Json:
        return self._edit(owner, version, author, lambda editor, seen: editor.take_back(edits))

    def release(self, owner: str, version: str, edit: int, items: list[int], author: str = "") -> Json:
        return self._edit(owner, version, author, lambda editor, seen: editor.release(edit, items))

    def reaffirm(self, owner: str, version: str, edit: int, author: str = "") -> Json:
        return self._edit(owner, version, author, lambda editor, seen: editor.reaffirm(edit))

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
        edit: Callable[[Editor, CuratedTree], Sequence[int] | int | None],
    ) -> Json:
        """The tree after it is that of the same model, so that nothing else changes on the page."""
        seen = self._views.recall(owner, version)
        made = edit(self._study.editor(author), seen.curated) or []
        edits = [made] if isinstance(made, int) else list(made)
        return {"tree": self._views.show(self._views.of(owner, seen.model)), "edits": edits}


def _continues(last: Entry, entry: Entry) -> bool:
    is_alike = last.action == entry.action == "leave_out" and last.author == entry.author
    return is_alike and (entry.time - last.time).total_seconds() < _SAME_MOMENT_SECONDS
