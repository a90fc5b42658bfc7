"""Fitting answers about items with no features, beside cblearn's t-STE."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from benchmarks.measure import Timing, alone
from hke_jax.experiments.tables import markdown_table

if TYPE_CHECKING:
    from hke_jax.screens.answers import Answers

_SIZES, _TESTS, _SEEDS, _ITEMS, _DIMENSION = (4000, 100_000), 20_000, 3, 100, 10
_CONFIGS = {"`--config=quick_fit`": "quick_fit", "the default": "default"}


def _answers(data: str | None, size: int, seed: int) -> tuple["Answers", "Answers", int]:
    """Anchored answers to learn, others to test on, and the number of items."""
    from hke_jax.data.answer_files.reading import read_answers
    from hke_jax.models.sampling import draw_triplets
    from hke_jax.screens.answers import Answers

    rng = np.random.default_rng(seed)
    if data:
        rows = rng.permutation(read_answers([Path(data) / "zappos85" / "answers.csv.gz"]).answers.triplets)
    else:
        rows = rng.permuted(draw_triplets(rng, np.arange(_ITEMS), 2 * (size + _TESTS)), axis=1)
        anchor, near, far = (rng.normal(size=(_ITEMS, 5)) / np.arange(1, 6) ** 0.5)[rows.T]
        lead = np.sum((anchor - far) ** 2 - (anchor - near) ** 2, axis=1) + rng.logistic(size=len(rows))
        rows = np.where(lead[:, None] > 0, rows, rows[:, [0, 2, 1]])
    return Answers.of(rows[_TESTS:][:size], True), Answers.of(rows[:_TESTS], True), int(rows.max()) + 1


def _ours(data: str | None, size: int, config: str) -> tuple[Timing, list[float]]:
    """From stored answers to the embedding. The first seed is fitted twice, and compiles the first time."""
    from hke_jax.experiments.trials import scratch_study

    seconds, accuracies = [], []
    for seed in (0, *range(_SEEDS)):
        train, test, items = _answers(data, size, seed)
        with scratch_study(items, config, seed) as study:
            study.tell(train.triplets, np.ones(size, int), kind="anchored", source="imported")
            started = time.perf_counter()
            study.embed()
            seconds.append(time.perf_counter() - started)
            _, near, far = study.predict(test.triplets, kind="anchored").T
            accuracies.append(100 * np.mean(near > far))
    return Timing(seconds[0], seconds[1:]), accuracies[1:]


def _command(data: str | None) -> str:
    """The whole of `hke fit`, each time in a new process. The first fills an empty compilation cache."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        answers, environment = Path(folder, "answers.csv"), os.environ | {"HKE_CACHE_DIR": folder}
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)
        for run, seed in enumerate((0, *range(_SEEDS))):
            train = _answers(data, _SIZES[0], seed)[0].triplets
            np.savetxt(answers, train, "%d", ",", header="anchor,near,far", comments="")
            flags = f"--answers={answers}", f"--workdir={folder}/{run}", f"--seed={seed}"
            started = os.times()
            subprocess.run(
                [sys.executable, "-m", "hke_jax", "fit", *flags],
                env=environment,
                check=True,
                capture_output=True,
            )
            _, _, user, system, elapsed = np.subtract(os.times(), started)
            rows.append(["warm" if run else "cold", f"{elapsed:.1f} s", f"{user + system:.1f} s"])
    return markdown_table([f"`hke fit` of {_SIZES[0]:,}, by its cache", "elapsed", "processor"], rows)


def _theirs(data: str | None, size: int) -> tuple[Timing, list[float]] | None:
    from hke_jax.experiments import peer

    if not peer.is_available():
        return None
    splits = [_answers(data, size, seed) for seed in range(_SEEDS)]
    fits = peer.fit_with_cblearn(
        [peer.Job(train, items, "TSTE", _DIMENSION, seed) for seed, (train, _, items) in enumerate(splits)]
    )
    accuracies = [fitted.accuracy(test) for fitted, (_, test, _) in zip(fits, splits, strict=True)]
    return Timing(fits[0].seconds, [fitted.seconds for fitted in fits]), accuracies


def run(data: str | None) -> str:
    rows = []
    for size in _SIZES:
        theirs = alone(_theirs, data, size)
        results = {name: alone(_ours, data, size, config) for name, config in _CONFIGS.items()}
        for name, result in {"cblearn's t-STE": theirs, **results}.items():
            if result is None:
                rows.append([f"{size:,}", name, "not set up, so skipped", "", "", ""])
                continue
            timing, accuracies = result
            ratio = f"{theirs[0].median / timing.median:.1f}" if theirs else ""
            accuracy = f"{np.mean(accuracies):.1f} ± {np.std(accuracies, ddof=1):.1f}"
            rows.append([f"{size:,}", name, str(timing), ratio, f"{timing.first:.1f} s", accuracy])
    answers = "zappos85 answers" if data else "simulated answers"
    header = [answers, "by", "median (range)", "t-STE over it", "first call", "held-out accuracy"]
    return f"{markdown_table(header, rows)}\n\n{alone(_command, data)}"
