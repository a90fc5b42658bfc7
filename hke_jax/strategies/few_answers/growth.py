"""More blocks, when the answers call for them."""

import numpy as np
from jaxtyping import Int

from hke_jax.strategies.few_answers import blocks, sampler
from hke_jax.strategies.few_answers.features import FeatureSpace
from hke_jax.strategies.few_answers.membership import looks_of, one_hot
from hke_jax.strategies.few_answers.state import Belief, chain_count

_MOST_BIRTHS = 4
# Blocks are halved only once there are this many answers for each; half as many if no item is in doubt.
_ANSWERS_A_BLOCK = 12


def _strays(belief: Belief) -> Int[np.ndarray, " strays"]:
    """The items that fit no block."""
    alone = (belief.seeds >= 0) & (belief.layout.sizes[belief.seeds] == 1)
    worst = np.argsort(-belief.stray)[:_MOST_BIRTHS]
    return worst[(belief.stray[worst] > 0.5) & ~alone[worst]]


def _blocks_of_large_leaves(belief: Belief, home: Int[np.ndarray, " items"]) -> list[int]:
    """With few items, blocks are a large part of a concept and often straddle two: halve many at once."""
    used = np.count_nonzero(belief.layout.sizes)
    if len(belief.learned) < used * (4 if belief.capacity == blocks.CAPACITIES[0] else _ANSWERS_A_BLOCK - 1):
        return []
    mass = np.bincount(home, minlength=belief.capacity)
    order = np.argsort(-(belief.same_leaf @ mass) - mass)
    return order[mass[order] >= 2][: int(0.6 * used)].tolist()


def _blocks_to_halve(belief: Belief, home: Int[np.ndarray, " items"], births: int) -> list[int]:
    """First those that are a whole leaf, since no question could show that they hold two concepts."""
    used, told, same_leaf = np.count_nonzero(belief.layout.sizes), len(belief.learned), belief.same_leaf
    idle = np.mean(np.max(belief.posterior @ same_leaf, axis=1)) > 0.98
    if told < _ANSWERS_A_BLOCK * used / (2 if idle else 1):
        return []
    mass = np.bincount(home, minlength=belief.capacity)
    whole_leaf = np.sum(same_leaf * (mass > 0.2 * mass[:, None]), axis=1) < 1.3
    spare = belief.capacity - used - births - 2 if told >= 2 * _ANSWERS_A_BLOCK * used else 0
    return [
        block
        for rank, block in enumerate(np.argsort(-mass * (1 + 3 * whole_leaf))[: max(2, used // 6)])
        if mass[block] >= 4 and (whole_leaf[block] or rank < spare)
    ]


def grow_blocks(belief: Belief, space: FeatureSpace | None) -> Belief:
    """Gives a block to each stray item and halves some others; the same belief if there are none."""
    if belief.itemwise:
        return belief
    groups, seeds = list(_strays(belief)[:, None]), belief.seeds.copy()
    if space is not None:
        home = belief.posterior.argmax(axis=1)
        few_items = len(home) <= blocks.CAPACITIES[-1]
        halved = (
            _blocks_of_large_leaves(belief, home)
            if few_items
            else _blocks_to_halve(belief, home, len(groups))
        )
        for block in halved:
            members = np.flatnonzero(home == block)
            seeds[members] = block
            groups.append(members[blocks.halves(space, members)])
    used = int(np.count_nonzero(belief.layout.sizes))
    if not (groups := groups[: blocks.CAPACITIES[-1] - used]):
        return belief

    capacity = max(belief.capacity, blocks.capacity_for(used + len(groups)))
    added = (0, capacity - belief.capacity)
    prior, posterior = (np.pad(each, [(0, 0), added]) for each in (belief.prior, belief.posterior))
    slots = belief.slots.copy()
    free = np.flatnonzero(np.pad(belief.layout.sizes, added) == 0).tolist()
    for block, members in zip(free, groups, strict=False):
        seeds[members] = block
        prior[members] = posterior[members] = np.arange(capacity) == block
        slots[np.isin(belief.learned, members)] = block
    layout = blocks.Layout.of(space, seeds, capacity)
    kept = np.linspace(0, len(belief.chains.parent), chain_count(capacity), False, dtype=int)
    grown = belief._replace(
        seeds=seeds,
        layout=layout,
        looks=looks_of(space, seeds, layout),
        chains=sampler.widened(sampler.Trees(belief.chains.parent[kept], belief.chains.real[kept]), capacity),
        prior=prior,
        posterior=posterior,
        slots=slots,
    )
    if not grown.itemwise:
        return grown
    own, sure = one_hot(seeds, layout), np.ones_like(belief.certainty)
    return grown._replace(
        prior=own, posterior=own, stray=np.zeros(len(seeds)), slots=seeds[belief.learned], certainty=sure
    )
