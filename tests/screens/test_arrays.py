"""Batches of screens, their likelihood and their simulated answers, against one another and the host's."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hke_jax import Screen, ScreenBatch, VirtualParticipant, screen_log_likelihood, simulate_answers
from hke_jax.screens.ancestry import ancestry

KEY = jax.random.key(0)
CONCEPTS = {"pets": {"furry": [0, 1], "wet": [2]}, "road": [3], "sky": [4]}
CLASSES = np.arange(20) % 5
FEATURES = np.random.default_rng(0).normal(size=(20, 3)).astype(np.float32)
TREE = VirtualParticipant(CONCEPTS, CLASSES).tree
SCREENS = {
    "triplet": ScreenBatch.triplets([0, 1, 2]),
    "odd_one_out": ScreenBatch.triplets([0, 1, 2], "odd_one_out"),
    "anchored": ScreenBatch.triplets([0, 1, 2], "anchored"),
    **{f"check of {count}": ScreenBatch.checks(range(count), range(count, 4)) for count in (1, 2, 3)},
}
ALL_ANSWERS = np.array(list(itertools.product([False, True], repeat=4)))

simulate = jax.jit(simulate_answers, static_argnames="manner")


def repeated(screen, count):
    return jax.tree.map(lambda values: np.broadcast_to(values, (count, *values.shape)), screen)


@jax.jit
def distribution(logits, screen, lapse, parent=None):
    """Over the answers to a screen of at most four items."""
    rows = jax.tree.map(lambda values: jnp.stack([values] * len(ALL_ANSWERS)), screen)
    fits = jnp.exp(screen_log_likelihood(logits, rows, ALL_ANSWERS, lapse, parent))
    return fits * ((screen.items[3] >= 0) | ~ALL_ANSWERS[:, 3])


@jax.jit
def shares_by_rule(logits, screen, parent, noise):
    """The same by brute force: each assignment of concepts to the four items is answered many times."""
    nodes = np.array(list(itertools.product(range(len(parent)), repeat=4)))
    weights = jax.nn.softmax(logits)[np.arange(4), nodes].prod(axis=1)
    rows = jax.tree.map(lambda values: jnp.broadcast_to(values, (40, *values.shape)), screen)
    odd = jax.vmap(lambda key, own: simulate_answers(key, rows, own, parent, noise))(
        jax.random.split(KEY, len(nodes)), nodes
    )
    return weights @ jnp.all(odd[:, :, None, :4] == ALL_ANSWERS, axis=-1).mean(axis=1)


@pytest.mark.parametrize("name", SCREENS)
def test_the_likelihood_is_the_distribution_of_simulated_answers(name):
    parent, logits = np.array([-1, 0, 0, 1, 1]), np.random.default_rng(1).normal(size=(4, 5))
    is_check = name.startswith("check")
    # A participant's lapse takes a whole check, and the model's one judgement.
    for lapse in (0.0,) if is_check else (0.0, 0.3):
        expected = shares_by_rule(logits, SCREENS[name], parent, lapse)
        is_exact = not lapse and (is_check or name == "triplet")
        found = distribution(logits, SCREENS[name], lapse, parent)
        assert_allclose(found, expected, atol=1e-5 if is_exact else 0.02)
    assert distribution(logits, SCREENS[name], 0.3, parent).sum() == pytest.approx(1, abs=1e-5)


def test_with_no_tree_the_concepts_are_siblings():
    logits = np.random.default_rng(1).normal(size=(4, 5))
    rooted = np.where(np.arange(5) == 0, -np.inf, logits)
    found = distribution(logits[:, 1:], SCREENS["triplet"], 0.1)
    assert_allclose(
        found, distribution(rooted, SCREENS["triplet"], 0.1, np.array([-1, 0, 0, 0, 0])), atol=1e-6
    )


def test_a_checks_judgements_lapse_one_by_one():
    found = distribution(30 * np.eye(4)[[0, 0, 1, 0]], SCREENS["check of 2"], 0.2)
    slips = np.sum(np.array([False, False, True, False]) != ALL_ANSWERS, axis=1)
    assert_allclose(found, 0.1**slips * 0.9 ** (4 - slips), rtol=1e-4)


def test_padding_counts_for_nothing_and_an_impossible_answer_has_a_finite_gradient():
    screens = ScreenBatch.concatenate([ScreenBatch.empty(1), ScreenBatch.triplets([[0, 1, 2]] * 2)])
    odd = np.array([[1, 0, 0], [1, 1, 0], [1, 0, 0]])

    def total(logits):
        fits = screen_log_likelihood(logits, screens, odd, lapse=0.0)
        return fits.sum(), fits

    gradient, fits = jax.jit(jax.grad(total, has_aux=True))(200 * np.eye(2)[[0, 0, 1]])
    assert_allclose(fits, [0, -69.08, -69.08], atol=0.01)
    assert np.isfinite(gradient).all()


@pytest.mark.parametrize(("manner", "misread"), [("exact", 0), ("exact", 1), ("appearance", 1)])
def test_the_pure_participant_answers_as_the_hosts(manner, misread):
    rng, host = np.random.default_rng(0), VirtualParticipant(CONCEPTS, CLASSES, 0, manner, FEATURES, misread)
    listed = [Screen("triplet", rng.permutation(20)[:3]) for _ in range(200)]
    listed += [Screen("check", rng.permutation(20)[: 4 + n % 6], 1 + n % 3) for n in range(200)]
    screens, expected = ScreenBatch.from_lists(listed, host.answer_screens(listed, rng))
    odd = simulate(KEY, screens, TREE.node_of_item, TREE.parent, 0.0, manner, FEATURES, float(misread))
    assert_array_equal(odd, expected)


def test_the_graded_manner_has_the_hosts_proportions():
    screens = repeated(ScreenBatch.triplets([0, 1, 2], "odd_one_out"), 4000)
    odd = simulate(KEY, screens, TREE.node_of_item, TREE.parent, manner="graded")
    assert_allclose(odd[:, :3].mean(axis=0), jax.nn.softmax(np.array([2, 2, 4.0])), atol=0.025)


def test_repeats_and_holes_make_padding():
    assert ScreenBatch.triplets([[0, 1, 0], [0, -1, 2], [2, 1, 0]], "anchored").kind.tolist() == [-1, -1, 2]
    checks = ScreenBatch.checks([[[-1, -1], [3, 3], [-1, 3]]], [[[1, 2], [3, -1], [-1, 5]]])
    assert checks.kind.tolist() == [[-1, -1, 3]]
    assert checks[..., 2].items[0, :3].tolist() == [3, 5, -1] and checks[0, 2].examples == 1
    assert_allclose(checks.seconds, np.sum(checks.items >= 0, axis=-1))


def test_ancestry_reaches_the_root_of_a_chain():
    assert_array_equal(ancestry(np.arange(9) - 1), np.tri(9, dtype=bool))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ScreenBatch.triplets([0, 1, 2], "check"), "`kind`"),
        (lambda: ScreenBatch.triplets([0, 1]), "`items`"),
        (lambda: ScreenBatch.checks(range(4), [5]), "at most 3 examples"),
        (lambda: screen_log_likelihood(FEATURES, ScreenBatch.empty(2), [0, 2]), "a flag for each position"),
        (lambda: screen_log_likelihood(FEATURES, ScreenBatch.empty(), [0], parent=TREE.parent), "`parent`"),
        (lambda: simulate_answers(KEY, SCREENS["triplet"], CLASSES, TREE.parent, misread=0.1), "features"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_sorts_are_answered_and_weighed_beside_other_kinds():
    parent, nodes = np.array([-1, 0, 1, 1, 0]), np.array([2, 3, 4, 4])
    sorts = ScreenBatch.sorts([[0, 1, 2], [-1, -1, -1]], [[2, 2, -1], [0, 0, 0]])
    screens = ScreenBatch.concatenate([sorts, ScreenBatch.triplets([[0, 1, 2]])])
    answer = jax.jit(simulate_answers)
    exact, careless = (
        answer(jax.random.key(0), screens, nodes, parent, overlook=share) for share in (0.0, 1.0)
    )
    assert exact[:, :4].tolist() == [[2, 3, 4, -1], [0, 0, 0, 0], [0, 0, 1, 0]]
    assert careless[0, :3].tolist() == [2, 2, 4]
    shares = np.full((4, 5), 0.1) + 0.5 * np.eye(5)[nodes]
    broad = exact.at[0, :3].set(np.array([1, -1, 4]))
    found = screen_log_likelihood(np.log(shares), screens, broad, 0.1, parent)
    assert_allclose(np.exp(found[:2]), [(0.9 * 0.8 + 0.02) * (0.9 * 0.6 + 0.02), 1], rtol=1e-5)


def test_a_long_sort_takes_several_rows_with_its_labels_numbered():
    screens = [Screen("sort", range(13), offers=[["b"]] * 13), Screen("triplet", [0, 1, 2])]
    batch, answers = ScreenBatch.from_lists(screens, [[("a",)] * 11 + [("b",), None], [1]])
    assert batch.kind.tolist() == [4, 4, 0] and batch.items[1, :3].tolist() == [11, 12, -1]
    assert batch.offers[1, :3].tolist() == [1, 1, -1]
    assert answers[:, :3].tolist() == [[0, 0, 0], [1, -1, -1], [0, 1, 0]]
