"""Bringing answers and labels that were collected elsewhere into a study."""

import contextlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Bool

from hke_jax.bars import progress_bar
from hke_jax.data.answer_files.overlap import new_rows
from hke_jax.data.answer_files.reading import Imported, ProgramName
from hke_jax.data.answer_files.sheet import whole_number
from hke_jax.data.arrays import as_features
from hke_jax.data.columns import NAME_TITLES, TEXT_TITLES
from hke_jax.data.files import digest
from hke_jax.data.item_tables import NoContentError
from hke_jax.data.items import Items, load_items, named_items
from hke_jax.data.known import Guess, Known
from hke_jax.data.tables import is_table, read_columns
from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label, check_participant
from hke_jax.storage.records import EVERYONE
from hke_jax.study.curation.groups import ROOT

if TYPE_CHECKING:
    from hke_jax.study.study import Participant, Study


def answered_items(source: str, features: str, columns: str = "") -> Items | None:
    """What `load_items` reads, a count, or a table of names alone. None if the answers must tell."""
    if not source:
        return load_items(len(as_features(features))) if features else None
    path = Path(source).expanduser()
    if source.isdecimal() and not path.exists():
        return load_items(int(source))
    if is_table(path) and path.is_file():
        found = read_columns(path, {"name": NAME_TITLES, "text": TEXT_TITLES, "id": ["id"]}, columns) or {}
        ids = [whole_number(cell) for cell in found.get("id", ())]
        if ids and ids[0] is not None and None not in ids and ids != list(range(ids[0], ids[0] + len(ids))):
            raise InputError(
                f"Items are numbered by their rows, and the ids in {path} are not; sort it, or drop them."
            )
        if "name" in found and "text" not in found:
            with contextlib.suppress(NoContentError):
                return load_items(source, f"{columns},text=")
            return named_items(found["name"])
    return load_items(source, columns)


def import_answers(study: "Study", imported: Imported, append: bool = False) -> int:
    """Stores all the answers that are new to the study, or none, and returns their number."""
    answers, database = imported.answers, study.database
    for name in imported.participants:
        check_participant(name)
    # Studies keep these digests, so what goes into one must never change.
    columns = answers.triplets, answers.anchored, answers.participant, answers.implied
    mark = digest(
        b"".join(column.tobytes() for column in columns) + json.dumps(imported.participants).encode()
    )
    with database.transaction():
        if mark in (marks := database.setting("imports", [])):
            return 0
        answers = answers.take(_new_rows(study, imported))
        if answers.size and study.log.last_answer(EVERYONE) and not append:
            raise InputError(
                f"The study in {study.workdir} holds other answers; give --append to add these to them,"
                " or choose another --workdir."
            )
        sources = ["model" if isinstance(name, ProgramName) else "imported" for name in imported.participants]
        people = list(map(study.log.names().current, imported.participants))
        study.ledger.record_imported(answers, people, sources)
        database.store_setting("imports", [*marks, mark])
    return answers.size


def _new_rows(study: "Study", imported: Imported) -> Bool[np.ndarray, " rows"]:
    held, names, times = study.log.imported()
    if not held.size:
        return np.ones(imported.answers.size, bool)
    given_names = list(map(study.log.names().current, imported.participants))
    numbers = {name: number for number, name in enumerate(dict.fromkeys([EVERYONE, *names, *given_names]))}
    given, held = (
        answers._replace(participant=np.array([numbers[name] for name in people])[answers.participant])
        for answers, people in ((imported.answers, given_names), (held, names))
    )
    return new_rows(given, held, times, numbers[EVERYONE])


def import_known(
    study: "Study", known: Known, participant: str = EVERYONE, author: "Participant" = None
) -> tuple[Known, int | None]:
    """Returns what is new, and its statement. A row that is given again must not undo later corrections."""
    guessed = {item for item, label in known.labels.items() if isinstance(label, Guess)}
    mark = digest(json.dumps([sorted(known.labels.items()), sorted(guessed)]).encode())
    given = [each.detail for each in study.curation.standing(participant) if each.action == "labels"]
    labels, paths = _given_so_far(given)
    fresh = {} if any(detail.get("file") == mark for detail in given) else known.labels
    new = Known(
        {
            item: label
            for item, label in fresh.items()
            if labels.get(item) != label or (isinstance(labels[item], Guess) and item not in guessed)
        },
        [path for path in known.taxonomy if path not in paths],
    )
    stated = {item: label for item, label in new.labels.items() if item not in guessed}
    hints = {item: label for item, label in new.labels.items() if item in guessed}
    if not any(new):
        return new, None
    with progress_bar(desc="Storing the known labels"):
        return new, study.editor(author, participant).label(
            participant, stated, new.taxonomy, hints, file=mark
        )


def _given_so_far(given: list[dict[str, Any]]) -> tuple[dict[int, Label], set[Label]]:
    """The labels and the paths of these statements, in the words in which they were given."""
    labels, paths = dict[int, Label](), set[Label]()
    for detail in given:
        path_of = {ROOT: Label()}
        for group in detail["groups"]:
            path_of[group["id"]] = (*path_of[group["above"][0]], group["name"])
        hints = (Guess(path_of[group]) for group in detail.get("hints", ()))
        labels |= zip(detail.get("hinted", ()), hints, strict=True)
        labels |= zip(detail["items"], map(path_of.__getitem__, detail["homes"]), strict=True)
        paths.update(path_of.values())
    return labels, paths
