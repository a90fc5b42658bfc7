"""Candidate sorts: the items whose labels gain most, each with the offers that are worth reading."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from hke_jax.hierarchy.labels import Label
from hke_jax.models.concepts.asking.batch import Batch, Best
from hke_jax.models.concepts.labelling import Labelling
from hke_jax.screens.clock import Clock
from hke_jax.screens.screen import Screen

_CANDIDATES = 2048
# A sort ends with this many items, or once it is expected to take this many seconds.
_MOST_ITEMS, _MOST_SECONDS = 24, 40.0
# Beside the doubts that it lets sorts settle, a leaf's name is worth this share of its items.
_NAMING_WORTH = 0.03
# The share of the gain about a leaf that is left once one of its items is on a sort.
_LEFT_OF_LEAF = 0.1
# Unlikely labels are likelier than the model thinks, so an offer needs only this share of paying for itself.
_OFFER_MARGIN = 0.3
# How far an item whose label is on offer is preferred. The others are mostly outliers, which teach little.
_EASE = 1.0
# For each item that a label sets right, it sets right up to this many others.
_TAUGHT = 0.3


def offered(labelling: Labelling, items: Int[np.ndarray, " rows"], clock: Clock) -> tuple[np.ndarray, ...]:
    """Each item's offers, padded with -1; the probability that one is right; and its expected seconds."""
    groups, chances = labelling.likeliest_groups(items)
    reached, ranks = 1 - chances.cumsum(axis=1) + chances, np.arange(groups.shape[1])
    pays = (chances * (clock.typing - clock.pick) > _OFFER_MARGIN * clock.label * reached) & (chances > 0)
    pays = np.logical_and.accumulate(pays, axis=1)
    found, to_type = (
        np.sum(chances * pays, axis=1).clip(max=1),
        clock.typing + clock.label * pays[:, 1:].sum(axis=1),
    )
    to_pick = (chances * pays) @ (clock.label * ranks + clock.pick * (ranks > 0))
    return np.where(pays, groups, -1), found, clock.reading[items] + to_pick + (1 - found) * to_type


def _naming_gains(batch: Batch) -> Float[np.ndarray, " items"]:
    """A doubt between two leaves needs both their names, so each earns half. A typical item names best."""
    readout, home, slots = batch.readout, batch.readout.home, batch.readout.state.slots
    doubts = readout.probabilities * (readout.leaves != home[:, None]) / 2
    at_stake = np.bincount(home, doubts.sum(axis=1) + _NAMING_WORTH * readout.certainty, slots)
    at_stake += np.bincount(readout.leaves.ravel(), doubts.ravel(), slots)
    typical = np.sum(batch.points * readout.doubts.centres[home], axis=1) * readout.certainty
    return batch.urgency * (at_stake * ~batch.labelling.has_label)[home] * typical


class SortCandidates:
    def __init__(self, batch: Batch) -> None:
        self._batch, labelling, readout, clock = batch, batch.labelling, batch.readout, batch.request.clock
        own, shared = readout.doubts.by_label
        # A new name for an item between two unnamed leaves would not say which it is in.
        is_told = np.append(labelling.has_label[:-1] | (readout.sizes[:-1] < 2), True)[readout.leaves]
        own = own * np.average(is_told, axis=1, weights=readout.probabilities + 1e-9) ** 2
        # An item keeps its last label, so asking again gains only if that one is wrong, and may itself slip.
        own = np.where(labelling.is_labelled, 1 - labelling.raw_confidence, own)
        own = np.maximum(own - float(readout.state.lapse), own / 100) + 1e-9
        shared = (shared + _naming_gains(batch)) * ~labelling.is_labelled + labelling.review.at_stake
        rough = (own + shared) * batch.of_item * ~labelling.is_placed / (clock.reading + clock.pick)
        self._items = items = np.argsort(-rough)[: min(_CANDIDATES, np.count_nonzero(rough > 0))]
        self._offers, found, self._seconds = offered(labelling, items, clock)
        self._own, self._shared = own[items] * ((found + 0.2) / 1.2) ** _EASE, shared[items]
        self._home, self._points = readout.home[items], batch.points[items]
        self._is_named = labelling.has_label[self._home]
        # A heading is read once in a batch, since its items are brought together.
        self._unread = np.append(np.full(len(labelling.labels), clock.label), 0)

    def best(self) -> Best:
        batch, heading, home, chosen = self._batch, self._offers[:, 0], self._home, list[int]()
        left, unlike, of_leaf = (
            batch.of_item[self._items],
            batch.unlike[self._items],
            batch.of_leaves.diagonal().copy(),
        )
        unread = self._unread.copy()
        gain = seconds = 0.0
        while len(chosen) < _MOST_ITEMS and seconds < _MOST_SECONDS and left.any():
            own, shared = (
                left * self._own * np.where(self._is_named, 1, of_leaf[home]),
                left * self._shared * of_leaf[home],
            )
            costs = self._seconds + unread[heading]
            chosen.append(
                best := int(
                    np.argmax(
                        (own * unlike + shared * np.where(self._is_named, unlike, 1) + 1e-30 * left) / costs
                    )
                )
            )
            gain, seconds = gain + own[best] + shared[best], seconds + costs[best]
            unlike *= batch.unlikeness(self._points, self._items[best])
            left[best], unread[heading[best]], of_leaf[home[best]] = 0, 0, _LEFT_OF_LEAF * of_leaf[home[best]]

        def take() -> Screen:
            self._unread = unread
            batch.spend(self._items[chosen])
            batch.of_item[self._items[chosen]] = 0
            named_now = home[chosen][~self._is_named[chosen]]
            batch.of_leaves[named_now] = batch.of_leaves[:, named_now] = _LEFT_OF_LEAF
            np.fill_diagonal(batch.of_leaves, of_leaf)
            offers = [
                [batch.labelling.labels[group] for group in row if group >= 0] for row in self._offers[chosen]
            ]
            return Screen("sort", self._items[chosen], offers=offers)

        return gain / max(seconds, 1e-9), take


def by_heading(screens: Sequence[Screen]) -> list[Screen]:
    """With the items of the sorts dealt anew, so that those under one heading share a screen."""
    under = defaultdict[tuple[Label, ...], list[tuple[int, tuple[Label, ...]]]](list)
    for screen in screens:
        for item, offers in zip(screen.items, screen.offers, strict=True) if screen.kind == "sort" else ():
            under[offers[:1]].append((item, offers))
    rows = itertools.chain(*under.values())

    def dealt(size: int) -> Screen:
        items, offers = zip(*itertools.islice(rows, size), strict=True)
        return Screen("sort", items, offers=offers)

    return [dealt(len(each.items)) if each.kind == "sort" else each for each in screens]


def gain_in(seconds: float, labelling: Labelling, clock: Clock) -> float:
    """The points of accuracy that this much more sorting is expected to add."""
    doubt = (1 - labelling.confidence) * ~labelling.is_placed
    items = np.argsort(-doubt / (clock.reading + clock.pick))[:_CANDIDATES]
    costs = offered(labelling, items, clock)[2] + clock.label
    order = np.argsort(-doubt[items] / costs)
    read = items[order[np.cumsum(costs[order]) <= seconds]]
    # Those items are set right, and they teach about the others in proportion to the share that they are.
    direct = doubt[read].sum()
    return float(100 * (direct + _TAUGHT * direct * (1 - direct / (doubt.sum() + 1e-9))) / len(doubt))
