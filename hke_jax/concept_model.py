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
>>> int(jax.jit(concept_model.expected_gains)(state, new).argmin())
1
"""

import dataclasses
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from hke_jax.core.geometry import widened
from hke_jax.core.shapes import check_shapes
from hke_jax.models.concepts.pure import gains, inputs, model
from hke_jax.models.concepts.pure import state as records
from hke_jax.models.concepts.pure.beliefs import SHORTLIST
from hke_jax.models.concepts.pure.prior import ItemGraph
from hke_jax.models.concepts.pure.state import Info, Params
from hke_jax.models.concepts.pure.trees import TreeParams
from hke_jax.screens.batch import ScreenBatch, checked_odd, flattened, is_triplet, triplet_kinds
from hke_jax.screens.kinds.check import CHECK
from hke_jax.screens.kinds.triplet import PATTERNS
from hke_jax.screens.marking import WIDTH

if TYPE_CHECKING:
    from hke_jax.hierarchy.tree import Tree

__all__ = [
    "Info",
    "Params",
    "State",
    "TreeParams",
    "expected_gains",
    "init",
    "memberships",
    "predict",
    "step",
    "tree",
]

_DEFAULTS = Params()
_NEVER = -50.0


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False)
class State:
    """A pytree of all that is believed. Its fields are private: read it with this module's functions."""

    _features: Float[Array, "items features"]
    _items: ItemGraph
    _model: records.State

    @property
    def lapse(self) -> Float[Array, ""]:
        """The estimated share of answers that are given at random."""
        return self._model.lapse


def init(
    key: PRNGKeyArray,
    features: Float[ArrayLike, "items features"],
    capacity: int,
    params: Params = _DEFAULTS,
    leaves: Int[ArrayLike, " items"] | None = None,
) -> State:
    """The first leaves. A step, even with no answers, then weighs the doubts that `expected_gains` reads.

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
    believed = model.init(model_key, items, jnp.asarray(leaves, int), capacity, params)
    # No merge is at issue until a step has found each leaf's partners.
    merges = believed.merges._replace(prior=believed.merges.prior + _NEVER)
    return State(features, items, believed._replace(merges=merges))


def step(
    key: PRNGKeyArray,
    state: State,
    screens: ScreenBatch,
    odd: Bool[ArrayLike, "*screens positions"],
    params: Params = _DEFAULTS,
) -> tuple[State, Info]:
    """Places the items, merges, splits and founds leaves, and samples the tree above them again.

    `screens` and `odd` hold all the answers so far, not only the new, with padding anywhere among them. An
    answer that its kind does not allow is left out. A leaf changes at most once in a step, so after many new
    answers, step until `Info` counts no change.
    """
    odd, screens = checked_odd(screens, odd).reshape(-1, WIDTH), flattened(screens)
    if not len(screens):
        screens, odd = ScreenBatch.empty(1), jnp.zeros((1, WIDTH), bool)
    data = inputs.data_of(state._items, state._features, screens, odd)
    believed, info = model.step(key, state._model, data, params)
    return dataclasses.replace(state, _model=believed), info


def memberships(state: State) -> Float[Array, "items capacity"]:
    """Each item's probability of being in each of its 12 likeliest leaves. A new concept has the rest."""
    beliefs = state._model.beliefs
    rows = jnp.arange(len(beliefs.leaves))[:, None]
    return jnp.zeros((len(rows), len(state._model.sizes))).at[rows, beliefs.leaves].add(beliefs.membership)


def predict(state: State, screens: ScreenBatch) -> Float[Array, "*screens 5"]:
    """That a triplet has position 0, 1 or 2 marked, all three, or none. Zeros for checks and padding."""
    rows = flattened(screens)
    answers = model.predict_answers(state._model, rows.items[:, :3], triplet_kinds(rows))
    return jnp.where(is_triplet(rows)[:, None], answers, 0).reshape(*screens.kind.shape, PATTERNS)


def expected_gains(
    state: State, screens: ScreenBatch, params: Params = _DEFAULTS
) -> Float[Array, " *screens"]:
    """What the answer to each triplet or check is expected to gain, in items; 0 for padding.

    It is the fall in the Gini impurity of each item's leaf, and that of each merge and split at issue times
    the items at stake. Each screen is weighed as if it alone were asked. Divide by `screens.seconds` to
    compare kinds.
    """
    believed, rows = state._model, flattened(screens)
    lapse = jnp.maximum(believed.lapse, params.least_lapse)
    apparent_odd = inputs.odd_by_appearance(state._features, rows)
    parts = gains.triplet_gains(believed, rows.items[:, :3], apparent_odd, triplet_kinds(rows), lapse)
    of_triplets = parts.items.sum(axis=1) + parts.merges.sum(axis=1) + parts.split
    of_checks = gains.check_gains(believed, rows.items, rows.examples, lapse).sum(axis=1)
    found = jnp.select([is_triplet(rows), rows.kind == CHECK.number], [of_triplets, of_checks])
    return found.reshape(screens.kind.shape)


def tree(state: State) -> "Tree":
    """The tree that a study would show, with supports and confidences. On the host, not under `jit`."""
    # This loads SciPy, which nothing else here needs.
    from hke_jax.models.concepts.readout import Readout

    return Readout(state._model, len(state._features)).tree
