"""Letting one machine at a time write to a study in a network or synced folder.

SQLite's locks may not reach another machine there, and two writers would damage the file or fork it.
"""

import contextlib
import logging
import re
import time
from pathlib import Path

import psutil

from hke_jax.data.drafts import HOST
from hke_jax.errors import NotYetError

LEASE_SECONDS = 120
_NETWORK = re.compile(r"nfs\d*|cifs|smb.*|afpfs|webdav|davfs|lustre|(fuse\.|(mac|osx)fuse).*")
_SYNCED = re.compile(
    r"(Dropbox|OneDrive|Nextcloud|ownCloud)( [-(].*)?|Google Drive|My ?Drive|Shared ?drives|CloudStorage"
    r"|Mobile Documents|iCloud ?Drive"
)


def is_shared(folder: Path) -> bool:
    """Sync clients are known by their folders' names, and a network by its mount."""
    folder = folder.resolve()
    if folder.drive.startswith("\\\\") or any(map(_SYNCED.fullmatch, folder.parts)):
        return True
    mounts = [each for each in psutil.disk_partitions(all=True) if folder.is_relative_to(each.mountpoint)]
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    return bool(mount and (_NETWORK.fullmatch(mount.fstype) or "remote" in mount.opts.split(",")))


class Lease:
    """A file that tells other machines that this one has written lately. It lapses if the program dies."""

    def __init__(self, folder: Path) -> None:
        self._path, self._renewed = folder / f".writer-{HOST}", 0.0

    def renew(self) -> None:
        """Before each write."""
        folder, now = self._path.parent, time.time()
        if now - self._renewed < LEASE_SECONDS / 10:
            return
        with contextlib.suppress(OSError):  # The write itself will say what is wrong with the folder.
            others = set(folder.glob(".writer-*")) - {self._path}
            if any(abs(now - other.stat().st_mtime) < LEASE_SECONDS for other in others):
                raise NotYetError(
                    f"Another machine is writing to the study in {folder}; close it there, or wait until"
                    f" {LEASE_SECONDS} seconds after its last change."
                )
            self._path.write_text(f"{now}\n")
        if not self._renewed:
            logging.getLogger("hke_jax").warning(
                "%s is a synced or network folder, which can damage a study. Only one machine at a time may"
                " write to it; safer is a local folder, with `study.snapshot` to this one.",
                folder,
            )
        self._renewed = now

    def release(self) -> None:
        if self._renewed:
            with contextlib.suppress(OSError):
                self._path.unlink()
