"""Keeping JAX's cache of compiled functions small and sound.

JAX's own limit on its size fails for good once an entry lacks its time stamp, and JAX never overwrites an
entry that it cannot read.
"""

import contextlib
import glob
import re
import warnings
from pathlib import Path
from typing import Any

import jax

MOST_BYTES = 1 << 30
_UNREADABLE = r"Error reading persistent compilation cache entry for '(.*?)'"


def keep_compiled(folder: Path) -> None:
    _trim(folder)
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    show = warnings.showwarning

    def drop_unreadable(message: Warning | str, *place: Any, **more: Any) -> None:
        """JAX warns before it compiles the function again, and then stores that in the free place."""
        if not (found := re.match(_UNREADABLE, str(message))):
            return show(message, *place, **more)
        for entry in folder.glob(f"{glob.escape(found[1])}-*"):
            with contextlib.suppress(OSError):
                entry.unlink()

    warnings.filterwarnings("always", _UNREADABLE)
    warnings.showwarning = drop_unreadable


def _trim(folder: Path) -> None:
    """Those that were used longest ago go first."""
    with contextlib.suppress(OSError):  # Another command is at it, or the folder cannot be written.
        entries, size = {path: path.stat() for path in folder.iterdir()}, 0
        for path in sorted(entries, key=lambda path: -max(entries[path].st_atime, entries[path].st_mtime)):
            if (size := size + entries[path].st_size) > MOST_BYTES:
                path.unlink()
