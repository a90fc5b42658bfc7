"""What every function of the core promises, whatever it computes."""

import inspect
from functools import cache, partial

import jax
import jax.export
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import hke_jax as hke
from tests.core.precision import narrow_arithmetic

pytestmark = pytest.mark.oldest

# Bytes, whose differences and products wrap around unless they become floats first.
ITEMS = np.random.default_rng(0).integers(0, 50, (6, 2), np.uint8)
ROWS = np.array([[0, 1, 2], [3, 4, 5], [5, 0, 3], [2, 4, 1]])
KERNEL = np.array([[13, 0], [1, 14]], np.uint8)


def on_points(function, **options):
    return lambda items, rows: function(*items[rows.T], **options)


def on_triplets(function, **options):
    return lambda items, rows: function(items[rows], **options)


def mixed(rows):
    """A triplet or a check for each row."""
    both = hke.ScreenBatch.triplets(rows), hke.ScreenBatch.checks(rows[:, :1], rows[:, 1:])
    return jax.tree.map(lambda *parts: jnp.stack(parts, axis=1), *both)


def on_layer(function, kernel=KERNEL, **options):
    return lambda items, rows: function(items, kernel, rows, **options)


# Each takes items and rows of their numbers. Plain distances, where the gradient is at risk.
DIFFERENTIABLE = {
    "triplet_loss": on_points(hke.triplet_loss, margin=1, squared=False),
    "dual_triplet_loss": on_points(hke.dual_triplet_loss, margin=1, squared=False),
    "exponential_loss": on_points(hke.exponential_loss, squared=False),
    "triplet_probability": on_points(hke.triplet_probability, squared=False),
    "triplet_entropy": on_points(hke.triplet_entropy, squared=False),
    "odd_one_out_probabilities": on_points(hke.odd_one_out_probabilities, squared=False),
    "odd_one_out_entropy": on_points(hke.odd_one_out_entropy, squared=False),
    "adaptive_margin": on_triplets(hke.adaptive_margin, squared=False),
    "centroidal_distances": on_triplets(hke.centroidal_distances),
    "euclidean_distances": on_triplets(hke.euclidean_distances),
    "oriented_distances": on_triplets(hke.oriented_distances),
    "gradient_embeddings": on_layer(hke.gradient_embeddings, KERNEL / 100, squared=False),
    "gradient_distances": on_layer(hke.gradient_distances, KERNEL / 100, squared=False),
    "candidate_entropies": partial(hke.candidate_entropies, squared=False, anchored=False),
    "dirichlet_belief": lambda items, rows: hke.dirichlet_belief(items, np.arange(6) % 3, rows, ROWS),
    "screen_log_likelihood": lambda items, rows: hke.screen_log_likelihood(
        items, mixed(rows), mixed(rows).items == 2, parent=np.array([-1, 0])
    ),
    "dirichlet_mean": lambda items, rows: hke.dirichlet_mean(items[rows, 0].clip(1)),
    "dirichlet_variance": lambda items, rows: hke.dirichlet_variance(items[rows, 0].clip(1)),
}
CALLS = DIFFERENTIABLE | {
    "simulate_answers": lambda items, rows: hke.simulate_answers(
        jax.random.key(0),
        mixed(rows),
        1 + np.arange(6) % 3,
        np.array([-1, 0, 0, 0]),
        0.1,
        "appearance",
        items,
        0.5,
    ),
    "farthest_point_sampling": lambda items, rows: hke.farthest_point_sampling(
        jnp.maximum(items[rows[:, 0], :1], items[rows[:, 0], 0]), len(rows)
    ),
    "farthest_point_sampling_by_rows": lambda items, rows: hke.farthest_point_sampling_by_rows(
        lambda row: jnp.maximum(jnp.asarray(items)[row, 0], items[:, 0]), len(rows)
    ),
    "select_badge": lambda items, rows: hke.select_badge(
        jax.random.key(0), items, KERNEL / 100, rows, len(rows) // 2
    ),
    "select_decorrelated": lambda items, rows: hke.select_decorrelated(
        items, KERNEL, rows, len(rows) // 2, distance="centroidal"
    ),
}


@cache
def compiled(name):
    return jax.jit(CALLS[name])


def test_every_exported_function_of_the_core_is_listed_here():
    functions = {name: value for name in hke.__all__ if inspect.isfunction(value := getattr(hke, name))}
    pure = ("hke_jax.core.", "hke_jax.screens.")
    assert set(CALLS) == {
        name for name, function in functions.items() if function.__module__.startswith(pure)
    }


@pytest.mark.parametrize("name", CALLS)
def test_half_precision_is_widened_before_any_arithmetic(name):
    for dtype in (jnp.float16, jnp.bfloat16):
        assert not narrow_arithmetic(compiled(name).lower(ITEMS.astype(dtype), ROWS).as_text())


def test_coordinates_that_overflow_float16_when_squared_give_the_results_of_float32():
    items = np.random.default_rng(0).normal(0, 40, (6, 64)).astype(np.float16)
    for name in ("dual_triplet_loss", "triplet_entropy"):
        found = getattr(hke, name)(*items[ROWS.T], 1.0)
        assert np.isfinite(found).all() and found.any()
        assert_allclose(found, getattr(hke, name)(*items.astype(np.float32)[ROWS.T], 1.0))


@pytest.mark.parametrize("name", CALLS)
def test_a_vmap_over_integers_equals_a_loop_over_floats(name):
    stack = np.stack([ITEMS, ITEMS[::-1]])
    expected = [compiled(name)(items.astype(np.float32), ROWS) for items in stack]
    assert_allclose(jax.jit(jax.vmap(CALLS[name], (0, None)))(stack, ROWS), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", CALLS)
def test_an_empty_batch_gives_an_empty_result(name):
    assert compiled(name).eval_shape(ITEMS, ROWS[:0]).shape[0] == 0


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_equal_points_give_finite_values_and_gradients(name):
    both = jax.jit(jax.value_and_grad(lambda items: CALLS[name](items, ROWS).sum()))
    for items in (np.ones((6, 2)), np.repeat(ITEMS[:3], 2, axis=0) / 10):
        value, gradient = both(items)
        assert np.isfinite(value) and np.isfinite(gradient).all()


@pytest.mark.parametrize("name", CALLS)
def test_it_lowers_for_accelerators_with_every_product_in_full_precision(name):
    exported = jax.export.export(compiled(name), platforms=["tpu", "cuda"])(ITEMS.astype(np.float32), ROWS)
    products = [line for line in exported.mlir_module().splitlines() if "stablehlo.dot" in line]
    assert bool(products) == name.startswith(
        ("gradient", "centroidal", "euclidean", "oriented", "select", "screen", "simulate")
    )
    assert all("precision = [HIGHEST, HIGHEST]" in line for line in products)


@pytest.mark.parametrize(
    ("function", "shapes", "culprit"),
    [
        (hke.triplet_loss, [(4, 2), (4, 1), (4, 2), ()], "near"),
        (hke.dual_triplet_loss, [(4, 2), (4, 2), (4, 2), (3,)], "margin"),
        (hke.exponential_loss, [(), (2,), (2,)], "anchor"),
        (hke.triplet_entropy, [(4, 2), (4, 2), (5, 2)], "second"),
        (hke.odd_one_out_entropy, [(4, 2), (4, 3), (4, 2)], "b"),
        (hke.adaptive_margin, [(4, 2), (2,)], "mask"),
        (hke.centroidal_distances, [(4, 2, 2)], "points"),
        (hke.euclidean_distances, [(3, 2)], "points"),
        (hke.oriented_distances, [(1, 4, 3, 2)], "points"),
        (hke.gradient_embeddings, [(6, 2), (3, 2), (4, 3)], "kernel"),
        (hke.gradient_distances, [(6, 2), (2, 2), (3, 4)], "triplets"),
        (hke.candidate_entropies, [(6, 2), (3,)], "triplets"),
        (hke.dirichlet_belief, [(6, 2), (5,), (4, 3), (4, 3)], "cluster_of_item"),
        (hke.dirichlet_variance, [()], "concentration"),
        (partial(hke.farthest_point_sampling, size=2), [(4, 5)], "rho"),
        (partial(hke.select_decorrelated, size=2), [(6, 2), (2, 2), (4, 2)], "triplets"),
    ],
)
def test_a_wrong_shape_is_refused_by_name(function, shapes, culprit):
    with pytest.raises(ValueError, match=f"`{culprit}` must have the shape"):
        function(*(np.zeros(shape, int) for shape in shapes))
