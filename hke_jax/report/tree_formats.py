"""A tree in the formats of other tools. Items that have no place in it are omitted."""

from collections.abc import Sequence

import numpy as np

from hke_jax.study.curation.curated import CuratedTree

# Graphviz reads entities and backslash escapes in a label.
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def node_title(curated: CuratedTree, node: int) -> str:
    return curated.node_names.get(node, f"node {node}" if node else "all items")


def newick(curated: CuratedTree, item_names: Sequence[str]) -> str:
    """Items are the leaves."""
    tree = curated.tree
    subtrees: dict[int, str] = {}
    for node in reversed(range(len(tree.parent))):
        parts = [subtrees.pop(child) for child in tree.children[node] if child in subtrees]
        own = tree.items_at[node]
        parts += (_newick_label(item_names[item]) for item in own[curated.placed[own]].tolist())
        if parts or not node:
            subtrees[node] = f"({','.join(parts)}){_newick_label(node_title(curated, node))}"
    return f"{subtrees[0]};\n"


def _newick_label(text: str) -> str:
    return "'{}'".format(" ".join(text.splitlines()).replace("'", "''"))


def dot(curated: CuratedTree, *caption: str) -> str:
    """Nodes alone, with their sizes and support."""
    tree = curated.tree
    label = "\\n".join(line.translate(_DOT_ESCAPES) for line in caption)
    lines = ["rankdir=LR", f'label="{label}"', "node [shape=box, style=rounded]"]
    for node, size in enumerate(tree.totals(curated.placed).tolist()):
        facts = f"{size:,} item{'s' * (size != 1)}"
        if node and not np.isnan(tree.support[node]):
            facts += f", support {tree.support[node]:.0%}"
        lines.append(f'{node} [label="{node_title(curated, node).translate(_DOT_ESCAPES)}\\n{facts}"]')
    lines += [f"{parent} -> {node}" for node, parent in enumerate(tree.parent) if node]
    return "digraph tree {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"
