"""The default strategy's model as pure functions: items in leaves, and a tree above the leaves.

Shapes are fixed, and the caller applies `jit`, `vmap` and `lax.scan`. A step is inference, by belief
propagation and sampling, and has no gradient; to train through the answers, use `screen_log_likelihood`.

Twelve items with no features, of which a check, answered twice, shows that five belong together:

>>> from hke_jax import concept_model
>>> key = jax.random.key(0)
>>> state = jax.jit(concept_model.init, static_argnums=2)(key, jnp.zeros((12, 1)), 24)
>>> check = ScreenBatch.checks(examples=jnp.array([[0, 1]]), others=jnp.array([[2, 3, 4, 5]]))
>>> screens = ScreenBatch.concatenate([check, check, ScreenBatch.empty(62)])
>>> state, info = jax.jit(concept_model.step)(key, state, screens, screens.items == 5)
>>> int(info.merges), len(set(concept_model.memberships(state)[:5].argmax(axis=1).tolist()))
(4, 1)
>>> new = ScreenBatch.triplets(jnp.array([[0, 5, 1], [0, 1, 2], [0, 7, 1]]))
>>> jax.jit(concept_model.predict)(state, new)[:2].argmax(axis=1).tolist()
[1, 4]
>>> int(jax.jit(concept_model.expected_gains)(state, new).argmax())
2
"""

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray, Shaped

from hke_jax.core.geometry import widened
from hke_jax.core.shapes import check_shapes
from hke_jax.models.concepts import gains, inputs
from hke_jax.models.concepts.inference import first_state, first_step, update
from hke_jax.models.concepts.observations import Observations
from hke_jax.models.concepts.state import NOVEL, SHORTLIST, Info, Params, State
from hke_jax.models.concepts.trees.posterior import TreeParams
from hke_jax.screens.batch import SORTS, ScreenBatch, flattened, is_triplet, triplet_kinds
from hke_jax.screens.kinds.check import CHECK, concept_of
from hke_jax.screens.kinds.triplet import PATTERNS
from hke_jax.screens.marking import WIDTH

if TYPE_CHECKING:
    from hke_jax.hierarchy.tree import Tree

__all__ = [
    "Info",
    "Observations",
    "Params",
    "State",
    "TreeParams",
    "expected_gains",
    "first_step",
    "init",
    "memberships",
    "predict",
    "step",
    "tree",
    "update",
]

_DEFAULTS = Params()


def init(
    key: PRNGKeyArray,
    features: Float[ArrayLike, "items features"],
    capacity: int,
    params: Params = _DEFAULTS,
    leaves: Int[ArrayLike, " items"] | None = None,
) -> State:
    """The first leaves. `first_step`, or any step, then weighs the doubts that `expected_gains` reads.

    Args:
        key: the source of randomness.
        features: a row for each item. If all rows are equal, the items have no features.
        capacity: static; the most leaves that there can ever be. Twice the number of concepts suits.
        params: the settings.
        leaves: each item's first leaf, below `capacity`. By default k-means fills half of the capacity.
    """
    check_shapes(features=(features, "items features"))
    features, (leaves_key, model_key) = widened(features), jax.random.split(key)
    if len(features) < 3 or capacity < SHORTLIST:
        raise ValueError(
            f"Give at least 3 items and a `capacity` of {SHORTLIST}, not {len(features)} and {capacity}."
        )
    items = inputs.items_of(features)
    if leaves is None:
        leaves = inputs.first_leaves(leaves_key, items, min(capacity // 2, len(features)))
    check_shapes(features=(features, "items features"), leaves=(leaves, "items"))
    return first_state(model_key, items, jnp.asarray(leaves, int), capacity, params)


def step(
    key: PRNGKeyArray,
    state: State,
    screens: ScreenBatch,
    odd: Shaped[ArrayLike, "*screens positions"],
    params: Params = _DEFAULTS,
) -> tuple[State, Info]:
    """Two of a study's `update`s: the first weighs merges, splits and new leaves, and the second makes them.

    `screens` and `odd` hold all the answers so far, not only the new, with padding anywhere among them. A
    sort's labels are numbers below the capacity. An answer that its kind does not allow is left out. After
    many new answers, step until `Info` counts no change.
    """
    said = Observations.of(state, screens, odd)
    state, info = jax.lax.scan(
        lambda state, key: update(key, state, said, params), state, jax.random.split(key)
    )
    return state, Info._make(counts.sum() for counts in info)


def memberships(state: State) -> Float[Array, "items capacity"]:
    """Each item's probability of being in each of its 12 likeliest leaves. A new concept has the rest."""
    beliefs, rows = state.beliefs, jnp.arange(len(state.is_placed))[:, None]
    return jnp.zeros((len(rows), state.slots)).at[rows, beliefs.leaves].add(beliefs.probabilities)[:, :NOVEL]


def predict(state: State, screens: ScreenBatch) -> Float[Array, "*screens 5"]:
    """That a triplet has position 0, 1 or 2 marked, all three, or none. Zeros for other screens."""
    rows = flattened(screens)
    answers = gains.triplet_answers(state, rows.items[:, :3], triplet_kinds(rows))
    return jnp.where(is_triplet(rows)[:, None], answers, 0).reshape(*screens.kind.shape, PATTERNS)


def expected_gains(
    state: State, screens: ScreenBatch, params: Params = _DEFAULTS
) -> Float[Array, " *screens"]:
    """The items that the answer to each screen is expected to set right; 0 for padding.

    Each screen is weighed as if it alone were asked. Divide by `screens.seconds` to compare kinds.
    """
    rows = flattened(screens)
    homes, is_check = state.beliefs.home[rows.items], (rows.kind == CHECK.number)[:, None]
    by_check = gains.check_gains(state, rows.items, concept_of(homes, rows.examples), params)
    is_judged = (rows.items >= 0) & (jnp.arange(WIDTH) >= rows.examples[:, None])
    own, shared = is_judged * jnp.where(
        is_check, jnp.stack(by_check), jnp.stack(gains.label_gains(state, rows.items))
    )
    # A leaf's items all bear on the same merge or split, so only the best of them counts for that.
    best = jnp.zeros((len(rows), state.slots)).at[jnp.arange(len(rows))[:, None], homes].max(shared)
    of_triplets = sum(gains.triplet_gains(state, rows.items[:, :3], triplet_kinds(rows), params))
    found = jnp.select(
        [is_triplet(rows), is_check[:, 0] | (rows.kind == SORTS)],
        [jnp.sum(of_triplets, axis=1), own.sum(axis=1) + best.sum(axis=1)],
    )
    return found.reshape(screens.kind.shape)


def tree(state: State) -> "Tree":
    """The tree that a study would show, with supports and confidences. On the host, not under `jit`."""
    # This loads SciPy, which nothing else here needs.
    from hke_jax.models.concepts.readout import Readout

    return Readout(state, len(state.is_placed), _DEFAULTS).tree
