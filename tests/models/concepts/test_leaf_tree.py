"""The consensus tree and the questions, in a loop with the sampler."""

import jax
import numpy as np
import pytest

from hke_jax.hierarchy.measures import hierarchy_purity, node_f1
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.concepts.trees import consensus
from hke_jax.models.concepts.trees.consensus import leaf_tree
from hke_jax.models.concepts.trees.posterior import TreeParams, init, pair_depths, step
from hke_jax.models.concepts.trees.questions import tree_questions, triple_information
from hke_jax.models.concepts.trees.samples import TIE, TreeSamples
from hke_jax.participants.concepts import concept_tree

SLOTS, ROWS, DIM = 32, 512, 8
USED = np.arange(2, 26, 2)
ALIVE = np.isin(np.arange(SLOTS), USED)
SIZES = 5 * ALIVE
NONE = np.zeros((0, 3), int)
UNFORCED = 0.01 + 0.96 * np.eye(4)
FORCED = 0.01 + 0.97 * np.r_[np.eye(3), np.full((1, 3), 1 / 3)]
ANCHORED = np.array([[0.5, 0.5], [0.98, 0.02], [0.02, 0.98], [0.5, 0.5]])

CENTRES = np.eye(DIM)[np.arange(SLOTS) // 2 % 3] + 0.1 * np.random.default_rng(0).normal(size=(SLOTS, DIM))
CENTRES = (CENTRES / np.linalg.norm(CENTRES, axis=1, keepdims=True)).astype(np.float32)
BY_APPEARANCE = [[0, 3, 6, 9], [1, 4, 7, 10], [2, 5, 8, 11]]
SCRAMBLED = [[[0, 1, 2], [3, 4]], [5, 6, [7, 8]], [9, 10], 11]
FLAT = list(range(12))

jit_step = jax.jit(step)


@pytest.fixture(scope="module")
def start():
    return jax.jit(init)(jax.random.key(0), CENTRES, ALIVE, TreeParams())


def truth_of(concepts):
    return concept_tree(concepts, np.arange(len(USED)))[0]


def shown(trees):
    tree = leaf_tree(trees, CENTRES, SIZES)
    return Tree.of(tree.parent, tree.node_of_item[USED], tree.support)


def questioned(trees, concepts, table, count):
    rng, truth = np.random.default_rng(0), truth_of(concepts)
    triples, log_likelihoods = np.zeros((ROWS, 3), np.int32), np.zeros((ROWS, 4), np.float32)
    for done in range(0, count, 10):
        asked, _ = tree_questions(rng, trees, SIZES, ALIVE, table, 10, NONE)
        depths = truth.pair_depths(np.searchsorted(USED, asked))
        patterns = np.where(np.ptp(depths, axis=1) == 0, TIE, depths.argmax(axis=1))
        answers = [rng.choice(table.shape[1], p=table[pattern]) for pattern in patterns]
        triples[done : done + 10], log_likelihoods[done : done + 10] = asked, np.log(table[:, answers].T)
        trees = jit_step(jax.random.key(done), trees, triples, log_likelihoods, CENTRES, ALIVE, TreeParams())
    return trees


def test_the_first_tree_is_the_features_own_and_compact(start):
    tree = leaf_tree(start, CENTRES, SIZES)
    assert np.all((tree.node_of_item > 0) == ALIVE)
    assert np.all(tree.sizes[tree.node_of_item[USED]] == 1)
    assert hierarchy_purity(shown(start), truth_of(BY_APPEARANCE)) == pytest.approx(100)
    assert len(tree.parent) <= len(USED) + 6
    assert tree.support.min() < 0.8


@pytest.mark.parametrize(
    ("concepts", "table", "count"),
    [
        (BY_APPEARANCE, UNFORCED, 40),
        (FLAT, UNFORCED, 40),
        (SCRAMBLED, UNFORCED, 90),
        (SCRAMBLED, FORCED, 200),
        (SCRAMBLED, ANCHORED, 300),
    ],
)
def test_questions_find_exactly_the_participants_nodes_and_then_run_dry(start, concepts, table, count):
    trees = questioned(start, concepts, table, count)
    assert node_f1(shown(trees), truth_of(concepts)) == 100
    assert shown(trees).support.min() > 0.8
    before, after = (
        tree_questions(np.random.default_rng(0), each, SIZES, ALIVE, table, 10, NONE)[1].sum()
        for each in (start, trees)
    )
    assert 0 < after < before / 8


def test_one_sample_stands_in_for_linkage_over_very_many_leaves(start, monkeypatch):
    monkeypatch.setattr(consensus, "_MOST_LINKED", 5)
    assert node_f1(shown(questioned(start, SCRAMBLED, UNFORCED, 90)), truth_of(SCRAMBLED)) == 100


@pytest.mark.parametrize("slots", [[], [4], [4, 6], [2, 4, 5, 31]])
def test_every_slot_of_positive_size_gets_a_node_even_outside_the_samples(start, slots):
    tree = leaf_tree(start, CENTRES, np.isin(np.arange(SLOTS), slots))
    assert np.flatnonzero(tree.node_of_item).tolist() == slots
    assert len(set(tree.node_of_item[slots])) == len(slots)


def test_the_hosts_patterns_agree_with_pair_depths(start):
    triples = np.random.default_rng(1).integers(SLOTS, size=(500, 3))
    depths = np.asarray(pair_depths(start, triples[:, [1, 0, 0]], triples[:, [2, 2, 1]]))
    expected = np.where(np.ptp(depths, axis=2) == 0, TIE, depths.argmax(axis=2))
    np.testing.assert_array_equal(TreeSamples(start).patterns(triples), expected)


def test_a_batch_is_distinct_usable_ranked_and_avoids_what_is_pending(start):
    rng, usable = np.random.default_rng(2), ALIVE & (np.arange(SLOTS) != USED[0])
    triples, information = tree_questions(rng, start, SIZES, usable, UNFORCED, 10, NONE)
    sets = set(map(frozenset, triples.tolist()))
    assert usable[triples].all() and len(sets) == 10 and {len(each) for each in sets} == {3}
    assert np.all(np.diff(information) <= 0)
    assert np.all(information <= triple_information(start, triples, UNFORCED) + 1e-9)
    later, _ = tree_questions(rng, start, SIZES, usable, UNFORCED, 10, triples)
    assert not sets & set(map(frozenset, later.tolist()))


@pytest.mark.parametrize(("leaves", "triples"), [(2, 0), (3, 1), (4, 4)])
def test_few_leaves_give_few_questions(start, leaves, triples):
    usable = np.isin(np.arange(SLOTS), USED[:leaves])
    asked, _ = tree_questions(np.random.default_rng(3), start, SIZES, usable, FORCED, 10, NONE)
    assert asked.shape == (triples, 3)


def test_untested_leaves_stay_informative_when_the_samples_agree_by_luck(start):
    alike = start._replace(samples=jax.tree.map(lambda values: values[np.zeros(16, int)], start.samples))
    untested, repeated = triple_information(alike, np.array([[2, 4, 6], [2, 2, 6]]), UNFORCED)
    tested = triple_information(alike._replace(tests=alike.tests + 20), np.array([[2, 4, 6]]), UNFORCED)
    assert untested > 0.1 and 0 < tested < 0.001 and repeated == 0
