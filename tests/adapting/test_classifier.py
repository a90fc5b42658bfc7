"""The classifier of a large collection, most of whose examples are a model's guesses."""

import numpy as np
import pytest

from hke_jax.adapting.classifier import Classifier, likeliest

LEAF_OF_BLOB = np.array([1, 1, 2, 2, 3, 3, 4, 4])


def blobs(rng, count):
    blob = np.arange(count) % 8
    return (4 * np.eye(8, 16)[blob] + rng.normal(size=(count, 16))).astype("f"), blob


def accuracy(seed, guessed_leaf_of_blob, given):
    rng = np.random.default_rng(seed)
    (features, blob), (others, their_blob) = blobs(rng, 2000), blobs(rng, 2000)
    is_given = np.arange(len(blob)) < given
    homes = np.where(is_given, LEAF_OF_BLOB[blob], guessed_leaf_of_blob[blob])
    fitted = Classifier.fit(features, homes, np.where(is_given, 1, 0.9), blob >= 0, is_given, others)
    found = fitted.nodes[np.asarray(likeliest(fitted.params, others))[:, 0].astype(int)]
    return np.mean(found == LEAF_OF_BLOB[their_blob])


@pytest.mark.parametrize("seed", range(2))
def test_what_people_said_outweighs_many_guesses(seed):
    assert accuracy(seed, np.array([1, 2, 2, 2, 3, 3, 4, 4]), given=480) > 0.94


@pytest.mark.parametrize("given", [0, 1, 3])
def test_guesses_serve_where_people_have_said_little(given):
    assert accuracy(0, LEAF_OF_BLOB, given) > 0.95


def test_classes_of_which_nobody_has_spoken_keep_their_items():
    rng = np.random.default_rng(0)
    centres, classes = 1.2 * rng.normal(size=(100, 16)), np.arange(4000) % 100
    features, others = (centres[classes] + rng.normal(size=(2, len(classes), 16))).astype("f")
    is_given = (classes < 25) & (np.arange(len(classes)) < 200)
    fitted = Classifier.fit(features, classes + 1, np.where(is_given, 1, 0.5), classes >= 0, is_given, others)
    found = fitted.nodes[np.asarray(likeliest(fitted.params, others))[:, 0].astype(int)] - 1
    best = np.linalg.norm(others[:, None] - centres, axis=2).argmin(axis=1)
    assert np.mean((found == classes)[classes >= 25]) > np.mean((best == classes)[classes >= 25]) - 0.05
