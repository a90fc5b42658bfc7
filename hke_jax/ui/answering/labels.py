"""The study's labels, as a screen shows them, completes over them and gives them back."""

import functools
from collections.abc import Collection, Sequence

from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label
from hke_jax.screens.checking import checked_answer
from hke_jax.screens.kinds.sort import SORT
from hke_jax.screens.screen import Screen
from hke_jax.storage.records import Question, Reply
from hke_jax.study.arguments import checked_indices
from hke_jax.study.curation.groups import Groups
from hke_jax.study.study import Study
from hke_jax.ui.media import describe
from hke_jax.ui.protocol import Json
from hke_jax.ui.tree.view import View

# Positions on a screen, each with a label.
Labelled = Sequence[tuple[int, list[str]]]
# A heading that is this likely to be wrong saves few keys, and may be overlooked.
_UNLIKELY = 0.9


class Labels:
    """Those of one tree. `view` is its newest; until there is one, they are read from all that was said."""

    def __init__(self, study: Study, owner: str, view: View | None) -> None:
        self._study, self._owner, self._view = study, owner, view

    @functools.cached_property
    def _groups(self) -> Groups:
        return (self._view.curated.stated if self._view else self._study.curation.stated(self._owner)).groups

    def all(self) -> list[Label]:
        """Those that were given since the model learned come first, the latest at the top."""
        told, learned = self._study.log.counted(self._owner).labels, self._view and self._view.learned
        since = dict.fromkeys(told["label"][told["answer"] > learned.answer][::-1] if learned else ())
        return list(dict.fromkeys([*map(self._today, filter(None, since)), *sorted(self._groups.labels())]))

    def renamed(self, screen: Screen, but: Collection[object] = ()) -> Screen:
        """With its offers as they are called today, and without those that an undo took away."""
        offered = set().union(*screen.offers).difference(but)
        today = {label: self._today(label) for label in offered} | dict.fromkeys(self._undone(offered), ())
        if all(old == new for old, new in today.items()):
            return screen
        offers = (
            list(dict.fromkeys(filter(None, (today.get(label, label) for label in each))))
            for each in screen.offers
        )
        return Screen(screen.kind, screen.items, screen.examples, offers)

    def details(self, label: Label) -> Json:
        """The size and the typical items of a label's group; no size, if the tree does not have it yet."""
        view, group = self._view, self._groups.find(label, was_offered=True)
        if view is None or group not in (ids := view.tree.id.tolist()):
            return {"size": None, "items": []}
        typical = describe(self._study.catalogue, view.examples(node := ids.index(group)))
        return {"size": len(view.curated.members(node)), "items": typical}

    def _undone(self, labels: set[Label]) -> list[Label]:
        """The view may be of a model that has not heard of the undo."""
        study, owner = self._study, self._owner
        if undone := labels and labels & study.ledger.undone_labels():
            undone -= set(study.log.counted(owner).labels["label"])
        if not undone:
            return []
        groups = study.curation.stated(owner).groups
        return [label for label in undone if not groups.find(label, was_offered=True)]

    def _today(self, label: Label) -> Label:
        """A group that has lost its name is still offered under the old one."""
        return self._groups.today(label) or label


def unlikely_offers(question: Question) -> list[int]:
    """The positions whose first offer is no heading: the model doubts it, or has not judged it."""
    chances = question.forecast if question.screen.kind == SORT.name and question.audit is None else None
    return [at for at, chance in enumerate(chances or ()) if chance is None or not chance < _UNLIKELY]


def sort_of(screen: Screen, labels: Labelled) -> list[Reply]:
    """The labels that were given to some items of another kind of screen, as a sort of their own."""
    if not labels:
        return []
    positions = checked_indices([position for position, _ in labels], len(screen.items), "position")
    if len(positions) < len(labels):
        raise InputError("An item has two labels; give it one.")
    sort = Screen(SORT.name, [screen.items[position] for position in positions])
    return [Reply(sort, checked_answer(sort, [label for _, label in labels]))]
