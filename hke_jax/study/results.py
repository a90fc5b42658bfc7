"""The files that a finished run leaves in its folder."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hke_jax.data.writing import replacing, write_json
from hke_jax.hierarchy.tree import Tree
from hke_jax.storage.records import EVERYONE
from hke_jax.study.answer_table import write_answers
from hke_jax.study.study import Study

RESULTS_FORMAT = 1


def _json_numbers(values: np.ndarray) -> list[float | None]:
    return [None if math.isnan(value) else round(value, 4) for value in values.tolist()]


def tree_document(tree: Tree, item_names: Sequence[str]) -> dict[str, Any]:
    """The content of `tree.json`."""
    return {
        "format": RESULTS_FORMAT,
        "parent": tree.parent.tolist(),
        "id": tree.id.tolist(),
        "node_of_item": tree.node_of_item.tolist(),
        "item_names": list(item_names),
        "support": _json_numbers(tree.support),
        "confidence": _json_numbers(tree.confidence),
    }


def write_results(study: Study, metrics: Mapping[str, Any]) -> None:
    """Writes the answers, `tree.json`, `embeddings.npy` and `metrics.json`."""
    told = study.log.transcript(EVERYONE)
    write_answers(study, study.workdir / "answers.csv")
    counts = {"answers": told.size}
    if told.programs:
        counts["model_labelled"] = int(np.isin(told.participant, told.programs).sum())
    if screens := told.size - told.forced.size:
        counts["screens"] = screens
    write_json(study.workdir / "tree.json", tree_document(study.tree(), study.item_names))
    with replacing(study.workdir / "embeddings.npy") as draft:
        np.save(draft, study.embed())
    write_json(study.workdir / "metrics.json", {"format": RESULTS_FORMAT, **counts, **metrics})
