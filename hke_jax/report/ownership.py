"""Replacing a command's earlier files without touching anything else in its folder."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from hke_jax.data import drafts
from hke_jax.data.writing import write_json
from hke_jax.errors import InputError
from hke_jax.report.filenames import folded

# Each file's relative path and digest. A file that was edited since no longer matches, so it is the user's.
Manifest = set[tuple[str, str]]


@contextlib.contextmanager
def replacing_files(folder: Path, command: str) -> Iterator[Path]:
    """An empty folder to fill. If the block ends well, its files replace the command's in `folder`."""
    try:
        draft = drafts.new_draft(folder)
        try:
            draft.mkdir()
            yield draft
            _install(draft, folder.resolve(), command)
        finally:
            drafts.discard(draft)
    except OSError as error:
        raise InputError(f"Cannot write in {folder} ({error.strerror}); choose another --out.") from error


def _install(draft: Path, folder: Path, command: str) -> None:
    manifest = folder / f".hke-{command}.json"
    files = (path for path in draft.rglob("*") if path.is_file())
    new = {(path.relative_to(draft).as_posix(), _digest(path)) for path in files}
    old = {(name, digest) for name, digest in _read(manifest) if _is_intact(folder, name, digest)}
    if obstacles := _obstacles(folder, new, old):
        raise InputError(
            f"{min(obstacles)} is not as `hke {command}` wrote it; move it away, or choose another --out."
        )
    # Listing both lets the next run clear up if this one is interrupted.
    write_json(manifest, sorted(old | new))
    for name, _ in old:
        (folder / name).unlink()
    for emptied in sorted({parent for name, _ in old for parent in Path(name).parents[:-1]}, reverse=True):
        with contextlib.suppress(OSError):  # It holds a file of the user's.
            (folder / emptied).rmdir()
    for name, _ in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    write_json(manifest, sorted(new))


def _obstacles(folder: Path, new: Manifest, old: Manifest) -> list[Path]:
    exported = {(folded(name), digest) for name, digest in old}
    subfolders = {folder / parent for name, _ in new for parent in Path(name).parents[:-1]}
    obstacles = [path for path in subfolders if path.is_symlink() or path.is_file()]
    for name, _ in new:
        path = folder / name
        if os.path.lexists(path) and not (path.is_file() and (folded(name), _digest(path)) in exported):
            obstacles.append(path)
    return obstacles


def _read(manifest: Path) -> Manifest:
    try:
        return {(str(name), str(digest)) for name, digest in json.loads(manifest.read_bytes())}
    except FileNotFoundError:
        return set()
    except (ValueError, TypeError) as error:
        raise InputError(f"{manifest} is damaged; choose another --out.") from error


def _is_intact(folder: Path, name: str, digest: str) -> bool:
    path = folder / name
    is_inside = path.is_relative_to(folder) and path.resolve() == path
    return is_inside and path.is_file() and _digest(path) == digest


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
