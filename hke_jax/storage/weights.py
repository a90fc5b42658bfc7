"""Trained encoders, as orbax checkpoints. Like the models' own, a lost one costs only time."""

import logging
import shutil
from pathlib import Path
from typing import Any

import jax
from flax import serialization

from hke_jax import devices

_logger = logging.getLogger("hke_jax")


def _is_news(record: logging.LogRecord) -> bool:
    """Orbax warns at every save that it has no OCDBT files to merge."""
    return "Skipping merge of OCDBT" not in str(record.msg)


def _checkpointer() -> Any:
    """The first host works alone, since the others have folders of their own."""
    import orbax.checkpoint as ocp

    logging.getLogger("absl").addFilter(_is_news)
    alone = ocp.options.MultiprocessingOptions(active_processes={0}, barrier_sync_key_prefix="hke")
    # With OCDBT, orbax takes the path for a pattern, and loses the arrays if it has brackets.
    handler = ocp.PyTreeCheckpointHandler(use_ocdbt=False, multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


class SavedWeights:
    """Dictionaries of arrays, each under an owner and a version. Orbax writes one whole or not at all."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()

    def save(self, owner: str, version: str, arrays: dict[str, Any]) -> None:
        if not jax.process_index() and not (path := self._path(owner, version)).exists():
            try:
                _checkpointer().save(path, arrays)
            except (OSError, ValueError) as error:
                _logger.warning("Could not save %s (%s); the answers are safe.", path, error)

    def keep_only(self, owner: str, version: str | None) -> None:
        for path in self._folder.glob(self._path(owner, "*").name):
            if version is None or path != self._path(owner, version):
                shutil.rmtree(path, ignore_errors=True)

    def restore(self, owner: str, version: str) -> dict[str, Any] | None:
        arrays, path = None, self._path(owner, version)
        if not jax.process_index():
            try:
                arrays = _checkpointer().restore(path)
            except Exception as error:  # Orbax and its stores raise many types, some of them plain.
                _logger.warning(
                    "The checkpoint %s is unreadable (%s); learning again.", path, type(error).__name__
                )
                shutil.rmtree(path, ignore_errors=True)
        if jax.process_count() > 1:
            return serialization.msgpack_restore(
                devices.from_first_host(serialization.msgpack_serialize(arrays))
            )
        return arrays

    def _path(self, owner: str, version: str) -> Path:
        return self._folder / f"encoder-{owner}-{version}"
