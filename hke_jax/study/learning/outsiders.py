"""How the items of a large collection get their places: by a classifier, fitted to the working set."""

import dataclasses
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Float, Int

from hke_jax.adapting import classifier
from hke_jax.adapting.classifier import Classifier
from hke_jax.adapting.networks import Features
from hke_jax.adapting.prototypes import totals
from hke_jax.bars import progress_bar
from hke_jax.data.inputs import Inputs
from hke_jax.encoders.pretrained import Params, batched
from hke_jax.hierarchy.tree import Tree

Rows = Int[np.ndarray, " rows"]
Mask = Bool[np.ndarray, " members"]

_BATCH, _CHUNK = 1024, 8192
# A classifier also learns from unlabelled items with this many numbers in all.
_UNLABELLED_NUMBERS = 25_000_000
# A smaller leaf of which nobody has spoken is a few outliers, or what labels have left of a larger one.
_LEAST_LEAF = 5


class Guesses(NamedTuple):
    """Each row's likeliest leaf, its probability, and that of fitting no leaf."""

    leaf: Rows
    confidence: Float[np.ndarray, " rows"]
    novelty: Float[np.ndarray, " rows"]


def _vectors(inputs: Inputs, rows: Rows) -> Features:
    return np.asarray(inputs.take(rows).vectors())


def unlabelled_sample(inputs: Inputs) -> Features:
    count = _UNLABELLED_NUMBERS // _vectors(inputs, np.arange(1)).size
    return _vectors(inputs, np.sort(np.random.default_rng(0).permutation(inputs.size)[:count]))


def _for_rows(
    function: Callable[[Params, Array], Array], params: Params, inputs: Inputs, rows: Rows, desc: str
) -> np.ndarray:
    """In batches that all devices share."""
    run, found = batched(lambda variables, batch: function(variables["params"], batch), params), []
    with progress_bar(desc=desc, total=len(rows), unit="item") as bar:
        for start in range(0, len(rows), _CHUNK):
            found.append(run(_BATCH, _vectors(inputs, rows[start : start + _CHUNK])))
            bar.update(len(found[-1]))
    return np.concatenate(found)


def guesses(fitted: Classifier, inputs: Inputs, rows: Rows) -> Guesses:
    leaf, *chances = _for_rows(classifier.likeliest, fitted.params, inputs, rows, "Labelling").T
    return Guesses(fitted.nodes[leaf.astype(int)], *chances)


class Members(NamedTuple):
    """What a model holds of them.

    Attributes:
        inputs: of the whole collection, in which the members have these `rows`.
        tree: with any suggested nodes.
        is_fresh: whether the encoder was not trained on it.
        is_spoken: whether anybody has spoken of it.
        is_exception: whether a person took it out of its leaf, which tells nothing of the items like it.
    """

    inputs: Inputs
    rows: Rows
    tree: Tree
    is_fresh: Mask
    is_spoken: Mask
    is_exception: Mask

    @property
    def leaves(self) -> Rows:
        """In `tree`, above any suggested nodes."""
        real = np.flatnonzero(~self.tree.suggested)
        return real[self.tree.renumbering(self.tree.suggested)][self.tree.node_of_item]

    def examples(self, *columns: np.ndarray) -> list[np.ndarray]:
        """The vectors, leaves and other `columns` of those that a classifier learns from."""
        leaves = self.leaves
        kept = ~self.is_exception & (
            np.bincount(leaves, 1 + _LEAST_LEAF * self.is_spoken)[leaves] >= _LEAST_LEAF
        )
        kept |= not kept.any()
        return [_vectors(self.inputs, self.rows[kept]), *(each[kept] for each in (leaves, *columns))]

    def roughly(self, rows: Rows) -> Guesses:
        return guesses(Classifier.of_centres(*self.examples(self.tree.confidence)), self.inputs, rows)


class Outsiders:
    """What one state of a model makes of all the rows of its inputs. It is worked out when first read."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._classifier: Classifier | None = None
        self._tree: Tree | None = None

    def tree(self, members: Members) -> Tree:
        """That of the members, with all the rows. Members that were spoken of keep their places."""
        with self._lock:
            if self._tree is None:
                tree, inputs, spoken = members.tree, members.inputs, members.is_spoken
                leaf, confidence, _ = guesses(self._fitted(members), inputs, np.arange(inputs.size))
                nodes, confidence, rows = (
                    _in_suggested(members, leaf),
                    confidence.astype(float),
                    members.rows[spoken],
                )
                nodes[rows], confidence[rows] = tree.node_of_item[spoken], tree.confidence[spoken]
                self._tree = _pruned(dataclasses.replace(tree, node_of_item=nodes, confidence=confidence))
            return self._tree

    def embedded(self, members: Members, points: Features) -> Features:
        """Each row's embedding, from that of the members."""
        inputs, fitted = members.inputs, self._fitted(members).with_embedding(*members.examples(points))
        found = _for_rows(classifier.embed, fitted.params, inputs, np.arange(inputs.size), "Embedding")
        found[members.rows] = points
        return found

    def _fitted(self, members: Members) -> Classifier:
        with self._lock, progress_bar(desc="Fitting the classifier"):
            if self._classifier is None:
                vectors, leaves, confidence, is_fresh, is_spoken = members.examples(
                    members.tree.confidence, members.is_fresh, members.is_spoken
                )
                others = unlabelled_sample(members.inputs)
                self._classifier = Classifier.fit(vectors, leaves, confidence, is_fresh, is_spoken, others)
            return self._classifier


def _in_suggested(members: Members, leaf: Rows) -> Rows:
    """Where a leaf has suggested parts, each of its rows goes to that with the nearest centre."""
    tree, nodes, order = members.tree, leaf.copy(), np.argsort(leaf, kind="stable")
    centres = totals(_vectors(members.inputs, members.rows), tree.node_of_item, len(tree.parent))
    centres /= tree.sizes.clip(1)[:, None]
    for node in progress_bar(np.unique(tree.parent[tree.suggested]), "Suggesting groups"):
        parts = np.flatnonzero(tree.suggested & (tree.parent == node))
        rows = order[slice(*np.searchsorted(leaf, [node, node + 1], sorter=order))]
        for start in range(0, len(rows), _CHUNK):
            products = _vectors(members.inputs, chunk := rows[start : start + _CHUNK]) @ centres[parts].T
            nodes[chunk] = parts[np.argmax(2 * products - np.sum(centres[parts] ** 2, axis=1), axis=1)]
    return nodes


def _pruned(tree: Tree) -> Tree:
    """Without empty nodes. Of two with the same items, a stated group stays, or else the upper."""
    is_group, is_needless = tree.id >= 0, tree.needless
    dropped = is_needless & ~is_group
    dropped[tree.parent[is_needless & is_group & (tree.sizes > 0)]] = True
    return tree.without(dropped & ~is_group)
