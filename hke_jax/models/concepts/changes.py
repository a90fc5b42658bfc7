"""Making the changes to the leaves whose odds have passed their thresholds."""

import jax.numpy as jnp
from jaxtyping import Array, Int

from hke_jax.models.concepts.state import NEVER, NOVEL, Info, Params, State, pick


def is_due(state: State, params: Params) -> bool:
    """On the host: whether the next step would change a leaf."""
    leaves = state.leaves
    will_merge, will_split = (
        leaves.merge_odds.max() > params.merge_odds,
        leaves.split_odds.max() > params.split_odds,
    )
    return bool(will_merge or will_split or leaves.founder.max() >= 0)


def _heirs(state: State, params: Params) -> Int[Array, " slots"]:
    """The leaf into which each one merges, or itself: a named leaf before an unnamed, and then the larger."""
    leaves, slots = state.leaves, jnp.arange(state.slots)
    rank = state.sizes + len(state.is_placed) * (leaves.name > 0)
    gaps = rank[leaves.partners] - rank[:, None]
    odds = jnp.where(
        (gaps > 0) | ((gaps == 0) & (leaves.partners > slots[:, None])), leaves.merge_odds, NEVER
    )
    direct = jnp.where(
        odds.max(axis=1) > params.merge_odds, pick(leaves.partners, odds.argmax(axis=1)), slots
    )
    # A chain of merges is followed to its end, unless that could join two names.
    heir = direct[direct[direct]]
    return jnp.where((heir[heir] == heir) & ((leaves.name == 0) | (heir == direct)), heir, slots)


def restructured(state: State, params: Params) -> tuple[State, Int[Array, " slots"], Info]:
    """Makes each change whose odds pass their threshold, one a leaf. Also returns each slot's source."""
    beliefs, leaves, sizes, slots = state.beliefs, state.leaves, state.sizes, jnp.arange(state.slots)
    heir = _heirs(state, params)
    merging = heir != slots
    merged = merging.at[heir].max(merging)
    splitting = (leaves.split_odds > params.split_odds) & ~merged
    wanted = (splitting | (leaves.founder >= 0)) & ~merged

    is_free = (sizes == 0).at[NOVEL].set(False)
    turn = jnp.cumsum(wanted) - 1
    wanted &= turn < is_free.sum()
    child = jnp.where(wanted, jnp.argsort(~is_free, stable=True)[turn], state.slots)
    origin, numbers = beliefs.origin, jnp.arange(len(beliefs.home))
    is_leaving = (beliefs.lean > 0) & ((beliefs.home == origin) | (beliefs.support < 1))
    is_leaving = wanted[origin] & jnp.where(splitting[origin], is_leaving, leaves.founder[origin] == numbers)
    home = jnp.where(is_leaving, child[origin], heir[beliefs.home])
    beliefs = beliefs._replace(
        leaves=jnp.where(
            is_leaving[:, None] & (beliefs.leaves == origin[:, None]), home[:, None], heir[beliefs.leaves]
        ),
        home=home,
        origin=jnp.where(is_leaving, home, heir[origin]),
        certainty=jnp.where(is_leaving, beliefs.certainty.clip(0.9), beliefs.certainty),
    )
    name = leaves.name.at[child].set(leaves.name * splitting, mode="drop")
    info = Info(merging.sum(), jnp.sum(wanted & splitting), jnp.sum(wanted & ~splitting))
    state = state._replace(beliefs=beliefs, leaves=leaves._replace(name=name))
    return state, slots.at[child].set(slots, mode="drop"), info
