"""Labels and embeddings for items that a study has not seen."""

from pathlib import Path

import numpy as np

from hke_jax.data.items import Items
from hke_jax.hierarchy.labels import Label, node_labels
from hke_jax.report.ownership import replacing_files
from hke_jax.report.provenance import Provenance
from hke_jax.report.tables import label_columns, write_labels
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.study import Study


def label_new_items(study: Study, curated: CuratedTree, new: Items, folder: Path) -> tuple[list[Label], int]:
    """Writes `labels.csv` and `embeddings.npy`, each with one row for every item that can be read.

    Returns their labels, and the number that fit nothing.
    """
    items, inputs = study.encode(new, curated)
    nodes, confidence = curated.place(inputs)
    label_of_node = node_labels(curated.tree, curated.node_names)
    is_misfit = (nodes == 0) & ~curated.tree.is_leaf[0]
    labels = [() if misfit else label_of_node[node] for node, misfit in zip(nodes, is_misfit, strict=True)]
    columns = {
        "node": nodes.tolist(),
        "status": np.where(is_misfit, "fits nothing", "placed").tolist(),
        "node_id": curated.tree.id[nodes].tolist(),
    }
    with replacing_files(folder, "embed") as draft:
        same_for_all = Provenance.of(study, curated).columns()
        write_labels(
            draft / "labels.csv", items, label_columns(labels, confidence.tolist(), columns, same_for_all)
        )
        np.save(draft / "embeddings.npy", curated.embed(inputs))
    return labels, int(is_misfit.sum())
