"""Training an encoder on answers."""

import functools
from typing import Any, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped

from hke_jax import devices
from hke_jax.config import Config
from hke_jax.core import losses
from hke_jax.encoders.networks import MLP, EmbeddingTable, SmallCNN
from hke_jax.errors import InputError
from hke_jax.models.metric.encoder import Variables, apply
from hke_jax.models.padding import bucket, padded
from hke_jax.screens.answers import Answers

# Up to this many items, all pass through the encoder, so the step's shape never changes with the answers.
_ALL_ITEMS = 2048
_SHIFT_PIXELS = 2
# A new answer may contradict a wide embedding by far more than float32's exponent allows.
_STEEPEST_EXPONENT = 8.0

Carry = tuple[PRNGKeyArray, Variables, optax.OptState]

_patches = jax.jit(SmallCNN.patches)


class Recipe(NamedTuple):
    """The settings that the compiled step depends on."""

    loss: str
    squared: bool
    augment: bool
    steps: int
    batch_size: int
    learning_rate: float

    @classmethod
    def of(cls, config: Config) -> Self:
        return cls(*(getattr(config, name) for name in cls._fields))

    def optimizer(self) -> optax.GradientTransformation:
        # A fresh Adam takes full-size steps at once, which would undo a warm start; so warm up.
        warmup = self.steps // 10
        rate = self.learning_rate
        return optax.adam(optax.warmup_cosine_decay_schedule(rate / 10, rate, warmup, self.steps, rate / 20))


class Batch(NamedTuple):
    triplets: Int[Array, "rows 3"]
    anchored: Bool[Array, " rows"]
    margin: Float[Array, " rows"]
    weight: Float[Array, " rows"]


def mean_loss(points: Float[Array, "rows 3 dim"], batch: Batch, recipe: Recipe) -> Float[Array, ""]:
    """The weighted mean loss. An anchored answer says nothing of the distance between its options."""
    a, b, c = points[:, 0], points[:, 1], points[:, 2]
    if recipe.loss == "exponential":
        one_way = losses.exponential_loss(a, b, c, recipe.squared, _STEEPEST_EXPONENT)
        both_ways = one_way + losses.exponential_loss(b, a, c, recipe.squared, _STEEPEST_EXPONENT)
    else:
        one_way = both_ways = losses.triplet_loss(a, b, c, batch.margin, recipe.squared)
        if recipe.loss == "dual_triplet":
            both_ways = losses.dual_triplet_loss(a, b, c, batch.margin, recipe.squared)
    total = jnp.sum(batch.weight * jnp.where(batch.anchored, one_way, both_ways))
    return total / jnp.maximum(jnp.sum(batch.weight), 1)


def _shift_and_mirror(key: PRNGKeyArray, image: Float[Array, "height width channels"]) -> Array:
    shift_key, mirror_key = jax.random.split(key)
    framed = jnp.pad(image, [(_SHIFT_PIXELS, _SHIFT_PIXELS)] * 2 + [(0, 0)], "edge")
    top, left = jax.random.randint(shift_key, (2,), 0, 2 * _SHIFT_PIXELS + 1)
    image = jax.lax.dynamic_slice(framed, (top, left, 0), image.shape)
    return jnp.where(jax.random.bernoulli(mirror_key), image[:, ::-1], image)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def train_step(
    module: nn.Module,
    recipe: Recipe,
    mesh: Mesh | None,
    key: PRNGKeyArray,
    variables: Variables,
    optimizer_state: optax.OptState,
    values: Shaped[Array, "items ..."],
    batch: Batch,
) -> Carry:
    """One Adam step. `batch` holds all answers, padding last, and is sampled if it is too large.

    With a `mesh`, each device encodes a share of the items. Batch statistics and gradients are of them all.
    """
    key, sample_key, augment_key, dropout_key = jax.random.split(key, 4)
    if len(batch.weight) > recipe.batch_size:
        rows = jax.random.randint(sample_key, (recipe.batch_size,), 0, jnp.count_nonzero(batch.weight))
        batch = jax.tree.map(lambda column: column[rows], batch)
    triplets = batch.triplets
    # Answers share items, so it is mostly cheaper to embed every item once and then gather.
    if len(values) > triplets.size:
        values, triplets = values[triplets.ravel()], jnp.arange(triplets.size).reshape(-1, 3)
    values = devices.split(values, mesh)
    if recipe.augment and values.ndim == 4:
        values = jax.vmap(_shift_and_mirror)(jax.random.split(augment_key, len(values)), values)

    def objective(params: Variables) -> tuple[Array, Variables]:
        embeddings, statistics = apply(
            module,
            {**variables, "params": params},
            values,
            train=True,
            rngs={"dropout": dropout_key},
            mutable=[name for name in variables if name != "params"],
        )
        return mean_loss(devices.whole(embeddings, mesh)[triplets], batch, recipe), statistics

    gradients, statistics = jax.grad(objective, has_aux=True)(variables["params"])
    updates, optimizer_state = recipe.optimizer().update(gradients, optimizer_state)
    variables = {**statistics, "params": optax.apply_updates(variables["params"], updates)}
    return devices.whole((key, variables, optimizer_state), mesh)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _all_steps(module: nn.Module, recipe: Recipe, mesh: Mesh | None, carry: Carry, *data: Any) -> Carry:
    return jax.lax.fori_loop(
        0, recipe.steps, lambda _, current: train_step(module, recipe, mesh, *current, *data), carry
    )


def fit(
    key: PRNGKeyArray,
    module: nn.Module,
    variables: Variables,
    values: Shaped[np.ndarray, "items ..."],
    answers: Answers,
    margins: Float[np.ndarray, " rows"],
    recipe: Recipe,
) -> Variables:
    """Goes on training from `variables` for `recipe.steps` steps."""
    triplets = answers.triplets
    if len(values) > _ALL_ITEMS:
        used, triplets = np.unique(triplets, return_inverse=True)
        values = values[np.resize(used, min(bucket(len(used)), len(values)))]
    size = bucket(answers.size, least=1024)
    columns = triplets, answers.anchored, margins.astype(np.float32), np.ones(answers.size, np.float32)
    batch = Batch._make(padded(column, size) for column in columns)
    if isinstance(module, SmallCNN) and not recipe.augment and len(values) <= _ALL_ITEMS:
        values = _patches(values)
    mesh = devices.mesh()
    carry, *data = devices.copied(
        ((key, variables, recipe.optimizer().init(variables["params"])), values, batch), mesh
    )
    if isinstance(module, MLP | EmbeddingTable):
        carry = _all_steps(module, recipe, mesh, carry, *data)
    else:
        # On a CPU, a convolution's gradient is many times slower inside a `lax` loop.
        for _ in range(recipe.steps):
            carry = devices.in_turn(train_step(module, recipe, mesh, *carry, *data), mesh)
    variables = jax.device_get(carry[1])
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(variables)):
        raise InputError("Training diverged; lower the setting 'learning_rate'. The answers are safe.")
    return variables
