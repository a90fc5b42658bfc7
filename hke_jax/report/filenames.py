"""Names for files and folders that are legal, and stay distinct, on Linux, macOS and Windows."""

import collections
import unicodedata
from pathlib import PurePosixPath

from pathvalidate import sanitize_filename

# Short enough that a few levels fit in the 260 characters that Windows allows a path.
_MOST_BYTES = 80


def folded(name: str) -> str:
    """Equal for names that some file system takes for the same."""
    return unicodedata.normalize("NFD", name.upper().casefold())


def _legal(name: str) -> str:
    # A leading dot would hide the file, or lead out of its folder.
    visible = name.replace(".", "_", 1) if name.lstrip().startswith(".") else name
    encodable = visible.encode(errors="replace").decode()
    return sanitize_filename(encodable, "_", max_len=_MOST_BYTES, fs_encoding="utf-8") or "_"


class UniquePaths:
    """Hands out paths, each once. A name that is taken becomes 'name (2)', 'name (3)' and so on."""

    def __init__(self) -> None:
        self._uses: collections.Counter[str] = collections.Counter()

    def claim(self, folder: PurePosixPath, stem: str, suffix: str = "") -> PurePosixPath:
        stem = _legal(stem)
        path = folder / f"{stem}{suffix}"
        wanted = folded(str(path))
        while folded(str(path)) in self._uses:
            self._uses[wanted] += 1
            path = folder / f"{stem} ({self._uses[wanted]}){suffix}"
        self._uses[folded(str(path))] = 1
        return path
