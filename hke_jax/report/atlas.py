"""A flat map of the embedding."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from hke_jax.study.curation.curated import CuratedTree

_MOST_POINTS = 1000
# With fewer distinct points than this, t-SNE invents more structure than it shows.
_LEAST_FOR_TSNE = 50
# The empty cells of a mosaic show the gaps between groups.
_FILLED = 0.6


class Atlas(NamedTuple):
    """Items, in random order, at places in the unit square."""

    items: Int[np.ndarray, " points"]
    places: Float[np.ndarray, "points 2"]
    method: str

    def mosaic(self, columns: int, rows: int) -> list[list[int]]:
        """The column, the row and the item of tiles in a grid, each as near its place as the others allow."""
        cells = np.indices([columns, rows]).reshape(2, -1).T
        wanted = self.places[: int(_FILLED * len(cells))] * [columns - 1, rows - 1]
        points, taken = linear_sum_assignment(cdist(wanted, cells, "sqeuclidean"))
        return np.c_[cells[taken], self.items[points]].tolist()


def draw_atlas(curated: CuratedTree, seed: int) -> Atlas | None:
    """Of a random sample, if there are many items. None if nothing tells them apart."""
    items = np.random.default_rng(seed).permutation(np.flatnonzero(curated.placed))[:_MOST_POINTS]
    points = curated.model.embeddings[items].astype(float)
    distinct = len(np.unique(points, axis=0))
    if distinct < 2:
        return None
    left, spread, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    places, method = np.pad(left * spread, [(0, 0), (0, 1)])[:, :2], "its two principal components"
    if distinct >= _LEAST_FOR_TSNE:
        start = 1e-4 * places / places[:, 0].std()
        tsne = TSNE(perplexity=min(40, len(items) / 4), init=start, max_iter=500, random_state=seed)
        with threadpool_limits(1):  # On a busy machine, its threads mostly wait for each other.
            places, method = tsne.fit_transform(points), "t-SNE"
    # One scale for both axes keeps distances true.
    centred = places - (places.min(axis=0) + places.max(axis=0)) / 2
    return Atlas(items, 0.5 + centred / np.ptp(centred, axis=0).max(), method)
