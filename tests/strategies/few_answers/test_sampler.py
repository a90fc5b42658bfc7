import collections
import itertools

import jax
import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage

from hke_jax.strategies.few_answers import sampler


def binary_trees(blocks):
    """Every rooted binary tree, as the list of its nodes' sets of blocks."""
    if len(blocks) == 1:
        yield [blocks]
        return
    for size in range(len(blocks) - 1):
        for others in itertools.combinations(blocks[1:], size):
            left = (blocks[0], *others)
            right = tuple(block for block in blocks if block not in left)
            for a, b in itertools.product(binary_trees(left), binary_trees(right)):
                yield [blocks, *a, *b]


def resolved(depths):
    return depths[:, :, None] > depths[:, None, :]


def chains_of(count, blocks):
    tree = sampler.from_linkage(linkage(np.arange(blocks)[:, None] ** 2))
    return jax.tree.map(lambda array: np.tile(array, (count, 1)), tree)


@pytest.mark.parametrize("heat", [1.0, 2.0])
def test_sweeps_sample_the_exact_posterior(heat):
    table = np.random.default_rng(0).normal(0, 0.6, (4, 4, 4)).astype(np.float32)
    table = (table + table.swapaxes(0, 1)) / 2
    exact = collections.Counter()
    for nodes in binary_trees((0, 1, 2, 3)):
        member = np.array([[block in node for node in nodes] for block in range(4)], float)
        for flags in itertools.product([0, 1], repeat=len(nodes)):
            pattern = resolved(member * flags @ member.T)
            exact[pattern.tobytes()] += np.exp(table[pattern].sum() / heat - 0.5 * sum(flags))

    trees, drawn = chains_of(1000, 4), collections.Counter()
    for step in range(70):
        trees, depths, fits = sampler.sweep(jax.random.key(step), trees, table, np.full(1000, heat), -0.5)
        if step >= 10:
            drawn.update(resolved(own).tobytes() for own in np.asarray(depths))

    assert drawn.keys() <= exact.keys()
    variation = sum(abs(exact[key] / exact.total() - drawn[key] / drawn.total()) for key in exact) / 2
    assert variation < 0.04
    assert fits[0] == pytest.approx(table[resolved(np.asarray(depths[0]))].sum(), abs=1e-4)


def test_widening_keeps_every_concept_and_leaves_new_blocks_outside():
    tree = sampler.from_linkage(linkage(np.arange(4)[:, None] ** 2))
    wide = sampler.pair_depths(sampler.widened(tree, 7))
    np.testing.assert_array_equal(wide[:4, :4], sampler.pair_depths(tree))
    np.testing.assert_array_equal(wide[4:], 1)


def test_a_much_better_hot_chain_takes_the_cold_place():
    fits, heats = np.array([0.0, 0.0, 100.0, 0.0]), np.array([1.0, 2.0, 3.0, 3.0])
    coldest = [sampler.exchange(np.random.default_rng(seed), fits, heats)[0] for seed in range(20)]
    assert coldest.count(2) >= 15
