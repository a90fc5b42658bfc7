"""Replacing an earlier export without touching anything else in its folder."""

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hke_jax.data.writing import write_json
from hke_jax.errors import InputError
from hke_jax.report.filenames import folded

MANIFEST = ".hke-export.json"

# Each file's relative path and digest. A file that was edited since no longer matches, so it is the user's.
Manifest = set[tuple[str, str]]


@contextlib.contextmanager
def replacing_export(folder: Path) -> Iterator[Path]:
    """An empty folder to fill. If the block ends well, its files replace the last export's in `folder`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as draft:
            yield Path(draft)
            _install(Path(draft), folder.resolve())
    except OSError as error:
        raise InputError(f"Cannot write in {folder} ({error.strerror}); choose another --out.") from error


def _install(draft: Path, folder: Path) -> None:
    files = (path for path in draft.rglob("*") if path.is_file())
    new = {(path.relative_to(draft).as_posix(), _digest(path)) for path in files}
    old = {(name, digest) for name, digest in _read_manifest(folder) if _is_intact(folder, name, digest)}
    _check_free(folder, new, old)
    # Listing both lets the next export clear up if this one is interrupted.
    write_json(folder / MANIFEST, sorted(old | new))
    for name, _ in old:
        (folder / name).unlink()
    for emptied in sorted({parent for name, _ in old for parent in Path(name).parents[:-1]}, reverse=True):
        with contextlib.suppress(OSError):  # It holds a file of the user's.
            (folder / emptied).rmdir()
    for name, _ in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    write_json(folder / MANIFEST, sorted(new))


def _check_free(folder: Path, new: Manifest, old: Manifest) -> None:
    own = {(folded(name), digest) for name, digest in old}
    subfolders = {folder / parent for name, _ in new for parent in Path(name).parents[:-1]}
    obstacles = [path for path in subfolders if path.is_symlink() or path.is_file()]
    for name, _ in new:
        path = folder / name
        if os.path.lexists(path) and not (path.is_file() and (folded(name), _digest(path)) in own):
            obstacles.append(path)
    if obstacles:
        raise InputError(
            f"{min(obstacles)} is not as an export wrote it; move it away, or choose another --out."
        )


def _read_manifest(folder: Path) -> Manifest:
    try:
        return {(str(name), str(digest)) for name, digest in json.loads((folder / MANIFEST).read_bytes())}
    except FileNotFoundError:
        return set()
    except (ValueError, TypeError) as error:
        raise InputError(f"{folder / MANIFEST} is damaged; choose another --out.") from error


def _is_intact(folder: Path, name: str, digest: str) -> bool:
    path = folder / name
    is_inside = path.is_relative_to(folder) and path.resolve() == path
    return is_inside and path.is_file() and _digest(path) == digest


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
