"""The sampled trees on the host, for queries whose shapes change from call to call."""

import itertools
from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int

from hke_jax.models.concepts.trees.posterior import Trees

TIE = 3
_HASHES = 8


class TreeSamples:
    """Finds lowest common concepts as range minima over each sample's leaves, taken in preorder.

    Attributes:
        count: the number of samples.
        place: each slot's place in each sample's order. Slots outside the tree come last, under the root.
        order: the slot at each place.
        size, parent, is_concept, node_of_leaf: as in `Dendrogram`.
    """

    def __init__(self, trees: Trees) -> None:
        size, self.parent, self.is_concept, self.node_of_leaf = (
            np.asarray(values) for values in trees.samples
        )
        self.count, slots = self.node_of_leaf.shape
        self.size = size
        nodes, sample = np.arange(size.shape[1]), np.arange(self.count)[:, None]
        self.order = np.argsort(self.node_of_leaf % len(nodes), axis=1, kind="stable")
        self.place = np.empty_like(self.order)
        self.place[sample, self.order] = np.arange(slots)

        concept = np.where(self.is_concept, nodes, self.parent)
        while not self.is_concept[sample, concept].all():
            concept = concept[sample, concept]
        # The node after a leaf is a second child, whose parent joins that leaf to the next.
        after = np.minimum(self.node_of_leaf[sample, self.order] + 1, nodes[-1])
        minima = [concept[sample, self.parent[sample, after]].astype(np.int32)]
        while 2 ** len(minima) < slots:
            minima.append(np.minimum(minima[-1], np.roll(minima[-1], -(2 ** (len(minima) - 1)), axis=1)))
        self._concept, self._first = concept, np.cumsum(size == 1, axis=1) - (size == 1)
        self._minima = np.stack(minima, axis=1)
        self._level = np.log2(np.maximum(np.arange(slots), 1)).astype(int)

    def patterns(self, triples: Int[np.ndarray, "triples 3"]) -> Int[np.ndarray, "samples triples"]:
        """The position outside the deepest pair, or `TIE`. A leaf that is named twice is a deepest pair."""
        places = self.place[:, triples.T]
        first, second = places[:, [1, 0, 0]], places[:, [2, 2, 1]]
        low, high = np.minimum(first, second), np.maximum(first, second)
        level = self._level[high - low]
        _, levels, slots = self._minima.shape
        row = (np.arange(self.count)[:, None, None] * levels + level) * slots
        common = np.minimum(self._minima.take(row + low), self._minima.take(row + high - (1 << level)))
        # Along one path, preorder numbers grow with depth.
        a, b, c = np.where(low == high, 2 * slots, common).swapaxes(0, 1)
        return TIE - 3 * (a > b) - 2 * (b > c) - (c > a)

    def common_sizes(self, slots: Int[np.ndarray, " slots"]) -> Iterator[Float[np.ndarray, "slots slots"]]:
        """For each sample, the log size of the lowest concept that holds two of these slots.

        A pair stands in the row of the one that comes later in the sample, and is 0 in the other's.
        """
        rows = np.arange(len(slots), dtype=np.int16)[:, None]
        for place, minima, size in zip(self.place[:, slots], self._minima[:, 0], self.size, strict=True):
            ordered = np.sort(place)
            joins = np.log(np.maximum(size[np.minimum.reduceat(minima, ordered)], 1), dtype=np.float32)
            rank = np.searchsorted(ordered, place).astype(np.int16)
            sizes = (rows > rank) * np.roll(joins, 1)[:, None]
            # `maximum.accumulate` is not vectorised, and takes several times as long.
            for before, row in itertools.pairwise(sizes):
                np.maximum(before, row, out=row)
            yield sizes[rank]

    def support(
        self,
        slots: Int[np.ndarray, " slots"],
        starts: Int[np.ndarray, " groups"],
        stops: Int[np.ndarray, " groups"],
    ) -> Float[np.ndarray, " groups"]:
        """The share of samples with a concept that holds `slots[start:stop]`, and no other of `slots`."""
        # A set is known by the sum of its members' random codes.
        code = np.zeros(self.order.shape[1], np.int64)
        code[slots] = np.random.default_rng(0).integers(2**48, size=len(slots))
        totals = np.r_[0, np.cumsum(code[slots])]
        found = []
        for order, first, size, is_concept in zip(
            self.order, self._first, self.size, self.is_concept, strict=True
        ):
            running = np.r_[0, np.cumsum(code[order])]
            found.append(
                np.isin(totals[stops] - totals[starts], (running[first + size] - running[first])[is_concept])
            )
        return np.where((stops - starts == 1) | (stops - starts == len(slots)), 1, np.mean(found, axis=0))

    def agreement(self) -> Float[np.ndarray, " leaves"]:
        """For each slot, the mean Jaccard index of the concepts just above it in two samples, by MinHash."""
        hashes = np.random.default_rng(0).random((self.order.shape[1], _HASHES), np.float32)
        least = []
        for sample, order in enumerate(self.order):
            above = self._concept[sample, self.parent[sample, self.node_of_leaf[sample]]]
            concepts, concept_of_slot = np.unique(above, return_inverse=True)
            first = self._first[sample, concepts]
            bounds = np.c_[first, first + self.size[sample, concepts]].ravel()
            least.append(np.minimum.reduceat(hashes[np.r_[order, 0]], bounds)[::2][concept_of_slot])
        return np.mean([np.mean(np.equal(least, each), axis=(0, 2)) for each in least], axis=0)
