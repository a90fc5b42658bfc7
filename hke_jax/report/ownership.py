"""Replacing a command's earlier files without touching anything else in its folder.

All is written apart first, and takes its place by a few renames: a folder with nothing of the user's in it
moves whole. So a command that is killed leaves no file missing or half written.
"""

import contextlib
import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from hke_jax.data import drafts
from hke_jax.data.writing import write_json
from hke_jax.errors import InputError
from hke_jax.report.filenames import folded, without_length_limit

# Each file's relative path and digest. A file that was edited since no longer matches, so it is the user's.
Manifest = set[tuple[str, str]]


@contextlib.contextmanager
def replacing_files(folder: Path, command: str) -> Iterator[Path]:
    """An empty folder to fill. If the block ends well, its files replace the command's in `folder`."""
    try:
        draft = drafts.new_draft(place := Path(without_length_limit(folder.resolve())))
        try:
            (draft / "new").mkdir(parents=True)
            yield draft / "new"
            _install(draft / "new", place, command)
        finally:
            drafts.discard(draft)
    except OSError as error:
        raise InputError(f"Cannot write in {folder} ({error.strerror}); choose another --out.") from error


def _install(draft: Path, folder: Path, command: str) -> None:
    manifest = folder / f".hke-{command}.json"
    files = (path for path in draft.rglob("*") if path.is_file())
    old, new = _read(manifest), {(path.relative_to(draft).as_posix(), _digest(path)) for path in files}
    earlier = _Earlier(folder, old, waste=draft.parent)
    for obstacle in earlier.obstacles(draft, folder):
        raise InputError(
            f"{obstacle} is not as `hke {command}` wrote it; move it away, or choose another --out."
        )
    # Listing both lets the next run clear up if this one is interrupted.
    write_json(manifest, sorted(old | new))
    earlier.replace(draft, folder)
    write_json(manifest, sorted(new))


class _Earlier:
    """What the command wrote before. Names are folded, since the file system may not tell cases apart."""

    def __init__(self, root: Path, manifest: Manifest, waste: Path) -> None:
        self._root, self._waste = root, waste
        self._digests = {(folded(name), digest) for name, digest in manifest}
        self._files = {name for name, _ in self._digests}
        self._folders = {str(parent) for name in self._files for parent in PurePosixPath(name).parents}
        self._verdicts: dict[Path, bool] = {}

    def obstacles(self, draft: Path, folder: Path) -> Iterator[Path]:
        for new in sorted(draft.iterdir()):
            if os.path.lexists(place := folder / new.name) and not self._owns(place):
                yield from self.obstacles(new, place) if new.is_dir() and _is_folder(place) else [place]

    def replace(self, draft: Path, folder: Path) -> None:
        """`draft` need not exist. Its folders go first, since its files may list what is in them."""
        arriving = {new.name for new in draft.iterdir()} if draft.is_dir() else set()
        for stale in [path for path in folder.iterdir() if path.name not in arriving]:
            if self._owns(stale):
                self._discard(stale)
            elif self._made_folder(stale):
                self.replace(draft / stale.name, stale)
        for new in sorted(draft.iterdir(), key=Path.is_file) if arriving else ():
            place = folder / new.name
            if place.is_dir() and not self._owns(place):
                self.replace(new, place)
                continue
            if place.is_dir() or (new.is_dir() and place.exists()):
                self._discard(place)
            new.replace(place)

    def _owns(self, path: Path) -> bool:
        """Whether it is as it was written, with all that is in it."""
        if path not in self._verdicts:
            if self._made_folder(path):
                self._verdicts[path] = all(map(self._owns, path.iterdir()))
            else:
                is_listed = (name := self._name(path)) in self._files and path.is_file()
                self._verdicts[path] = (
                    is_listed and not path.is_symlink() and (name, _digest(path)) in self._digests
                )
        return self._verdicts[path]

    def _made_folder(self, path: Path) -> bool:
        return self._name(path) in self._folders and _is_folder(path)

    def _name(self, path: Path) -> str:
        return folded(path.relative_to(self._root).as_posix())

    def _discard(self, path: Path) -> None:
        path.rename(self._waste / uuid.uuid4().hex)


def _read(manifest: Path) -> Manifest:
    try:
        return {(str(name), str(digest)) for name, digest in json.loads(manifest.read_bytes())}
    except FileNotFoundError:
        return set()
    except (ValueError, TypeError) as error:
        raise InputError(f"{manifest} is damaged; choose another --out.") from error


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
