"""A study of very many generated items, from its first screen to its export."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Clock, alone, peak_megabytes
from hke_jax.experiments.tables import markdown_table

# Items, and simulated minutes.
SIZES = {
    "large": [(100_000, 20)],
    "million": [(100_000, 20), (1_000_000, 20)],
    "eight_hours": [(1_000_000, 480)],
}

_CONCEPTS, _SIBLINGS, _FEATURES, _LATENT, _SPREAD = 1000, 15, 384, 32, 0.8
_TOLD, _TESTED, _CHUNK = 20_000, 50_000, 50_000


def generate(items: int, path: Path) -> np.ndarray:
    """Writes the features, and returns their concepts, whose sizes differ a hundredfold. Siblings overlap."""
    rng = np.random.default_rng(0)
    groups = rng.normal(size=(_CONCEPTS, _LATENT))[np.arange(_CONCEPTS) // _SIBLINGS]
    centres = (groups + rng.normal(0, _SPREAD, groups.shape)).astype(np.float32)
    axes = np.linalg.qr(rng.normal(size=(_FEATURES, _LATENT)))[0].T.astype(np.float32)
    shares = rng.permutation(np.geomspace(1, 100, _CONCEPTS))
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
    """Both work on the leading principal components, where all the signal is."""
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


def study_figures(path: Path, classes: np.ndarray, minutes: float, clock: Clock) -> Iterator[tuple[str, str]]:
    """The participant makes no slips. A round is at least four simulated minutes."""
    from hke_jax import Config, Study, VirtualParticipant, export_study, label_accuracy
    from hke_jax.experiments.minutes import screen_rounds
    from hke_jax.experiments.simulation import Simulation
    from hke_jax.ui.service import Service

    groups = np.split(np.arange(_CONCEPTS), range(_SIBLINGS, _CONCEPTS, _SIBLINGS))
    participant = VirtualParticipant([group.tolist() for group in groups], classes)
    config, folder, last = Config(minutes=minutes, round_seconds=240), path.with_name("study"), clock()

    def lap() -> float:
        nonlocal last
        before, last = last, clock()
        return last - before

    with Study.create(folder, path, config) as study:
        study.ask_screens(1, kinds=config.kinds.split(","))
        yield "first screen", f"{lap():.0f} s"
        rounds = [lap() for each in screen_rounds(Simulation(study, participant, config)) if not each.mark]
        yield "a round: median / most", f"{np.median(rounds[1:]):.1f} / {max(rounds):.1f} s"
        study.model("")
        lap()
        tree = study.tree()
        yield "labelling every item", f"{lap():.0f} s"
        export_study(study, path.with_name("export"))
        yield "exporting", f"{lap():.0f} s"
        with contextlib.closing(Service(study)) as service:
            while not service.call("tree", {"owner": ""})["tree"]:
                time.sleep(0.05)
            yield "the page's tree", f"{lap():.1f} s"
    del study, service
    lap()
    with Study.open(folder) as study:
        study.tree()
        yield "reopening, to the tree", f"{lap():.1f} s"
    yield "peak memory", f"{peak_megabytes():,.0f} MB"
    yield "leaves", f"{tree.is_leaf.sum():,} for {_CONCEPTS:,} concepts"
    accuracy = label_accuracy(tree.node_of_item, classes)
    yield "label accuracy; mean confidence", f"{accuracy:.1f}; {100 * tree.confidence.mean():.1f}"


def _figures(path: Path, classes: np.ndarray, minutes: float, clock: Clock) -> dict[str, str]:
    return dict(study_figures(path, classes, minutes, clock))


def run(sizes: list[tuple[int, int]], clock: Clock) -> str:
    """With no compilation cache."""
    columns = []
    for items, minutes in sizes:
        with tempfile.TemporaryDirectory() as folder:
            classes = alone(generate, items, path := Path(folder, "features.npy"))
            columns.append(alone(_figures, path, classes, minutes, clock) | alone(baselines, path, classes))
    header = ["", *(f"{items:,} items, {minutes} minutes" for items, minutes in sizes)]
    return markdown_table(header, [[name, *(each[name] for each in columns)] for name in columns[0]])
