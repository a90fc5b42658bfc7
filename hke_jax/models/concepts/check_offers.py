"""Candidate checks. An offer is an item to check against a leaf's examples, with its expected gain."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from hke_jax.models.concepts.agenda import Agenda
from hke_jax.models.concepts.exemplars import best_by_group, varied_examples
from hke_jax.models.concepts.pure.gains import PROBE_WORTH, member_gain, merge_gain, split_gain
from hke_jax.screens.marking import MOST_EXAMPLES, MOST_OTHERS
from hke_jax.screens.screen import Screen

_OFFERS_A_LEAF = 3 * MOST_OTHERS
_MOST_ITEMS, _MOST_MERGES = 65_536, 4096


class _Offers(NamedTuple):
    leaf: Int[np.ndarray, " offers"]
    item: Int[np.ndarray, " offers"]
    gain: Float[np.ndarray, " offers"]
    matter: Int[np.ndarray, " offers"]

    @classmethod
    def flat(cls, *columns: np.ndarray) -> Self:
        return cls(*(column.ravel() for column in np.broadcast_arrays(*columns)))


def _about_items(agenda: Agenda, slip: float) -> _Offers:
    readout = agenda.readout
    gains = member_gain(agenda.membership, 1, slip)
    worth = (gains * agenda.worth[: readout.size, None]).ravel()
    item, place = np.unravel_index(
        np.argpartition(-worth, min(_MOST_ITEMS, len(worth) - 1))[:_MOST_ITEMS], gains.shape
    )
    return _Offers(readout.leaves[item, place], item, gains[item, place], item)


def _about_strays(rng: np.random.Generator, agenda: Agenda, slip: float) -> _Offers:
    """An item that is alone in its leaf is the example, so that one check tries eight leaves for it."""
    readout = agenda.readout
    strays = np.flatnonzero(readout.sizes[readout.home] == 1)
    home, leaves = readout.home[strays, None], readout.leaves[strays]
    sent = agenda.sure.draw(rng, leaves)[..., 0]
    gains = member_gain(readout.doubts.membership[strays], readout.certainty[sent], slip)
    return _Offers.flat(home, sent, gains * (leaves != home), strays[:, None])


def _about_merges(rng: np.random.Generator, agenda: Agenda, slip: float) -> _Offers:
    readout, doubts = agenda.readout, agenda.readout.doubts
    likely = np.argsort(-doubts.merge * (1 - doubts.merge) * doubts.merge_stake, axis=None)[:_MOST_MERGES]
    pairs = np.c_[likely // readout.partners.shape[1], readout.partners.flat[likely]]
    pairs, first = np.unique(np.r_[pairs, pairs[:, ::-1]], axis=0, return_index=True)
    (host, guest), likely = pairs.T, likely[first % len(likely), None]
    sent = agenda.sure.draw(rng, guest, len(PROBE_WORTH))
    gains = merge_gain(doubts.merge.flat[likely], readout.certainty[sent], slip)
    gains *= doubts.merge_stake.flat[likely] * PROBE_WORTH
    return _Offers.flat(host[:, None], sent, gains, agenda.merge(host, guest)[:, None])


def _about_splits(rng: np.random.Generator, agenda: Agenda, slip: float) -> _Offers:
    readout, leaves = agenda.readout, np.arange(len(agenda.usable))[:, None]
    sent = agenda.halves.draw(rng, 2 * leaves[:, 0] + 1, len(PROBE_WORTH))
    gains = split_gain(readout.doubts.split[leaves], readout.certainty[sent], slip)
    gains *= np.asarray(readout.state.splits.stake)[leaves] * PROBE_WORTH
    return _Offers.flat(leaves, sent, gains, agenda.split(leaves))


class CheckOffers:
    """One candidate check for each leaf: the eight offers that are worth most, given the batch so far."""

    def __init__(
        self, rng: np.random.Generator, agenda: Agenda, points: Float[np.ndarray, "items dim"], lapse: float
    ) -> None:
        self._rng, self._agenda, self._points, slip = rng, agenda, points, lapse / 2
        parts = [about(rng, agenda, slip) for about in (_about_strays, _about_merges, _about_splits)]
        parts.append(_about_items(agenda, slip))
        leaf, item, gain, matter = map(np.concatenate, zip(*parts, strict=True))
        # Even an offer that gains nothing can fill a screen.
        gain = (gain + 1e-9) * ((item >= 0) & agenda.askable[item] & agenda.usable[leaf])
        table = best_by_group(leaf, gain * agenda.worth[matter], _OFFERS_A_LEAF, len(agenda.usable))
        self._items, self._gains, self._matters = item[table], gain[table] * (table >= 0), matter[table]

    def values(self) -> Float[np.ndarray, " leaves"]:
        return np.sort(self._gains * self._agenda.worth[self._matters], axis=1)[:, -MOST_OTHERS:].sum(axis=1)

    def take(self, leaf: int) -> Screen:
        agenda, gains = self._agenda, self._gains[leaf]
        order = np.argsort(-gains * agenda.worth[self._matters[leaf]], kind="stable")
        others = list(dict.fromkeys(self._items[leaf, order[gains[order] > 0]].tolist()))
        sure = agenda.sure.table[leaf][agenda.sure.table[leaf] >= 0]
        free = np.setdiff1d(sure, others[:MOST_OTHERS], assume_unique=True)
        pool = free if len(free) >= MOST_EXAMPLES else sure
        examples = varied_examples(self._rng, pool, self._points[pool], agenda.times_judged[pool])
        shown = examples + [item for item in others if item not in examples][:MOST_OTHERS]
        used = np.isin(self._items[leaf], shown) & (gains > 0)
        matters = self._matters[leaf, used]
        agenda.spend(np.r_[shown, matters[matters >= agenda.readout.size]])
        gains[used] = 0
        return Screen("check", shown, len(examples))
