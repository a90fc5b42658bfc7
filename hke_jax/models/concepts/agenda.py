"""The open questions, or matters, that a screen can bear on, and how much each is still worth asking."""

import numpy as np
from jaxtyping import Bool, Float, Int

from hke_jax.models.concepts.exemplars import Exemplars
from hke_jax.models.concepts.readout import Readout
from hke_jax.screens.evidence import ScreenAnswers

Matters = Int[np.ndarray, "..."]

# The share of a matter's worth that is left after one screen about it joins the batch.
_LEFT_OF_ITEM, _LEFT_OF_LEAVES = 0.02, 0.3
# A merge or a split takes more than one answer, so one answer earns only this share of its gain.
_MERGE_WORTH, _SPLIT_WORTH = 0.5, 0.5
# Contradictory answers cancel out in the model, though they often show an item that is hard to place.
_WAVERING_DOUBT = 0.3


def _freshness(times_asked: Float[np.ndarray, "..."]) -> Float[np.ndarray, "..."]:
    """Discounts a matter that several screens have not settled: mistakes recur, so one more will not."""
    return 1 / (1 + 0.15 * np.maximum(times_asked - 2, 0) ** 2)


def _comparisons(told: ScreenAnswers, home: Int[np.ndarray, " items"]) -> Int[np.ndarray, "3 comparisons"]:
    """The screen, the item and the leaf of each time that an item was set against a leaf."""
    screen, place = np.nonzero((told.items >= 0) & (np.arange(told.items.shape[1]) >= told.examples[:, None]))
    is_triplet = told.examples[screen] == 0
    others = (np.where(is_triplet, (place + step) % 3, 0) for step in (1, 2))
    return np.hstack(
        [[screen, told.items[screen, place], home[told.items[screen, other]]] for other in others]
    )


def _dissent(told: ScreenAnswers, home: Int[np.ndarray, " items"]) -> Float[np.ndarray, " items"]:
    """The share of an item's checks that contradict most others against the same leaf: 0 to 1/2."""
    examples = told.examples[:, None]
    screen, place = np.nonzero(
        (told.items >= 0) & (examples > 0) & (np.arange(told.items.shape[1]) >= examples)
    )
    item = told.items[screen, place]
    pairs, pair = np.unique(home[told.items[screen, 0]] * len(home) + item, return_inverse=True)
    marks, checks = np.bincount(pair, told.marked[screen, place]), np.bincount(pair)
    outvoted = np.bincount(pairs % len(home), np.minimum(marks, checks - marks), len(home))
    return outvoted / np.maximum(np.bincount(item, minlength=len(home)), 1)


class Agenda:
    """Matters are numbered: the items' leaves, the leaves' splits, their merges, and last, -1, the tree.

    Attributes:
        worth: what a unit of gain about each matter is worth. It falls as screens join the batch.
        times_judged: the screens that have asked about each item.
        membership: the items', lowered where only a program judged an item, and contradicted itself.
        sure: each leaf's exemplars.
        halves: those of each leaf's larger half, at twice its number, and then of its smaller.
        usable: the leaves that have an item to show.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        readout: Readout,
        told: ScreenAnswers,
        askable: Bool[np.ndarray, " items"],
        by_programs: ScreenAnswers,
    ) -> None:
        self.readout, self.askable = readout, askable
        items, slots, home = readout.size, len(readout.sizes), readout.home
        self._first_merge = items + slots
        screen, item, leaf = _comparisons(told, home)
        self.times_judged = np.bincount(np.unique(screen * items + item) % items, minlength=items)
        doubt = _WAVERING_DOUBT * _dissent(by_programs, home) * (self.times_judged == 0)
        self.membership = readout.doubts.membership * (1 - doubt[:, None])
        # Asking an item about another leaf is no repeat.
        pairs, times = np.unique(
            np.unique((screen * items + item) * slots + leaf) % (items * slots), return_counts=True
        )
        repeats = np.zeros(self._first_merge + readout.partners.size + 1)
        np.maximum.at(repeats, pairs // slots, times)
        merges = self.merge(home[item], leaf)
        np.add.at(repeats, np.unique((screen * len(repeats) + merges)[merges >= 0]) % len(repeats), 1 / 2)
        self.worth = _freshness(repeats)
        self.worth[:items] *= askable
        self.worth[items : self._first_merge] *= _SPLIT_WORTH
        self.worth[self._first_merge : -1] *= _MERGE_WORTH

        certainty = readout.certainty * askable
        self.sure = Exemplars.of(rng, home, certainty * readout.sureness, slots)
        half, lean = 2 * home + (readout.minority > 0.5), np.abs(2 * readout.minority - 1)
        self.halves = Exemplars.of(rng, half, certainty * lean, 2 * slots)
        self.usable = self.sure.table[:, 0] >= 0

    def split(self, leaves: Int[np.ndarray, "..."]) -> Matters:
        return self.readout.size + leaves

    def merge(self, first: Int[np.ndarray, "..."], second: Int[np.ndarray, "..."]) -> Matters:
        """The same for either order; -1 for leaves that are not each other's partners."""
        low, high, matters = np.minimum(first, second), np.maximum(first, second), np.full(first.shape, -1)
        for leaf, other in ((high, low), (low, high)):
            found = self.readout.partners[leaf] == other[..., None]
            number = self._first_merge + leaf * found.shape[-1] + found.argmax(axis=-1)
            matters = np.where(found.any(axis=-1), number, matters)
        return matters

    def spend(self, matters: Matters) -> None:
        """A screen about these has joined the batch. The tree's questions already allow for one another."""
        matters = matters[matters >= 0]
        np.multiply.at(
            self.worth, matters, np.where(matters < self.readout.size, _LEFT_OF_ITEM, _LEFT_OF_LEAVES)
        )
