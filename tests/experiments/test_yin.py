import numpy as np

from hke_jax import load_config
from hke_jax.experiments import yin, yin_baselines
from hke_jax.experiments.tasks import stand_in_pictures


def test_the_quick_form_makes_every_row_and_figure_and_resumes(tmp_path, monkeypatch):
    text = yin.reproduce(tmp_path, None, (), 3, quick=True)
    assert (
        "generated pictures stand in" in text
        and "| active selection, adaptive margin | 2 | 94.44 | 1 |" in text
    )
    assert text.count("\n| ") == 2 + 7 * 3 + 2 + 2 + 2
    figures = {path.stem.removeprefix("figure_") for path in tmp_path.glob("*.png")}
    assert figures == {"5", "6a", "6b", "7", "8", "9", "10", "11"}
    monkeypatch.delattr(yin, "scratch_simulation")
    assert yin.reproduce(tmp_path, None, ["full"], 3, quick=True).endswith(text[text.index("## CIFAR-10") :])


def test_the_supervised_baseline_learns_its_labels():
    images, classes = stand_in_pictures("cifar10")
    activations = yin_baselines.supervised_activations(
        load_config("paper_cifar10").replace(steps=30), images, classes, 0
    )
    np.testing.assert_array_equal(np.unique(classes)[activations.argmax(axis=1)], classes)


def test_an_image_with_no_keypoint_has_an_empty_bag():
    images = stand_in_pictures("cifar10")[0][:4]
    images[0] = 0
    bags = yin_baselines.bags_of_words(yin_baselines.sift_descriptors(images), seed=0)
    np.testing.assert_allclose(np.linalg.norm(bags, axis=1), [0, 1, 1, 1])
