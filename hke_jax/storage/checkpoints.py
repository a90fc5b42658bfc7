"""A model's state in orbax. Checkpoints are a cache: a lost or broken one costs only time.

A run on several hosts has none: all must replay the same lessons, since they train together.
"""

import logging
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np

_logger = logging.getLogger("hke_jax")


def _steps(folder: Path) -> list[int]:
    # orbax writes under another name and then renames, so a number marks a whole checkpoint.
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdecimal())


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _packed(leaf: Any) -> dict[str, np.ndarray]:
    array = np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf)
    if array.dtype.kind in "OSU":
        raise ValueError(f"a state must hold arrays of numbers, not {type(leaf).__name__}")
    # orbax rejects arrays of size zero, so those are padded and their shapes kept beside them.
    return {"shape": np.array([*array.shape, 1]), "values": np.resize(array, max(array.size, 1))}


def _unpacked(like: Any, entry: dict[str, np.ndarray]) -> Any:
    array = np.resize(entry["values"], entry["shape"][:-1])
    if _is_key(like):
        return jax.random.wrap_key_data(jax.numpy.asarray(array), impl=jax.random.key_impl(like))
    return array


def save_checkpoint(folder: Path, step: int, state: Any) -> None:
    """Saves a pytree of arrays, and removes the folder's earlier checkpoints."""
    import orbax.checkpoint as ocp

    earlier = _steps(folder)
    if step in earlier or jax.process_count() > 1:
        return
    try:
        stored = {str(index): _packed(leaf) for index, leaf in enumerate(jax.tree.leaves(state))}
        with ocp.PyTreeCheckpointer() as checkpointer:
            checkpointer.save(folder.resolve() / str(step), stored)
    except (OSError, ValueError) as error:
        _logger.warning("Could not save a checkpoint in %s (%s); the answers are safe.", folder, error)
        return
    for old in earlier:
        shutil.rmtree(folder / str(old), ignore_errors=True)


def restore_checkpoint(folder: Path, last_step: int, like: Any) -> tuple[int, Any]:
    """The newest step up to `last_step` and its state, with the structure of `like`; else 0 and `like`."""
    for step in reversed(_steps(folder) if jax.process_count() == 1 else []):
        if step > last_step:
            # The database was put back to an earlier copy, and may come to this step by other answers.
            shutil.rmtree(folder / str(step), ignore_errors=True)
            continue
        import orbax.checkpoint as ocp

        try:
            with ocp.PyTreeCheckpointer() as checkpointer:
                stored = checkpointer.restore(folder.resolve() / str(step))
            entries = [stored[str(index)] for index in range(len(stored))]
            return step, jax.tree.map(_unpacked, like, jax.tree.unflatten(jax.tree.structure(like), entries))
        except Exception as error:  # orbax and its storage layer raise many types for a damaged folder.
            _logger.warning(
                "The checkpoint in %s is unreadable (%s); learning again.", folder, type(error).__name__
            )
            shutil.rmtree(folder / str(step), ignore_errors=True)
    return 0, like
