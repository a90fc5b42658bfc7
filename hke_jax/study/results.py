"""The files that a finished run leaves in its folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hke_jax.data.writing import replacing, write_csv, write_json
from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.transcript import Transcript
from hke_jax.storage.rows import EVERYONE
from hke_jax.study.study import Study

RESULTS_FORMAT = 1


def _json_numbers(values: np.ndarray) -> list[float | None]:
    return [None if np.isnan(value) else round(value, 4) for value in values.tolist()]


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


def _whose_titles(told: Transcript) -> list[str]:
    return ["participant", "source"] if told.programs else ["participant"]


def _whose(told: Transcript, person: int) -> list[str]:
    source = "model-labelled" if person in told.programs else ""
    return [told.names[person], source] if told.programs else [told.names[person]]


def _write_screens(path: Path, told: Transcript) -> None:
    rows = (
        [
            screen.kind,
            screen.examples,
            " ".join(map(str, screen.items)),
            " ".join(map(str, odd)),
            *_whose(told, person),
        ]
        for screen, odd, person in zip(*told.screens.listed(), told.screens.participant, strict=True)
    )
    write_csv(path, ["kind", "examples", "items", "odd", *_whose_titles(told)], rows)


def write_results(study: Study, metrics: Mapping[str, Any]) -> None:
    """Writes the answers, `tree.json`, `embeddings.npy` and `metrics.json`."""
    told = study.log.transcript(EVERYONE)
    answers = told.triplets()
    for anchored, name, header in (
        (False, "answers.csv", ["a", "b", "odd"]),
        (True, "answers_anchored.csv", ["anchor", "near", "far"]),
    ):
        of_kind = answers.take(answers.anchored == anchored)
        if of_kind.size or not anchored:
            rows = zip(of_kind.triplets.tolist(), of_kind.participant, strict=True)
            cells = ([*items, *_whose(told, person)] for items, person in rows)
            write_csv(study.workdir / name, [*header, *_whose_titles(told)], cells)
    counts = {"answers": told.size}
    if told.programs:
        counts["model_labelled"] = int(np.isin(told.participant, told.programs).sum())
    if told.screens.size:
        counts["screens"] = told.screens.size
        _write_screens(study.workdir / "screens.csv", told)
    write_json(study.workdir / "tree.json", tree_document(study.tree(), study.item_names))
    with replacing(study.workdir / "embeddings.npy") as draft:
        np.save(draft, study.embed())
    write_json(study.workdir / "metrics.json", {"format": RESULTS_FORMAT, **counts, **metrics})
