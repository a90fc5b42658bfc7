"""Each item's nearest neighbours."""

import numpy as np
from jaxtyping import Float, Int

NEIGHBOURS = 32

Points = Float[np.ndarray, "items features"]
Neighbours = Int[np.ndarray, "items neighbours"]

# The search is exact among this many items; past that, among those of the nearest cells.
_MOST_SEARCHED = 6144
_CELL = 256
_CHUNK = 512


def smallest(farness: Float[np.ndarray, "items others"], count: int) -> Neighbours:
    """The columns of each row's `count` smallest values, in order, without sorting the whole row."""
    near = np.argpartition(farness, count - 1, axis=1)[:, :count]
    order = np.argsort(np.take_along_axis(farness, near, axis=1), axis=1, kind="stable")
    return np.take_along_axis(near, order, axis=1)


def _nearest_among(queries: Points, points: Points, count: int) -> Neighbours:
    chunks = np.array_split(queries, len(queries) // _CHUNK + 1)
    return np.concatenate([smallest(-chunk @ points.T, count) for chunk in chunks])


def nearest(queries: Points, points: Points, count: int) -> Neighbours:
    """For each unit vector in `queries`, the `count` nearest of `points`, nearest first."""
    if min(len(queries), len(points)) <= _MOST_SEARCHED:
        return _nearest_among(queries, points, count)
    from sklearn.cluster import MiniBatchKMeans

    cells = MiniBatchKMeans(len(points) // _CELL, init="random", max_iter=3, batch_size=4096, random_state=0)
    cell_of_point, cell_of_query = cells.fit_predict(points), cells.predict(queries)
    found = np.zeros((len(queries), count), int)
    for cell in np.unique(cell_of_query):
        nearness = (cells.cluster_centers_ @ cells.cluster_centers_[cell])[cell_of_point]
        nearness[cell_of_point == cell] = np.inf
        among, in_cell = np.argpartition(-nearness, _MOST_SEARCHED)[:_MOST_SEARCHED], cell_of_query == cell
        found[in_cell] = among[_nearest_among(queries[in_cell], points[among], count)]
    return found


def nearest_others(points: Points) -> Neighbours:
    near = nearest(points, points, min(NEIGHBOURS + 1, len(points)))
    # Among equal points, an item need not come first in its own list, or be on it at all.
    is_self = near == np.arange(len(points))[:, None]
    return np.take_along_axis(near, np.argsort(is_self, axis=1, kind="stable")[:, :-1], axis=1)
