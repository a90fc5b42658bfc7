"""A flat map of the embedding."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from hke_jax.study.curated import CuratedTree

_MOST_POINTS = 1000
# With fewer distinct points than this, t-SNE invents more structure than it shows.
_LEAST_FOR_TSNE = 50


class Atlas(NamedTuple):
    """Items at places in the unit square."""

    items: Int[np.ndarray, " points"]
    places: Float[np.ndarray, "points 2"]
    method: str

    def mosaic(self, columns: int, rows: int) -> list[tuple[int, int, int]]:
        """The column, the row and the most central item of each cell of a grid that holds any."""
        scaled = self.places * [columns - 1, rows - 1]
        cells = np.rint(scaled).astype(int)
        central_first = np.argsort(np.linalg.norm(scaled - cells, axis=1), kind="stable")
        chosen = central_first[np.unique(cells[central_first], axis=0, return_index=True)[1]]
        return [(int(cells[n, 0]), int(cells[n, 1]), int(self.items[n])) for n in chosen]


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
