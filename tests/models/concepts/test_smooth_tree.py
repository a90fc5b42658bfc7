import numpy as np
import pytest

from hke_jax import Tree, node_f1
from hke_jax.models.smooth.state import principal_axes
from hke_jax.models.smooth.tree import smooth_tree


def sampled(points, doubt, rng):
    """A posterior whose mean is as far from the truth as its samples are from it."""
    mean = points + doubt * rng.normal(size=points.shape)
    return mean, mean + doubt * rng.normal(size=(16, *points.shape))


@pytest.mark.parametrize("size", [5, 100])
def test_concepts_of_any_size_are_found_and_noise_makes_no_leaf_or_sure_node(size):
    kind = np.repeat(np.arange(6), size)
    points = np.c_[4 * np.eye(2)[kind // 3], 2 * np.eye(6)[kind]]
    tree = smooth_tree(*sampled(points, 0.1, np.random.default_rng(0)), np.arange(len(kind)), 2.0)
    groups = [np.flatnonzero(level == value) for level in (kind // 3, kind) for value in np.unique(level)]
    assert tree.is_leaf.sum() == 6 and tree.confidence.min() == 1
    assert node_f1(tree.without(tree.support < 1), Tree.from_groups(len(kind), groups)) == 100


def test_doubt_shows_in_support_and_unasked_items_join_a_leaf():
    points = np.repeat(np.eye(4), 15, axis=0)
    tree = smooth_tree(*sampled(points, 0.35, np.random.default_rng(0)), np.arange(0, 60, 2), 2.0)
    assert tree.is_leaf[tree.node_of_item].all() and 0.3 < tree.support[1:].mean() < 0.9


@pytest.mark.parametrize("points", [np.zeros((8, 2)), np.eye(3, 4)])
def test_items_that_nothing_tells_apart_stay_at_the_root(points):
    assert len(smooth_tree(points, np.stack([points] * 4), np.arange(len(points)), 2.0).parent) == 1


@pytest.mark.parametrize("shape", [(30, 5), (5, 30)])
def test_principal_axes_are_the_singular_vectors_and_zero_beyond_the_rank(shape):
    points = np.random.default_rng(0).normal(size=shape)
    axes, wanted = principal_axes(points, 7), np.linalg.svd(points - points.mean(axis=0))[2][:4]
    np.testing.assert_allclose(np.abs(wanted @ axes[:, :4]), np.eye(4), atol=1e-5)
    assert not axes[:, 5:].any() and not principal_axes(np.ones(shape), 2).any()
