"""Training a network's upper part as a cosine classifier, and testing it on answers that it has not seen."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int

from hke_jax import devices
from hke_jax.adapting import batches
from hke_jax.adapting.batches import Layout
from hke_jax.adapting.held_out import Verdict, compared
from hke_jax.adapting.lessons import Lessons, claim_log_likelihood, triplet_log_likelihood
from hke_jax.adapting.networks import Features, Network, Pieces
from hke_jax.adapting.prototypes import totals
from hke_jax.core.geometry import normalize, unit_rows
from hke_jax.encoders.pretrained import Params
from hke_jax.models.padding import bucket, padded
from hke_jax.screens.answers import Answers

_CLASS_SHARPNESS, _TRIPLET_SHARPNESS = 10.0, 8.0
_TRIPLET_WEIGHT = 0.25
_CLASS_RATE, _WARM_UP = 2e-3, 0.15
# Of a long text, an epoch takes this many pieces.
_MOST_PIECES = 2

_adam = optax.scale_by_adam()


class _Targets(NamedTuple):
    """For each slot of a batch. A triplet's other items are as they were last embedded, and get no gradient.

    Attributes:
        is_own: which of a triplet's items is the slot's; none for padding.
    """

    allowed: Bool[np.ndarray, "slots 2 classes"]
    weights: Float[np.ndarray, "slots 2"]
    triplets: Float[np.ndarray, "slots drawn 3 dim"]
    is_own: Bool[np.ndarray, "slots drawn 3"]
    anchored: Bool[np.ndarray, "slots drawn"]


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def _step(
    network: Network, state: Any, fixed: Any, batch: tuple[Array, Array], targets: Any, pace: float
) -> tuple[Any, Float[Array, "slots dim"]]:
    """One step of Adam at this share of the peak rates. It also returns the slots' unit vectors."""
    (learned, moments), (params, centre, is_class), mesh = state, fixed, devices.mesh()
    x, mask = devices.split((batches.in_float32(batch[0]), batch[1]), mesh)

    def loss(learned: tuple[Params, Array]) -> tuple[Array, Array]:
        points = normalize(network.upper(params | learned[0], x, mask) - centre)
        logits = jnp.where(is_class, _CLASS_SHARPNESS * points @ normalize(learned[1]).T, -1e4)
        of_claims = targets.weights * claim_log_likelihood(logits[:, None], targets.allowed)
        shown = jnp.where(targets.is_own[..., None], points[:, None, None], targets.triplets)
        of_triplets = triplet_log_likelihood(shown, targets.anchored, _TRIPLET_SHARPNESS)
        return -of_claims.sum() - _TRIPLET_WEIGHT * of_triplets.sum(where=targets.is_own.any(axis=2)), points

    gradients, points = jax.grad(loss, has_aux=True)(learned)
    steps, moments = _adam.update(gradients, moments)
    upper = jax.tree.map(lambda each: -pace * network.learning_rate * each, steps[0])
    learned = optax.apply_updates(learned, (upper, -pace * _CLASS_RATE * steps[1]))
    return devices.whole(((learned, moments), points), mesh)


class _Trainer:
    """`before` are the examples' features by the parameters `first`."""

    def __init__(
        self,
        network: Network,
        first: Params,
        before: Features,
        lessons: Lessons,
        is_known: Bool[np.ndarray, " examples"],
    ) -> None:
        self._network, self._lessons, centre = network, lessons, before.mean(axis=0)
        self._points, classes = unit_rows(before - centre), lessons.sets.shape[1]
        self._sets = padded(lessons.sets.T, bucket(classes)).T
        is_source = is_known & (lessons.home >= 0)
        centres = totals(self._points[is_source], lessons.home[is_source], bucket(classes))
        learned = jax.tree.map(np.array, (first, unit_rows(centres)))
        fixed = network.params, centre, np.arange(len(centres)) < classes
        self._state, self._fixed = devices.copied(((learned, _adam.init(learned)), fixed), devices.mesh())

    @property
    def trained(self) -> Params:
        return jax.tree.map(np.array, self._state[0][0])

    def step(
        self,
        batch: batches.Batch,
        example: Int[np.ndarray, " slots"],
        drawn: Int[np.ndarray, "slots drawn"],
        answers: Answers,
        pace: float,
    ) -> None:
        is_used, lessons = batch.slots >= 0, self._lessons
        shown = np.r_[answers.triplets, [[-1] * 3]][drawn]
        targets = _Targets(
            self._sets[lessons.claims[example]],
            lessons.weights[example] * is_used[:, None],
            self._points[shown],
            (shown == example[:, None, None]) & is_used[:, None, None],
            np.r_[answers.anchored, False][drawn],
        )
        self._state, points = _step(self._network, self._state, self._fixed, batch[:2], targets, pace)
        self._points[example[is_used]] = np.asarray(points)[is_used]


def train(
    network: Network,
    first: Params,
    examples: Sequence[Pieces],
    lessons: Lessons,
    held_out: Int[np.ndarray, " held_out"],
    late: Int[np.ndarray, " late"],
    rng: np.random.Generator,
    report: Callable[[float], None],
) -> tuple[Params | None, Verdict]:
    """Trains the parameters `first` on examples that are `lowered`, in one cycle of the learning rate.

    It ends before the last epoch with None, unless the answers about the examples that are `held_out` are
    then foretold better than by `first`. Those of them that are `late` join in, and count twice.
    `report` gets the share that is done.
    """
    is_known = ~np.isin(np.arange(lessons.size), held_out)
    before, known = batches.features(network, network.params | first, examples), np.flatnonzero(is_known)
    trainer = _Trainer(network, first, before, lessons, is_known)
    layout = Layout.for_training(network, [*itertools.chain(*examples)])
    turns = [known] * (network.epochs - 1) + [np.r_[known, late, late]]
    for epoch, turn in enumerate(turns):
        if epoch == network.epochs - 1:
            after = batches.features(network, network.params | trainer.trained, examples)
            verdict = compared(before, after, lessons, is_known, rng)
            if verdict.gain <= network.least_gain * verdict.error:
                return None, verdict
        visible = lessons.triplets_among(np.isin(np.arange(lessons.size), turn))
        turn, drawn = rng.permutation(turn), visible.drawn_triplets(rng)
        taken = [
            [examples[each][n] for n in rng.permutation(len(examples[each]))[:_MOST_PIECES]]
            for each in turn.tolist()
        ]
        owner = np.repeat(turn, [*map(len, taken)])
        for batch in layout.batches([*itertools.chain(*taken)]):
            done = (epoch + (batch.slots[0] + batch.slots.max() + 1) / 2 / len(owner)) / network.epochs
            pace = float(min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP)))
            trainer.step(batch, owner[batch.slots], drawn[owner[batch.slots]], visible.triplets, pace)
            report(done)
    return trainer.trained, verdict
