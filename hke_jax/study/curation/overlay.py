"""One tree from the stated groups and a model's nodes. Where the two disagree, the groups prevail."""

import dataclasses
import functools
import heapq
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.hierarchy.tree import Tree
from hke_jax.study.curation.inferring import declared_nodes, members_by_node
from hke_jax.study.curation.stated_groups import Mask, Said, StatedGroups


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
    followers, members = members_by_node(group_of, follows), members_by_node(group_of, usable)
    real, confirmed = learned.renumbering(learned.suggested), learned.without(learned.suggested)
    node_of_real = np.flatnonzero(~learned.suggested | (learned.parent < 0))

    tops: dict[int, _Node] = {}
    hooks: dict[int, int] = {}
    node_at: dict[tuple[int, int], _Node] = {}
    for group in reversed(range(len(listed))):
        homes = np.unique(home[followers[group]]).tolist() if group in followers else []
        hooked = [(hooks[child], tops[child]) for child in groups.children[group] if child in hooks]
        if reached := homes + [hook for hook, _ in hooked]:
            top = int(functools.reduce(learned.common_node, reached)) if group else 0
        else:
            top = int(np.bincount(home[members[group]]).argmax()) if group in members and group else -1
        tops[group] = _Node(top if top >= 0 else len(learned.parent), int(groups.id[group]))
        node_at |= {
            (group, node): each for node, each in _branch(learned, top, tops[group], homes, hooked).items()
        }
        tops[group].children += [tops[child] for child in groups.children[group] if child not in hooks]
        if top >= 0 and not listed[group].is_fixed:
            # Groups that share a leaf of the model stand side by side, in its place.
            replaces_leaf = real[top] and confirmed.is_leaf[real[top]] and not listed[group].was_suggested
            hooks[group] = int(
                learned.parent[node_of_real[real[top]]] if replaces_leaf else node_of_real[real[top]]
            )

    nodes, parents = _in_order(tops[0])
    number = {node: index for index, node in enumerate(nodes)}
    node_of_item = np.array([number[tops[group]] for group in range(len(listed))])[group_of]
    for group, items in followers.items():
        homes, home_of = np.unique(home[items], return_inverse=True)
        node_of_item[items] = np.array([number[node_at[group, each]] for each in homes.tolist()])[home_of]
    identity, support, suggested = zip(*((n.identity, n.support, n.is_suggested) for n in nodes), strict=True)
    homes = np.where(usable | (stated.said >= Said.LEFT), node_of_item, 0)
    return Tree.of(parents, homes, (learned.support[0], *support[1:]), np.nan, suggested, identity)


def _leads(groups: Tree, learned: Tree, among: Mask) -> Mask:
    """True for the items whose group is the commonest in their node of the model."""
    size, group_of = len(groups.parent), groups.node_of_item
    pairs, counts = np.unique((learned.node_of_item * size + group_of)[among], return_counts=True)
    leader: Int[np.ndarray, " nodes"] = np.zeros(len(learned.parent), int)
    pairs = pairs[np.argsort(counts, kind="stable")]
    leader[pairs // size] = pairs % size
    return leader[learned.node_of_item] == group_of


def _follows_model(stated: StatedGroups, groups: Tree, learned: Tree, usable: Mask) -> Mask:
    """True for the items that keep their node of the model. A stray from another leaf brings none along."""
    free, group_of = usable & (stated.said <= Said.KNOWN), groups.node_of_item
    is_merged: Bool[np.ndarray, " groups"] = np.array([group.is_merged for group in stated.listed(groups)])
    top, declared = np.zeros(len(is_merged), int), declared_nodes(groups, learned)
    top[list(declared)] = list(declared.values())
    is_under = learned.common_node(learned.node_of_item, top[group_of]) == top[group_of]
    is_own = ((top[group_of] > 0) | _leads(groups, learned, free)) & ~is_merged[group_of]
    return free & is_under & (stated.are_inner(groups)[group_of] | is_own)


def _branch(
    learned: Tree, top: int, group: _Node, homes: Sequence[int], hooked: Sequence[tuple[int, _Node]]
) -> dict[int, _Node]:
    """Hangs below `group` the model's nodes from `top` down to these, less any that would divide nothing."""
    nodes = {top: group}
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
