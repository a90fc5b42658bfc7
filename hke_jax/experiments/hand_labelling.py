"""The baseline of labelling items one by one from a known class list, and classifying the rest.

It is given every advantage: the labels are right, it knows the number of classes and that they are equally
large, and a class with no label yet keeps an unnamed cluster. Its constants were tuned on separate samples.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax
from sklearn.preprocessing import normalize

Beliefs = Float[np.ndarray, "items classes"]
Labels = Int[np.ndarray, " items"]
Mask = Bool[np.ndarray, " items"]

_RIDGE = 0.1
_SHARPNESS = 20.0
_NEIGHBOURS = 6
# A broad class has many clusters, so the centres also grow with the items.
_CENTRES_PER_CLASS, _ITEMS_PER_CENTRE = 3, 15
_STEP = 0.7
_FIRST_STEPS, _LATER_STEPS, _BALANCING_STEPS = 10, 2, 8
_LEAST_BATCH, _BATCH_GROWTH = 10, 0.08


class HandLabelling:
    """Labels cluster centres and then the least sure items, for a self-trained kernel ridge classifier."""

    def __init__(self, features: Float[np.ndarray, "items features"], classes: np.ndarray) -> None:
        points = normalize(np.asarray(features, np.float32) - np.mean(features, axis=0, dtype=np.float32))
        cosines, identity = points @ points.T, np.eye(len(points), dtype=np.float32)
        inverse = np.linalg.inv(np.exp(cosines - 1) + _RIDGE * identity)
        self._leave_one_out = identity - inverse / np.diag(inverse)[:, None]
        nearest = np.argpartition(-cosines, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
        self._smoothed = normalize(points + points[nearest].mean(axis=1))
        self._merges = linkage(self._smoothed, "ward")
        names, class_of_item = np.unique(classes, return_inverse=True)
        self._one_hot = np.eye(len(names), dtype=np.float32)
        self._truth = self._one_hot[class_of_item]

    def labels(self, counts: Sequence[int]) -> list[Labels]:
        """Every item's label after each of these ascending numbers of labels by hand."""
        size, classes = self._truth.shape
        centres = min(max(_CENTRES_PER_CLASS * classes, size // _ITEMS_PER_CENTRE), size)
        found = [self._from_centres(count)[0].argmax(axis=1) for count in counts if count < centres]
        beliefs, labelled = self._from_centres(centres)
        for count in counts[len(found) :]:
            while missing := min(count, size) - labelled.sum():
                batch = min(missing, max(_LEAST_BATCH, int(_BATCH_GROWTH * labelled.sum())))
                labelled[np.argsort(-self._worth(beliefs, labelled), kind="stable")[:batch]] = True
                beliefs = self._self_trained(beliefs, labelled, _LATER_STEPS)
            found.append(beliefs.argmax(axis=1))
        return found

    def _from_centres(self, count: int) -> tuple[Beliefs, Mask]:
        """Labels the most central item of each of `count` clusters, or of the largest if classes are more."""
        classes = len(self._one_hot)
        coarse, fine = (cut_tree(self._merges, clusters)[:, 0] for clusters in (classes, max(count, classes)))
        chosen = np.argsort(-np.bincount(fine), kind="stable")[:count]
        labelled, beliefs = np.zeros(len(fine), bool), self._one_hot[coarse]
        members = [np.flatnonzero(fine == cluster) for cluster in chosen]
        centres = [
            rows[np.argmax(self._smoothed[rows] @ self._smoothed[rows].sum(axis=0))] for rows in members
        ]
        labelled[centres] = True
        votes = self._truth[labelled].T @ beliefs[labelled]
        beliefs = beliefs[:, linear_sum_assignment(votes, maximize=True)[1]]
        for rows, centre in zip(members, centres, strict=True):
            beliefs[rows] = self._truth[centre]
        return self._self_trained(beliefs, labelled, _FIRST_STEPS), labelled

    def _worth(self, beliefs: Beliefs, labelled: Mask) -> Float[np.ndarray, " items"]:
        """First the most typical item of each unnamed cluster, and then by doubt."""
        unnamed = ~self._truth[labelled].any(axis=0)
        typical = np.where(labelled[:, None], -np.inf, self._leave_one_out @ beliefs[:, unnamed]).argmax(
            axis=0
        )
        worth = 1 - beliefs.max(axis=1)
        worth[typical[: _LEAST_BATCH // 2]] = 1
        return np.where(labelled, -1, worth)

    def _self_trained(self, beliefs: Beliefs, labelled: Mask, steps: int) -> Beliefs:
        beliefs = np.where(labelled[:, None], self._truth, beliefs)
        room = np.maximum(len(beliefs) / len(self._one_hot) - self._truth[labelled].sum(axis=0), 0.05)
        for _ in range(steps * (not labelled.all())):
            shares = softmax(_SHARPNESS * (self._leave_one_out @ beliefs)[~labelled], axis=1) + 1e-12
            for _ in range(_BALANCING_STEPS):  # Sinkhorn's scaling, towards classes of one size.
                shares *= room / shares.sum(axis=0)
                shares /= shares.sum(axis=1, keepdims=True)
            beliefs[~labelled] += _STEP * (shares - beliefs[~labelled])
        return beliefs
