"""A study of very many generated items, from its first screen to its export."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.measure import Clock, alone, peak_megabytes
from hke_jax.experiments.tables import markdown_table


class Size(NamedTuple):
    items: int
    minutes: float
    seed: int = 0


SIZES = {
    "large": [Size(100_000, 20)],
    "million": [Size(100_000, 20), Size(1_000_000, 20)],
    "eight_hours": [Size(1_000_000, 480, seed) for seed in range(3)],
}

_CONCEPTS, _SIBLINGS, _FEATURES, _LATENT, _SPREAD = 1000, 15, 384, 32, 0.63
_TOLD, _TESTED, _CHUNK = 20_000, 50_000, 50_000


def generate(items: int, path: Path, seed: int = 0) -> np.ndarray:
    """Writes the features, and returns their concepts, whose sizes differ a hundredfold. Siblings overlap."""
    rng = np.random.default_rng(seed)
    groups = rng.normal(size=(_CONCEPTS, _LATENT))[np.arange(_CONCEPTS) // _SIBLINGS]
    centres = (groups + rng.normal(0, _SPREAD, groups.shape)).astype(np.float32)
    axes = np.linalg.qr(rng.normal(size=(_FEATURES, _LATENT)))[0].T.astype(np.float32)
    shares = rng.permutation(np.linspace(1, 100, _CONCEPTS))
    drawn = rng.choice(_CONCEPTS, items - _CONCEPTS, p=shares / shares.sum())
    classes = rng.permutation(np.r_[np.arange(_CONCEPTS), drawn])
    features = np.lib.format.open_memmap(path, "w+", np.float32, (items, _FEATURES))
    for start in range(0, items, _CHUNK):
        points = centres[classes[start : start + _CHUNK]]
        points += rng.standard_normal(points.shape, np.float32)
        noise = 0.2 * rng.standard_normal((len(points), _FEATURES), np.float32)
        features[start : start + _CHUNK] = points @ axes + noise
    return classes


def baselines(path: Path, classes: np.ndarray) -> dict[str, str]:
    """Both are told how many principal components hold all the signal, and work on those."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    from hke_jax import label_accuracy

    points, classes = PCA(_LATENT).fit_transform(np.load(path, "r")[:_TESTED]), classes[:_TESTED]
    told = LinearDiscriminantAnalysis().fit(points[:_TOLD], classes[:_TOLD])
    clusters = KMeans(_CONCEPTS, random_state=0).fit_predict(points)
    return {
        "k-means, told the count": f"{label_accuracy(clusters, classes):.1f}",
        f"a classifier told {_TOLD:,} labels": f"{100 * told.score(points[_TOLD:], classes[_TOLD:]):.1f}",
    }


def _study_figures(path: Path, classes: np.ndarray, size: Size, clock: Clock) -> Iterator[tuple[str, str]]:
    """The rounds are those of `hke run`, and the participant makes no slips."""
    from hke_jax import Config, Study, VirtualParticipant, export_study, label_accuracy
    from hke_jax.experiments.minutes import screen_rounds
    from hke_jax.experiments.simulation import Simulation

    groups = np.split(np.arange(_CONCEPTS), range(_SIBLINGS, _CONCEPTS, _SIBLINGS))
    participant = VirtualParticipant([group.tolist() for group in groups], classes)
    config, folder, last = Config(minutes=size.minutes), path.with_name("study"), clock()

    def lap() -> float:
        nonlocal last
        before, last = last, clock()
        return last - before

    with Study.create(folder, path, config, size.seed) as study:
        study.ask_screens(2, kinds=config.kinds.split(","))
        yield "first screen", f"{lap():.0f} s"
        rounds, models = [], [study.learner.kept("").position]
        for _ in screen_rounds(Simulation(study, participant, config)):
            models.append(study.learner.kept("").position)
            rounds += [lap()] * (models[-1] != models[-2])
        yield "rounds that learned", str(len(rounds))
        yield (
            "a round: median / 90th percentile / most",
            "{:.1f} / {:.1f} / {:.1f} s".format(*np.percentile(rounds, [50, 90, 100])),
        )
        export_study(study, path.with_name("export"))
        yield "labelling and exporting all", f"{lap():.0f} s"
        tree, estimate = study.tree(), study.status().accuracy
    yield "peak memory", f"{peak_megabytes():,.0f} MB"
    yield "leaves", f"{tree.is_leaf.sum():,} for {_CONCEPTS:,} concepts"
    yield "label accuracy", f"{label_accuracy(tree.node_of_item, classes):.1f}"
    yield "its estimate; mean confidence", f"{estimate:.1f}; {100 * tree.confidence.mean():.1f}"


def _reopening(folder: Path, clock: Clock) -> dict[str, str]:
    from hke_jax import Study
    from hke_jax.ui.service import Service

    started = clock()
    with Study.open(folder) as study:
        opened = clock()
        with contextlib.closing(Service(study)) as service:
            while not service.call("tree", {"owner": ""})["tree"]:
                time.sleep(0.05)
            return {
                "reopening": f"{opened - started:.1f} s",
                "then the page's tree": f"{clock() - opened:.1f} s",
            }


def _figures(path: Path, classes: np.ndarray, size: Size, clock: Clock) -> dict[str, str]:
    return dict(_study_figures(path, classes, size, clock))


def run(sizes: list[Size], clock: Clock) -> str:
    """With no compilation cache."""
    columns = []
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            classes = alone(generate, size.items, path := Path(folder, "features.npy"), size.seed)
            figures = alone(_figures, path, classes, size, clock) | alone(
                _reopening, Path(folder, "study"), clock
            )
            columns.append(figures | alone(baselines, path, classes))
    header = ["", *("{:,} items, {:g} minutes, seed {}".format(*size) for size in sizes)]
    return markdown_table(header, [[name, *(each[name] for each in columns)] for name in columns[0]])
