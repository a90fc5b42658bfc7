import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.preprocessing import normalize

from hke_jax import label_accuracy
from hke_jax.models import neighbours
from hke_jax.models.concepts.asking.exemplars import best_by_group
from hke_jax.models.concepts.grouping import Dendrogram


def clouds(concepts, each, seed=0):
    rng, classes = np.random.default_rng(seed), np.arange(concepts * each) % concepts
    points = rng.normal(size=(concepts, 24))[classes] + rng.normal(0, 0.3, (len(classes), 24))
    return normalize(points).astype(np.float32), classes


@pytest.mark.oldest
def test_the_approximate_search_finds_nearly_all_true_neighbours(monkeypatch):
    points, _ = clouds(60, 50)
    exact = neighbours.nearest_others(points)
    monkeypatch.setattr(neighbours, "_MOST_EXACT", 1000)
    found = neighbours.nearest_others(points)
    assert np.mean(found[:, :5] == exact[:, :5]) > 0.9


@pytest.mark.parametrize("most_exact", [10, 1000])
def test_no_item_is_its_own_neighbour_even_among_copies(monkeypatch, most_exact):
    monkeypatch.setattr(neighbours, "_MOST_EXACT", most_exact)
    near = neighbours.nearest_others(np.ones((50, 1), np.float32))
    assert near.shape == (50, neighbours.NEIGHBOURS) and not np.any(near == np.arange(50)[:, None])


def test_the_first_groups_find_the_number_of_clouds_past_160():
    points, classes = clouds(200, 10)
    assert (
        label_accuracy(Dendrogram(lambda: points, neighbours.nearest_others(points), 10_000).cut(), classes)
        > 95
    )


def test_each_group_lists_its_largest_positive_values():
    table = best_by_group(np.array([1, 0, 1, 1, 2]), np.array([0.2, 5, 0.9, 0.5, 0]), 2, 3)
    assert_array_equal(table, [[1, -1], [2, 3], [-1, -1]])
