"""Plain recursive scikit-learn, with our settings: three starts, and silhouettes of 2,000 items."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score


def tree(points: np.ndarray) -> Callable[[], Any]:
    def work() -> tuple[np.ndarray, np.ndarray]:
        parent, node_of_item = [-1], np.zeros(len(points), int)

        def split(members: np.ndarray, node: int, depth: int) -> None:
            node_of_item[members] = node
            if depth == 8 or len(members) < 6:
                return
            subset = points[members]
            options = [KMeans(count, n_init=3, random_state=0).fit_predict(subset) for count in (2, 3, 4)]
            scores = [
                silhouette_score(subset, labels, sample_size=2000, random_state=0) for labels in options
            ]
            labels = options[np.argmax(scores)]
            for label in np.unique(labels) if max(scores) > 0.05 else ():
                parent.append(node)
                split(members[labels == label], len(parent) - 1, depth + 1)

        split(np.arange(len(points)), 0, 0)
        return np.array(parent), node_of_item

    return work
