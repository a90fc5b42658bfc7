"""A model's state in one file. Checkpoints are a cache: a lost or broken one costs only time.

Of several hosts the first keeps them, and hands the others what it restores, since all train together.
"""

import json
import logging
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import serialization

from hke_jax import devices
from hke_jax.data.writing import replacing
from hke_jax.errors import InputError

_logger = logging.getLogger("hke_jax")


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _packed(leaf: Any) -> np.ndarray:
    array = np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf)
    if array.dtype.kind in "OSU":
        raise ValueError(f"a state must hold arrays of numbers, not {type(leaf).__name__}")
    return array


def _unpacked(like: Any, array: np.ndarray) -> Any:
    if _is_key(like):
        return jax.random.wrap_key_data(jax.numpy.asarray(array), impl=jax.random.key_impl(like))
    return array.copy()


class Checkpoints:
    """The states of one `recipe`, each under a name and with a note. Those of another recipe are not read."""

    def __init__(self, folder: Path, recipe: str) -> None:
        self._folder, self._recipe = folder, recipe
        self._has_warned = False

    def save(self, name: str, note: Any, state: Any) -> None:
        """Replaces the checkpoint of this name with a pytree of arrays, whole or not at all."""
        if jax.process_index():
            return
        try:
            leaves = {str(index): _packed(leaf) for index, leaf in enumerate(jax.tree.leaves(state))}
            content = {"recipe": self._recipe, "note": json.dumps(note), "leaves": leaves}
            with replacing(self._folder / f"{name}.msgpack") as draft:
                draft.write_bytes(serialization.msgpack_serialize(content))
        except (InputError, ValueError) as error:
            if not self._has_warned:
                cause = error.__cause__ or error
                _logger.warning(
                    "Could not save a checkpoint in %s (%s); the answers are safe.", self._folder, cause
                )
            self._has_warned = True

    def restore(self, name: str, like: Any) -> tuple[Any, Any] | None:
        """The note, and the state with the structure of `like`."""
        path = self._folder / f"{name}.msgpack"
        content = self._content(path)
        if jax.process_count() > 1:
            content = serialization.msgpack_restore(
                devices.from_first_host(serialization.msgpack_serialize(content))
            )
        leaves = [content["leaves"][str(index)] for index in range(len(content.get("leaves", ())))]
        if not content or len(leaves) != len(jax.tree.leaves(like)):
            return None
        packed = jax.tree.unflatten(jax.tree.structure(like), leaves)
        return json.loads(content["note"]), jax.tree.map(_unpacked, like, packed)

    def _content(self, path: Path) -> dict[str, Any]:
        if not path.is_file():
            return {}
        try:
            content = serialization.msgpack_restore(path.read_bytes())
            return content if content["recipe"] == self._recipe else {}
        except (OSError, ValueError, KeyError, TypeError) as error:
            _logger.warning(
                "The checkpoint %s is unreadable (%s); learning again.", path, type(error).__name__
            )
            return {}
