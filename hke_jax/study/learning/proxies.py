"""How the items outside a working set get their places.

A classifier, fitted to the working set's leaves, gives each item a leaf and a probability. The item's three
nearest among that leaf's surer members become its proxies, and it goes wherever two of them go. So merges and
splits reach a million items without another pass over their features.
"""

import functools
import threading
from collections.abc import Callable
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from hke_jax.adapting.classifier import Classifier, log_probabilities, ranks
from hke_jax.bars import progress_bar
from hke_jax.data.files import digest
from hke_jax.encoders.pretrained import Params, batched
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.neighbours import Points, smallest
from hke_jax.models.progress import report_progress
from hke_jax.storage.checkpoints import Checkpoints

Rows = Int[np.ndarray, " rows"]

_PROXIES, _MOST_A_LEAF = 3, 64
_BATCH, _CHUNK = 1024, 16_384


class Sample(NamedTuple):
    """Rows of the features, with the leaves that a model gave them, and its confidence."""

    rows: Rows
    leaves: Rows
    confidence: Float[np.ndarray, " rows"]

    @classmethod
    def of(cls, rows: Rows, tree: Tree) -> Self:
        return cls(rows, tree.without(tree.suggested).node_of_item, np.nan_to_num(tree.confidence, nan=1))

    def take(self, kept: np.ndarray) -> Self:
        return type(self)(*(each[kept] for each in self))


class Guesses(NamedTuple):
    """Each row's likeliest leaf, its probability, and that of fitting no leaf."""

    leaves: Rows
    confidence: Float[np.ndarray, " rows"]
    novelty: Float[np.ndarray, " rows"]


class _Found(NamedTuple):
    """For each row of the features: its proxies among the candidates, nearest first, and their weights."""

    proxies: Int[np.ndarray, "rows 3"]
    weights: Float[np.ndarray, "rows 3"]
    confidence: Float[np.ndarray, " rows"]


def _likeliest(variables: Params, features: Array) -> Float[Array, "rows 3"]:
    chances = log_probabilities(variables["params"], features)
    best = chances[:, 1:].max(axis=1)
    # On a CPU, two plain reductions are several times faster than `argmax`.
    leaf = jnp.max((chances[:, 1:] == best[:, None]) * jnp.arange(1.0, chances.shape[1]), axis=1)
    return jnp.stack([leaf, jnp.exp(best), jnp.exp(chances[:, 0])], axis=1)


def classified(features: Points, sample: Sample, rows: Rows) -> Guesses:
    """By a classifier fitted to the sample, in batches that all devices share."""
    found, size = [], len(sample.rows)
    with progress_bar(desc="Labelling", total=len(rows), unit="item", delay=2, leave=False) as bar:
        params, nodes = Classifier.fit(
            features[sample.rows], sample.leaves, sample.confidence, np.zeros((size, 1)), np.ones(size, bool)
        )
        run = batched(_likeliest, jax.tree.map(jnp.asarray, params))
        for start in range(0, len(rows), _CHUNK):
            found.append(run(_BATCH, features[rows[start : start + _CHUNK]]))
            bar.update(len(found[-1]))
            report_progress(bar.n, len(rows))
    leaves, confidence, novelty = np.concatenate(found).T
    return Guesses(nodes[leaves.astype(int)], confidence, novelty)


class Proxies:
    """Those that one sample gives. They are found when first read, and kept in `cache`."""

    def __init__(self, features: Points, sample: Callable[[], Sample], cache: Checkpoints, name: str) -> None:
        self._features, self._sample, self._cache, self._name = features, sample, cache, f"proxies-{name}"
        self._lock, self._found = threading.Lock(), list[_Found]()

    @functools.cached_property
    def sample(self) -> Sample:
        return self._sample()

    @functools.cached_property
    def candidates(self) -> Sample:
        """The surer half of each leaf, by leaf. They must stay in the working set while these are in use."""
        sample = self.sample.take(np.lexsort([-self.sample.confidence, self.sample.leaves]))
        wanted = np.clip(np.bincount(sample.leaves) // 2, _PROXIES, _MOST_A_LEAF)
        return sample.take(ranks(sample.leaves) < wanted[sample.leaves])

    def placed(self, tree: Tree, members: Rows) -> tuple[Rows, Float[np.ndarray, " rows"]]:
        """Every row's node and confidence, from a tree of the `members`."""
        proxies, _, confidence = self._all()
        homes = tree.node_of_item[self._places(members)]
        first, second, third = tree.renumbering(tree.suggested)[homes][proxies.T]
        is_outvoted = (second == third) & (first != second)
        votes = np.where(is_outvoted, 2, 1 + (first == second) + (first == third))
        nodes = homes[np.where(is_outvoted, proxies[:, 1], proxies[:, 0])]
        confidence = confidence * votes / _PROXIES
        nodes[members], confidence[members] = tree.node_of_item, tree.confidence
        return nodes, confidence

    def embedded(self, points: Points, members: Rows) -> Points:
        """Every row's embedding, from that of the `members`."""
        (proxies, weights, _), known = self._all(), points[self._places(members)]
        found = functools.reduce(np.add, (weights[:, [n]] * known[proxies[:, n]] for n in range(_PROXIES)))
        found[members] = points
        return found

    def nearest(self, rows: Rows) -> Rows:
        return self.candidates.rows[self._all().proxies[rows, 0]]

    def _places(self, members: Rows) -> Rows:
        order = np.argsort(members)
        return order[np.searchsorted(members[order], self.candidates.rows)]

    def _all(self) -> _Found:
        with self._lock:
            if not self._found:
                note = digest(b"".join(each.tobytes() for each in self.sample))
                stored = self._cache.restore(self._name, _Found(*np.zeros((3, 0))))
                if not stored or stored[0] != note:
                    self._cache.save(self._name, *(stored := (note, self._search())))
                self._found.append(stored[1])
            return self._found[0]

    def _search(self) -> _Found:
        features, candidates, size = self._features, self.candidates, len(self._features)
        leaves, confidence, _ = classified(features, self.sample, np.arange(size))
        proxies, weights = np.zeros((size, _PROXIES), np.int32), np.zeros((size, _PROXIES), np.float32)
        order = np.argsort(leaves, kind="stable")
        edges = np.union1d(np.flatnonzero(np.diff(leaves[order])) + 1, np.arange(_CHUNK, size, _CHUNK))
        for rows in progress_bar(np.split(order, edges.astype(int)), desc="Placing", delay=2, leave=False):
            own = np.flatnonzero(candidates.leaves == leaves[rows[0]])
            own = np.resize(own, max(len(own), _PROXIES))
            centre = (others := features[candidates.rows[own]]).mean(axis=0)
            points, others = features[rows] - centre, others - centre
            lengths = np.einsum("ij,ij->i", points, points)[:, None] + np.einsum("ij,ij->i", others, others)
            near = smallest(squares := lengths - 2 * points @ others.T, _PROXIES)
            nearness = 1 / np.take_along_axis(squares, near, axis=1).clip(1e-30).astype(float)
            proxies[rows], weights[rows] = own[near], nearness / nearness.sum(axis=1, keepdims=True)
        return _Found(proxies, weights, confidence)
