import itertools

import flax.linen as nn
import jax
import jax.export
import numpy as np
import pytest

from hke_jax import Config, InputError
from hke_jax.data.inputs import Inputs
from hke_jax.models.metric.encoder import Encoder
from hke_jax.models.metric.fit import Batch, Recipe, fit, mean_loss, train_step
from hke_jax.screens.answers import Answers

pytestmark = pytest.mark.oldest

KEY = jax.random.key(0)
CONFIG = Config(dimension=4, steps=40, learning_rate=0.02)
_rng = np.random.default_rng(0)
FEATURES = Inputs(8, features=_rng.normal(size=(8, 6)).astype(np.float32))
IMAGES = Inputs(8, images=np.tile(_rng.integers(256, size=(8, 1, 1, 3), dtype=np.uint8), (1, 9, 7, 1)))
# Even items belong together, and so do odd ones. Nothing in the inputs says so.
TRIPLETS = np.array([(a, b, c) for a, b, c in itertools.permutations(range(8), 3) if a % 2 == b % 2 != c % 2])


def trained(config, inputs, triplets=TRIPLETS, module=None):
    """The embedding before and after."""
    encoder = Encoder.build(config, inputs, module)
    values, margins = encoder.values(inputs), np.ones(len(triplets))
    before = encoder.init(KEY, values)
    after = fit(KEY, encoder.module, before, values, Answers.of(triplets), margins, Recipe.of(config))
    return encoder.embed(before, values), encoder.embed(after, values)


def agreement(embeddings, triplets=TRIPLETS):
    a, b, odd = embeddings[triplets.T]
    return np.mean(np.linalg.norm(a - b, axis=1) < np.linalg.norm(a - odd, axis=1))


@pytest.mark.parametrize(
    ("loss", "anchored", "odd_one_out"),
    [("triplet", 2, 2), ("dual_triplet", 2, 2 + 1), ("exponential", np.exp(-1), np.exp(-1) + np.exp(-2))],
)
def test_each_kind_of_answer_has_its_own_loss_and_padding_has_none(loss, anchored, odd_one_out):
    right_triangles = np.tile([[0.0, 0.0], [3.0, 0.0], [0.0, 4.0]], (3, 1, 1))
    recipe = Recipe.of(Config(loss=loss))
    for weights, expected in ([1, 0, 0], anchored), ([0, 1, 1], odd_one_out), ([0, 0, 0], 0):
        batch = Batch(None, np.array([True, False, False]), np.full(3, 3.0), np.array(weights))
        assert mean_loss(right_triangles, batch, recipe) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("inputs", "settings", "module"),
    [
        pytest.param(FEATURES, {"loss": "exponential"}, None, id="mlp"),
        pytest.param(Inputs(8), {"batch_size": 32, "steps": 120}, None, id="table, in sampled batches"),
        pytest.param(IMAGES, {"augment": True, "dropout": 0.1}, None, id="cnn"),
        pytest.param(
            FEATURES, {}, nn.Sequential([nn.Sequential([nn.Dense(32), nn.relu]), nn.Dense(4)]), id="own"
        ),
    ],
)
def test_networks_learn_the_answers(inputs, settings, module):
    before, after = trained(CONFIG.replace(**settings), inputs, module=module)
    assert agreement(before) < 0.7
    assert agreement(after) > 0.95


def test_the_resnet_has_twenty_layers_and_its_step_lowers_for_accelerators():
    """Compiling it would take longer than all the other tests here."""
    encoder, recipe = Encoder.build(CONFIG.replace(encoder="resnet20"), IMAGES), Recipe.of(CONFIG)
    values, ones = encoder.values(IMAGES), np.ones(len(TRIPLETS))
    variables = jax.eval_shape(encoder.init, KEY, values)
    optimizer_state = jax.eval_shape(recipe.optimizer().init, variables["params"])
    kernels = [leaf.shape for leaf in jax.tree.leaves(variables["params"]) if leaf.ndim > 1]
    assert sum(shape[:2] != (1, 1) for shape in kernels) == 20
    step = jax.export.export(train_step, platforms=["tpu", "cuda"])(
        encoder.module,
        recipe,
        None,
        KEY,
        variables,
        optimizer_state,
        values,
        Batch(TRIPLETS, ones < 0, ones, ones),
    )
    assert jax.tree.unflatten(step.out_tree, step.out_avals)[1].keys() == {"params", "batch_stats"}


def test_answers_about_a_few_of_many_items_reach_those_items():
    triplets = 2999 - 7 * TRIPLETS
    _, after = trained(CONFIG.replace(batch_size=32), Inputs(3000), triplets)
    assert agreement(after, triplets) > 0.95


def test_growing_answers_compile_the_step_once_for_each_doubling():
    traces = []

    class Watched(nn.Module):
        @nn.compact
        def __call__(self, x, train):
            traces.append(train)
            return nn.Dense(2)(x)

    for count in range(1, 2049, 89):
        trained(CONFIG.replace(steps=1), FEATURES, np.resize(TRIPLETS, (count, 3)), Watched())
    assert traces.count(True) == 2


def test_divergence_names_the_setting():
    with pytest.raises(InputError, match="'learning_rate'"):
        trained(CONFIG.replace(loss="exponential", learning_rate=1e30), FEATURES)
