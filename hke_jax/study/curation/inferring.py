"""Which stated group each item is in, as far as a model's tree tells. It works for any strategy.

Each node of the model takes the groups whose items it holds, and its other items follow. A group that the
model does not reflect keeps the items that it was seen with, so it never loses its node.
"""

import collections

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.hierarchy.tree import Tree
from hke_jax.study.curation.name_matching import matched_names
from hke_jax.study.curation.stated_groups import StatedGroups
from hke_jax.study.learning.model import Model

Members = Int[np.ndarray, " members"]
Mask = Bool[np.ndarray, " items"]


def members_by_node(homes: Int[np.ndarray, " items"], among: Mask) -> dict[int, Members]:
    items = np.flatnonzero(among)
    items = items[np.argsort(homes[items], kind="stable")]
    nodes, starts = np.unique(homes[items], return_index=True)
    return dict(zip(nodes.tolist(), np.split(items, starts[1:]), strict=False))


def inferred_homes(stated: StatedGroups, model: Model, usable: Mask) -> Int[np.ndarray, " items"]:
    """Each item's deepest group, by identity. One that a person placed stays."""
    groups, nodes = stated.tree(), model.tree.without(model.tree.suggested)
    seen, members = groups.node_of_item, members_by_node(nodes.node_of_item, usable & ~stated.is_fixed)
    # The items at the root need have nothing in common.
    members.pop(0, None)
    group_of_id = {identity: group for group, identity in enumerate(groups.id.tolist()) if group}
    declared = {group_of_id[each]: node for node, each in enumerate(nodes.id.tolist()) if each in group_of_id}
    claims = _claims(stated, groups, members, usable, declared)

    found, in_place = np.zeros_like(seen), np.zeros(len(seen), bool)
    for node, claimants in claims.items():
        items = members[node]
        found[items] = _shared_out(items, claimants, seen, model)
        in_place[items] = groups.common_node(found[items], seen[items]) == seen[items]
    voters = usable & ~stated.is_fixed
    votes, followed = (
        np.bincount(seen[mask], minlength=len(groups.id)) for mask in (voters, voters & in_place)
    )
    is_reflected = 2 * followed >= votes
    is_reflected[[0, *declared]] = True

    is_open = usable & (stated.placed_by == 0) & is_reflected[seen]
    found = np.where(is_open, found, seen)
    for node, group in _by_name(groups, model, members, found, declared).items():
        found[members[node][is_open[members[node]]]] = group
    for group, node in _inner_nodes(stated, groups, nodes, found, voters, declared).items():
        items = nodes.items_under(node)
        found[items[is_open[items] & (groups.common_node(found[items], group) == found[items])]] = group
    return groups.id[found]


def _claims(
    stated: StatedGroups, groups: Tree, members: dict[int, Members], usable: Mask, declared: dict[int, int]
) -> dict[int, list[int]]:
    """For each node, the groups that have most of its items, or that have most of theirs in it."""
    seen, listed = groups.node_of_item, stated.listed(groups)
    totals = np.bincount(seen[usable & ~stated.is_fixed], minlength=len(listed))
    claims = collections.defaultdict[int, list[int]](list)
    for node, items in members.items():
        for group, inside in collections.Counter(seen[items].tolist()).items():
            if not group or group in declared:
                continue
            outside = np.sum(
                (items < listed[group].among) & (groups.common_node(seen[items], group) != group)
            )
            if listed[group].was_suggested:  # It was named to set it apart from the rest of its leaf.
                is_claimed = 4 * outside <= inside
            else:
                is_claimed = outside < inside or (2 * inside >= totals[group] and outside <= 2 * inside)
            if is_claimed:
                claims[node].append(group)
    claims |= {node: [group] for group, node in declared.items() if node in members}
    return {
        node: [group for group in claimants if np.sum(groups.common_node(claimants, group) == group) == 1]
        for node, claimants in claims.items()
    }


def _shared_out(
    items: Members, claimants: list[int], seen: Int[np.ndarray, " items"], model: Model
) -> Members:
    """Where a node holds several groups, each other item joins the nearest of their items."""
    from sklearn.metrics import pairwise_distances_argmin

    if len(claimants) == 1:
        return np.full(len(items), claimants[0])
    is_own = np.isin(seen[items], claimants)
    nearest = pairwise_distances_argmin(model.points[items], model.points[items[is_own]])
    return np.where(is_own, seen[items], seen[items[is_own]][nearest])


def _inner_nodes(
    stated: StatedGroups,
    groups: Tree,
    nodes: Tree,
    found: Int[np.ndarray, " items"],
    voters: Mask,
    declared: dict[int, int],
) -> dict[int, int]:
    """For groups of several concepts, parents first, the node that they overlap by more than half."""
    shared = np.zeros((len(groups.id), len(nodes.id)), np.int32)
    np.add.at(shared, (found[voters], nodes.node_of_item[voters]), 1)
    for group, each in reversed(list(enumerate(stated.listed(groups)))[1:]):
        if not each.is_fixed:  # The model may not have followed its move.
            shared[groups.parent[group]] += shared[group]
    shared = nodes.sum_up(shared.T).T
    overlap = shared / np.maximum(shared[:, :1] + nodes.totals(voters) - shared, 1)
    best, is_inner = overlap.argmax(axis=1), stated.are_inner(groups)
    matched = {
        group: int(node)
        for group, node in enumerate(best)
        if group and node and is_inner[group] and overlap[group, node] > 1 / 2
    }
    return dict(sorted((matched | declared).items()))


def _by_name(
    groups: Tree,
    model: Model,
    members: dict[int, Members],
    found: Int[np.ndarray, " items"],
    declared: dict[int, int],
) -> dict[int, int]:
    """For nodes whose texts are like its name, a group that has no items yet and lies inside their own."""
    given = model.evidence.stated
    if given.name_features is None or not members:
        return {}
    row_of_id = {identity: row for row, identity in enumerate(given.id.tolist())}
    leaves = np.flatnonzero(groups.is_leaf & np.isin(groups.id, given.id))
    is_free = (groups.sizes[leaves] == 0) & ~np.isin(leaves, list(declared))
    if not is_free.any():
        return {}
    homes = np.array([[np.bincount(found[items]).argmax()] for items in members.values()])
    matched = matched_names(
        np.stack([model.points[items].mean(axis=0) for items in members.values()]),
        given.name_features[[row_of_id[each] for each in groups.id[leaves]]],
        is_free & (groups.common_node(homes, leaves) == homes),
    )
    return {node: int(leaves[name]) for node, name in zip(members, matched, strict=True) if name >= 0}
