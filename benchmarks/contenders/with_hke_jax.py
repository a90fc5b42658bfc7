"""This project, through its public functions."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import hke_jax
from benchmarks.cases import BATCH, MARGIN, SHORTLIST


def _on_device(function: Callable[..., Any], *arrays: np.ndarray) -> Callable[[], Any]:
    compiled, placed = jax.jit(function), jax.device_put(arrays)
    return lambda: jax.block_until_ready(compiled(*placed))


def entropy(embeddings: np.ndarray, triplets: np.ndarray) -> Callable[[], Any]:
    return _on_device(hke_jax.candidate_entropies, embeddings, triplets)


def selection(
    hidden: np.ndarray, kernel: np.ndarray, triplets: np.ndarray, distance: str
) -> Callable[[], Any]:
    select = functools.partial(
        hke_jax.select_decorrelated, size=BATCH, shortlist=SHORTLIST, distance=distance
    )
    return _on_device(select, hidden, kernel, triplets)


def loss(pos1: np.ndarray, pos2: np.ndarray, neg: np.ndarray) -> Callable[[], Any]:
    def both(*points: jax.Array) -> tuple[jax.Array, ...]:
        value, gradients = jax.value_and_grad(lambda own: hke_jax.dual_triplet_loss(*own, MARGIN).mean())(
            points
        )
        return value / len(pos1), *gradients

    return _on_device(both, pos1, pos2, neg)


def tree(points: np.ndarray) -> Callable[[], Any]:
    def work() -> tuple[np.ndarray, np.ndarray]:
        found = hke_jax.divisive_tree(points)
        return found.parent, found.node_of_item

    return work
