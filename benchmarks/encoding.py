"""The Flax text encoder beside `sentence-transformers`, on 1,000 short texts."""

import csv
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.measure import Clock, Timing, alone, timed
from hke_jax.encoders.language import ENGLISH

_TEXTS = 1000

Encode = Callable[[list[str]], np.ndarray]


def _flax() -> Encode:
    from hke_jax.encoders.backbones import backbone_of
    from hke_jax.encoders.spec import BackboneSpec

    _, _, encode, size, _ = backbone_of(BackboneSpec("text", ENGLISH))
    return lambda texts: np.concatenate([encode(texts[n : n + size]) for n in range(0, len(texts), size)])


def _pytorch() -> Encode:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(ENGLISH).encode


_CONTENDERS = {"hke_jax": _flax, "sentence-transformers": _pytorch}


def _measured(name: str, texts: list[str], clock: Clock) -> tuple[float, Timing, np.ndarray]:
    started = clock()
    encode = _CONTENDERS[name]()
    return clock() - started, *timed(lambda: encode(texts), clock)


def _texts(data: str | None) -> list[str]:
    if data:
        with Path(data, "stackexchange/items.csv").open(encoding="utf-8") as file:
            return [row["text"] for row in csv.DictReader(file)][:_TEXTS]
    words, rng = (
        Path(__file__).parents[1].joinpath("README.md").read_text("utf-8").split(),
        np.random.default_rng(0),
    )
    return [" ".join(rng.choice(words, size)) for size in rng.integers(3, 16, _TEXTS)]


def run(data: str | None, clock: Clock = time.perf_counter) -> tuple[str, bool]:
    from hke_jax.experiments.tables import markdown_table

    results = {name: alone(_measured, name, _texts(data), clock) for name in _CONTENDERS}
    (_, _, own), (_, baseline, reference) = results.values()
    rows = [
        [name, f"{loading + timing.first:.1f} s", str(timing), f"{baseline.median / timing.median:.2f}"]
        for name, (loading, timing, _) in results.items()
    ]
    titles = [f"{_TEXTS:,} texts", "from the import on", "later: median (range)", "times quicker"]
    return markdown_table(titles, rows), np.allclose(own, reference, atol=1e-4)
