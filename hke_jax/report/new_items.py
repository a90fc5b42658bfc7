"""Labels and embeddings for items that a study has not seen."""

from pathlib import Path

import numpy as np

from hke_jax.data.items import Items
from hke_jax.hierarchy.labels import node_labels
from hke_jax.report.ownership import replacing_files
from hke_jax.report.tables import Label, write_labels
from hke_jax.study.curated import CuratedTree
from hke_jax.study.study import Study


def label_new_items(study: Study, curated: CuratedTree, new: Items, folder: Path) -> list[Label]:
    """Writes `labels.csv` and `embeddings.npy`, each with one row for every item that can be read."""
    items, inputs = study.catalogue.encode(new)
    nodes, confidence = curated.place(inputs)
    label_of_node = node_labels(curated.tree, curated.node_names)
    labels = [label_of_node[node] for node in nodes]
    with replacing_files(folder, "embed") as draft:
        write_labels(draft / "labels.csv", items.names, labels, confidence.tolist(), {"node": nodes.tolist()})
        np.save(draft / "embeddings.npy", curated.model.embed(inputs))
    return labels
