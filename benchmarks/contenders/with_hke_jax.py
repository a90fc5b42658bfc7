"""This project, through its public functions."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import hke_jax
from benchmarks.cases import BATCH, MARGIN, SHORTLIST, SLOTS


def _jitted(function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    """The arguments are on the device already, and a call waits for the result."""
    jitted, on_device = jax.jit(function), jax.device_put(arguments)
    return lambda: jax.block_until_ready(jitted(*on_device))


def entropy(embeddings: np.ndarray, triplets: np.ndarray) -> Callable[[], Any]:
    return _jitted(hke_jax.candidate_entropies, embeddings, triplets)


def selection(
    hidden: np.ndarray, kernel: np.ndarray, triplets: np.ndarray, distance: str
) -> Callable[[], Any]:
    select = functools.partial(
        hke_jax.select_decorrelated, size=BATCH, shortlist=SHORTLIST, distance=distance
    )
    return _jitted(select, hidden, kernel, triplets)


def loss(pos1: np.ndarray, pos2: np.ndarray, neg: np.ndarray) -> Callable[[], Any]:
    def both(*points: jax.Array) -> tuple[jax.Array, ...]:
        value, gradients = jax.value_and_grad(
            lambda triplet: hke_jax.dual_triplet_loss(*triplet, MARGIN).mean()
        )(points)
        return value / len(pos1), *gradients

    return _jitted(both, pos1, pos2, neg)


def step(
    features: np.ndarray, triplets: np.ndarray, checks: np.ndarray, classes: np.ndarray
) -> Callable[[], Any]:
    model, key = hke_jax.concept_model, jax.random.key(0)
    shown = [hke_jax.Screen("triplet", row) for row in triplets] + [
        hke_jax.Screen("check", row, 3) for row in checks
    ]
    concepts = (classes[list(screen.items)] for screen in shown)
    screens, odd = hke_jax.ScreenBatch.from_lists(
        shown, [np.flatnonzero(each != each[0]) for each in concepts]
    )
    state = jax.jit(model.init, static_argnums=2)(key, features, SLOTS)
    return _jitted(model.step, key, state, screens, odd)


def tree(points: np.ndarray) -> Callable[[], Any]:
    def work() -> tuple[np.ndarray, np.ndarray]:
        found = hke_jax.divisive_tree(points)
        return found.parent, found.node_of_item

    return work
