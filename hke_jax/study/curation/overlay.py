"""One tree from the stated groups and a model's nodes. Where the two disagree, the groups prevail."""

import collections
import dataclasses
import functools
import heapq
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool

from hke_jax.hierarchy.tree import Tree
from hke_jax.study.curation.inferring import declared_nodes
from hke_jax.study.curation.stated_groups import Mask, Members, Said, StatedGroups


@dataclasses.dataclass(eq=False)
class _Node:
    """`rank` orders the nodes as the model did. `identity` is -1 for a node that only the model has."""

    rank: int
    identity: int = -1
    support: float = 1.0
    is_suggested: bool = False
    has_items: bool = False
    children: list["_Node"] = dataclasses.field(default_factory=list)


def overlaid(stated: StatedGroups, learned: Tree, usable: Mask) -> Tree:
    """Inside each group stands the model's tree, cut down to that group's items. Only groups have ids."""
    groups = stated.tree(stated.shown)
    listed, group_of, home = stated.listed(groups), groups.node_of_item, learned.node_of_item
    follows = _follows_model(stated, groups, learned, usable)
    size = len(learned.parent)
    pair_of = (group_of * size + home)[follows]
    pairs = [divmod(pair, size) for pair in np.unique(pair_of).tolist()]
    homes_of = collections.defaultdict[int, list[int]](list)
    for group, node in pairs:
        homes_of[group].append(node)
    is_adrift = usable & (np.bincount(group_of[follows], minlength=len(listed)) == 0)[group_of]
    commonest = _commonest(group_of[is_adrift], size - 1 - home[is_adrift], len(listed), size)
    real, confirmed = learned.renumbering(learned.suggested), learned.without(learned.suggested)
    own_place = np.flatnonzero(~learned.suggested | (learned.parent < 0))[real]
    # Groups that share a leaf of the model stand side by side, in its place.
    place = np.where((real > 0) & confirmed.is_leaf[real], learned.parent[own_place], own_place).tolist()

    tops: dict[int, _Node] = {}
    hooks: dict[int, int] = {}
    branches: dict[int, dict[int, _Node]] = {}
    for group, identity in reversed(list(enumerate(groups.id.tolist()))):
        homes, children = homes_of[group], groups.children[group]
        hooked = [(hooks[child], tops[child]) for child in children if child in hooks]
        if reached := homes + [hook for hook, _ in hooked]:
            top = functools.reduce(lambda a, b: int(learned.common_node(a, b)), reached) if group else 0
        else:
            top = size - 1 - int(commonest[group]) if group and commonest[group] >= 0 else -1
        tops[group] = _Node(top if top >= 0 else size, identity)
        branches[group] = _branch(learned, top, tops[group], homes, hooked)
        tops[group].children += [tops[child] for child in children if child not in hooks]
        if top >= 0 and not listed[group].is_fixed:
            hooks[group] = int(own_place[top]) if listed[group].was_suggested else place[top]

    nodes, parents = _in_order(tops[0])
    number = {node: index for index, node in enumerate(nodes)}
    node_of_item = np.array([number[tops[group]] for group in range(len(listed))])[group_of]
    numbers = np.array([number[branches[group][node]] for group, node in pairs], int)
    node_of_item[follows] = numbers[np.searchsorted([group * size + node for group, node in pairs], pair_of)]
    ids, support, suggested = zip(*((n.identity, n.support, n.is_suggested) for n in nodes), strict=True)
    node_of_item = np.where(usable | (stated.said >= Said.LEFT), node_of_item, 0)
    return Tree.of(parents, node_of_item, (learned.support[0], *support[1:]), np.nan, suggested, ids)


def _commonest(keys: Members, values: Members, key_count: int, value_count: int) -> Members:
    """Each key's commonest value, and among equals the greatest; -1 if it has none."""
    pairs, counts = np.unique(keys * value_count + values, return_counts=True)
    pairs, found = pairs[np.argsort(counts, kind="stable")], np.full(key_count, -1)
    found[pairs // value_count] = pairs % value_count
    return found


def _follows_model(stated: StatedGroups, groups: Tree, learned: Tree, usable: Mask) -> Mask:
    """True for the items that keep their node of the model. A stray from another leaf brings none along."""
    free, group_of = usable & (stated.said <= Said.KNOWN), groups.node_of_item
    is_merged: Bool[np.ndarray, " groups"] = np.array([group.is_merged for group in stated.listed(groups)])
    top, declared = np.zeros(len(is_merged), int), declared_nodes(groups, learned)
    top[list(declared)] = list(declared.values())
    is_under = learned.common_node(learned.node_of_item, top[group_of]) == top[group_of]
    leader = _commonest(learned.node_of_item[free], group_of[free], len(learned.parent), len(is_merged))
    is_own = ((top[group_of] > 0) | (leader[learned.node_of_item] == group_of)) & ~is_merged[group_of]
    return free & is_under & (stated.are_inner(groups)[group_of] | is_own)


def _branch(
    learned: Tree, top: int, group: _Node, homes: Sequence[int], hooked: Sequence[tuple[int, _Node]]
) -> dict[int, _Node]:
    """Hangs below `group` the model's nodes from `top` down to these, less any that would divide nothing."""
    nodes = {top: group}
    if not hooked and len(homes) < 2 and group.identity:  # As for most groups.
        return nodes
    for node in (*homes, *(hook for hook, _ in hooked)):
        while node not in nodes:
            nodes[node] = _Node(node, -1, learned.support[node], learned.suggested[node])
            node = int(learned.parent[node])
    for node in homes:
        nodes[node].has_items = True
    for hook, child in hooked:
        nodes[hook].children.append(child)
    for node in sorted(nodes.keys() - {top}, reverse=True):
        each = nodes[node]
        if not each.has_items and len(each.children) == 1:
            [only] = each.children
            if only.is_suggested:
                only.is_suggested, only.support = each.is_suggested, each.support
            each = only
        nodes[learned.parent[node]].children.append(each)
    return nodes


def _in_order(root: _Node) -> tuple[list[_Node], list[int]]:
    """Parents before children, and otherwise by rank; and each one's parent."""
    nodes, parents = [], []
    ready = [(0, 0, -1, 0, root)]
    while ready:
        *_, parent, _, node = heapq.heappop(ready)
        nodes.append(node)
        parents.append(parent)
        for turn, child in enumerate(node.children):
            heapq.heappush(ready, (child.rank, child.identity, len(nodes) - 1, turn, child))
    return nodes, parents
