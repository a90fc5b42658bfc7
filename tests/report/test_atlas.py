import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from hke_jax import Study
from hke_jax.report.atlas import draw_atlas
from tests.scripted import scripted, tree_of

pytestmark = pytest.mark.oldest


def atlas_of(tmp_path, points):
    with Study.create(tmp_path, points, strategy=scripted(lambda evidence: tree_of(len(points)))) as study:
        return draw_atlas(study.curated(), seed=0)


def test_a_few_points_keep_their_proportions(tmp_path):
    points = np.array([[0.0, 0, 5], [4, 0, 5], [0, 2, 5], [4, 2, 5]])
    atlas = atlas_of(tmp_path, points)
    assert pdist(atlas.places) == pytest.approx(pdist(points[atlas.items]) / 4)
    assert sorted(item for _, _, item in atlas.mosaic(5, 5)) == [0, 1, 2, 3]


def test_clusters_stay_together(tmp_path):
    cluster = np.arange(60) % 4
    atlas = atlas_of(tmp_path, 20 * np.eye(4)[cluster] + np.random.default_rng(0).normal(size=(60, 4)))
    nearest = cdist(atlas.places, atlas.places).argsort(axis=1)[:, 1]
    assert atlas.method == "t-SNE" and np.array_equal(cluster[atlas.items[nearest]], cluster[atlas.items])


def test_identical_items_have_no_map(tmp_path):
    assert atlas_of(tmp_path, np.ones((60, 4))) is None
