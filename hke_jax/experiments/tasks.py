"""The items and trees on which strategies are compared."""

import functools
import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, UInt8

from hke_jax.data.archives import CIFAR_CLASSES, FASHION_CLASSES
from hke_jax.data.items import load_items
from hke_jax.data.labels import Classes, load_labelled
from hke_jax.study.study import Study

_logger = logging.getLogger("hke_jax")

# Each set of pictures: its files under --data, its classes, and the items that a study takes of each.
_PICTURES = {
    "cifar10": (["cifar10_1k", "cifar10_1k_unseen"], CIFAR_CLASSES, 100),
    "fashion_mnist": (["fashion_900"], FASHION_CLASSES, 90),
}
CIFAR_PARTICIPANTS = [f"cifar10_{name}" for name in ("p1", "p2", "p3", "habitat", "scrambled")]


class Sample(NamedTuple):
    features: Float[np.ndarray, "items features"] | None
    classes: Classes


class Task(NamedTuple):
    """`concepts` is a shipped participant's name, or nested lists of classes. `texts` set the clock."""

    sample: Sample
    concepts: Any
    unseen: Sample | None = None
    texts: Sequence[str] | None = None


def random_concepts(classes: Classes, rng: np.random.Generator) -> Any:
    """A tree made by cutting the shuffled classes into two to four runs, again and again."""
    if len(classes) == 1:
        return str(classes[0])
    branches = min(len(classes), int(rng.integers(2, 5)))
    cuts = np.sort(rng.choice(np.arange(1, len(classes)), branches - 1, replace=False))
    return [random_concepts(run, rng) for run in np.split(rng.permutation(classes), cuts)]


def mixture(classes: Sequence[str], per_class: int, rng: np.random.Generator) -> Sample:
    """Unit normal clouds in 32 dimensions, around centres that are themselves unit normal."""
    labels = rng.permutation(np.repeat(np.arange(len(classes)), per_class))
    features = rng.normal(size=(len(classes), 32))[labels] + rng.normal(size=(len(labels), 32))
    return Sample(features.astype(np.float32), np.array(classes)[labels])


def sample_rows(sample: Sample, rows: np.ndarray) -> Sample:
    return Sample(None if sample.features is None else sample.features[rows], sample.classes[rows])


@functools.cache
def encoded_sample(source: str, per_class: int = 0) -> Sample:
    """Pictures' or texts' features: from a file beside them, or else from the default backbone."""
    stored = Path(f"{source.removesuffix('.npz')}_dinov2.npy")
    items, classes, features = load_labelled(
        source, per_class=per_class, features=stored if stored.is_file() else None
    )
    assert classes is not None
    if features is None:
        with tempfile.TemporaryDirectory() as folder, Study.create(folder, items) as study:
            features = study.catalogue.inputs()[1].features
    return Sample(features, classes)


@functools.cache
def _stand_in(message: str) -> None:
    _logger.warning(message)


def picture_file(data: Path | None, name: str) -> Path | None:
    """The set's sample under `data`, if it is there."""
    path = data / name / f"{_PICTURES[name][0][0]}.npz" if data and name in _PICTURES else None
    return path if path and path.is_file() else None


def stand_in_pictures(name: str) -> tuple[UInt8[np.ndarray, "items 32 32 3"], Classes]:
    """Six noisy copies of a random pattern for each of the set's classes."""
    rng, classes = np.random.default_rng(0), _PICTURES[name][1]
    labels = np.arange(6 * len(classes)) % len(classes)
    patterns = np.kron(rng.uniform(0, 215, (len(classes), 8, 8, 3)), np.ones((1, 4, 4, 1)))
    return (patterns[labels] + rng.uniform(0, 40, (len(labels), 32, 32, 3))).astype(np.uint8), np.array(
        classes
    )[labels]


def _pictures(data: Path | None, name: str, quick: bool) -> tuple[Sample, Sample | None]:
    """The sample that is studied, and for CIFAR-10 a second one that the study never sees."""
    files, classes, per_class = _PICTURES[name]
    paths = [(data or Path()) / name / f"{file}.npz" for file in files]
    if data and all(path.is_file() for path in paths):
        return encoded_sample(str(paths[0])), encoded_sample(str(paths[1])) if paths[
            1:
        ] and not quick else None
    if quick:
        _stand_in(f"No {name} files in --data: generated features stand in for them.")
        whole = mixture(classes, 20 * len(files), np.random.default_rng(0))
    else:
        _stand_in(f"No {name} files in --data: a sample of tfds:{name} stands in for them.")
        whole = encoded_sample(f"tfds:{name}", per_class * len(files))
    by_class = np.argsort(whole.classes, kind="stable")
    first, *rest = (sample_rows(whole, np.sort(by_class[start :: len(files)])) for start in range(len(files)))
    return first, rest[0] if rest else None


def _pixels(source: str) -> Sample:
    images, classes = load_items(source).images, load_labelled(source).classes
    assert images is not None and classes is not None
    return Sample(images.reshape(len(images), -1).astype(np.float32), classes)


def load_task(name: str, seed: int, data: Path | None, quick: bool) -> Task:
    """A task by name. The seed draws its random tree and generated items, if it has any."""
    rng = np.random.default_rng([2, seed])
    if name.startswith("cifar10_") or name == "fashion_mnist":
        sample, unseen = _pictures(data, "cifar10" if name.startswith("cifar10_") else name, quick)
        return Task(sample, name, unseen)
    if name == "shapes":
        return Task(_pixels(name) if quick else encoded_sample(name), name)
    if name == "mixture":
        sample = mixture([str(leaf) for leaf in range(10 if quick else 50)], 30, rng)
    elif name == "featureless":
        sample = Sample(None, rng.permutation(np.arange(30 if quick else 100) % 10).astype(str))
    else:
        sample = _pixels("digits")
        if name == "uneven_digits":
            sizes = rng.permutation(np.geomspace(8, 160, 10).round().astype(int))
            kept = [
                rng.permutation(np.flatnonzero(sample.classes == str(digit)))[:size]
                for digit, size in enumerate(sizes)
            ]
            sample = sample_rows(sample, np.sort(np.concatenate(kept)))
    return Task(sample, random_concepts(np.unique(sample.classes), rng))
