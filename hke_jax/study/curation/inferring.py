"""Which stated group each item is in, as far as a model's tree tells. It works for any strategy.

A node of the model is the group whose identity it declares. Otherwise it takes the groups that rest on enough
of its items, and its other items follow.
"""

import collections
import dataclasses
from collections.abc import Callable

import numpy as np
from jaxtyping import Int

from hke_jax.hierarchy.tree import Tree, by_value
from hke_jax.study.curation.name_matching import matched_names
from hke_jax.study.curation.stated_groups import Mask, Members, Said, StatedGroups, nodes_of
from hke_jax.study.learning.model import Model

# The number of items by which a group is shown to a person.
TYPICAL = 8

Homes = Int[np.ndarray, " items"]


def members_by_node(homes: Homes, among: Mask) -> dict[int, Members]:
    items = np.flatnonzero(among)
    return {node: items[rows] for node, rows in enumerate(by_value(homes[items])) if len(rows)}


def declared_nodes(groups: Tree, learned: Tree) -> dict[int, int]:
    """For each group below the root, the node that has its identity."""
    group_of_id = {identity: group for group, identity in enumerate(groups.id.tolist()) if group}
    return {group_of_id[each]: node for node, each in enumerate(learned.id.tolist()) if each in group_of_id}


def inferred_homes(stated: StatedGroups, model: Model, usable: Mask) -> Homes:
    """Each item's deepest group, by identity, whatever was said of the item itself."""
    groups = stated.tree(stated.home)
    said = np.where(usable & (stated.said != Said.MOVED), groups.node_of_item, 0)
    hinted = np.where(usable & (stated.said == Said.NOTHING), nodes_of(groups.id, stated.hint), 0)
    rests_on, nodes = said + hinted, _real_nodes(stated, groups, model.tree, said + hinted)
    members, declared = members_by_node(nodes.node_of_item, usable), declared_nodes(groups, nodes)
    members.pop(0, None)  # The items at the root need have nothing in common.

    is_inner, found = stated.are_inner(groups), np.zeros_like(said)
    totals = np.bincount(said)
    # What was said is a sample, in which a stray counts for nothing, unless the group holds several concepts.
    by_said = _claims(
        said,
        members,
        declared,
        lambda group, inside, size: is_inner[group] or 2 * inside >= min(totals[group], size, TYPICAL),
    )
    by_hint = _claims(hinted, members, declared, lambda group, inside, size: 3 * inside >= size)
    has_said, owner = np.bincount(said, minlength=len(is_inner)) > 0, {n: g for g, n in declared.items()}
    for node, items in members.items():
        claimants = by_said[node] + [each for each in by_hint[node] if not (by_said[node] and has_said[each])]
        if node in owner or len(claimants) == 1:
            found[items] = owner.get(node) or claimants[0]
        elif claimants:
            finest = [each for each in {*claimants} if not np.any(_is_below(groups, claimants, each))]
            found[items] = _shared_out(items, finest, rests_on, model)
    for node, group in _by_name(groups, model, members, found, rests_on, declared).items():
        found[members[node]] = group
    for group, node in sorted((_inner_nodes(stated, groups, nodes, found, rests_on) | declared).items()):
        items = nodes.items_under(node)
        found[items[groups.common_node(found[items], group) == found[items]]] = group
    is_lost = groups.sum_up(np.bincount(found, minlength=len(is_inner))) == 0
    return groups.id[np.where(is_lost[hinted], hinted, found)]


def _is_below(groups: Tree, some: list[int], group: int) -> Mask:
    return (groups.common_node(some, group) == group) & np.not_equal(some, group)


def _real_nodes(stated: StatedGroups, groups: Tree, learned: Tree, rests_on: Homes) -> Tree:
    """Without the suggested nodes, but for those that a person has picked out."""
    is_dropped = learned.suggested & ~np.isin(learned.id, groups.id)
    for group in np.flatnonzero([each.was_suggested for each in stated.listed(groups)]):
        inside = learned.totals(rests_on == group)
        is_dropped[np.flatnonzero(2 * inside > inside[0])[-1:]] = False
    return learned.without(is_dropped)


def _claims(
    homes: Homes,
    members: dict[int, Members],
    declared: dict[int, int],
    is_enough: Callable[[int, int, int], bool],
) -> dict[int, list[int]]:
    """For each node, the groups that have enough items inside it for its size."""
    return {
        node: [
            group
            for group, inside in collections.Counter(homes[items[homes[items] > 0]].tolist()).items()
            if group not in declared and is_enough(group, inside, len(items))
        ]
        for node, items in members.items()
    }


def _shared_out(items: Members, claimants: list[int], rests_on: Homes, model: Model) -> Members:
    """Where a node holds several groups, each other item joins the nearest of their items."""
    from sklearn.metrics import pairwise_distances_argmin

    is_own = np.isin(rests_on[items], claimants)
    nearest = pairwise_distances_argmin(model.points(items), model.points(items[is_own]))
    return np.where(is_own, rests_on[items], rests_on[items[is_own]][nearest])


def _inner_nodes(
    stated: StatedGroups, groups: Tree, nodes: Tree, found: Homes, rests_on: Homes
) -> dict[int, int]:
    """For each group of several concepts, the lowest node that most overlaps it, if that is over half.

    Only what groups rest on counts. A node of twice the group's size is another concept, though.
    """
    listed, voters, matched = stated.listed(groups), np.flatnonzero(rests_on), {}
    sizes = groups.sum_up(np.bincount(found, minlength=len(listed)))
    # The model may not have followed a group's move.
    stays = dataclasses.replace(groups, parent=np.where([each.is_fixed for each in listed], 0, groups.parent))
    is_open, in_nodes = stated.are_inner(groups) & ~np.isin(groups.id, nodes.id), nodes.counts(voters)
    for group in np.flatnonzero(is_open[1:]) + 1:
        is_inside = stays.common_node(np.arange(len(listed)), group) == group
        shared = nodes.counts(voters[is_inside[rests_on[voters]]])
        overlap = shared / np.maximum(shared[0] + in_nodes - shared, 1)
        node = len(overlap) - 1 - int(overlap[::-1].argmax())
        if node and overlap[node] > 1 / 2 and nodes.sizes[node] < 2 * max(listed[group].size, sizes[group]):
            matched[int(group)] = node
    return matched


def _by_name(
    groups: Tree,
    model: Model,
    members: dict[int, Members],
    found: Homes,
    rests_on: Homes,
    declared: dict[int, int],
) -> dict[int, int]:
    """For nodes whose texts are like its name, a group that has no items yet and lies inside their own."""
    given = model.evidence.stated
    if given.name_features is None or not members:
        return {}
    leaves = np.flatnonzero(groups.is_leaf & np.isin(groups.id, given.id))
    is_free = ~np.isin(leaves, [*groups.node_of_item, *rests_on, *declared])
    if not is_free.any():
        return {}
    homes = np.array([[np.bincount(found[items]).argmax()] for items in members.values()])
    matched = matched_names(
        np.stack([model.points(items).mean(axis=0) for items in members.values()]),
        given.name_features[nodes_of(given.id, groups.id[leaves])],
        is_free & (groups.common_node(homes, leaves) == homes),
    )
    return {node: int(leaves[name]) for node, name in zip(members, matched, strict=True) if name >= 0}
