"""Playing events through. What they add up to is kept, so that more events can go on from there."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from hke_jax.hierarchy.labels import Label
from hke_jax.storage.statements import Statement
from hke_jax.study.curation.groups import ROOT
from hke_jax.study.curation.stated_groups import Check, Meanings, Said, StatedGroups
from hke_jax.study.curation.tree_statements import begins_with

_RELABELLING = ("name", "move_node", "merge")
# The editor, the learner and the tree each go on from a state of their own, and an undo from an earlier one.
_KEPT_STATES = 8


class Sort(NamedTuple):
    """Each row has an item, its label, its first offer, and whether the label was offered.

    `after_answer` is its own id, and `earlier` what its labels meant before a statement was taken back.
    """

    after_answer: int
    person: str
    is_program: bool
    rows: list[tuple[int, Label | None, Label | None, bool]]
    earlier: Meanings


class HeadedCheck(NamedTuple):
    """`heading` is the label that the page showed over it: empty if it showed none, None without a page."""

    after_answer: int
    check: Check
    heading: Label | None


class Inference(NamedTuple):
    """The moment when the other items are placed. `basis` and the events before it decide where."""

    basis: object


Infer = Callable[[StatedGroups], None]
Weigh = Callable[[], Mapping[str, float]]
Event = Statement | Sort | HeadedCheck | Inference


class _Kept(NamedTuple):
    size: int
    events: Sequence[Event]
    stated: StatedGroups


class Player:
    """A state depends on its events alone, and on any weights of people, so a kept one is never out of date.

    It takes no lock, and a race only plays twice.
    """

    def __init__(self) -> None:
        self._kept: list[_Kept] = []
        self._meant: dict[int, tuple[Sequence[Event], Mapping[int, Meanings]]] = {}

    def played(
        self, size: int, events: list[Event], infer: Infer | None = None, reliability: Weigh = dict
    ) -> StatedGroups:
        """The caller may change it."""
        kept = _Kept(size, [], StatedGroups(size))
        for each in self._kept:
            is_further = each.size == size and len(each.events) > len(kept.events)
            if is_further and begins_with(events, each.events):
                kept = each if each.stated.weights is None or each.stated.weights == reliability() else kept
        stated = kept.stated.copy(reliability)
        _play(stated, events[len(kept.events) :], infer)
        if len(events) > len(kept.events):
            kept = _Kept(size, events, stated.copy())
        self._kept = [kept, *(each for each in self._kept if each is not kept)][:_KEPT_STATES]
        return stated

    def meanings(self, size: int, withdrawal: int, events: Sequence[Event]) -> Mapping[int, Meanings]:
        """Of the labels of the sorts among the `events` before the row of a withdrawal."""
        kept = self._meant.get(withdrawal)
        if kept is None or kept[0] != events:
            _play(stated := StatedGroups(size), events)
            kept = self._meant[withdrawal] = events, stated.meant
        return kept[1]


def _play(stated: StatedGroups, events: Sequence[Event], infer: Infer | None = None) -> None:
    for event in events:
        if isinstance(event, Statement):
            if event.action in _RELABELLING:
                stated.groups.remember_labels()
            stated.apply(event)
        elif isinstance(event, Sort):
            stated.sort(event.person, _labels(stated, event))
        elif isinstance(event, HeadedCheck):
            named = stated.groups.find(event.heading, was_offered=True) if event.heading else None
            stated.check(event.check, named, has_heading=event.heading == () or named is not None)
        elif infer:
            infer(stated)


def _labels(stated: StatedGroups, sort: Sort) -> list[tuple[int, int, int]]:
    groups = stated.groups
    meant: dict[Label | None, int | None] = {}
    for _, label, _, was_offered in sort.rows:
        if label and label not in meant:
            group = before = groups.heir(sort.earlier.get(label) or ROOT)
            if not (group and group in groups and groups[group].name):
                found = groups.find(label, was_offered)
                group = groups.found(label, stated.now, before) if found is None else found
            meant[label] = group
            groups.use(group)
    offers = {offer for _, _, offer, _ in sort.rows if offer and offer not in meant}
    stated.meant[sort.after_answer] = meant = meant | {
        each: groups.find(each, was_offered=True) for each in offers
    }

    def kind(is_left: bool) -> int:
        return Said.BY_PROGRAM if sort.is_program else Said.LEFT if is_left else Said.PICKED

    return [
        (item, given, kind(label == offer))
        for item, label, offer, _ in sort.rows
        if (given := meant.get(label)) is not None
    ]
