"""What screens can be about, and how much each matter is still worth asking."""

import numpy as np
from jaxtyping import Bool, Float, Int

from hke_jax.data.screens import ScreenAnswers
from hke_jax.strategies.few_answers.exemplars import Exemplars
from hke_jax.strategies.few_answers.reading import Reading

Matters = Int[np.ndarray, "..."]

# What is left of a matter after one screen about it in the same batch.
_LEFT_OF_ITEM, _LEFT_OF_LEAVES = 0.02, 0.3
# A merge or a split takes more than one answer, so one answer earns only this share of its gain.
_MERGE_WORTH, _SPLIT_WORTH = 0.5, 0.5


def _freshness(times_asked: Float[np.ndarray, "..."]) -> Float[np.ndarray, "..."]:
    """Slips recur, so a matter that several screens have left in doubt will stay in doubt after one more."""
    return 1 / (1 + 0.15 * np.maximum(times_asked - 2, 0) ** 2)


class Agenda:
    """Matters are numbered: the items' leaves, the leaves' splits, their merges, and last, -1, the tree.

    Attributes:
        worth: what a unit of gain about each matter is worth. It falls as screens join the batch.
        times_judged: the screens that have asked about each item.
        sure: each leaf's exemplars.
        halves: those of each leaf's larger half, at twice its number, and then of its smaller.
        usable: the leaves that have an item to show.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        reading: Reading,
        told: ScreenAnswers,
        askable: Bool[np.ndarray, " items"],
    ) -> None:
        self.reading, self.askable = reading, askable
        items, slots, home = reading.size, len(reading.sizes), reading.home
        self._first_merge = items + slots
        is_judged = (told.items >= 0) & (np.arange(told.items.shape[1]) >= told.examples[:, None])
        self.times_judged = np.bincount(told.items[is_judged], minlength=items)
        self.worth = np.ones(self._first_merge + reading.partners.size + 1)
        self.worth[:items] = askable * _freshness(self.times_judged)
        self.worth[items:-1] = _freshness(self._times_compared(told)[items:])
        self.worth[items : self._first_merge] *= _SPLIT_WORTH
        self.worth[self._first_merge : -1] *= _MERGE_WORTH

        certainty = reading.certainty * askable
        self.sure = Exemplars.of(rng, home, certainty * reading.confidence, slots)
        half, lean = 2 * home + (reading.minority > 0.5), np.abs(2 * reading.minority - 1)
        self.halves = Exemplars.of(rng, half, certainty * lean, 2 * slots)
        self.usable = self.sure.table[:, 0] >= 0

    def _times_compared(self, told: ScreenAnswers) -> Float[np.ndarray, " matters"]:
        """The screens that set one leaf's items against another's."""
        homes = np.where(told.items >= 0, self.reading.home[told.items], -1)
        # A triplet with two items of a leaf is like a check of that leaf.
        is_triplet = told.examples == 0
        topic = np.where(is_triplet & (homes[:, 1] == homes[:, 2]), homes[:, 1], homes[:, 0])
        has_topic = ~is_triplet | (np.sum(homes == topic[:, None], axis=1) > 1)
        screen, place = np.nonzero((homes >= 0) & (homes != topic[:, None]) & has_topic[:, None])
        matters = self.merge(topic[screen], homes[screen, place])
        once = np.unique(np.c_[screen, matters][matters >= 0], axis=0)[:, 1]
        return np.bincount(once, minlength=len(self.worth) - 1) / 2

    def split(self, leaves: Int[np.ndarray, "..."]) -> Matters:
        return self.reading.size + leaves

    def merge(self, first: Int[np.ndarray, "..."], second: Int[np.ndarray, "..."]) -> Matters:
        """The same for either order; -1 for leaves that are not each other's partners."""
        low, high, matters = np.minimum(first, second), np.maximum(first, second), np.full(first.shape, -1)
        for own, other in ((high, low), (low, high)):
            found = self.reading.partners[own] == other[..., None]
            number = self._first_merge + own * found.shape[-1] + found.argmax(axis=-1)
            matters = np.where(found.any(axis=-1), number, matters)
        return matters

    def spend(self, matters: Matters) -> None:
        """A screen about these has joined the batch. The tree's questions already allow for one another."""
        matters = matters[matters >= 0]
        np.multiply.at(
            self.worth, matters, np.where(matters < self.reading.size, _LEFT_OF_ITEM, _LEFT_OF_LEAVES)
        )
