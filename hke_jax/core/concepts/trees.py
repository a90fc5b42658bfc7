"""A posterior over multiway trees of the leaves, given answers about triples and the leaves' features.

It is held as independent Markov chains, whose current trees are the samples. `tree_prior` states the model;
`tree_regraft` and `tree_flags` are the two Gibbs moves. Leaves live in a fixed number of slots, so that every
function but `widened` can run under `jit`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from hke_jax.core.concepts.tree_factors import Factors, factors_of, nearest_leaves
from hke_jax.core.concepts.tree_flags import paths_of, redraw_flags, regrets
from hke_jax.core.concepts.tree_layout import Dendrogram, concept_depths, reseated
from hke_jax.core.concepts.tree_prior import Prior, draw_reach, feature_tree
from hke_jax.core.concepts.tree_regraft import regraft
from hke_jax.core.shapes import check_shapes

SAMPLES = 16
_SWEEPS = 2
_GRID = 32


class TreeParams(NamedTuple):
    """Settings of the posterior over trees.

    Attributes:
        feature_weight: the number of independent look-alikes that a leaf's features are worth.
        least_reach: the most that the features are trusted: half of a leaf's look-alikes may always lie
            beyond this many nearer leaves of the tree.
        moves: the most subtrees that each chain moves in a step.
    """

    feature_weight: float = 2.5
    least_reach: float = 1.0
    moves: float = 128.0


class Trees(NamedTuple):
    """Equally weighted samples.

    Attributes:
        samples: each chain's tree.
        prior: each chain's draw of the prior's unknowns.
        regret: how badly each chain fitted each leaf's answers after the last step; -1 for a new leaf.
        tests: the number of different triples with an answer that name each leaf.
    """

    samples: Dendrogram
    prior: Prior
    regret: Float[Array, "samples leaves"]
    tests: Int[Array, " leaves"]


def init(
    key: PRNGKeyArray, centres: Float[Array, "leaves dim"], alive: Bool[Array, " leaves"], params: TreeParams
) -> Trees:
    """Trees near the features' own hierarchy. `centres` are unit vectors, or zero without features."""
    check_shapes(centres=(centres, "leaves dim"), alive=(alive, "leaves"))
    centres, alive = jnp.asarray(centres), jnp.asarray(alive)
    neighbours, weights = nearest_leaves(centres, alive)
    samples = jax.lax.map(lambda key: feature_tree(key, neighbours, weights, alive), jax.random.split(key, SAMPLES))
    prior = Prior(jnp.zeros(SAMPLES), jnp.full(SAMPLES, params.least_reach, float))
    return Trees(samples, prior, jnp.zeros((SAMPLES, len(alive))), jnp.zeros(len(alive), int))


def _advance(
    key: PRNGKeyArray,
    tree: Dendrogram,
    prior: Prior,
    old_regret: Float[Array, " leaves"],
    factors: Factors,
    params: TreeParams,
) -> tuple[Dendrogram, Prior, Float[Array, " leaves"]]:
    """One chain's share of a step."""
    present, leaves = tree.node_of_leaf >= 0, tree.size[0]
    moves = jnp.where(leaves > 2, jnp.minimum(params.moves, 4 * leaves) // _SWEEPS, 0).astype(int)
    most = min(4 * len(present), 1024) // _SWEEPS

    def sweep(index: int, state: tuple[Dendrogram, Prior, Array]) -> tuple[Dendrogram, Prior, Array]:
        tree, prior, _ = state
        noise = jax.random.uniform(jax.random.fold_in(key, index), (len(tree.size) + 2 * _GRID + 4 * most,), minval=1e-7)
        flag_noise, grid_noise, move_noise = jnp.split(noise, [len(tree.size), len(tree.size) + 2 * _GRID])
        gumbel, move_noise = -jnp.log(-jnp.log(grid_noise.reshape(2, -1))), move_noise.reshape(most, 4)

        paths, crossing = paths_of(tree, factors)
        logistic = jax.scipy.special.logit(flag_noise)
        tree, log_odds = redraw_flags(logistic, gumbel[0], tree, paths, factors.answers, prior.concept_log_odds)
        prior = Prior(log_odds, draw_reach(gumbel[1], tree, crossing, params.least_reach))
        regret = regrets(tree, paths, factors)

        # Moves go mostly to new leaves, and to those whose answers fit worse than after the last step.
        aim = present * (1 / leaves + (jnp.maximum(regret - old_regret, 0) + 0.1 * regret) / 20 + (old_regret < 0))
        total = jnp.cumsum(aim)

        def move(number: int, state: tuple[Dendrogram, Array]) -> tuple[Dendrogram, Array]:
            tree, uniforms = state[0], move_noise[number % most]
            leaf = jnp.sum(total < uniforms[0] * total[-1])
            climbs = (-jnp.log2(uniforms[1])).astype(int)
            moved = jax.lax.fori_loop(0, climbs, lambda _, node: tree.parent[node], tree.node_of_leaf[leaf])
            return jax.lax.cond(moved > 0, lambda: regraft(uniforms[2:], *state, moved, factors, prior), lambda: state)

        tree, _ = jax.lax.fori_loop(0, jnp.where(index < _SWEEPS, moves, 0), move, (tree, crossing))
        return tree, prior, regret

    return jax.lax.fori_loop(0, _SWEEPS + 1, sweep, (tree, prior, old_regret))


def step(
    key: PRNGKeyArray,
    trees: Trees,
    triples: Int[Array, "rows 3"],
    log_likelihoods: Float[Array, "rows 4"],
    centres: Float[Array, "leaves dim"],
    alive: Bool[Array, " leaves"],
    params: TreeParams,
) -> Trees:
    """Moves every chain towards the posterior given all the answers so far.

    Args:
        key: the source of randomness.
        trees: the last step's result. Leaves that are no longer `alive` drop out, and new ones come in.
        triples: the three leaves of each answer. Rows that repeat a leaf, or name a dead one, are ignored.
        log_likelihoods: of each answer, if position 0, 1 or 2 is outside the deepest pair, and if all tie.
        centres: a unit vector for each leaf, or zero without features.
        alive: the slots in use.
        params: the settings.
    """
    check_shapes(
        triples=(triples, "rows 3"),
        log_likelihoods=(log_likelihoods, "rows 4"),
        centres=(centres, "leaves dim"),
        alive=(alive, "leaves"),
        trees=(trees.tests, "leaves"),
    )
    triples, log_likelihoods, centres, alive = map(jnp.asarray, (triples, log_likelihoods, centres, alive))
    neighbours, weights = nearest_leaves(centres, alive)
    factors = factors_of(triples, log_likelihoods, alive, neighbours, params.feature_weight * weights)
    known = trees.samples.node_of_leaf[0] >= 0
    hosts = jnp.where(known, jnp.arange(len(alive)), neighbours[:, 0])

    def advance(chain: tuple[PRNGKeyArray, Dendrogram, Prior, Array]) -> tuple[Dendrogram, Prior, Array]:
        key, tree, prior, regret = chain
        return _advance(key, reseated(tree, hosts, alive), prior, jnp.where(known, regret, -1), factors, params)

    chains = jax.lax.map(advance, (jax.random.split(key, SAMPLES), trees.samples, trees.prior, trees.regret))
    is_answer = jnp.arange(len(triples))[:, None] < factors.answers
    tests = jnp.zeros_like(trees.tests).at[factors.leaves[: len(triples)]].add(is_answer.astype(int))
    return Trees(*chains, tests)


def pair_depths(trees: Trees, a: Int[ArrayLike, "..."], b: Int[ArrayLike, "..."]) -> Int[Array, "samples ..."]:
    """In each sample, the depth of the lowest concept that holds both leaves.

    The root has depth 0, and is all that a dead slot shares with another. A leaf with itself has a depth
    above all others. The cost is four look-ups, as a range minimum over the preorder.
    """
    a, b = jnp.asarray(a), jnp.asarray(b)
    count = trees.samples.size.shape[1]

    def depths(tree: Dendrogram) -> Array:
        def doubled(minima: Array, span: Array) -> tuple[Array, Array]:
            return jnp.minimum(minima, jnp.roll(minima, -span)), minima

        spans = 2 ** jnp.arange(count.bit_length() - 1)
        table = jax.lax.scan(doubled, concept_depths(tree)[tree.parent] - 1, spans)[1].ravel()
        first, second = tree.node_of_leaf[a], tree.node_of_leaf[b]
        low, high = jnp.minimum(first, second) + 1, jnp.maximum(first, second) + 1
        level = 31 - jax.lax.clz(jnp.maximum(high - low, 1).astype(jnp.int32))
        least = jnp.minimum(table[level * count + low], table[level * count + high - (1 << level)])
        return jnp.where(a == b, count, jnp.where(low > 0, least, 0))

    return jax.lax.map(depths, trees.samples)


def place_beside(trees: Trees, born: Bool[Array, " leaves"], host: Int[Array, " leaves"]) -> Trees:
    """Makes each `born` slot a sibling of its host in every sample, wherever the slot was before."""
    hosts = jnp.where(born, host, jnp.arange(len(born)))
    present = born | (trees.samples.node_of_leaf[0] >= 0)
    # A host that is itself new stands for its own host.
    hosts = jnp.where(born, hosts[hosts], hosts)
    samples = jax.lax.map(lambda tree: reseated(tree, hosts, present), trees.samples)
    return Trees(samples, trees.prior, jnp.where(born, -1, trees.regret), jnp.where(born, 0, trees.tests))


def widened(trees: Trees, capacity: int) -> Trees:
    """The same trees with more slots, which are dead."""
    added = capacity - len(trees.tests)

    def padded(values: Array, count: int, fill: int = 0) -> Array:
        return jnp.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, count)], constant_values=fill)

    size, parent, is_concept = (padded(values, 2 * added) for values in trees.samples[:3])
    samples = Dendrogram(size, parent, is_concept, padded(trees.samples.node_of_leaf, added, -1))
    return Trees(samples, trees.prior, padded(trees.regret, added), padded(trees.tests, added))
