"""Every label with its number of items, arranged as an index."""

from typing import NamedTuple

from hke_jax.hierarchy.labels import Label, node_labels
from hke_jax.study.curation.curated import CuratedTree


class IndexEntry(NamedTuple):
    """A named node, and the number of items under it."""

    label: Label
    size: int
    node: int


def label_index(curated: CuratedTree) -> list[list[IndexEntry]]:
    """A list for each first name, which heads it. Larger siblings come first, each with all below it."""
    tree, named = curated.tree, curated.node_names
    labels, sizes = node_labels(tree, named), tree.totals(curated.placed).tolist()
    places: list[tuple[tuple[int, int], ...]] = []
    for node, parent in enumerate(tree.parent.tolist()):
        above = places[parent] if node else ()
        places.append((*above, (-sizes[node], node)) if node in named else above)
    index: list[list[IndexEntry]] = []
    for node in sorted(named, key=places.__getitem__):
        if len(places[node]) == 1:
            index.append([])
        index[-1].append(IndexEntry(labels[node], sizes[node], node))
    return index
