"""A default study's time and memory, by its number of items, on generated features and simulated answers."""

import tempfile
import time
from typing import NamedTuple

import numpy as np

from benchmarks.measure import alone, peak_megabytes
from hke_jax.experiments.tables import markdown_table

_CLASSES, _FEATURES, _ROUND = 10, 384, 20
SIZES = {"small": [(1000, 1000)], "scale": [(10_000, 2000), (100_000, 2000)]}


class Cost(NamedTuple):
    first: float
    whole: float
    rounds: list[float]
    megabytes: float
    scores: dict[str, float]


def _study(items: int, answers: int) -> Cost:
    """With no compilation cache."""
    from hke_jax import Study, VirtualParticipant
    from hke_jax.experiments.tasks import random_concepts
    from hke_jax.hierarchy.measures import scores

    rng, classes = np.random.default_rng(0), np.arange(items) % _CLASSES
    participant = VirtualParticipant(random_concepts(np.arange(_CLASSES), rng), classes)
    centres = rng.normal(0, 0.4, (_CLASSES, _FEATURES)).astype(np.float32)
    features = rng.standard_normal((items, _FEATURES), np.float32) + centres[classes]

    started, rounds = time.perf_counter(), []
    with tempfile.TemporaryDirectory() as folder, Study.create(folder, features) as study:
        questions = study.ask(_ROUND)
        first = time.perf_counter() - started
        for _ in range(answers // _ROUND):
            odd, before = participant.answer(questions, rng), time.perf_counter()
            study.tell(questions, odd, source="simulated")
            questions = study.ask(_ROUND)
            rounds.append(time.perf_counter() - before)
        tree, whole = study.tree(), time.perf_counter() - started
    return Cost(first, whole, rounds, peak_megabytes(), scores(tree, participant.tree))


def run(sizes: list[tuple[int, int]]) -> str:
    costs, rows = [alone(_study, *size) for size in sizes], []
    for size, cost in zip(sizes, costs, strict=True):
        rounds = "{:.2f} / {:.2f} / {:.2f} s".format(*np.percentile(cost.rounds, [50, 95, 100]))
        scores = " / ".join(f"{score:.1f}" for score in cost.scores.values())
        rows.append(
            [
                *map("{:,}".format, size),
                f"{cost.first:.1f} s",
                f"{cost.whole:.1f} s",
                rounds,
                f"{cost.megabytes:,.0f} MB",
                scores,
            ]
        )
    if len(costs) == 2:
        small, large = costs
        rows.append(
            [
                "growth",
                "",
                "",
                f"x {large.whole / small.whole:.1f}",
                "",
                f"x {large.megabytes / small.megabytes:.1f}",
                "",
            ]
        )
    header = [
        "items",
        "answers",
        "first questions",
        "whole study",
        "a round of 20: median / 95th percentile / most",
    ]
    return markdown_table([*header, "peak memory", "hierarchy / class purity / node F1"], rows)
