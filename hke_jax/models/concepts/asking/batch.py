"""What the screens that are out, or are chosen so far, have left for the next one to gain."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from hke_jax.models.concepts.asking.exemplars import Exemplars
from hke_jax.models.concepts.labelling import Labelling
from hke_jax.models.concepts.observing import FIRST_PERSON
from hke_jax.models.concepts.revising import MANY
from hke_jax.models.strategy import Request
from hke_jax.screens.screen import Screen

# A kind's best screen: its gain per second, and a function that makes it and adds it to the batch.
Best = tuple[float, Callable[[], Screen]]

# The share of the gain that is left after one screen: about an item, and about a merge or a split.
_LEFT_OF_ITEM, _LEFT_OF_LEAVES = 0.02, 0.3
# A wrong example wastes about this many items' reading.
_WASTED = 10
# Below this mean confidence, a refused item seldom goes to the right leaf, so naming starts sooner.
_GOOD_FEATURES = 0.75


class Batch:
    """Gains are discounted as screens are chosen, since their answers would say the same.

    Attributes:
        of_item: the share that is left of the gain about each item.
        of_leaves: that of the gain about merging two leaves; on the diagonal, about one leaf.
        unlike: how unlike each item is to those chosen. Answers about look-alikes would teach about it.
        sureness: how well each item can stand for its leaf, and `sure` the best and quickest of them.
        usable: the leaves that have such an item.
        urgency: from 0 to 1, how much it is time to name the leaves. A name is typed once and then picked,
            which pays only in a study that lasts. So, as with renting or buying, this rises until the study
            has taken as long as typing them all would. A study of `MANY` items is sure to last.
    """

    def __init__(self, rng: np.random.Generator, labelling: Labelling, request: Request) -> None:
        self.rng, self.labelling, self.readout, self.request = rng, labelling, labelling.readout, request
        readout, evidence, reading = labelling.readout, labelling.evidence, request.clock.reading
        screens, labelled, size = evidence.screens, evidence.labelled, readout.size
        # What careless people or programs have left in doubt is still worth a person's time.
        is_heeded = np.asarray(readout.state.slips.lapses)[FIRST_PERSON:] < 0.5
        is_heeded[list(evidence.programs)], is_heeded[request.participant] = False, True
        is_judged = (screens.items >= 0) & (screens.examples[:, None] > 0) & ~screens.is_example
        asked = np.r_[
            screens.items[is_judged & is_heeded[screens.participant, None]],
            labelled.item[is_heeded[labelled.participant]],
        ]
        is_unsure = (labelled.group < 0) & ~np.isin(labelled.participant, evidence.programs)
        unsure = np.bincount(labelled.item[is_unsure], minlength=size)
        # Slips recur, so one more answer seldom settles an item that several have left in doubt.
        repeats = np.maximum(np.bincount(asked, minlength=size) - 2, 0)
        self.of_item = request.askable * _LEFT_OF_ITEM**unsure / (1 + repeats**2 / 6)
        self.of_leaves = np.ones((readout.state.slots,) * 2, np.float32)
        self.points, self.unlike = np.asarray(readout.state.items.smoothed)[:size], np.ones(size)
        # Examples that were refused, or whose screen was skipped or is still out, give way to others.
        is_shunned = np.isin(np.arange(size), screens.items[screens.is_example & screens.marked]) | (
            unsure > 0
        )
        for screen in request.pending:
            is_shunned[list(screen.items[: screen.examples])] = True
            self.of_item[list(screen.items[screen.examples :])] *= _LEFT_OF_ITEM
        self.sureness = (
            readout.confidence * readout.certainty * request.askable * np.where(is_shunned, 0.1, 1)
        )
        self.sure = self.exemplars(_WASTED)
        self.usable = self.sure.table[:, 0] >= 0
        spent = reading[np.r_[screens.items[screens.items >= 0], labelled.item]].sum()
        to_type = request.clock.typing * np.sum(~labelling.has_label & (readout.sizes > 0))
        patience = to_type * min(labelling.confidence.mean() / _GOOD_FEATURES, 1) ** 3
        due = 1 if size >= MANY else min(spent / (patience + 1e-9), 1)
        self.urgency = due**2 * ("sort" in request.kinds)

    def exemplars(self, wasted: float) -> Exemplars:
        """Each leaf's surest and quickest items, where a wrong one wastes this many items' reading."""
        reading, readout = self.request.clock.reading, self.readout
        worth = self.sureness * np.exp(-reading / (wasted * reading.mean()))
        return Exemplars.of(self.rng, readout.home, worth, readout.state.slots)

    def unlikeness(
        self, points: Float[np.ndarray, "rows dim"], items: ArrayLike
    ) -> Float[np.ndarray, "rows ..."]:
        return 1 - (points @ self.points[np.asarray(items, int)].T).clip(0, 0.99)

    def spend(self, items: Int[np.ndarray, " items"], first: ArrayLike = (), second: ArrayLike = ()) -> None:
        """A screen has joined the batch. It is about these items, and these pairs of leaves."""
        first, second = np.asarray(first, int), np.asarray(second, int)
        self.of_item[items] *= _LEFT_OF_ITEM
        self.of_leaves[first, second] = self.of_leaves[second, first] = (
            _LEFT_OF_LEAVES * self.of_leaves[first, second]
        )
        self.unlike *= self.unlikeness(self.points, items).prod(axis=1)
        # It orders the items. It does not make one kind of screen gain less than another.
        self.unlike /= max(np.average(self.unlike, weights=1.001 - self.readout.certainty), 1e-30)
        self.unlike = self.unlike.clip(max=1)
