"""The part of a large collection that a strategy learns on and asks about.

It starts as a random sample, and keeps its size. An item that people speak of joins it at once. Whenever
those have grown by a share, doubtful, new and rare items are drawn in too, in place of some from the largest
leaves, and the other items get new proxies.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from hke_jax.adapting.classifier import ranks
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.neighbours import Points
from hke_jax.screens.transcript import Transcript
from hke_jax.storage.checkpoints import Checkpoints
from hke_jax.study.curation.stated_groups import Mask, Members, StatedGroups
from hke_jax.study.learning.proxies import Proxies, Rows, Sample, classified

# As shares of the set: the most that items which were spoken of may take, and how many of the first of them
# must be in it. The gap keeps one item from leaving and coming back in turn.
_SPOKEN_SHARE, _PRESSING_SHARE = 3 / 4, 5 / 8
# It is drawn anew when those items have grown by this much, within these shares of the set.
_GROWTH, _LEAST_GROWTH, _MOST_GROWTH = 0.4, 1 / 64, 1 / 8
_DRAWN_SHARE, _CANDIDATES_EACH = 1 / 8, 16


def spoken_of(told: Transcript, stated: StatedGroups) -> Members:
    """The most needed first: those on triplets and checks, and then each group's latest in turn."""
    marks = told.marks[np.lexsort([-told.marks["answer"], ~told.is_forced])]["items"].ravel()
    groups = np.where(stated.home > 0, stated.home, stated.hint)
    placed = np.flatnonzero(groups)
    placed = placed[np.argsort(-stated.said_at[placed], kind="stable")]
    items = np.r_[marks[marks >= 0], placed[np.argsort(ranks(groups[placed]), kind="stable")]].astype(int)
    return items[np.sort(np.unique(items, return_index=True)[1])]


class Collection(NamedTuple):
    """All the items that have features: their numbers, ascending, and their reading times."""

    items: Members
    features: Points
    reading: Float[np.ndarray, " rows"]
    cache: Checkpoints

    def rows_of(self, items: Members) -> Rows:
        """Any that it lacks drop out."""
        rows = np.searchsorted(self.items, items).clip(max=len(self.items) - 1)
        return rows[self.items[rows] == items]


class Saved(NamedTuple):
    members: Rows
    sample: Sample
    drawn_at: Int[np.ndarray, ""]


NOTHING_SAVED = Saved(np.zeros(0), Sample(*np.zeros((3, 0))), np.zeros(()))


@dataclasses.dataclass(frozen=True, eq=False)
class WorkingSet:
    """All its numbers are rows of the `collection`.

    Attributes:
        members: in the order in which the strategy sees them.
        spoken: as `spoken_of` gives them.
        drawn_at: how many those were when it was last drawn.
    """

    collection: Collection
    members: Rows
    proxies: Proxies
    spoken: Rows
    drawn_at: int = 0

    @classmethod
    def first(cls, collection: Collection, size: int, seed: int, tree: Callable[[], Tree]) -> Self:
        """`tree` gives that of its members, before any answer."""
        members = np.sort(np.random.default_rng(seed).permutation(len(collection.items))[:size])
        proxies = Proxies(collection.features, lambda: Sample.of(members, tree()), collection.cache, "first")
        return cls(collection, members, proxies, np.zeros(0, int))

    @functools.cached_property
    def items(self) -> Members:
        return self.collection.items[self.members]

    @property
    def is_stale(self) -> bool:
        size = len(self.members)
        growth = np.clip(_GROWTH * self.drawn_at, _LEAST_GROWTH * size, _MOST_GROWTH * size)
        return bool(len(self.spoken) >= self.drawn_at + growth)

    @property
    def lacks_spoken(self) -> bool:
        return not np.isin(self.spoken[: int(_PRESSING_SHARE * len(self.members))], self.members).all()

    def redrawn(self, rng: np.random.Generator, tree: Tree, explores: bool) -> tuple[Self, Rows]:
        """By this tree of the members. Also returns, for each new member, the place of a like former one."""
        from sklearn.metrics import pairwise_distances_argmin

        features, size, sample = self.collection.features, len(self.members), Sample.of(self.members, tree)
        wanted = self.spoken[: int(_SPOKEN_SHARE * size)]
        joining = np.setdiff1d(wanted, self.members)
        if explores:
            joining = np.union1d(joining, self._telling(rng, sample))
        stays = 2 * np.isin(self.members, wanted) + (np.isin(self.members, self._pinned) & (not explores))
        places = rng.permutation(size)
        places = places[np.lexsort([-ranks(sample.leaves[places]), stays[places]])]
        freed, kept = np.split(places, [len(joining)])
        members, like = self.members.copy(), np.arange(size)
        members[freed] = joining
        like[freed] = kept[pairwise_distances_argmin(features[joining], features[members[kept]])]
        return dataclasses.replace(self, members=members), like

    @property
    def lacks_proxies(self) -> bool:
        return not np.isin(self._pinned, self.members).all()

    def taught(self, tree: Tree, is_exception: Mask, name: str) -> Self:
        """With proxies by this tree of its members. An exception tells nothing of the items like it."""
        sample = Sample.of(self.members, tree).take(~is_exception)
        return self.restored(Saved(self.members, sample, np.array(len(self.spoken))), name)

    def saved(self) -> Saved:
        return Saved(self.members, self.proxies.sample, np.array(self.drawn_at))

    def restored(self, saved: Saved, name: str) -> Self:
        """`name` is that of the model's checkpoint."""
        _, features, _, cache = self.collection
        proxies = Proxies(features, lambda: saved.sample, cache, name if saved.drawn_at else "first")
        return dataclasses.replace(self, members=saved.members, proxies=proxies, drawn_at=int(saved.drawn_at))

    @property
    def _pinned(self) -> Rows:
        return self.proxies.candidates.rows

    def _telling(self, rng: np.random.Generator, sample: Sample) -> Rows:
        """Of random outsiders, a third each by their doubt, their novelty and the rarity of their leaf."""
        count, features = max(int(_DRAWN_SHARE * len(self.members)), 1), self.collection.features
        outside = np.delete(np.arange(len(features)), self.members)
        rows = np.sort(rng.permutation(outside)[: _CANDIDATES_EACH * count])
        leaves, confidence, novelty = classified(features, sample, rows)
        reasons = np.stack([1 - confidence, novelty, 1 / np.bincount(sample.leaves)[leaves] ** 2]).clip(1e-6)
        chances = np.mean(reasons / reasons.sum(axis=1, keepdims=True), axis=0)
        return rng.choice(rows, count, replace=False, p=chances)
