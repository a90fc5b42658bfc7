"""The labels as an audit found them, and the screens that it draws from them."""

import dataclasses
import functools
import itertools
import json
from collections.abc import Collection, Iterator
from typing import Any, Self

import numpy as np
from jaxtyping import Int
from scipy.spatial.distance import cdist

from hke_jax.data.files import digest
from hke_jax.hierarchy.labels import Label
from hke_jax.hierarchy.tree import by_value
from hke_jax.screens.kinds.sort import MOST_OFFERS, SORT
from hke_jax.screens.marking import MOST_EXAMPLES, MOST_OTHERS
from hke_jax.screens.screen import Screen
from hke_jax.study.curation.curated import CuratedTree, is_large

SORT_ITEMS = 10
PAIRS, _PAIR_ITEMS = 5, 3
_UNPLACED, _UNLABELLED = -2, -1
# In a large collection, so many of a group's items give its centre.
_AVERAGED = 128

# A screen, and how it was drawn.
Drawn = tuple[Screen, dict[str, Any]]


@dataclasses.dataclass(frozen=True, eq=False)
class Audited:
    """An audit of labels has a group for each label. An audit of leaves has one for each leaf, and no lists.

    Attributes:
        group: each item's; negative for an item that has none.
        nearest: for each group, itself and then those that look most like it.
        pairs: the groups that are likeliest to be one concept, each pair with the larger first.
    """

    group: Int[np.ndarray, " items"]
    labels: list[Label]
    nearest: list[list[int]]
    pairs: list[list[int]]

    @classmethod
    def of_leaves(cls, curated: CuratedTree) -> Self:
        return cls(np.where(curated.placed, curated.tree.node_of_item, _UNPLACED), [], [], [])

    @classmethod
    def of_labels(cls, curated: CuratedTree) -> Self:
        labels = sorted(set(itertools.compress(curated.labels(), curated.placed.tolist())) - {()})
        group = _numbered(curated, labels)
        members = by_value(group - _UNPLACED)[-_UNPLACED:]
        most = _AVERAGED if is_large(len(group)) else len(group)
        centres = [
            curated.model.points(items[:: len(items) // (most + 1) + 1]).mean(axis=0) for items in members
        ]
        distances = cdist(centres, centres) - np.eye(len(labels))
        nearest = np.argsort(distances, kind="stable")[:, :MOST_OFFERS].tolist()
        close = {
            tuple(sorted((one, other), key=lambda each: (-len(members[each]), each)))
            for one, others in enumerate(nearest)
            for other in [each for each in others if not _is_nested(labels[one], labels[each])][:1]
        }
        pairs = sorted(close, key=lambda pair: (distances[pair], pair))[:PAIRS]
        return cls(group, labels, nearest, list(map(list, pairs)))

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> Self:
        labels = list(map(tuple, stored["labels"]))
        return cls(np.array(stored["group"], int), labels, stored["nearest"], stored["pairs"])

    def stored(self) -> dict[str, Any]:
        return {
            "group": self.group.tolist(),
            "labels": self.labels,
            "nearest": self.nearest,
            "pairs": self.pairs,
        }

    @functools.cached_property
    def digest(self) -> str:
        return digest(json.dumps(self.stored()).encode())

    @property
    def size(self) -> int:
        return int(np.sum(self.group != _UNPLACED))

    def members(self, group: int) -> Int[np.ndarray, " members"]:
        return np.flatnonzero(self.group == group)

    def changed(self, curated: CuratedTree) -> Int[np.ndarray, " changed"]:
        """The items that have another label in this tree or, in an audit of leaves, other companions."""
        now = _numbered(curated, self.labels) if self.labels else self.of_leaves(curated).group
        size = max(len(now), len(self.group))
        then, now = (np.r_[each, [_UNPLACED] * (size - len(each))].astype(int) for each in (self.group, now))
        if self.labels:
            return np.flatnonzero(then != now)
        # A leaf lives on in the one that has most of its items, unless another leaf gave that one more.
        codes = (then - _UNPLACED) * (now.max() - _UNPLACED + 1) + now - _UNPLACED
        _, firsts, pair_of_item, counts = np.unique(
            codes, return_index=True, return_inverse=True, return_counts=True
        )
        pairs = np.c_[then[firsts], now[firsts]]
        order = np.argsort(-counts, kind="stable")
        olds, news = (order[np.unique(column, return_index=True)[1]] for column in pairs[order].T)
        return np.flatnonzero(~np.isin(pair_of_item, np.intersect1d(olds, news)))

    def sorts(self, rng: np.random.Generator, items: Int[np.ndarray, " askable"]) -> Iterator[Drawn]:
        """These items in a random order, each under its label."""
        items = rng.permutation(items)
        for start in range(0, len(items), SORT_ITEMS):
            shown = items[start : start + SORT_ITEMS]
            offers = ([self.labels[each] for each in self.nearest[group]] for group in self.group[shown])
            yield SORT.shuffled(Screen("sort", shown, offers=offers), rng), {}

    def pair_checks(
        self,
        curated: CuratedTree,
        items: Int[np.ndarray, " askable"],
        doubted: list[int],
        asked: Collection[list[int]],
    ) -> Iterator[Drawn]:
        """Typical items of the smaller group, beside those of the larger as examples. None is `doubted`."""
        items = items[~np.isin(items, doubted)]
        for pair in self.pairs:
            larger, smaller = (curated.typical_first(items[self.group[items] == each]) for each in pair)
            if pair not in asked and len(larger) and len(smaller):
                examples = larger[:MOST_EXAMPLES]
                yield Screen("check", np.r_[examples, smaller[:_PAIR_ITEMS]], len(examples)), {"pair": pair}

    def checkable(self, items: Int[np.ndarray, " askable"]) -> Int[np.ndarray, " checkable"]:
        """An item that is alone in its leaf belongs there, and needs no check."""
        return items[np.bincount(self.group[items])[self.group[items]] > 1]

    def leaf_checks(
        self,
        rng: np.random.Generator,
        curated: CuratedTree,
        items: Int[np.ndarray, " askable"],
        doubted: list[int],
        count: int,
    ) -> Iterator[Drawn]:
        """Each shows the leaf of an item drawn at random: its most typical items, and some of the rest.

        An item that is `doubted` is no example, but is drawn like any other.
        """
        if not len(shared := self.checkable(items)):
            return
        leaves = self.group[shared]
        in_turn = leaves[np.argsort(rng.permutation(leaves.max() + 1)[leaves])]
        # Evenly spaced from a random start, which gives every item the same chance and covers more leaves.
        for leaf in rng.permutation(
            in_turn[((rng.random() + np.arange(count)) * len(shared) / count).astype(int)]
        ):
            members = curated.typical_first(shared[leaves == leaf])
            is_sound = ~np.isin(members, doubted)
            members = np.r_[members[is_sound], members[~is_sound]]
            examples = MOST_EXAMPLES if min(len(members) - 1, is_sound.sum()) >= MOST_EXAMPLES else 1
            shown = np.r_[members[:examples], rng.permutation(members[examples:])[:MOST_OTHERS]]
            yield (
                Screen("check", shown, examples),
                {"leaf_size": len(members), "checkable": len(shared) / len(items)},
            )


def _numbered(curated: CuratedTree, labels: list[Label]) -> Int[np.ndarray, " items"]:
    """Each item's place among these labels; one past the last for any other."""
    numbers = {(): _UNLABELLED} | {label: number for number, label in enumerate(labels)}
    return np.where(
        curated.placed, curated.by_label(lambda label: numbers.get(label, len(labels))), _UNPLACED
    )


def _is_nested(one: Label, other: Label) -> bool:
    return one[: len(other)] == other[: len(one)]
