import collections
import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np

from hke_jax.models.concepts.trees.factors import factors_of, nearest_leaves
from hke_jax.models.concepts.trees.flags import paths_of, redraw_flags
from hke_jax.models.concepts.trees.layout import Dendrogram, from_sizes
from hke_jax.models.concepts.trees.posterior import (
    TreeParams,
    Trees,
    all_depths,
    init,
    pair_depths,
    place_beside,
    step,
    widened,
)
from hke_jax.models.concepts.trees.prior import link_cost, prior_of
from hke_jax.models.concepts.trees.regraft import regraft

SLOTS, ROWS, DIM = 32, 512, 8
PARAMS = TreeParams()
jit_init, jit_step, jit_depths = jax.jit(init), jax.jit(step), jax.jit(pair_depths)


def unit_centres(seed):
    centres = np.random.default_rng(seed).normal(size=(SLOTS, DIM)).astype(np.float32)
    return centres / np.linalg.norm(centres, axis=1, keepdims=True)


def only(slots):
    return np.isin(np.arange(SLOTS), slots)


def concepts_of(tree):
    """The sets of leaves under the inner concepts, after a check that the arrays make a tree."""
    size, parent, is_concept, node_of_leaf = map(np.asarray, tree)
    under = collections.defaultdict(set)
    for leaf in np.flatnonzero(node_of_leaf >= 0):
        node = node_of_leaf[leaf]
        assert size[node] == 1
        under[node].add(leaf)
        while node:
            assert parent[node] < node < parent[node] + 2 * size[parent[node]] - 1
            node = parent[node]
            under[node].add(leaf)
    assert [len(under[node]) for node in range(len(size))] == size.tolist()
    return frozenset(frozenset(under[node]) for node in np.flatnonzero(is_concept & (size > 1)))


def sampled_concepts(trees):
    return [concepts_of(Dendrogram(*arrays)) for arrays in zip(*map(np.asarray, trees.samples), strict=True)]


def pattern(concepts, triple):
    outside = ([leaf not in concept for leaf in triple] for concept in concepts)
    return next((marks.index(True) for marks in outside if sum(marks) == 1), 3)


def answers_about(concepts, slots, count):
    rng = np.random.default_rng(0)
    triples, log_likelihoods = np.zeros((ROWS, 3), np.int32), np.zeros((ROWS, 4), np.float32)
    triples[:count] = rng.permuted(rng.permutation([*itertools.combinations(slots, 3)])[:count], axis=1)
    log_likelihoods[:count] = np.log(0.01 + 0.96 * np.eye(4))[
        [pattern(concepts, row) for row in triples[:count]]
    ]
    return triples, log_likelihoods


def stepped(trees, answers, centres, alive, steps):
    for seed in range(steps):
        trees = jit_step(jax.random.key(seed), trees, *answers, centres, alive, PARAMS)
    return trees


def binary_trees(leaves):
    """Each binary tree as the list of its nodes' two halves, the root's first."""
    if len(leaves) == 1:
        yield []
    for count in range(1, len(leaves)):
        for first in itertools.combinations(leaves[1:], count):
            second = [leaf for leaf in leaves if leaf not in first]
            for left, right in itertools.product(binary_trees(list(first)), binary_trees(second)):
                yield [(frozenset(first), frozenset(second)), *left, *right]


def test_the_moves_sample_the_exact_posterior():
    rng, slots = np.random.default_rng(1), [2, 3, 11, 20, 31]
    alive, centres = jnp.asarray(only(slots)), jnp.asarray(unit_centres(1))
    triples = np.array([rng.choice(slots, 3, replace=False) for _ in range(8)])
    log_likelihoods = 0.6 * rng.normal(size=(8, 4))
    neighbours, weights = map(np.asarray, nearest_leaves(centres, alive))
    factors = jax.jit(factors_of)(triples, log_likelihoods, alive, neighbours, weights)
    prior = prior_of(jnp.linspace(1.0, -20.0, 2 * SLOTS), 1.0, jnp.array(5))
    links = np.zeros((SLOTS, SLOTS))
    np.add.at(links, (np.arange(SLOTS)[:, None], neighbours), weights)
    costs, log_odds = (
        np.array(link_cost(jnp.arange(6)[:, None], jnp.arange(6), prior)),
        np.array(prior.log_odds),
    )

    exact = collections.Counter()
    for halves in binary_trees(slots):
        nodes = [first | second for first, second in halves]
        score = -sum(math.log(len(node) - 1) + np.logaddexp(0, log_odds[len(node)]) for node in nodes)
        score -= sum((links + links.T)[np.ix_([*a], [*b])].sum() * costs[len(a), len(b)] for a, b in halves)
        for flags in itertools.product([False, True], repeat=3):
            concepts = frozenset(itertools.compress(nodes, [True, *flags]))
            fit = sum(
                row[pattern(concepts, triple)] for triple, row in zip(triples, log_likelihoods, strict=True)
            )
            exact[concepts] += math.exp(score + fit + sum(log_odds[len(node)] for node in concepts))

    def move(state, noise):
        tree, crossing = regraft(noise[0], *state, noise[1], factors, prior)
        # Idle paths from every leaf to the root mark all nodes as tested, so that the odds stay fixed.
        paths, _ = paths_of(tree, factors)
        paths = paths._replace(bottom=paths.bottom.at[-5:].set(tree.node_of_leaf[np.array(slots)]))
        paths = jax.tree.map(lambda values: jnp.roll(values, 5), paths)
        tree, _ = redraw_flags(noise[2], jnp.zeros(1024), tree, paths, factors.answers + 5, prior.log_odds)
        return (tree, crossing), tree

    count = 30_000
    start = jax.tree.map(
        lambda values: values[0], jit_init(jax.random.key(0), centres, alive, PARAMS).samples
    )
    noise = (
        rng.gumbel(size=(count, 6, 2 * SLOTS)),
        rng.integers(1, 9, count),
        rng.logistic(size=(count, 2 * SLOTS)),
    )
    (last, crossing), chain = jax.lax.scan(move, (start, jax.jit(paths_of)(start, factors)[1]), noise)
    found = collections.Counter(
        map(concepts_of, zip(*(np.array(values)[::3] for values in chain), strict=True))
    )

    assert len(exact) == 236
    distance = sum(abs(exact[tree] / exact.total() - found[tree] / found.total()) for tree in exact) / 2
    assert distance < 0.06
    np.testing.assert_allclose(crossing, jax.jit(paths_of)(last, factors)[1], atol=1e-2)


def test_answers_overrule_unrelated_features_and_idle_rows_change_nothing():
    slots = list(range(1, 25, 2))
    truth = frozenset(map(frozenset, [slots, slots[:7], slots[:3], slots[3:5], slots[8:]]))
    centres, alive = unit_centres(2), only(slots)
    triples, log_likelihoods = answers_about(truth, slots, 220)
    start = jit_init(jax.random.key(0), centres, alive, PARAMS)
    trees = stepped(start, (triples, log_likelihoods), centres, alive, 12)
    # Only one answer rules out each pair within the concept of three, so a few samples may have one.
    assert sampled_concepts(trees).count(truth) >= 13
    assert trees.feature_trust < 0.3

    triples[400:404], log_likelihoods[400:404, 0] = [[1, 1, 3], [1, 3, 4], [-1, 1, 3], [1, 3, SLOTS]], -9
    again = stepped(start, (triples, log_likelihoods), centres, alive, 12)
    jax.tree.map(np.testing.assert_array_equal, trees, again)


def test_the_first_trees_follow_the_features_and_differ():
    centres = np.eye(DIM, dtype=np.float32)[np.arange(SLOTS) % 4] + 0.3 * unit_centres(3)
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    trees = jit_init(jax.random.key(0), centres, np.ones(SLOTS, bool), PARAMS)
    leaves = np.arange(SLOTS)
    alike, unlike = (jit_depths(trees, leaves, (leaves + shift) % SLOTS) for shift in (4, 1))
    assert np.mean(alike > unlike) > 5 * np.mean(alike < unlike)
    assert len(set(sampled_concepts(trees))) == 16


def test_pair_depths_count_the_concepts_that_hold_both_leaves():
    slots, leaves = list(range(3, SLOTS)), np.arange(SLOTS)
    trees = jit_init(jax.random.key(1), unit_centres(4), only(slots), PARAMS)
    for depths, concepts in zip(
        jit_depths(trees, leaves[:, None], leaves), sampled_concepts(trees), strict=True
    ):
        member = np.array([only([*concept]) for concept in concepts], int)
        expected = np.where(np.eye(SLOTS), 2 * SLOTS, np.maximum(member.T @ member - 1, 0))
        np.testing.assert_array_equal(depths, expected)


def test_both_ways_to_depths_reach_across_a_tree_whose_slots_are_no_power_of_two():
    """In a comb of concepts, each leaf leaves the others one level further down."""
    leaves = np.arange(24)
    size = np.r_[np.c_[24 - leaves, np.ones(24, int)].ravel()[:-1], 0]
    comb = jax.jit(from_sizes)(size, size > 0, np.minimum(2 * leaves + 1, 46))
    trees = Trees(jax.tree.map(lambda values: np.asarray(values)[None], comb), *[None] * 4)
    expected, apart = np.minimum(leaves[:, None], leaves), ~np.eye(24, dtype=bool)
    np.testing.assert_array_equal(jit_depths(trees, leaves[:, None], leaves)[0][apart], expected[apart])
    np.testing.assert_array_equal(
        jax.jit(all_depths)(trees, leaves, 20)[0][apart], expected[apart].clip(max=20)
    )


def test_new_and_reborn_leaves_start_beside_their_hosts():
    trees = jit_init(jax.random.key(2), unit_centres(5), only(range(10)), PARAMS)
    host = np.zeros(SLOTS, int)
    host[[4, 20, 21, 22]] = 7, 7, 1, 21
    placed = jax.jit(place_beside)(trees, only([4, 20, 21, 22]), host)
    for before, after in zip(sampled_concepts(trees), sampled_concepts(placed), strict=True):
        kept = [concept - {4} for concept in before if len(concept - {4}) > 1]
        guests = [
            ({4, 20} if 7 in concept else set()) | ({21, 22} if 1 in concept else set()) for concept in kept
        ]
        assert after == {concept | new for concept, new in zip(kept, guests, strict=True)}


def test_leaves_may_die_and_come_back_between_steps():
    centres = unit_centres(6)
    trees = jit_init(jax.random.key(3), centres, only([]), PARAMS)
    answers = answers_about([], range(SLOTS), 100)
    for slots in ([5], range(SLOTS), [0, 9], range(4, 20), [], [1, 2, 30]):
        trees = stepped(trees, answers, centres, only(slots), 1)
        assert np.all((trees.samples.node_of_leaf >= 0) == only(slots))
        assert all(frozenset(slots) in concepts or len(slots) < 2 for concepts in sampled_concepts(trees))
        assert all(np.isfinite(values).all() for values in jax.tree.leaves(trees))


def test_widening_keeps_the_trees_and_gives_the_shapes_of_a_wider_start():
    trees = jit_init(jax.random.key(4), unit_centres(7), np.ones(SLOTS, bool), PARAMS)
    wider = widened(trees, 2 * SLOTS)
    assert sampled_concepts(wider) == sampled_concepts(trees)
    fresh = jax.eval_shape(
        init, jax.random.key(0), np.zeros((2 * SLOTS, DIM)), np.ones(2 * SLOTS, bool), PARAMS
    )
    assert jax.tree.map(jnp.shape, wider) == jax.tree.map(jnp.shape, fresh)
