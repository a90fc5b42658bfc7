"""Candidate checks: for each leaf its examples, and the items that gain most against them."""

import numpy as np

from hke_jax.models.concepts.asking.batch import Batch, Best
from hke_jax.models.concepts.asking.exemplars import best_by_group
from hke_jax.screens.marking import MOST_OTHERS
from hke_jax.screens.screen import Screen

# A second example is shown only if it is this sure to agree with the first.
_EXAMPLES, _AGREEMENT = 2, 0.7
# Two items are enough to test a merge or a split, and the second adds less.
_PROBES = (1, 0.35)


class CheckCandidates:
    def __init__(self, batch: Batch) -> None:
        self._batch, labelling, readout, reading = (
            batch,
            batch.labelling,
            batch.readout,
            batch.request.clock.reading,
        )
        leaves, (of_item, of_leaves), slots = (
            readout.doubts.leaves,
            readout.doubts.by_check,
            readout.state.slots,
        )
        # Once a leaf has a name, a sort says all that a check would, and also where a refused item goes.
        has_sorts = "sort" in batch.request.kinds
        is_checked = batch.usable & ~(has_sorts & labelling.has_label)
        is_first = ~np.any(
            (leaves[:, :, None] == leaves[:, None]) & np.tri(leaves.shape[1], k=-1, dtype=bool), axis=2
        )
        item, place = np.nonzero(is_first & is_checked[leaves] & (batch.of_item[:, None] > 0))
        leaf, home = leaves[item, place], readout.home[item]
        own, shared = (
            of_item[item, place] * ~(has_sorts & labelling.is_labelled[item]) + 1e-9,
            of_leaves[item, place],
        )
        pairs, pair = np.unique(home * slots + leaf, return_inverse=True)
        worth = np.zeros(len(item) + 1)
        worth[
            best_by_group(
                pair, shared * batch.of_item[item] / np.sqrt(reading[item]), len(_PROBES), len(pairs)
            )
        ] = _PROBES
        shared = shared * worth[:-1]
        table = best_by_group(
            leaf, (own * batch.of_item[item] + shared) / reading[item], 3 * MOST_OTHERS, slots
        )
        self._items, self._home, self._examples = (
            np.r_[item, 0][table],
            np.r_[home, 0][table],
            batch.sure.table[:, :_EXAMPLES].copy(),
        )
        sureness = np.where(self._examples >= 0, batch.sureness[self._examples], 0)
        self._examples[:, 1:][sureness[:, 1:] < _AGREEMENT] = -1
        counts = ~np.any(self._items[..., None] == self._examples[:, None], axis=2) * sureness[:, :1]
        # Most of the items that a check refuses will be read again on a sort.
        self._own, self._shared = (
            np.r_[each, 0][table] * counts * (1 - batch.urgency) for each in (own, shared)
        )
        self._opening = np.sum(reading[self._examples] * (self._examples >= 0), axis=1, keepdims=True)

    def best(self) -> Best:
        batch, items = self._batch, self._items
        gain = self._own * batch.unlike[items] + self._shared * np.take_along_axis(
            batch.of_leaves, self._home, axis=1
        )
        gain, seconds = gain * batch.of_item[items], batch.request.clock.reading[items]
        order = np.argsort(-gain / seconds, axis=1)[:, :MOST_OTHERS]
        gain, seconds = (np.take_along_axis(each, order, axis=1) for each in (gain, seconds))
        rates = np.max(gain.cumsum(axis=1) / (self._opening + seconds.cumsum(axis=1)), axis=1)
        leaf = rates.argmax()

        def take() -> Screen:
            # It is filled up with the items that gain at least half as fast.
            chosen = order[leaf, gain[leaf] / seconds[leaf] >= rates[leaf] / 2]
            examples = self._examples[leaf][self._examples[leaf] >= 0]
            batch.spend(items[leaf, chosen], self._home[leaf, chosen], leaf)
            self._own[leaf, chosen] = self._shared[leaf, chosen] = 0
            return Screen("check", np.r_[examples, items[leaf, chosen]], len(examples))

        return rates[leaf], take
