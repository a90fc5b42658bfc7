"""The study's labels, as a screen shows them, completes over them and gives them back."""

import functools
from collections.abc import Collection, Sequence

from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label
from hke_jax.screens.checking import checked_answer
from hke_jax.screens.kinds.sort import SORT
from hke_jax.screens.screen import Screen
from hke_jax.storage.records import Reply
from hke_jax.study.arguments import checked_indices
from hke_jax.study.curation.groups import Groups
from hke_jax.study.study import Study
from hke_jax.ui.media import describe
from hke_jax.ui.protocol import Json
from hke_jax.ui.tree.view import View

# Positions on a screen, each with a label.
Labelled = Sequence[tuple[int, list[str]]]


class Labels:
    """Those of one tree. `view` is its newest; until there is one, they are read from all that was said."""

    def __init__(self, study: Study, owner: str, view: View | None) -> None:
        self._study, self._owner, self._view = study, owner, view

    @functools.cached_property
    def _groups(self) -> Groups:
        return (self._view.curated.stated if self._view else self._study.curation.stated(self._owner)).groups

    def all(self) -> list[Label]:
        """Those that were given since the model learned come first, the latest at the top."""
        told, learned = self._study.log.counted(self._owner).labels, self._view and self._view.model.position
        since = dict.fromkeys(told["label"][told["answer"] > learned.answer][::-1] if learned else ())
        return list(dict.fromkeys([*map(self._today, filter(None, since)), *sorted(self._groups.labels())]))

    def renamed(self, screen: Screen, but: Collection[object] = ()) -> Screen:
        """With its offers as they are called today, after any rename, move or merge."""
        today = {
            label: label if label in but else self._today(label) for label in set().union(*screen.offers)
        }
        if all(old == new for old, new in today.items()):
            return screen
        offers = (list(dict.fromkeys(map(today.get, offered))) for offered in screen.offers)
        return Screen(screen.kind, screen.items, screen.examples, offers)

    def details(self, label: Label) -> Json:
        """The size and the typical items of a label's group; no size, if the tree does not have it yet."""
        view, group = self._view, self._groups.find(label, was_offered=True)
        if view is None or group not in (ids := view.tree.id.tolist()):
            return {"size": None, "items": []}
        typical = describe(self._study.catalogue, view.examples(node := ids.index(group)))
        return {"size": len(view.curated.members(node)), "items": typical}

    def _today(self, label: Label) -> Label:
        group = self._groups.find(label, was_offered=True)
        return (self._groups.label(group) if group else ()) or label


def sort_of(screen: Screen, labels: Labelled) -> list[Reply]:
    """The labels that were given to some items of another kind of screen, as a sort of their own."""
    if not labels:
        return []
    positions = checked_indices([position for position, _ in labels], len(screen.items), "position")
    if len(positions) < len(labels):
        raise InputError("An item has two labels; give it one.")
    sort = Screen(SORT.name, [screen.items[position] for position in positions])
    return [Reply(sort, checked_answer(sort, [label for _, label in labels]))]
