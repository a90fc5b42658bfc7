"""A default study of screens about many concepts: its time, memory and label accuracy."""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.measure import Timing, alone, peak_megabytes, timed
from hke_jax.experiments.tables import markdown_table

_ROUND, _FEATURES, _LATENT, _SIBLINGS = 20, 384, 32, 15


class Size(NamedTuple):
    items: int
    concepts: int
    minutes: float


SIZES = {"screens": Size(3000, 150, 120)}


class Cost(NamedTuple):
    whole: float
    rounds: list[float]
    last_rounds: Timing
    megabytes: float
    scores: dict[str, float]


def _latent(size: Size) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points, their concepts and the concepts' centres. Siblings overlap, and sizes and spreads vary."""
    rng = np.random.default_rng(0)
    groups = rng.normal(size=(size.concepts, _LATENT))[np.arange(size.concepts) // _SIBLINGS]
    centres = groups + rng.normal(0, 0.8, groups.shape) * rng.lognormal(0, 0.2, (size.concepts, 1))
    shares = rng.lognormal(0, 0.5, size.concepts)
    drawn = rng.choice(size.concepts, size.items - size.concepts, p=shares / shares.sum())
    classes = rng.permutation(np.r_[np.arange(size.concepts), drawn])
    noise = rng.normal(size=(size.items, _LATENT)) * rng.lognormal(0, 0.2, (size.items, 1))
    return (centres[classes] + noise).astype(np.float32), classes, centres


def generated(size: Size, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Features of the usual width, and their concepts."""
    points, classes, _ = _latent(size)
    features = points @ np.linalg.qr(rng.normal(size=(_FEATURES, _LATENT)))[0].T.astype(np.float32)
    return features + 0.2 * rng.standard_normal(features.shape, np.float32), classes


def _difficulty(size: Size) -> str:
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances_argmin

    from hke_jax import label_accuracy

    points, classes, centres = _latent(size)
    clustered = label_accuracy(KMeans(size.concepts, random_state=0).fit_predict(points), classes)
    nearest = label_accuracy(pairwise_distances_argmin(points, centres), classes)
    return f"generated: k-means told the count scores {clustered:.1f}, the nearest true centre {nearest:.1f}"


def _study(size: Size, data: Path | None) -> Cost:
    """With no compilation cache. The run's rounds grow as those of `hke run` do."""
    from hke_jax import Config
    from hke_jax.experiments.many_concepts_data import load_collection
    from hke_jax.experiments.minutes import all_scores, screen_rounds
    from hke_jax.experiments.tasks import Sample, Task
    from hke_jax.experiments.trials import task_simulation

    rng = np.random.default_rng(1)
    if data is None:
        features, classes = generated(size, rng)
        groups = np.split(np.arange(size.concepts), range(_SIBLINGS, size.concepts, _SIBLINGS))
        task = Task(Sample(features, classes), [group.tolist() for group in groups])
    else:
        task = load_collection("clinc150", 0, data)

    started = time.perf_counter()
    with task_simulation(task, Config(minutes=size.minutes), 0) as simulation:
        study, participant, _ = simulation
        ends = [time.perf_counter() for moment in screen_rounds(simulation) if moment.mark is None]
        tree, whole = study.tree(), time.perf_counter() - started
        screens = study.ask_screens(_ROUND)

        def one_round() -> None:
            study.tell_screens(screens, participant.answer_screens(screens, rng), source="simulated")
            screens[:] = study.ask_screens(_ROUND)

        last_rounds, _ = timed(one_round)
        return Cost(
            whole, np.diff(ends).tolist(), last_rounds, peak_megabytes(), all_scores(tree, participant.tree)
        )


def run(size: Size, data: str | None = None) -> str:
    """CLINC150 takes the place of generated features of its size, if `data` holds it."""
    is_real = data is not None and size == SIZES["screens"] and Path(data, "clinc150").is_dir()
    cost = alone(_study, size, Path(data) if is_real else None)
    cells = {
        "items, concepts, simulated minutes": "{:,}, {:,}, {:g}".format(*size),
        "features": "CLINC150" if is_real else alone(_difficulty, size),
        "whole run, with compilation": f"{cost.whole:.1f} s",
        "its rounds: median / 95th percentile / most": "{:.2f} / {:.2f} / {:.2f} s".format(
            *np.percentile(cost.rounds, [50, 95, 100])
        ),
        f"a round of {_ROUND} after it": str(cost.last_rounds),
        "peak memory": f"{cost.megabytes:,.0f} MB",
        **{name.replace("_", " "): f"{score:,.5g}" for name, score in cost.scores.items()},
    }
    return markdown_table(["a study of screens", ""], [list(row) for row in cells.items()])
