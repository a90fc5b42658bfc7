"""The results as files: those that `hke export` and `hke report` write, of the study as it stands now."""

import io
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from hke_jax.bars import progress_bar
from hke_jax.errors import InputError
from hke_jax.report.export import export_labels, export_tree
from hke_jax.storage.records import EVERYONE
from hke_jax.study.answer_table import write_answers
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.learning.background import Background
from hke_jax.study.study import Study
from hke_jax.ui.protocol import File
from hke_jax.ui.tree.views import Views


def _report(study: Study, curated: CuratedTree, path: Path) -> None:
    """Without the learning curve, which learns all the answers again."""
    from hke_jax.report.page import write_report  # It loads Matplotlib, which would delay the first screen.

    write_report(study, curated, path, with_curve=False)


_FILES: dict[str, tuple[Callable[[Study, CuratedTree, Path], None], str]] = {
    "labels.csv": (export_labels, "text/csv"),
    "tree.json": (export_tree, "application/json"),
    "report.html": (_report, "text/html"),
}


class Downloads:
    def __init__(self, study: Study, background: Background, views: Views) -> None:
        self._study, self._background, self._views = study, background, views

    def download(
        self,
        name: Literal["labels.csv", "tree.json", "report.html", "answers.csv"],
        owner: str = EVERYONE,
    ) -> File:
        """It waits until the model has learned all that was said, unless the model cannot learn."""
        self._views.check_owner(owner)
        if name == "answers.csv":
            return _made(name, "text/csv", lambda path: write_answers(self._study, path, owner))
        model = self._background.labelled.get(owner) if self._background.trouble else None
        model = model or self._study.learner.current(owner, wait=False)
        (write, mimetype), curated = _FILES[name], self._study.curation.apply(owner, model).confirmed
        return _made(name, mimetype, lambda path: write(self._study, curated, path))


def _made(name: str, mimetype: str, write: Callable[[Path], None]) -> File:
    try:
        with progress_bar(desc=f"Making {name}"), tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, name))
            content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot make {name} ({error.strerror}); free some temporary space.") from error
    return File(io.BytesIO(content), mimetype, len(content))
