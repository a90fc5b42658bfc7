"""The part of a large collection that a strategy learns on and asks about.

It starts as a random sample. An item that people speak of joins it at once. Whenever those have grown by a
share, doubtful, new and rare items are drawn in too. Each takes the place of one from the largest leaves.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.data.stated import Stated
from hke_jax.hierarchy.ranks import ranks_within
from hke_jax.models.padding import bucket
from hke_jax.screens.transcript import Transcript
from hke_jax.study.learning.outsiders import Guesses

Items = Int[np.ndarray, " rows"]

# As shares of the set: the most that items which were spoken of may take, and how many of the first of them
# must be in it. The gap keeps one item from leaving and coming back in turn.
_SPOKEN_SHARE, _PRESSING_SHARE = 3 / 4, 5 / 8
# It draws when those items have grown by this much, within these shares of the set.
_GROWTH, _LEAST_GROWTH, _MOST_GROWTH = 0.4, 1 / 32, 1 / 8
_DRAWN_SHARE, _CANDIDATES_EACH = 1 / 8, 32
# A few of a group's hinted items stand for all.
_HINTS_A_GROUP = 8


def _once_each(items: Items) -> Items:
    return items[np.sort(np.unique(items, return_index=True)[1])]


def spoken_of(told: Transcript, stated: Stated) -> Items:
    """The most needed first: those on triplets and checks, and then each group's latest in turn."""
    marks = told.marks[np.lexsort([-told.marks["answer"], ~told.is_forced])]["items"].ravel()
    stated_in = np.maximum(stated.group_of_item, stated.seen_in)
    placed, hinted = np.flatnonzero(stated_in > 0), np.flatnonzero(stated.hinted_in > 0)
    hinted = hinted[ranks_within(stated.hinted_in[hinted]) < _HINTS_A_GROUP]
    labels, numbers = told.labels[::-1], dict[object, int]()
    of_labels = np.array([numbers.setdefault(each, len(numbers)) for each in labels["label"]], int)
    turns = np.r_[
        ranks_within(of_labels), ranks_within(stated_in[placed]), np.full(len(hinted), _HINTS_A_GROUP)
    ]
    in_turn = np.r_[labels["item"], placed, hinted][np.argsort(turns, kind="stable")]
    return _once_each(np.r_[marks[marks >= 0], in_turn].astype(int))


class WorkingSet(NamedTuple):
    """Items are known by their numbers in the study.

    Attributes:
        members: in the order in which the strategy sees them.
        spoken: as `spoken_of` gives them.
        drawn_at: how many those were when it last drew others in.
    """

    members: Items
    spoken: Items = np.zeros(0, int)
    drawn_at: Int[np.ndarray, ""] = np.array(0)

    @classmethod
    def first(cls, known: Items, size: int, seed: int) -> Self:
        return cls(np.random.default_rng(seed).permutation(known)[:size])

    def with_room(self, known: Items, on_forced: int) -> Self:
        """A forced triplet says little, so it grows to hold all their items, and past half holds all."""
        size = bucket(int(on_forced / _PRESSING_SHARE) + 1, len(self.members))
        if len(self.members) in (size, len(known)):
            return self
        others = np.random.default_rng(size).permutation(np.setdiff1d(known, self.members))
        return self._replace(members=np.r_[self.members, others][: size if 2 * size < len(known) else None])

    def redrawn(
        self,
        spoken: Items,
        known: Items,
        leaves: Callable[[], Items] | None,
        guess: Callable[[Items], Guesses],
    ) -> Self:
        """With the members that these items call for.

        Args:
            leaves: gives each member's. It is None before anything is learned, and nothing is then drawn.
            guess: classifies any items by those leaves.
        """
        size, current = len(self.members), self._replace(spoken=spoken)
        growth = np.clip(_GROWTH * self.drawn_at, _LEAST_GROWTH * size, _MOST_GROWTH * size)
        is_due = len(spoken) > len(self.spoken) and len(spoken) >= self.drawn_at + growth
        draws = leaves is not None and is_due and size < len(known)
        if not draws and np.isin(spoken[: int(_PRESSING_SHARE * size)], self.members).all():
            return current
        rng, wanted = np.random.default_rng([size, len(spoken)]), spoken[: int(_SPOKEN_SHARE * size)]
        homes, joining = leaves() if leaves else np.zeros(size, int), np.setdiff1d(wanted, self.members)
        if draws:
            outside = np.setdiff1d(known, np.r_[self.members, joining], assume_unique=True)
            joining = np.r_[joining, _telling(rng, outside, homes, guess)]
        stays = np.isin(self.members, wanted)
        members = self.members.copy()
        members[_dispensable_first(rng, homes, stays)[: len(joining)]] = joining
        return current._replace(members=members, drawn_at=np.array(len(spoken)) if draws else self.drawn_at)


def _dispensable_first(rng: np.random.Generator, homes: Items, stays: Bool[np.ndarray, " rows"]) -> Items:
    """Places in the set, so that the largest leaves shrink first."""
    places = np.lexsort([rng.random(len(homes)), ~stays])
    return places[np.lexsort([-ranks_within(homes[places]), stays[places]])]


def _telling(
    rng: np.random.Generator, outside: Items, homes: Items, guess: Callable[[Items], Guesses]
) -> Items:
    """Of random outsiders, in turn: the most doubtful, the least like any leaf, and those of the smallest."""
    count = max(int(_DRAWN_SHARE * len(homes)), 1)
    items = np.sort(rng.choice(outside, min(_CANDIDATES_EACH * count, len(outside)), replace=False))
    guessed = guess(items)
    # No leaf is to fill up with one kind.
    doubtful, novel = (np.argsort(each, kind="stable") for each in (guessed.confidence, -guessed.novelty))
    doubtful = doubtful[np.argsort(ranks_within(guessed.leaf[doubtful]), kind="stable")]
    rare = np.argsort(np.bincount(homes)[guessed.leaf] + ranks_within(guessed.leaf), kind="stable")
    return items[_once_each(np.c_[doubtful, novel, rare].ravel())[:count]]
