"""Names for files and folders that are legal, and stay distinct, on Linux, macOS and Windows."""

import collections
import re
import unicodedata
from pathlib import PurePosixPath

# Short enough that a few levels fit in the 260 characters that Windows allows a path.
_MOST_BYTES = 80
# A leading dot hides a file, and Windows drops trailing dots and spaces.
_ILLEGAL = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]|^[. ]|[. ]$')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)


def folded(name: str) -> str:
    """Equal for names that some file system takes for the same."""
    return unicodedata.normalize("NFD", name.upper().casefold())


def _legal(name: str) -> str:
    short = name.encode(errors="replace")[:_MOST_BYTES].decode(errors="ignore")
    legal = _ILLEGAL.sub("_", short)
    return f"_{legal}" if not legal or _DEVICE.match(legal) else legal


class Paths:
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
