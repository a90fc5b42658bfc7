"""A posterior over multiway trees of the leaves, given answers about triples and the leaves' features.

It is held as the recent states of a few Markov chains. `tree_prior` states the model, and `tree_regraft` and
`tree_flags` are the two Gibbs moves. Leaves live in a fixed number of slots, so that every function but
`widened` can run under `jit`.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from hke_jax.core.shapes import check_shapes
from hke_jax.models.concepts.trees.factors import factors_of, is_informative, nearest_leaves
from hke_jax.models.concepts.trees.layout import (
    Dendrogram,
    concept_depths,
    range_minima,
    reseated,
    running_sums,
    subtree_ends,
)
from hke_jax.models.concepts.trees.prior import feature_tree, feature_trust
from hke_jax.models.concepts.trees.sweep import sweep

SAMPLES = 16
_CHAINS = 4
# The most moves for each sample, and the least in the first step after `init`, which is the burn-in.
_MOST_MOVES, _FIRST_MOVES = 512, 192
# A new leaf attracts as many moves as one with this many new answers.
_BIRTH_NEWS = 3


class TreeParams(NamedTuple):
    """Settings of the posterior over trees.

    Attributes:
        feature_weight: the number of independent look-alikes that a leaf's features are worth at most.
        reach: half of a leaf's look-alikes are expected among this many nearest leaves of the tree.
        moves: the subtrees moved for each sample; no more than there are leaves, nor than 512.
    """

    feature_weight: float = 1.5
    reach: float = 3.0
    moves: float = 96.0


class Trees(NamedTuple):
    """Equally weighted samples: four in a row from each of four chains.

    Attributes:
        samples: the trees.
        log_odds: each sample's log-odds that a node is a concept, by the node's size.
        tests: the number of informative answers that name each leaf.
        news: how much each leaf's answers have changed of late. Moves start oftener where it is high.
        feature_trust: how far the participant follows the features, from 0 to 1.
    """

    samples: Dendrogram
    log_odds: Float[Array, "samples sizes"]
    tests: Int[Array, " leaves"]
    news: Float[Array, " leaves"]
    feature_trust: Float[Array, ""]

    @property
    def has_stepped(self) -> Bool[Array, ""]:
        return self.log_odds.any()


def init(
    key: PRNGKeyArray, centres: Float[Array, "leaves dim"], alive: Bool[Array, " leaves"], params: TreeParams
) -> Trees:
    """Trees near the features' own hierarchy. `centres` are unit vectors, or zero without features."""
    check_shapes(centres=(centres, "leaves dim"), alive=(alive, "leaves"))
    centres, alive = jnp.asarray(centres), jnp.asarray(alive)
    neighbours, weights = nearest_leaves(centres, alive)
    weights *= jnp.minimum(params.feature_weight, 1)
    uniforms = jax.random.uniform(key, (SAMPLES, 3, len(alive)))
    samples = jax.lax.map(lambda noise: feature_tree(noise, neighbours, weights, alive), uniforms)
    tests = jnp.zeros(len(alive), int)
    return Trees(samples, jnp.zeros(samples.size.shape), tests, jnp.zeros(len(alive)), jnp.ones(()))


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
    factors = factors_of(triples, log_likelihoods, alive, neighbours, weights)
    trust = feature_trust(factors, centres)
    factors = factors._replace(links=factors.links * params.feature_weight * trust)

    known = trees.samples.node_of_leaf[0] >= 0
    hosts = jnp.where(known, jnp.arange(len(alive)), neighbours[:, 0])
    informative = is_informative(triples, log_likelihoods, alive)
    tests = jnp.zeros_like(trees.tests).at[triples].add(informative[:, None].astype(int))
    news = alive * (jnp.abs(tests - trees.tests) + _BIRTH_NEWS * ~known + trees.news / 3)

    moves = jnp.maximum(params.moves, _FIRST_MOVES * ~trees.has_stepped)
    pool = 24 * len(alive) + 8192
    uniforms = jax.random.uniform(key, (pool + SAMPLES * (_MOST_MOVES + 1) * 3,), minval=1e-7)
    gumbel, uniforms = -jnp.log(-jnp.log(uniforms[:pool])), uniforms[pool:].reshape(SAMPLES, -1, 3)
    # Up to three moves in four follow the news.
    aim = running_sums(alive / jnp.maximum(alive.sum(), 1) + 3 * news / (news.sum() + 1))
    starts = jnp.searchsorted(aim, uniforms[..., 0] * aim[-1])

    def run(chain: tuple[Dendrogram, Array, Array, Array]) -> tuple[Dendrogram, Array]:
        def draw(state: tuple[Dendrogram, Array], inputs: tuple[Array, Array]) -> tuple[Any, Any]:
            state = sweep(inputs[0], gumbel, *state, inputs[1], factors, params.reach, moves)
            return state, state

        return jax.lax.scan(draw, (reseated(chain[0], hosts, alive), chain[1]), chain[2:])[1]

    # Samples are stored chain by chain, so every fourth is a chain's last.
    length = SAMPLES // _CHAINS
    states = jax.tree.map(lambda values: values[length - 1 :: length], (trees.samples, trees.log_odds))
    draws = (values.reshape(_CHAINS, length, *values.shape[1:]) for values in (uniforms, starts))
    samples, log_odds = jax.tree.map(jnp.concatenate, jax.lax.map(run, (*states, *draws)))
    return Trees(samples, log_odds, tests, news, trust)


def pair_depths(
    trees: Trees, a: Int[ArrayLike, "..."], b: Int[ArrayLike, "..."]
) -> Int[Array, "samples ..."]:
    """In each sample, the depth of the lowest concept that holds both leaves.

    The root has depth 0, and is all that a dead slot shares with another. A leaf with itself has a depth
    above all others. The cost is four look-ups, as a range minimum over the preorder.
    """
    a, b = jnp.asarray(a), jnp.asarray(b)

    def depths(tree: Dendrogram) -> Array:
        first, second = tree.node_of_leaf[a], tree.node_of_leaf[b]
        least = range_minima(concept_depths(tree)[tree.parent] - 1)(first, second)
        return jnp.where(a == b, len(tree.size), jnp.where(jnp.minimum(first, second) >= 0, least, 0))

    return jax.lax.map(depths, trees.samples)


def all_depths(trees: Trees, leaves: Int[Array, " some"], most: int) -> Int[Array, "samples some some"]:
    """`pair_depths` of all pairs of these leaves, up to `most`, as bytes. The diagonal has no meaning.

    A node's row is its parent's, but for the leaves under it, so no entry needs a look-up of its own.
    """

    def depths(tree: Dendrogram) -> Array:
        seats, ends = tree.node_of_leaf[leaves], subtree_ends(tree.size)
        depth = (concept_depths(tree) - 1).clip(max=most).astype(jnp.int8)

        def fill(node: Array, rows: Array) -> Array:
            row = jnp.where((seats >= node) & (seats < ends[node]), depth[node], rows[tree.parent[node]])
            return jax.lax.dynamic_update_index_in_dim(rows, row, node, 0)

        rows = jax.lax.fori_loop(1, ends[0], fill, jnp.zeros((len(ends), len(leaves)), jnp.int8))
        return rows[seats.clip(0)]

    return jax.lax.map(depths, trees.samples)


def place_beside(trees: Trees, born: Bool[Array, " leaves"], host: Int[Array, " leaves"]) -> Trees:
    """Makes each `born` slot a sibling of its host in every sample, wherever the slot was before."""
    hosts = jnp.where(born, host, jnp.arange(len(born)))
    present = born | (trees.samples.node_of_leaf[0] >= 0)
    # A host that is itself new stands for its own host.
    hosts = jnp.where(born, hosts[hosts], hosts)
    samples = jax.lax.map(lambda tree: reseated(tree, hosts, present), trees.samples)
    news = jnp.where(born, 3 * _BIRTH_NEWS, trees.news)
    return trees._replace(samples=samples, news=news, tests=jnp.where(born, 0, trees.tests))


def widened(trees: Trees, capacity: int) -> Trees:
    """The same trees with more slots, which are dead."""
    added = capacity - len(trees.tests)

    def padded(values: Array, count: int, fill: int = 0) -> Array:
        return jnp.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, count)], constant_values=fill)

    size, parent, is_concept = (padded(values, 2 * added) for values in trees.samples[:3])
    samples = Dendrogram(size, parent, is_concept, padded(trees.samples.node_of_leaf, added, -1))
    log_odds = jnp.pad(trees.log_odds, [(0, 0), (0, 2 * added)], mode="edge")
    return Trees(
        samples, log_odds, padded(trees.tests, added), padded(trees.news, added), trees.feature_trust
    )
