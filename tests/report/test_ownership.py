import contextlib
import itertools
from pathlib import Path

import pytest

from hke_jax.report.ownership import replacing_files

OLD = {"labels.csv": "old", "by/a/1": "1", "by/a/deep/2": "2", "by/b": "3"}
NEW = {"labels.csv": "new", "by/a": "1", "by/b/3": "3", "by/c/deep/2": "2"}


class Killed(BaseException):
    pass


def write(folder, files):
    with replacing_files(folder, "export") as draft:
        for name, text in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(text)


def shown(folder):
    """An empty folder has None."""
    paths = (path for path in folder.rglob("*") if not path.relative_to(folder).parts[0].startswith("."))
    return {
        path.relative_to(folder).as_posix(): path.read_text() if path.is_file() else None
        for path in paths
        if path.is_file() or not any(path.iterdir())
    }


@pytest.mark.parametrize("mine", [{}, {"by/notes": "mine"}])
def test_a_kill_at_any_step_leaves_the_table_and_no_empty_folder(tmp_path, monkeypatch, mine):
    def dying(move):
        def moved(*paths):
            if next(steps) >= last:
                raise Killed
            return move(*paths)

        return moved

    for last in itertools.count():
        write(folder := tmp_path / str(last), OLD)
        for name, text in mine.items():
            (folder / name).write_text(text)
        steps = itertools.count()
        with monkeypatch.context() as patch, contextlib.suppress(Killed):
            for move in ("rename", "replace"):
                patch.setattr(Path, move, dying(getattr(Path, move)))
            write(folder, NEW)
            break
        left = shown(folder)
        assert None not in left.values() and (left["labels.csv"] == "old" or left == NEW | mine)
        write(folder, {"labels.csv": "third", "by/z/1": "1"})
        assert shown(folder) == {"labels.csv": "third", "by/z/1": "1"} | mine
    assert last >= 5 and shown(folder) == NEW | mine
