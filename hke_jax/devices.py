"""Sharing work among all the devices that JAX finds, on this host and on others.

Every host runs the same program on the same data. So a step's inputs and results are whole on each device,
and only the work between them is split. With one device there is no mesh, and these functions do nothing.
"""

from typing import TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from jaxtyping import Bool

Arrays = TypeVar("Arrays")

_AXIS = "rows"


def mesh() -> Mesh | None:
    return Mesh(np.array(jax.devices()), (_AXIS,), (AxisType.Auto,)) if jax.device_count() > 1 else None


def _same(arrays: Arrays) -> Arrays:
    return arrays


def copied(arrays: Arrays, mesh: Mesh | None) -> Arrays:
    """Puts arrays that every host has on every device."""
    if mesh is None:
        return jax.device_put(arrays)
    return jax.jit(_same, out_shardings=NamedSharding(mesh, PartitionSpec()))(arrays)


def split(arrays: Arrays, mesh: Mesh | None) -> Arrays:
    """Under `jit`, gives each device a share of the first axis, whether or not that divides evenly."""
    return _constrained(arrays, mesh, PartitionSpec(_AXIS))


def whole(arrays: Arrays, mesh: Mesh | None) -> Arrays:
    """Under `jit`, gives each device all of the arrays."""
    return _constrained(arrays, mesh, PartitionSpec())


def _constrained(arrays: Arrays, mesh: Mesh | None, spec: PartitionSpec) -> Arrays:
    return arrays if mesh is None else jax.lax.with_sharding_constraint(arrays, NamedSharding(mesh, spec))


def in_turn(arrays: Arrays, mesh: Mesh | None) -> Arrays:
    """Waits for a step on CPU devices: their threads are few, and queued collectives can take them all."""
    return jax.block_until_ready(arrays) if mesh is not None and jax.default_backend() == "cpu" else arrays


def on_any_host(flags: Bool[np.ndarray, " rows"]) -> Bool[np.ndarray, " rows"]:
    return flags if jax.process_count() == 1 else multihost_utils.process_allgather(flags).any(axis=0)


def from_first_host(data: bytes) -> bytes:
    size = int(multihost_utils.broadcast_one_to_all(np.int32(len(data))))
    buffer = np.frombuffer(data[:size].ljust(size), np.uint8)
    return np.asarray(multihost_utils.broadcast_one_to_all(buffer), np.uint8).tobytes() if size else b""
