"""Screens that turn to the items which have joined a running study, whatever its strategy would ask."""

from collections.abc import Iterator, Sequence

import numpy as np

from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.kinds.triplet import TRIPLET_KINDS
from hke_jax.screens.marking import MOST_EXAMPLES, MOST_OTHERS
from hke_jax.screens.screen import Screen
from hke_jax.study.curation.stated_groups import Mask


def newcomer_screens(
    rng: np.random.Generator, tree: Tree, askable: Mask, is_new: Mask, kinds: Sequence[str]
) -> Iterator[Screen]:
    """Checks or triplets that put new items beside their leaf and its neighbours, the least sure first."""
    kind = next((each for each in ("check", *TRIPLET_KINDS) if each in kinds), None)
    if kind is None:
        return
    sureness, homes = np.nan_to_num(tree.confidence).round(1), tree.node_of_item
    items = rng.permutation(np.flatnonzero(askable))
    items, waiting = items[np.lexsort([-sureness[items], is_new[items]])], is_new & askable
    for item in items[waiting[items]][::-1]:
        if not waiting[item]:
            continue
        kinship = tree.depth[tree.common_node(np.arange(len(tree.parent)), homes[item])]
        others = items[items != item]
        others = others[np.lexsort([homes[others] != homes[item], -kinship[homes[others]]])]
        is_mate = homes[others] == homes[item]
        if kind == "check":
            examples = others[is_mate][:MOST_EXAMPLES] if homes[item] and is_mate.any() else np.array([item])
            rest = np.r_[item, others[np.argsort(~waiting[others], kind="stable")]]
            screen = Screen(kind, [*examples, *rest[~np.isin(rest, examples)][:MOST_OTHERS]], len(examples))
        else:
            pair = list(dict.fromkeys([*others[:1], *others[~is_mate][:1], *others[:2]]))[:2]
            screen = Screen(kind, [item, *pair], TRIPLET_KINDS[kind].anchors)
        waiting[list(screen.items)] = False
        yield screen
