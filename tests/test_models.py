"""The two exported models. The concept model's step compiles slowly, so one study under `vmap` serves all."""

import doctest

import jax
import jax.export
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hke_jax as hke
from hke_jax import ScreenBatch, concept_model, smooth_model
from hke_jax.core.concepts import inputs
from hke_jax.strategies.few_answers import neighbours
from tests.core.conftest import quick_compilation  # noqa: F401
from tests.core.precision import narrow_arithmetic

KEY, ROUNDS, BATCH = jax.random.key(0), 8, 16
CLASSES = np.arange(48) % 4
# Coordinates whose squares overflow float16. Classes 0 and 2 look alike, against the participant's tree.
_CENTRES = np.random.default_rng(0).normal(0, 40, (4, 64))
_CENTRES[2] = _CENTRES[0] + _CENTRES[2] / 2
FEATURES = (_CENTRES[CLASSES] + np.random.default_rng(1).normal(0, 40, (48, 64))).astype(np.float16)
TRUTH = hke.VirtualParticipant({"low": [0, 1], "high": [2, 3]}, CLASSES).tree


def drawn(key, count):
    return jax.vmap(lambda own: jax.random.permutation(own, len(CLASSES))[:9])(jax.random.split(key, count))


def mixed(key, count):
    items = drawn(key, count)
    return ScreenBatch.concatenate(
        [ScreenBatch.triplets(items[:, :3]), ScreenBatch.checks(items[:, :1], items[:, 1:])]
    )


def study(key, features):
    """Random screens, half of each kind."""

    def one_round(carry, turn):
        (state, told), keys = carry, jax.random.split(jax.random.fold_in(key, turn), 3)
        screens = mixed(keys[0], BATCH // 2)
        odd = hke.simulate_answers(keys[1], screens, TRUTH.node_of_item, TRUTH.parent)
        told = jax.tree.map(lambda rows, new: rows.at[ROUNDS - 1 - turn].set(new), told, (screens, odd))
        read = (
            concept_model.memberships(state),
            concept_model.expected_gains(state, probes),
            concept_model.predict(state, probes),
        )
        state, info = concept_model.step(keys[2], state, *told)
        return (state, told), (*read, info)

    room = ScreenBatch.empty(ROUNDS, BATCH)
    probes = ScreenBatch.concatenate([ScreenBatch.triplets([[0, 1, 2], [0, 0, 0]]), mixed(KEY, 32)])
    carry = concept_model.init(key, features, 16), (room, room.items >= 0)
    (state, _), readings = jax.lax.scan(one_round, carry, jnp.arange(ROUNDS))
    return state, *readings


studies, KEYS = jax.jit(jax.vmap(study, (0, None))), jax.random.split(KEY, 2)


@pytest.fixture(scope="module")
def results():
    return jax.device_get(studies(KEYS, FEATURES))


def test_each_seed_of_a_scanned_study_finds_the_participants_tree(results):
    states, memberships, _, predictions, infos = results
    for seed in range(2):
        tree = concept_model.tree(jax.tree.map(lambda values, seed=seed: values[seed], states))
        assert hke.label_accuracy(memberships[seed, 0].argmax(axis=1), CLASSES) < 80
        assert hke.label_accuracy(tree, CLASSES) == hke.node_f1(tree, TRUTH) == 100
        assert infos.merges[seed].sum() > 0 and states.lapse[seed] < 0.05
    assert np.all(predictions[:, -1, 0, 2] > 0.8) and np.any(memberships[0, 0] != memberships[1, 0])


def test_predictions_are_distributions_and_gains_fall_as_doubts_do(results):
    _, _, gains, predictions, _ = results
    assert_allclose(predictions[0].sum(axis=-1)[-1], [1, 0, *[1] * 32, *[0] * 32], atol=1e-4)
    assert np.all(gains >= 0) and not gains[..., 1].any()
    for kind in (slice(2, 34), slice(34, None)):
        assert np.all(gains[:, -1, kind].mean(axis=1) < gains[:, 1, kind].mean(axis=1) / 3)


@pytest.mark.parametrize("module", [concept_model, smooth_model], ids=lambda module: module.__name__)
def test_the_example_runs(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


def chain(key, features, screens, odd):
    def sample(state, key):
        state, info = smooth_model.step(key, state, screens, odd)
        return state, (smooth_model.predict(state, screens), info.log_likelihood)

    state, readings = jax.lax.scan(sample, smooth_model.init(key, features, 4), jax.random.split(key, 6))
    return smooth_model.embed(state), *readings


chains = jax.jit(jax.vmap(chain, (0, None, None, None)))


@pytest.fixture(scope="module")
def graded():
    """Answers by distance on a line, which the features know nothing of. The last 200 are not told."""
    rng = np.random.default_rng(0)
    items = np.array([rng.permutation(16)[:3] for _ in range(800)])
    gaps = np.abs(items[:, [1, 0, 0]] - items[:, [2, 2, 1]]) - rng.gumbel(size=(800, 3))
    gaps[::2, 0] = np.inf
    kinds = ScreenBatch.triplets(items, "anchored"), ScreenBatch.triplets(items, "odd_one_out")
    screens = jax.tree.map(lambda a, b: np.where(np.arange(800) % 2 == 0, a.T, b.T).T, *kinds)
    choices = gaps.argmin(axis=1)
    return screens, (np.arange(3) == choices[:, None]) & (np.arange(800) < 600)[:, None], choices


def test_the_smooth_model_foretells_forced_and_anchored_answers(graded):
    screens, odd, choices = graded
    points, predictions, fits = jax.device_get(chains(KEYS, FEATURES[:16], screens, odd))
    assert points.shape == (2, 16, 4) and not predictions[:, :, ::2, 0].any()
    assert_allclose(predictions.sum(axis=-1), 1, atol=1e-5)
    assert_allclose(fits, np.log(predictions[..., range(600), choices[:600]]).mean(axis=-1), atol=1e-4)
    hits = predictions[:, 3:].mean(axis=1).argmax(axis=-1) == choices
    assert np.all(hits[:, 600:].mean(axis=1) > 0.75)


def test_the_smooth_models_prediction_has_a_gradient_over_the_features():
    def chance(features):
        return smooth_model.predict(smooth_model.init(KEY, features, 4), ScreenBatch.triplets([0, 1, 2]))[0]

    features, nudge = np.random.default_rng(0).normal(size=(2, 5, 3)).astype(np.float32)
    both = jax.jit(jax.value_and_grad(chance))
    slope = (both(features + nudge / 100)[0] - both(features - nudge / 100)[0]) * 50
    assert slope and np.sum(both(features)[1] * nudge) == pytest.approx(slope, rel=0.02)


def test_both_lower_for_accelerators_in_full_precision(graded):
    for function, arguments in ((studies, (KEYS, FEATURES)), (chains, (KEYS, FEATURES[:16], *graded[:2]))):
        code = jax.export.export(function, platforms=["tpu", "cuda"])(*arguments).mlir_module()
        products = [line for line in code.splitlines() if "dot_general" in line and "f32" in line]
        assert products and all("HIGHEST" in line for line in products)
        assert not narrow_arithmetic(code)


def test_the_neighbours_and_their_weights_are_the_hosts():
    items = jax.device_get(jax.jit(inputs.items_of)(FEATURES.astype(np.float32)))
    near = neighbours.nearest_others(items.points)
    reach = np.sum((items.points - items.points[near[:, 9]]) ** 2, axis=1).mean()
    assert_array_equal(items.neighbours, near)
    assert_allclose(items.weights, neighbours.regression_weights(*[items.points] * 2, near, reach), atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "capacity", "cause"),
    [((9,), 16, "`features`"), ((2, 4), 16, "3 items"), ((9, 4), 8, "`capacity`")],
)
def test_mistakes_are_named(shape, capacity, cause):
    with pytest.raises(ValueError, match=cause):
        concept_model.init(KEY, np.ones(shape), capacity)
