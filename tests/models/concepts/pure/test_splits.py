import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit

from hke_jax.models.concepts.pure.beliefs import SHORTLIST, Beliefs
from hke_jax.models.concepts.pure.checks import Checks
from hke_jax.models.concepts.pure.prior import ItemGraph, votes_of
from hke_jax.models.concepts.pure.splits import TripletLifts, by_checks, splits_of


def test_the_evidence_of_two_checks_that_share_an_item_is_exact():
    lean = np.array([0.2, 1.0, -0.4, 0.6, -1.2], np.float32)
    shown, heard = np.array([[0, 1, 2], [2, 3, 4]]), np.array([[4, 4, -4], [4, -3, 4]], np.float32)
    told = jnp.zeros((2, *shown.shape))
    for _ in range(3):
        told, weights, of_checks = by_checks(lean, jnp.ones(5), shown, jnp.zeros(2, int), heard, told)

    exact = 0
    for *sides, first, second in itertools.product([-1, 1], repeat=7):
        is_missed = np.array(sides)[shown] != [[first], [second]]
        exact += expit(2.5 * lean * sides).prod() * np.exp(-heard[is_missed].sum())
    exact /= np.prod(1 + np.exp(-heard[:, 0]))
    assert np.log(weights.sum(axis=0)).sum() + of_checks.sum() == pytest.approx(np.log(exact), abs=1e-3)


def test_padding_in_a_leaf_that_was_refuted_and_is_now_empty_spoils_no_cut():
    present, leaves = jnp.arange(6) < 4, jnp.array([0, 0, 0, 0, 1, 1])
    neighbours = (jnp.arange(6)[:, None] + jnp.arange(1, 3)) % 4
    graph = ItemGraph(jnp.eye(6), neighbours, present[:, None] * jnp.full(2, 0.5), present)
    prior = jnp.zeros((6, SHORTLIST)).at[:, 0].set(1)
    beliefs = Beliefs((leaves[:, None] + jnp.arange(SHORTLIST)) % 16, prior, *jnp.zeros((2, 6)), 0 * prior)
    padding = jnp.full((1, 3), -1)
    checks = Checks(padding, jnp.zeros(1, int), jnp.zeros((1, 3), bool), jnp.zeros(1, int))
    triplets = TripletLifts(padding, 0 * padding, jnp.zeros((1, 3)), jnp.zeros((1, 5)))
    votes, messages = votes_of(graph, beliefs, 16), jnp.zeros((1, 3, SHORTLIST))
    lean, is_refuted = jnp.linspace(-40, 40, 6), jnp.arange(16) == 1
    splits = jax.jit(splits_of)(graph, votes, beliefs, lean, is_refuted, checks, messages, triplets, 1.5)
    assert all(jnp.isfinite(values).all() for values in splits)
