"""The model of concepts: items in leaves, leaves in a tree, and people who sometimes lapse.

Every function has fixed shapes, and the caller applies `jit`. A step costs in proportion to the items, the
answers and the square of the slots.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from hke_jax.core.lapses import RATES
from hke_jax.models.concepts.pure import trees as tree_model
from hke_jax.models.concepts.pure.beliefs import SHORTLIST, Beliefs
from hke_jax.models.concepts.pure.merges import Merges
from hke_jax.models.concepts.pure.prior import ItemGraph, first_weights, leaf_logits, leaf_scores, votes_of
from hke_jax.models.concepts.pure.propagation import Flow, propagate
from hke_jax.models.concepts.pure.splits import Splits
from hke_jax.models.concepts.pure.state import Data, Info, Params, State
from hke_jax.models.concepts.pure.structure import GRAINS, restructured, weighed
from hke_jax.models.concepts.pure.triplets import patterns_by_leaf
from hke_jax.screens.kinds.triplet import ALIKE, answer_table

_FIRST_DOUBT = 0.1
# What a program's triplet counts for in the tree, against a person's.
_PROGRAMS_SAY = 0.25


def init(
    key: PRNGKeyArray,
    items: ItemGraph,
    groups: Int[Array, " items"],
    capacity: int,
    params: Params,
    people: int = 1,
) -> State:
    """Before any answer, with slots for `capacity` leaves and for `people`.

    `groups` are the items' first leaves, or -1 for none.
    """
    count = len(groups)
    leaves, doubt = (groups[:, None] + jnp.arange(SHORTLIST)) % capacity, jnp.full(count, _FIRST_DOUBT, float)
    prior = jnp.zeros((count, SHORTLIST)).at[:, 0].set(jnp.where(groups >= 0, 1 - _FIRST_DOUBT, 1e-3))
    beliefs = Beliefs(leaves, prior, doubt, doubt, jnp.zeros_like(prior))
    votes, (tree_key, lean_key) = votes_of(items, beliefs, capacity), jax.random.split(key)
    lean = jax.random.normal(lean_key, (count,))
    return State(
        beliefs,
        tree_model.init(tree_key, votes.centres, votes.sizes > 0, params.tree),
        Merges.none(capacity),
        Splits(leaves[:, 0], lean, jnp.zeros(count), *jnp.zeros((3, capacity))),
        votes.centres,
        votes.sizes,
        first_weights(params.novelty),
        jnp.zeros(()) + params.lapse,
        jnp.zeros(people) + params.lapse,
        jnp.zeros((people, len(RATES))),
        jnp.zeros(()),
        jnp.zeros(capacity),
        jnp.zeros((capacity, len(GRAINS))),
        1 + jax.nn.sigmoid(lean),
    )


def _revised(key: PRNGKeyArray, state: State, flow: Flow, data: Data, params: Params) -> tuple[State, Info]:
    """With changed leaves, and the tree above them sampled again."""
    state, host, info = restructured(state, data, params)
    likelihoods = state.likelihoods(data.triplets, params)[:, :ALIKE]
    # A triplet informs the tree only as far as its items are certain to be in their homes.
    sure = flow.certainty.prod(axis=1, keepdims=True)
    rows = jnp.log(sure * likelihoods + (1 - sure) * likelihoods.mean(axis=1, keepdims=True))
    rows *= jnp.where(data.answerers.gives_way[data.triplets.person], _PROGRAMS_SAY, 1)[:, None]
    votes = votes_of(data.items, state.beliefs, len(host))
    trees = tree_model.place_beside(state.trees, host != jnp.arange(len(host)), host)
    trees = tree_model.step(key, trees, flow.homes, rows, votes.centres, votes.sizes > 0, params.tree)
    return state._replace(trees=trees), info


def step(key: PRNGKeyArray, state: State, data: Data, params: Params) -> tuple[State, Info]:
    """Places the items, changes the leaves and the tree, and places the items again."""
    weigh_key, tree_key = jax.random.split(key)

    # As a loop, the two halves are compiled once.
    def half(number: Array, carry: tuple[State, Info]) -> tuple[State, Info]:
        state, flow = propagate(carry[0], data, params)
        state = weighed(weigh_key, state, flow, data, params)
        return jax.lax.cond(
            number == 0, lambda: _revised(tree_key, state, flow, data, params), lambda: (state, carry[1])
        )

    return jax.lax.fori_loop(0, 2, half, (state, Info(*jnp.zeros(3, int))))


def predict_leaves(
    state: State, items: ItemGraph, new: ItemGraph
) -> tuple[Int[Array, "new shortlist"], Float[Array, "new shortlist"]]:
    """The likeliest leaves of unseen items, in order, and their probabilities. `items` are the study's."""
    votes, count = votes_of(items, state.beliefs, len(state.sizes)), len(new.points)
    logits = leaf_logits(*leaf_scores(new, votes, jnp.full(count, -1), jnp.zeros(count)), state.weights)
    probabilities, leaves = jax.lax.top_k(
        jax.nn.softmax(jnp.pad(logits, ((0, 0), (0, 1))))[:, :-1], SHORTLIST
    )
    return leaves, probabilities


def predict_answers(
    state: State, shown: Int[Array, "triplets 3"], kind: Int[Array, " triplets"]
) -> Float[Array, "triplets 5"]:
    """The probability of each answer to triplets of these kinds."""
    beliefs = state.beliefs.take(shown)
    listed, unlisted = patterns_by_leaf(state.trees, beliefs.leaves, *beliefs.likeliest())
    membership = beliefs.membership[..., None]
    patterns = (membership * listed).sum(axis=2) + (1 - membership.sum(axis=2)) * unlisted
    return jnp.sum(patterns.mean(axis=1)[..., None] * answer_table(kind, state.lapse), axis=1)
