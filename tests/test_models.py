"""The two exported models. The concept model's step compiles slowly, so here it has one shape.

Under `vmap` and `lax.scan` it is lowered here, and run by the notebook's test.
"""

import doctest
import functools

import jax
import jax.export
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hke_jax as hke
from hke_jax import ScreenBatch, concept_model, smooth_model
from hke_jax.models import compiling, neighbours
from hke_jax.models.concepts import inputs
from tests.core.conftest import quick_compilation  # noqa: F401
from tests.core.precision import narrow_arithmetic

KEY = jax.random.key(0)
KEYS, CLASSES = jax.random.split(KEY), np.arange(12) % 4
TRUTH = hke.VirtualParticipant({"low": [0, 1], "high": [2, 3]}, CLASSES).tree
# Coordinates whose squares overflow float16.
FEATURES = np.random.default_rng(0).normal(0, 40, (48, 64)).astype(np.float16)
# The shapes of the docstring's example. Classes 0 and 2 look alike, against the participant's tree.
LOOKS = (np.array([0, 9, 1, 5])[CLASSES] + np.random.default_rng(0).normal(0, 1, 12))[:, None].astype(
    np.float32
)

quick_jit = functools.partial(jax.jit, compiler_options=compiling._options(compiling.SOME))


@jax.jit
def answered(key):
    """64 random screens, of which every fourth is a check and every fourth padding."""
    items = jax.vmap(lambda own: jax.random.permutation(own, 12)[:9])(jax.random.split(key, (16,)))
    checks, room = ScreenBatch.checks(items[:, :1], items[:, 1:]), ScreenBatch.empty(16)
    parts = room, ScreenBatch.triplets(items[:, :3]), checks, ScreenBatch.triplets(items[:, 3:6])
    screens = ScreenBatch.concatenate(parts)[np.arange(64).reshape(4, 16).T.ravel()]
    return screens, hke.simulate_answers(key, screens, TRUTH.node_of_item, TRUTH.parent)


def read(state, screens):
    return concept_model.expected_gains(state, screens), concept_model.predict(state, screens)


@pytest.mark.parametrize("module", [concept_model, smooth_model], ids=lambda module: module.__name__)
def test_the_example_runs(module, monkeypatch):
    monkeypatch.setattr(jax, "jit", quick_jit)
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


@pytest.fixture(scope="module")
def states():
    """Before any answer, and after all."""
    first, room = quick_jit(concept_model.init, static_argnums=2)(KEY, LOOKS, 24), ScreenBatch.empty(64)
    first = last = quick_jit(concept_model.step)(KEY, first, room, room.items >= 0)[0]
    for key in jax.random.split(KEY, 6):
        last, _ = quick_jit(concept_model.step)(key, last, *answered(KEY))
    return jax.device_get((first, last))


def test_steps_find_the_participants_tree(states):
    before, after = map(concept_model.tree, states)
    assert hke.label_accuracy(before, CLASSES) < 80
    assert hke.label_accuracy(after, CLASSES) == hke.node_f1(after, TRUTH) == 100
    assert states[1].lapse < 0.05


def test_new_answers_are_foretold_and_gains_fall_as_doubts_do(states):
    (screens, odd), both = (
        jax.device_get(answered(KEYS[0])),
        jax.tree.map(lambda *two: np.stack(two), *states),
    )
    gains, predictions = jax.device_get(quick_jit(jax.vmap(read, (0, None)))(both, screens))
    is_triplet, has_one = screens.kind == 0, (screens.kind == 0) & (odd.sum(axis=1) == 1)
    assert_allclose(predictions.sum(axis=-1), [is_triplet] * 2, atol=1e-4)
    assert_array_equal(predictions[1, has_one].argmax(axis=1), odd[has_one].argmax(axis=1))
    assert np.all(gains >= 0) and not gains[:, screens.kind < 0].any()
    for rows in (is_triplet, screens.kind == 3):
        assert np.median(gains[1, rows]) < np.median(gains[0, rows]) / 3


def test_sorts_alone_find_the_leaves_and_an_item_that_has_its_label_gains_no_more(states):
    screens = ScreenBatch.sorts(np.arange(12).reshape(2, 6))
    labels, state = hke.simulate_answers(KEY, screens, TRUTH.node_of_item, TRUTH.parent), states[0]
    step, gains = quick_jit(concept_model.step), quick_jit(concept_model.expected_gains)
    for key in jax.random.split(KEY, 4):
        state, _ = step(key, state, screens, labels)
    assert hke.label_accuracy(concept_model.tree(state), CLASSES) == 100
    assert np.all(gains(state, screens) < gains(states[0], screens) / 2)


def study(key, features):
    def one_round(state, key):
        screens, odd = answered(key)
        return concept_model.step(key, state, screens, odd)[0], read(state, screens)

    state, readings = jax.lax.scan(one_round, concept_model.init(key, features, 24), KEYS)
    return readings, concept_model.memberships(state)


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
    assert_allclose(fits, np.log(predictions[..., range(600), choices[:600]]).mean(axis=-1), atol=0.005)
    hits = predictions[:, 3:].mean(axis=1).argmax(axis=-1) == choices
    assert np.all(hits[:, 600:].mean(axis=1) > 0.75)


def test_the_smooth_models_prediction_has_a_gradient_over_the_features():
    def chance(features):
        return smooth_model.predict(smooth_model.init(KEY, features, 4), ScreenBatch.triplets([0, 1, 2]))[0]

    features, nudge = np.random.default_rng(0).normal(size=(2, 5, 3)).astype(np.float32)
    both = jax.jit(jax.value_and_grad(chance))
    slope = (both(features + nudge / 100)[0] - both(features - nudge / 100)[0]) * 50
    assert slope
    assert_allclose(np.sum(both(features)[1] * nudge), slope, rtol=0.02)


def test_both_lower_for_accelerators_in_full_precision(graded):
    studies = jax.jit(jax.vmap(study, (0, None)))
    calls = (
        (studies, KEYS, FEATURES[:12].astype(jax.numpy.bfloat16)),
        (chains, KEYS, FEATURES[:16], *graded[:2]),
    )
    for function, *arguments in calls:
        code = jax.export.export(function, platforms=["tpu", "cuda"])(*arguments).mlir_module()
        products = [line for line in code.splitlines() if "dot_general" in line and "f32" in line]
        assert products and all("HIGHEST" in line for line in products)
        assert not narrow_arithmetic(code)


def test_the_neighbours_are_the_hosts():
    items = jax.device_get(jax.jit(inputs.items_of)(FEATURES.astype(np.float32)))
    near = neighbours.nearest_others(items.points)
    assert_array_equal(items.neighbours, near[:, :4])


@pytest.mark.parametrize(
    ("shape", "capacity", "cause"),
    [((9,), 16, "`features`"), ((2, 4), 16, "3 items"), ((9, 4), 8, "`capacity`")],
)
def test_mistakes_are_named(shape, capacity, cause):
    with pytest.raises(ValueError, match=cause):
        concept_model.init(KEY, np.ones(shape), capacity)
