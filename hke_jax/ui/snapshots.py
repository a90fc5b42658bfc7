"""Keeping a study's snapshot up to date while a person answers."""

import atexit
import functools
import importlib
import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from hke_jax.errors import InputError
from hke_jax.study.study import Study

_SECONDS = 10.0
# A large study takes long to copy.
_SHARE_OF_TIME = 0.25
_DRIVE = Path("/content/drive")


def _is_mounted() -> bool:
    return (_DRIVE / "MyDrive").is_dir()


def default_folder(study: Study) -> Path | None:
    """On Colab, a folder of this study's own on the user's Drive, which is mounted if need be."""
    if "google.colab" not in sys.modules:
        return None
    if not _is_mounted():
        try:
            importlib.import_module("google.colab.drive").mount(str(_DRIVE))
        except Exception as error:  # Colab raises its own types, also when the user declines.
            raise InputError(
                f"Answers would be lost with this runtime, and Drive could not be mounted for snapshots"
                f" ({error}); allow it, or give another folder as snapshots=, or snapshots=False."
            ) from error
    folder = _DRIVE / "MyDrive" / "hke_jax" / f"{study.workdir.name}-{study.database.setting('identity')[:8]}"
    print(f"Snapshots are kept in {folder}")
    return folder


@functools.cache
def _once_at_exit(call: Callable[[], object]) -> None:
    atexit.register(call)


class Snapshots:
    """Takes one at once, so that a bad folder is refused before any answer, and more on a thread."""

    def __init__(self, study: Study, folder: str | os.PathLike[str]) -> None:
        self._study, self._folder = study, folder
        self._is_on_drive = "google.colab" in sys.modules and Path(folder).absolute().is_relative_to(_DRIVE)
        self._saved: int | None = None
        self._closing = threading.Event()
        self._save()
        self._thread = threading.Thread(target=self._run, name="hke-snapshots", daemon=True)
        self._thread.start()
        if self._is_on_drive:
            # Drive uploads when it likes, and only unmounting hurries it. Until the end, items may be there.
            _once_at_exit(importlib.import_module("google.colab.drive").flush_and_unmount)
        atexit.register(self.close)  # The last to be registered runs first.

    def close(self) -> None:
        atexit.unregister(self.close)
        self._closing.set()
        self._thread.join()

    def _save(self) -> None:
        if (changes := self._study.database.changes()) not in (self._saved, None):
            if self._is_on_drive and not _is_mounted():  # The folder would be on the runtime's own disk.
                raise InputError(f"Drive is not mounted; call `google.colab.drive.mount('{_DRIVE}')`.")
            self._study.copy_to(self._folder)
            self._saved = changes

    def _run(self) -> None:
        is_last, seconds = False, 0.0
        while not is_last:
            is_last = self._closing.wait(max(_SECONDS, seconds / _SHARE_OF_TIME))
            started = time.monotonic()
            try:
                self._save()
            except InputError as error:
                logging.getLogger("hke_jax").warning("The snapshot is out of date. %s", error)
            seconds = time.monotonic() - started
