"""Files and folders that are still being written. A draft's name says whose it is, so that one whose
program was killed can be told from one that is in use."""

import contextlib
import os
import platform
import re
import shutil
import time
import uuid
import zlib
from pathlib import Path

import psutil

HOST = f"{zlib.crc32(ascii(platform.node()).encode()):08x}"
_NAME = re.compile(r"\.draft-(?P<host>[0-9a-f]{8})-(?P<process>\d{1,9})-[0-9a-f]{32}.*")
_LONGEST_WRITE_SECONDS = 24 * 3600


def new_draft(folder: Path, suffix: str = "") -> Path:
    """An unused path in `folder`, which is made if need be, and cleared of abandoned drafts."""
    folder.mkdir(parents=True, exist_ok=True)
    clear_abandoned(folder)
    return folder / f".draft-{HOST}-{os.getpid()}-{uuid.uuid4().hex}{suffix}"


def discard(draft: Path) -> None:
    """What cannot be removed now is left to a later command."""
    with contextlib.suppress(OSError):
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink()


def clear_abandoned(folder: Path) -> None:
    for path in folder.glob(".draft-*"):
        with contextlib.suppress(OSError):  # Its owner has just finished with it.
            if _is_abandoned(path):
                discard(path)


def _is_abandoned(path: Path) -> bool:
    name = _NAME.fullmatch(path.name)
    if name is None:
        return False
    if name["host"] == HOST and not psutil.pid_exists(int(name["process"])):
        return True
    # Another host's processes cannot be seen, and the number of one of ours may have been given out again.
    return time.time() - path.lstat().st_mtime > _LONGEST_WRITE_SECONDS
