"""Everything that `hke export` writes."""

import json
import logging
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from hke_jax.bars import progress_bar
from hke_jax.data.files import report_left_out
from hke_jax.data.items import Items, UnreadableItemError
from hke_jax.data.writing import write_json
from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label
from hke_jax.report.filenames import UniquePaths
from hke_jax.report.own_table import write_table
from hke_jax.report.ownership import replacing_files
from hke_jax.report.provenance import Owner, Provenance
from hke_jax.report.tables import label_columns, label_text, write_labels
from hke_jax.report.tree_formats import dot, newick, node_title
from hke_jax.storage.database import FILE_NAME
from hke_jax.storage.items import read_source
from hke_jax.storage.records import EVERYONE
from hke_jax.study.answer_table import write_answers
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.results import tree_document
from hke_jax.study.study import Participant, Study

COPIES = PurePosixPath("by_label")
# More files than this would take minutes to write, and say no more than the table.
_MOST_TEXT_FILES = 100_000
_STATUSES = "placed", "left out", "missing"


def export_study(
    study: Study, folder: str | os.PathLike[str], participant: Participant = None, *, table: str | None = None
) -> None:
    """Writes the labels, a folder per label, the tree and the answers, as `hke export` does.

    `table`, "csv" or "parquet", adds the table that the items came from, with their labels.
    """
    export(study, study.curated(participant), Path(folder).expanduser(), table)


def export(study: Study, curated: CuratedTree, folder: Path, table: str | None = None) -> Provenance:
    _check_apart_from_items(study, folder.resolve())
    provenance = Provenance.of(study, curated)
    with progress_bar(desc="Exporting"), replacing_files(folder, "export") as draft:
        if table:
            write_table(study, curated, draft, table)
        copies = _copy_items(study, curated, curated.labels(), draft)
        _write_labels(study, curated, provenance, draft / "labels.csv", copies)
        _write_tree(study, curated, provenance, draft / "tree.json")
        write_answers(study, draft / "answers.csv", curated.participant)
        about = [f"This is an export of {provenance.owner}.", *provenance.summary()]
        for name, text in (
            ("about.txt", "".join(f"{line}\n" for line in about)),
            ("tree.nwk", newick(curated, study.item_names)),
            ("tree.dot", dot(curated, about[0], *(headline for headline, _ in provenance.notices()))),
        ):
            (draft / name).write_text(text, encoding="utf-8")
    return provenance


def owner_of(folder: Path) -> Owner | None:
    """None unless there is an export that says whose it is."""
    try:
        document = json.loads((folder / "tree.json").read_bytes())
        return Owner(document["study"], document["participant"] or EVERYONE)
    except (OSError, ValueError, LookupError, TypeError):
        return None


def export_labels(study: Study, curated: CuratedTree, path: Path) -> None:
    _write_labels(study, curated, Provenance.of(study, curated), path, {})


def export_tree(study: Study, curated: CuratedTree, path: Path) -> None:
    _write_tree(study, curated, Provenance.of(study, curated), path)


def _write_labels(
    study: Study,
    curated: CuratedTree,
    provenance: Provenance,
    path: Path,
    copies: Mapping[int, PurePosixPath],
) -> None:
    tree, size = curated.tree, len(curated.placed)
    missing = ~(curated.known & study.catalogue.present[:size])
    columns = {
        "node": np.ma.array(tree.node_of_item, mask=~curated.placed).tolist(),
        "status": [_STATUSES[each] for each in np.select([curated.left_out, missing], [1, 2]).tolist()],
        "file": list(map(copies.get, range(size))),
        "basis": curated.basis(),
        "node_id": np.ma.array(tree.id[tree.node_of_item], mask=~curated.placed).tolist(),
        "exported_label": curated.by_label(label_text),
    }
    confidence = np.where(curated.placed, tree.confidence, np.nan).tolist()
    write_labels(
        path,
        study.catalogue.items,
        label_columns(curated.labels(), confidence, columns, provenance.columns()),
    )


def _write_tree(study: Study, curated: CuratedTree, provenance: Provenance, path: Path) -> None:
    audit = provenance.audit.accuracy
    curation = {
        "node_names": [curated.node_names.get(node) for node in range(len(curated.tree.parent))],
        "left_out": np.flatnonzero(curated.left_out).tolist(),
        "accuracy": audit._asdict() if audit.screens else None,
        "study": provenance.owner.study,
        "participant": curated.participant or None,
        "answers": provenance.answers,
        "excluded": provenance.excluded,
        "about": provenance.summary(),
    }
    write_json(path, tree_document(curated.tree, study.item_names[: len(curated.placed)]) | curation)


def _check_apart_from_items(study: Study, folder: Path) -> None:
    source = read_source(study.database)
    if source.place is None:
        return
    if source.place.is_relative_to(folder / COPIES):
        raise InputError(f"The study's items are in {folder / COPIES}; choose another --out.")
    if source.whole and folder.is_relative_to(source.place):
        between = [path for path in (folder, *folder.parents) if source.place in path.parents]
        # The search for items passes over a study's own folder.
        if not any((path / FILE_NAME).exists() for path in between):
            raise InputError(f"Copies in {folder} would become new items; give --out outside {source.place}.")


def _copy_items(
    study: Study, curated: CuratedTree, labels: Sequence[Label], draft: Path
) -> dict[int, PurePosixPath]:
    """Puts each item in its label's folder, or in its node's if it has no label, and returns the paths."""
    items, paths = study.catalogue.items, UniquePaths()
    if items.kind == "abstract":
        return {}
    if items.kind == "text" and len(items) > _MOST_TEXT_FILES:
        logging.getLogger("hke_jax").warning("So many texts get no file each; they are all in labels.csv.")
        return {}
    unlabelled = paths.claim(COPIES, "unlabelled")
    copies, unreadable = {}, []
    wanted = np.flatnonzero(curated.placed & study.catalogue.present).tolist()
    for item in progress_bar(wanted, "Copying the items", unit="item"):
        node = int(curated.tree.node_of_item[item])
        if labels[item]:
            folder = paths.nested(COPIES, labels[item])
        else:
            folder = unlabelled / node_title(curated, node) if node else unlabelled
        path = paths.claim(folder, *_stem_and_suffix(items, item))
        (draft / folder).mkdir(parents=True, exist_ok=True)
        try:
            _write_item(items, item, draft / path)
            copies[item] = path
        except UnreadableItemError:
            unreadable.append(items.names[item])
    report_left_out(unreadable, "of the folders as unreadable")
    return copies


def _stem_and_suffix(items: Items, item: int) -> tuple[str, str]:
    name = items.names[item]
    if items.files is not None:
        suffix = PurePosixPath(name).suffix
    else:
        suffix = ".txt" if items.kind == "text" else ".png"
    return name.removesuffix(suffix), suffix


def _write_item(items: Items, item: int, path: Path) -> None:
    if items.files is not None:
        with items.open(item) as original, path.open("wb") as copy:
            shutil.copyfileobj(original, copy)
    elif items.images is not None:
        items.picture(item, max(items.images.shape[1:3])).save(path)
    else:
        path.write_bytes(items.text(item).encode())
