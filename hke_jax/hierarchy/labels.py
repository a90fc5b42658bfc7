"""Label propagation: everything below a named node takes its name."""

from collections.abc import Mapping

from hke_jax.hierarchy.tree import Tree


def node_labels(tree: Tree, names: Mapping[int, str]) -> list[tuple[str, ...]]:
    """For each node, the names on the way from the root down to it."""
    paths: list[tuple[str, ...]] = []
    for node, parent in enumerate(tree.parent):
        above = paths[parent] if node else ()
        paths.append((*above, names[node]) if node in names else above)
    return paths
