"""Many small k-means runs at once. A tree needs thousands, and one at a time they are mostly overhead."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int

Points = Float[np.ndarray, "items dim"]

_MOST_STEPS = 50
# The runs stop once fewer than this share of their labels change.
_TOLERANCE = 1e-3

_CHUNK = 256


def distances_to(
    point: Float[np.ndarray, " dim"],
    points: Callable[[Int[np.ndarray, " rows"]], Points],
    rows: Int[np.ndarray, " rows"],
) -> Float[np.ndarray, " rows"]:
    """A few rows at a time, so that their points are never all in memory."""
    offsets = (points(chunk) - point for chunk in np.array_split(rows, len(rows) // _CHUNK + 1))
    return np.sqrt(np.concatenate([np.einsum("ij,ij->i", each, each) for each in offsets]))


def squared_distances(
    first: Points, second: Float[np.ndarray, "others dim"]
) -> Float[np.ndarray, "items others"]:
    """For centred points: far from the origin, this form cancels badly."""
    squares = first @ (-2 * second.T)
    squares += np.einsum("id,id->i", first, first)[:, None]
    squares += np.einsum("id,id->i", second, second)
    return np.maximum(squares, 0, out=squares)


def _first_centres(
    points: Points, runs: int, count: int, rng: np.random.Generator
) -> Float[np.ndarray, "count runs dim"]:
    """k-means++."""
    centres = [points[rng.integers(len(points), size=runs)]]
    nearest = np.full((runs, len(points)), np.inf)
    while len(centres) < count:
        nearest = np.minimum(nearest, squared_distances(centres[-1], points))
        centres.append(points[np.argmax(nearest / rng.exponential(size=nearest.shape), axis=1)])
    return np.stack(centres)


def kmeans(
    points: Points, counts: Int[np.ndarray, " counts"], starts: int, rng: np.random.Generator
) -> Int[np.ndarray, "counts items"]:
    """For each number of clusters, the labels of the best of several starts. The points must be centred."""
    count_of_run = np.repeat(counts, starts)
    clusters = np.arange(counts.max())[:, None]
    centres = _first_centres(points, len(count_of_run), len(clusters), rng)
    unused = np.where(clusters < count_of_run, 0, np.inf).astype(points.dtype)
    labels = np.full((len(count_of_run), len(points)), -1)
    for _ in range(_MOST_STEPS):
        products = (centres.reshape(-1, points.shape[1]) @ points.T).reshape(len(clusters), *labels.shape)
        costs = (np.sum(centres**2, axis=2) + unused)[..., None] - 2 * products
        last, labels = labels, costs.argmin(axis=0)
        if np.mean(labels != last) < _TOLERANCE:
            break
        member = (labels == clusters[..., None]).astype(points.dtype)
        sizes = member.sum(axis=2, keepdims=True)
        totals = (member.reshape(-1, len(points)) @ points).reshape(centres.shape)
        centres = np.where(sizes > 0, totals / np.maximum(sizes, 1), centres)
    best = costs.min(axis=0).sum(axis=1).reshape(len(counts), starts).argmin(axis=1)
    return labels[np.arange(len(counts)) * starts + best]
