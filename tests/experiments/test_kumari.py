import gzip

import numpy as np
import pytest

from hke_jax.experiments import kumari
from hke_jax.experiments.kumari_data import recorded_fold, synthetic_fold


def test_the_quick_form_runs_every_method_and_says_what_stands_in(tmp_path):
    text = kumari.reproduce(tmp_path, None, (), 5, quick=True)
    assert "quick form" in text and "food73 is not in --data, so generated answers stand in" in text
    for method in kumari.METHODS:
        rows = [line.split(" | ") for line in text.splitlines() if line.startswith(f"| {method} ")]
        assert len(rows) == 3 and all(float(row[3]) > 60 for row in rows)
    assert {path.stem for path in tmp_path.glob("*.png")} == {"food73", "haptic1080", "synthetic"}


def test_an_absent_set_is_skipped_with_where_to_get_it(tmp_path):
    text = kumari.reproduce(tmp_path, tmp_path, ["food73"], 5, quick=False)
    assert "it is skipped. Clone https://github.com/" in text and "##" not in text


def test_both_layouts_give_the_same_fold(tmp_path):
    fold = synthetic_fold(0, 0.2, rows=20)
    for folder, name in (("ours/food73", "features.npy"), ("theirs/food_data", "feature.npy")):
        (tmp_path / folder).mkdir(parents=True)
        np.save(tmp_path / folder / name, fold.features)
    for part, rows in (("train", fold.train), ("test", fold.test)):
        np.save(tmp_path / f"theirs/food_data/{part}_trip_list_3.npy", rows)
        with gzip.open(tmp_path / f"ours/food73/fold3_{part}.csv.gz", "wt") as file:
            np.savetxt(file, rows, "%d", ",", header="anchor,near,far", comments="")
    for layout in ("ours", "theirs"):
        np.testing.assert_equal(tuple(recorded_fold(tmp_path / layout, "food73", 3)), tuple(fold))


def test_only_training_answers_are_flipped_and_no_test_question_is_trained_on():
    clean, noisy = synthetic_fold(0, 0.0), synthetic_fold(0, 0.2)
    np.testing.assert_array_equal(clean.test, noisy.test)
    assert np.mean(clean.train[:, 1] != noisy.train[:, 1]) == pytest.approx(0.2, abs=0.01)
    assert not {*map(tuple, clean.train)} & {*map(tuple, clean.test)}


@pytest.mark.parametrize(("level", "expected"), [(40, 100), (55, 150), (60, 200), (65, 380), (71, np.inf)])
def test_the_labels_to_reach_a_level_are_those_of_its_first_crossing(level, expected):
    labels, accuracy = np.array([100, 200, 300, 400]), np.array([50, 60, 45, 70])
    assert kumari.labels_to_reach(labels, accuracy, level) == pytest.approx(expected)
