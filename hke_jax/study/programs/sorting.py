"""What a program is to sort, and what it is told of people's labels. Neither waits for a model."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.hierarchy.kmeans import distances_to
from hke_jax.hierarchy.labels import Label
from hke_jax.participants.chat import LONGEST_ITEM
from hke_jax.screens.screen import Screen
from hke_jax.storage.records import EVERYONE, Reply
from hke_jax.storage.statements import FIRST_DERIVED_ID
from hke_jax.study.curation.stated_groups import Members, Said
from hke_jax.study.study import Study

# The most that one sort holds: texts, their characters, and other items.
_MOST_TEXTS, _MOST_CHARACTERS, _MOST_FILES = 24, 6000, 8
# The most that a program is told: labels, examples of each, and examples in all, as texts and as files.
_MOST_LABELS, _EXAMPLES_EACH, _MOST_TEXT_EXAMPLES, _MOST_FILE_EXAMPLES = 400, 3, 120, 8
# A correction has this many items sorted again: the nearest that had the same label.
_RECONSIDERED = 12


class Sorting:
    """The study as it stands, for a program."""

    def __init__(self, study: Study) -> None:
        self._study, self._record = study, study.curation.record(EVERYONE)
        self._stated, self._items = self._record.played(), study.catalogue.items
        self._is_text = self._items.kind in ("text", "abstract")

    def labels(self) -> dict[Label, list[int]]:
        """With examples by people. Each label gets one before any gets two, and corrections come first."""
        stated, groups = self._stated, self._stated.groups
        sizes = dict(zip(*np.unique(stated.home, return_counts=True), strict=True))
        parents = {each.parent for each in groups.values()}
        # A label that only sorts made, and that has lost all its items, is not wanted any more.
        examples: dict[int, list[int]] = {
            group: []
            for group in groups.labels().values()
            if group not in parents and (group in sizes or group < FIRST_DERIVED_ID)
        }
        given = np.flatnonzero((stated.said > Said.BY_PROGRAM) & self._askable())
        ranked: list[tuple[int, int, int]] = []
        for item in given[np.lexsort([stated.said_at[given], stated.corrected()[given]])[::-1]].tolist():
            if (chosen := examples.get(stated.home[item])) is not None and len(chosen) < _EXAMPLES_EACH:
                ranked.append((len(chosen), len(ranked), item))
                chosen.append(item)
        most = _MOST_TEXT_EXAMPLES if self._is_text else _MOST_FILE_EXAMPLES
        sent = {item for *_, item in sorted(ranked)[:most]}
        first = sorted(examples, key=lambda group: (not examples[group], -sizes.get(group, 0)))[:_MOST_LABELS]
        # In a steady order, so that an endpoint can reuse its work on the start of a prompt.
        return dict(
            sorted((groups.label(each), [*filter(sent.__contains__, examples[each])]) for each in first)
        )

    def screens(self, replies: Mapping[int, Reply]) -> Iterator[Screen]:
        """Items that a correction has put in doubt, and then in a random order all that have no reply."""
        askable, stated = self._askable(), self._stated
        asked_at = np.zeros(len(askable), int)
        for number, reply in replies.items():
            if reply.screen.kind == "sort":
                asked_at[[item for item in reply.screen.items if item < len(asked_at)]] = number
        new = np.random.default_rng(self._study.seed).permutation(len(askable))
        new = new[(askable & (asked_at == 0))[new]]
        new = new[np.argsort(stated.said[new] > Said.BY_PROGRAM, kind="stable")]
        items: list[int] = []
        characters = 0
        for item in dict.fromkeys(itertools.chain(self._in_doubt(askable, asked_at), new.tolist())):
            characters += (length := min(len(self._items.text(item)), LONGEST_ITEM))
            if characters > _MOST_CHARACTERS or len(items) == (_MOST_TEXTS if self._is_text else _MOST_FILES):
                yield Screen("sort", items)
                items, characters = [], length
            items.append(item)
        if items:
            yield Screen("sort", items)

    def _askable(self) -> Bool[np.ndarray, " items"]:
        size = self._record.size
        return self._study.catalogue.present[:size] & ~self._study.curation.left_out(size)

    def _in_doubt(
        self, askable: Bool[np.ndarray, " items"], asked_at: Int[np.ndarray, " items"]
    ) -> Iterator[int]:
        stated, told = self._stated, self._record.told
        labels = told.where(~told.by_program).labels
        sorted_at = dict(labels[["item", "answer"]].tolist())
        stated_at = {each.id: each.after_answer for each in self._record.statements.rows}
        is_open = askable & (stated.said == Said.BY_PROGRAM)
        for item in np.flatnonzero(stated.corrected()).tolist():
            when = stated_at.get(stated.placed_by[item], sorted_at.get(item, -1))
            alike = np.flatnonzero(is_open & (stated.home == stated.by_program[item]))
            if np.any(asked_at[alike] <= when):
                nearest = self._nearest_first(item, alike)[:_RECONSIDERED]
                yield from nearest[asked_at[nearest] <= when].tolist()

    def _nearest_first(self, item: int, others: Members) -> Members:
        catalogue = self._study.catalogue
        rows, inputs = catalogue.inputs(wait=False)
        row, features = catalogue.row_of_item(rows), inputs.features
        if features is None or row[item] < 0:
            return others
        distances = distances_to(features[row[item]], features.__getitem__, row[others])
        return others[np.argsort(np.where(row[others] < 0, np.inf, distances), kind="stable")]
