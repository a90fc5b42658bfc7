"""Names for files and folders that are legal, and stay distinct, on Linux, macOS and Windows."""

import collections
import unicodedata
from collections.abc import Iterable
from pathlib import PurePath, PurePosixPath

from pathvalidate import sanitize_filename

_MOST_BYTES = 80
# With two more names and the user's own folder, that is within the 1,024 bytes of a path on macOS.
_MOST_FOLDER_BYTES = 400


def folded(name: str) -> str:
    """Equal for names that some file system takes for the same."""
    return unicodedata.normalize("NFD", name.upper().casefold())


def without_length_limit(absolute: PurePath) -> str:
    """Windows allows a path 260 characters, unless it is written in this form."""
    if not absolute.drive or absolute.drive.startswith("\\\\?"):
        return str(absolute)
    return "\\\\?\\" + str(absolute).replace("\\\\", "UNC\\", 1)


def _legal(name: str) -> str:
    # A leading dot would hide the file, or lead out of its folder.
    visible = name.replace(".", "_", 1) if name.lstrip().startswith(".") else name
    encodable = visible.encode(errors="replace").decode()
    return sanitize_filename(encodable, "_", max_len=_MOST_BYTES, fs_encoding="utf-8") or "_"


class UniquePaths:
    """Hands out paths, each once. A name that is taken becomes 'name (2)', 'name (3)' and so on."""

    def __init__(self) -> None:
        self._uses: collections.Counter[str] = collections.Counter()
        self._folders: dict[tuple[PurePosixPath, str], PurePosixPath] = {}

    def nested(self, folder: PurePosixPath, names: Iterable[str]) -> PurePosixPath:
        """The same folder for the same names. Those that would lie too deep stand side by side."""
        for name in names:
            if (folder, name) not in self._folders:
                has_room = len(str(folder).encode()) <= _MOST_FOLDER_BYTES
                self._folders[folder, name] = self.claim(folder if has_room else folder.parent, name)
            folder = self._folders[folder, name]
        return folder

    def claim(self, folder: PurePosixPath, stem: str, suffix: str = "") -> PurePosixPath:
        stem = _legal(stem)
        path = folder / f"{stem}{suffix}"
        wanted = folded(str(path))
        while folded(str(path)) in self._uses:
            self._uses[wanted] += 1
            path = folder / f"{stem} ({self._uses[wanted]}){suffix}"
        self._uses[folded(str(path))] = 1
        return path
