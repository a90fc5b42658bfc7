import numpy as np
from sklearn.cluster import KMeans

from hke_jax.hierarchy.kmeans import kmeans


def test_each_count_fits_as_well_as_scikit_learn():
    rng = np.random.default_rng(0)
    points = rng.normal(0, 3, (6, 5))[np.arange(300) % 6] + rng.normal(size=(300, 5))
    points -= points.mean(axis=0)
    for count, labels in zip((2, 3, 4), kmeans(points, np.array([2, 3, 4]), 10, rng), strict=True):
        inertia = sum(np.sum(np.var(points[labels == k], axis=0)) * np.sum(labels == k) for k in range(count))
        assert set(labels) == set(range(count))
        assert inertia <= 1.001 * KMeans(count, n_init=10, random_state=0).fit(points).inertia_
