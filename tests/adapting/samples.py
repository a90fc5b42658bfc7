"""Collections that the features hardly explain, and a strategy that costs nothing and can adapt."""

import numpy as np

from hke_jax import Study
from hke_jax.hierarchy.tree import Tree
from tests.scripted import scripted

NAMES = ("even", "odd")


def crossed(size, width=12, seed=0):
    """The class is whether the first two features have the same sign."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(size, width)).astype(np.float32)
    features[:, :2] = np.sign(features[:, :2]) + features[:, :2] / 4
    return features, (features[:, 0] * features[:, 1] > 0).astype(int)


def _nearest_centre(evidence):
    points, stated = evidence.items.vectors(), evidence.stated
    said = np.maximum(stated.group_of_item, 0)
    said[evidence.labelled.item] = evidence.labelled.group
    if not said.any():
        return Tree.of([-1], said)
    groups = np.unique(said[said > 0])
    centres = np.stack([points[said == group].mean(axis=0) for group in groups])
    nearest = groups[np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1)]
    return Tree.of(stated.parent, np.where(said > 0, said, nearest), id=stated.id)


NEAREST_CENTRE = scripted(_nearest_centre)._replace(reads_stated=True, adapts=True)


def labelled_study(folder, items, classes, count, config=(), **options):
    study = Study.create(folder, items, dict(config), strategy=NEAREST_CENTRE, **options)
    study.set_labels({item: [NAMES[classes[item]]] for item in range(count)})
    return study


def share_right(labels, classes):
    return np.mean([label == (NAMES[each],) for label, each in zip(labels, classes, strict=True)])
