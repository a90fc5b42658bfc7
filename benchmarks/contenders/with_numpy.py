"""Vectorised NumPy: chunks that fit the cache, work in place, and distances by matrix products."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.cases import BATCH, MARGIN, MU, SHORTLIST

# The fastest of 512, 2,048 and 8,192.
_CHUNK = 512


def _squares(gaps: np.ndarray) -> np.ndarray:
    return np.einsum("...d,...d->...", gaps, gaps)


def entropy(embeddings: np.ndarray, triplets: np.ndarray) -> Callable[[], Any]:
    columns = np.ascontiguousarray(triplets.T, np.intp)

    def work() -> np.ndarray:
        sides = np.empty((2, len(triplets)), embeddings.dtype)
        for start in range(0, len(triplets), _CHUNK):
            points = embeddings.take(columns[:, start : start + _CHUNK], axis=0)
            points[1:] -= points[0]
            sides[:, start : start + _CHUNK] = _squares(points[1:])
        sides += MU
        sides /= sides.sum(axis=0)
        return -np.sum(sides * np.log(sides), axis=0)

    return work


def _apart(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    squares = some @ (-2 * others.T)
    squares += _squares(some)[:, None]
    squares += _squares(others)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _gradient_distances(inputs: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """A gradient is two outer products, so its inner products need no array of gradients."""
    inputs = inputs[1:] - inputs[0]
    gaps = inputs @ kernel
    near, far = _squares(gaps)
    p = (MU + far) / (2 * MU + near + far)
    weight = (p * np.exp(near - far) - (1 - p) * np.exp(far - near))[:, None]
    pulls = weight * gaps[0], -weight * gaps[1]
    mixed = (inputs[0] @ inputs[1].T) * (pulls[0] @ pulls[1].T)
    products = mixed + mixed.T
    for hidden, pull in zip(inputs, pulls, strict=True):
        products += (hidden @ hidden.T) * (pull @ pull.T)
    lengths = np.sqrt(np.diagonal(products))
    lengths = np.where(lengths > 0, lengths, 1)
    products /= lengths
    products /= lengths[:, None]
    return np.subtract(1, products, out=products)


def distances(hidden: np.ndarray, kernel: np.ndarray, triplets: np.ndarray, distance: str) -> np.ndarray:
    if distance == "gradient":
        return _gradient_distances(hidden[triplets.T], kernel)
    i, j, k = hidden[triplets.T] @ kernel
    if distance == "centroidal":
        return _apart((i + j + k) / 3, (i + j + k) / 3)
    if distance == "euclidean":
        joined = np.hstack([i, j, k])
        return (_apart(joined, joined) + _apart(joined, np.hstack([i, k, j]))) / 2
    directions = (j + k - 2 * i) / np.linalg.norm(j + k - 2 * i, axis=1, keepdims=True)
    return _apart(i, i) + 1 - directions @ directions.T


def selection(
    hidden: np.ndarray, kernel: np.ndarray, triplets: np.ndarray, distance: str
) -> Callable[[], Any]:
    embeddings = np.empty((len(hidden), kernel.shape[1]), np.float32)
    score = entropy(embeddings, triplets)

    def work() -> np.ndarray:
        np.matmul(hidden, kernel, out=embeddings)
        entropies = score()
        rows = np.argpartition(entropies, -SHORTLIST)[-SHORTLIST:]
        rho = distances(hidden, kernel, triplets[rows], distance)
        rho *= entropies[rows]
        rho *= entropies[rows, None]
        np.fill_diagonal(rho, -np.inf)
        chosen, nearest = [rho.argmax() // SHORTLIST], np.full(SHORTLIST, np.inf, np.float32)
        while len(chosen) < BATCH:
            chosen.append(np.minimum(nearest, rho[chosen[-1]], out=nearest).argmax())
        return rows[chosen]

    return work


def loss(pos1: np.ndarray, pos2: np.ndarray, neg: np.ndarray) -> Callable[[], Any]:
    """With the gradient written by hand."""

    def work() -> tuple[np.ndarray, ...]:
        total, gradients, scale = 0.0, np.empty((3, *pos1.shape), np.float32), np.float32(2 / len(pos1))
        for start in range(0, len(pos1), _CHUNK):
            rows = slice(start, start + _CHUNK)
            pair, first, second = pos1[rows] - pos2[rows], neg[rows] - pos1[rows], neg[rows] - pos2[rows]
            excess = _squares(pair) + MARGIN - np.stack([_squares(first), _squares(second)])
            total += np.maximum(excess, 0).sum()
            active = scale * (excess > 0)[..., None]
            pair *= active[0] + active[1]
            first *= active[0]
            second *= active[1]
            np.add(first, pair, out=gradients[0, rows])
            np.subtract(second, pair, out=gradients[1, rows])
            np.subtract(-first, second, out=gradients[2, rows])
        return np.float32(total / len(pos1) ** 2), *gradients

    return work
