import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_score

from hke_jax import average_linkage_tree, divisive_tree
from hke_jax.hierarchy.builders import silhouette
from tests.scripted import groups_of

pytestmark = pytest.mark.oldest

BUILDERS = [divisive_tree, average_linkage_tree]


def blobs(size):
    """Two families, of two and of three tight blobs; and the items of each family and blob."""
    centres = np.diag([1.0, 1, 1, 1, 1]) + np.array([0, 0, 50, 50, 50])[:, None]
    points = np.repeat(centres, size, axis=0) + np.random.default_rng(0).normal(0, 0.02, (5 * size, 5))
    families = {frozenset(range(2 * size)), frozenset(range(2 * size, 5 * size))}
    return points, families, {frozenset(items) for items in np.arange(5 * size).reshape(5, -1).tolist()}


@pytest.mark.parametrize("seed", range(3))
def test_the_silhouette_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    points, labels = rng.normal(size=(20, 3)), np.r_[7, rng.integers(3, size=19)]
    assert silhouette(cdist(points, points), labels) == pytest.approx(silhouette_score(points, labels))


def test_divisive_splits_find_each_level_and_stop_at_each_limit():
    points, families, leaves = blobs(10)
    assert groups_of(divisive_tree(points, threshold=0.7)) == families | leaves
    assert groups_of(divisive_tree(points, max_depth=1)) == families
    assert groups_of(divisive_tree(points, min_size=31)) == families
    assert groups_of(divisive_tree(points, threshold=1)) == set()


def test_the_seed_fixes_the_divisive_tree():
    points = np.random.default_rng(0).normal(size=(40, 8))
    first, again, other = (groups_of(divisive_tree(points, max_depth=2, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_average_linkage_matches_merging_by_hand(metric):
    points = np.random.default_rng(0).normal(size=(12, 3))
    apart, clusters, expected = cdist(points, points, metric), {(item,) for item in range(12)}, set()
    while len(clusters) > 1:
        expected |= set(map(frozenset, clusters))
        a, b = min(itertools.combinations(clusters, 2), key=lambda pair: apart[np.ix_(*pair)].mean())
        clusters ^= {a, b, a + b}
    assert groups_of(average_linkage_tree(points, metric)) == expected


@pytest.mark.parametrize("build", [lambda points: divisive_tree(points, 0.7), average_linkage_tree])
def test_items_beyond_the_sample_are_placed_too(build, monkeypatch):
    monkeypatch.setattr("hke_jax.hierarchy.builders._PAIRWISE_LIMIT", 40)
    points, families, leaves = blobs(30)
    assert groups_of(build(points)) >= families | leaves


@pytest.mark.parametrize("build", BUILDERS)
@pytest.mark.parametrize("size", [0, 1, 2, 10])
def test_identical_points_stay_at_the_root(build, size):
    tree = build(np.ones((size, 2)))
    assert (tree.parent.tolist(), tree.node_of_item.tolist()) == ([-1], [0] * size)


@pytest.mark.parametrize("build", BUILDERS)
@pytest.mark.filterwarnings("error")
def test_copies_share_a_leaf(build):
    assert groups_of(build([[0, 0]] * 7 + [[1, 1]] * 7)) == {frozenset(range(7)), frozenset(range(7, 14))}


@pytest.mark.parametrize("build", BUILDERS)
@pytest.mark.parametrize(
    ("points", "cause"), [(np.arange(8.0), r"\[items, dim\]"), ([[0.0], [1.0], [np.nan]], "row 2")]
)
def test_unusable_points_are_refused(build, points, cause):
    with pytest.raises(ValueError, match=cause):
        build(points)


def test_a_tolerance_keeps_the_level_above_tight_clusters_and_invents_none():
    def root_branches(centres, tolerance):
        points = np.repeat(centres, 20, axis=0) + np.random.default_rng(0).normal(0, 0.05, (60, 2))
        return len(divisive_tree(points, tolerance=tolerance).children[0])

    nested, equidistant = [[0, 0], [1, 0], [4, 0]], [[0, 0], [2, 0], [1, 3**0.5]]
    assert [root_branches(nested, 0), root_branches(nested, 0.1), root_branches(equidistant, 0.1)] == [
        3,
        2,
        3,
    ]
