"""Samples of the graded model given answers. Their average predicts better than any one fit."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from hke_jax.models.compiling import FULL, compiled
from hke_jax.models.padding import bucket, padded
from hke_jax.models.smooth import langevin, sampling
from hke_jax.models.smooth.sampling import Problem
from hke_jax.models.smooth.similarity import (
    SPARSE_AXES,
    Geometry,
    Parameters,
    Shared,
    geometry_of,
    pair_probabilities,
)
from hke_jax.screens.answers import Answers, Triplets

Features = Float[np.ndarray, "items features"]
Logits = Float[np.ndarray, "rows 3"]
Weights = Float[np.ndarray, " rows"]

_MOST_STORED = 1 << 24
_ROWS_AT_ONCE = 2048
# The least work of an update, and the most of a fit. A step's is one unit an answer and four a coordinate.
_LEAST_WORK, _MOST_WORK = 1.5e7, 2e9
_CHAIN_STEPS = 500


class SmoothParams(NamedTuple):
    """Settings of the smooth model.

    Attributes:
        axes: the most axes in use, or 0 to go by the number of answers.
        centres: those around which items gather, unless the axes are sparse; 0 makes items independent.
        features: how many of the features' principal components it sees.
        samples: how many are kept, where memory allows.
        steps: those of a fit from nothing, where the work allows.
        least_gap: how far a node of its tree must stand out, in standard deviations of a similarity.
    """

    axes: int = 0
    centres: int = sampling.CENTRES
    features: int = 48
    samples: int = 64
    steps: int = 1500
    least_gap: float = 2.0


class Posterior(NamedTuple):
    """Samples, stacked along a first axis; and the chain's position and masses, from which it can go on."""

    samples: Geometry
    position: Parameters
    mass: Parameters

    @classmethod
    def none(cls) -> Self:
        empty = np.zeros(0, np.float32)
        parameters = Parameters._make([empty] * len(Parameters._fields))
        return cls(Geometry._make([empty] * len(Geometry._fields)), parameters, parameters)

    @property
    def dimension(self) -> int:
        return self.samples.points.shape[-1]


def _axes_for(answers: int, items: int) -> int:
    """The most axes in use. The answers decide how many of them matter."""
    if answers < 8_000:
        return 16
    return SPARSE_AXES if items >= 300 and answers >= 100 * items else 32


def _padded_rows(rows: int) -> int:
    """Large sets get finer sizes, since there the steps cost more than compiling."""
    size = bucket(rows, least=2048)
    return size if size <= 1 << 15 else math.ceil(16 * rows / size) * size // 16


def _moving_items(answers: Answers, size: int) -> Int[np.ndarray, " moving"]:
    """Those that were asked about, and others to fill a bucket. The cost does not grow with the rest."""
    asked = np.bincount(answers.triplets.ravel(), minlength=size) > 0
    return np.sort(np.argsort(~asked, kind="stable")[: bucket(int(asked.sum()), least=1024)])


def _problem(
    features: Features, moving: np.ndarray, answers: Answers, base: Logits | None, weights: Weights | None
) -> Problem:
    a, b, c = (triplets := np.searchsorted(moving, answers.triplets)).T
    # Sorted by their first pair, the rows read the similarities nearly in order.
    ranks = np.unique((np.minimum(a, b) * len(moving) + np.maximum(a, b)) * 2 + (a > b), return_inverse=True)[
        1
    ]
    keys = (ranks * len(moving) + c) * 2 + answers.anchored
    _, rows, distinct = np.unique(keys, return_index=True, return_inverse=True)
    counts = np.bincount(distinct, weights)
    size = _padded_rows(len(rows))
    return Problem(
        jnp.asarray(features[moving]),
        jnp.asarray(padded(triplets[rows], size).T),
        jnp.asarray(padded(answers.anchored[rows], size)),
        jnp.asarray(padded(counts, size), jnp.float32),
        None if base is None else jnp.asarray(padded(base[rows], size).T, jnp.float32),
    )


_advance, _geometry_of = compiled(sampling.advance, FULL), compiled(geometry_of)
# With so many rows, XLA's slower compilation pays for itself.
_MANY_ROWS, _advance_many = 1 << 17, jax.jit(sampling.advance)


def _start(
    rng: np.random.Generator, features: Features, dimension: int, centres: int
) -> tuple[Parameters, Parameters]:
    """A position and its masses."""
    position = Parameters._make(
        [
            sampling.FIRST_SPREAD * rng.standard_normal((len(features), dimension + 1), np.float32),
            sampling.FIRST_SPREAD * rng.standard_normal((features.shape[1], dimension), np.float32),
            np.zeros((3, dimension), np.float32),
            np.zeros(len(Shared._fields), np.float32),
            rng.standard_normal((centres, dimension), np.float32),
        ]
    )
    return position, Parameters._make(map(np.zeros_like, position))


def _flat(parameters: Parameters) -> Float[np.ndarray, " size"]:
    return np.concatenate([np.ravel(part) for part in parameters])


def _with_rows(items: np.ndarray, moving: np.ndarray, moved: Parameters) -> Parameters:
    items[moving] = moved.items
    return jax.device_get(moved)._replace(items=items)


class _Run(NamedTuple):
    """What the chains of one fit share. `stride` is the number of steps between samples."""

    features: Float[Array, "items features"]
    moving: Int[np.ndarray, " moving"]
    problem: Problem
    stride: int

    def sample(
        self, rng: np.random.Generator, position: Parameters, mass: Parameters, age: int, count: int
    ) -> Posterior:
        """`count` samples from one chain, after a third as many that are thrown away."""
        moved, moved_mass = (each._replace(items=each.items[self.moving]) for each in (position, mass))
        momentum = rng.standard_normal(len(_flat(moved)), np.float32)
        chain = langevin.Chain(*jax.device_put((_flat(moved), momentum, _flat(moved_mass), np.float32(age))))
        # On a CPU, the default generator costs a small problem as much as its gradient does.
        key, samples = jax.random.key(rng.integers(2**31), impl="rbg"), []
        advance = _advance if len(self.problem.counts) < _MANY_ROWS else _advance_many
        for turn in range(-(count // 3) - 1, count):
            key, chain, moved, moved_mass = advance(key, chain, moved, self.problem, self.stride)
            if turn >= 0:
                # An item in no answer is drawn from its prior.
                position = _with_rows(rng.standard_normal(mass.items.shape, np.float32), self.moving, moved)
                samples.append(jax.device_get(_geometry_of(position, self.features)))
        stacked = Geometry._make(map(np.stack, zip(*samples, strict=True)))
        return Posterior(stacked, position, _with_rows(np.ones_like(mass.items), self.moving, moved_mass))


def _latest(posteriors: Sequence[Posterior], count: int) -> Posterior:
    """The last `count` of all their samples, and the last one's chain."""
    fields = zip(*(posterior.samples for posterior in posteriors), strict=True)
    return posteriors[-1]._replace(samples=Geometry._make(np.concatenate(each)[-count:] for each in fields))


def sample_posterior(
    rng: np.random.Generator,
    features: Features,
    answers: Answers,
    params: SmoothParams,
    earlier: Posterior | None = None,
    news: int = 0,
    base: Logits | None = None,
    weights: Weights | None = None,
) -> Posterior:
    """Samples given all `answers`, each of which counts once, or as its weight says.

    From an `earlier` posterior that had seen all but `news` of them, the chain goes on for a time that suits
    the news, and its samples replace the oldest. `base` holds another model's logits for each row's pairs.
    """
    dimension = params.axes or _axes_for(answers.size, len(features))
    moving = _moving_items(answers, len(features))
    problem = _problem(features, moving, answers, base, weights)
    work = len(problem.counts) + 4 * len(moving) * dimension
    steps = int(min(params.steps, max(_MOST_WORK / work, _CHAIN_STEPS)))
    count = int(np.clip(_MOST_STORED // (len(features) * dimension), 4, params.samples))
    run = _Run(jnp.asarray(features), moving, problem, math.ceil(0.75 * steps / count))
    if earlier is not None and earlier.dimension == dimension:
        share = min(max(5 * news / answers.size, _LEAST_WORK / work / steps), 1)
        later = run.sample(rng, earlier.position, earlier.mass, steps, math.ceil(share * count))
        return _latest([earlier, later], count)
    is_sparse = dimension >= SPARSE_AXES
    # With sparse axes a chain stays near the properties that it finds first, so several do better than one.
    chains = int(np.clip(steps // _CHAIN_STEPS, 1, count)) if is_sparse else 1
    counts = map(len, np.array_split(range(count), chains))
    start = functools.partial(_start, rng, features, dimension, 0 if is_sparse else params.centres)
    return _latest([run.sample(rng, *start(), 0, length) for length in counts], count)


@functools.partial(compiled, effort=FULL)
def _sampled_probabilities(
    samples: Geometry, triplets: Int[Array, "3 rows"], anchored: Bool[Array, " rows"], base: Array | None
) -> Float[Array, "samples 3 rows"]:
    return jax.lax.map(lambda each: jnp.stack(pair_probabilities(each, triplets, anchored, base)), samples)


def sampled_probabilities(
    posterior: Posterior, triplets: Triplets, anchored: Bool[np.ndarray, " rows"], base: Logits | None = None
) -> Iterator[Float[np.ndarray, "samples 3 chunk"]]:
    """Each sample's `pair_probabilities`, for one chunk of the rows after another."""
    samples = jax.device_put(posterior.samples)
    for start in range(0, len(triplets), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        chunk = [
            None if column is None else padded(column[rows], _ROWS_AT_ONCE).T
            for column in (triplets, anchored, base)
        ]
        yield np.asarray(_sampled_probabilities(samples, *chunk))[..., : len(triplets) - start]


def mean_probabilities(
    posterior: Posterior, triplets: Triplets, anchored: Bool[np.ndarray, " rows"], base: Logits | None = None
) -> Float[np.ndarray, "rows 3"]:
    """That items 0 and 1, 0 and 2, or 1 and 2 are kept together. The first is that of a row as an answer."""
    chunks = sampled_probabilities(posterior, triplets, anchored, base)
    return np.concatenate([np.zeros((0, 3)), *(chunk.mean(axis=0).T for chunk in chunks)])


def pair_logits(posterior: Posterior, triplets: Triplets, anchored: Bool[np.ndarray, " rows"]) -> Logits:
    return np.log(np.maximum(mean_probabilities(posterior, triplets, anchored), 1e-6))
