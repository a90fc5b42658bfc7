"""The least time that a kernel's work needs on the device that JAX finds, by the roofline model."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, Jaxpr

from benchmarks.measure import Clock, timed
from hke_jax.core.geometry import matmul

# Separate arrays are streamed side by side. Together they are many times any cache.
_STREAMS, _NUMBERS = 8, 1 << 24
# An accelerator needs a larger product to hide the time of its launch.
_CPU_SIDE, _ACCELERATOR_SIDE = 1024, 8192


class Rates(NamedTuple):
    """A device's best, each second."""

    device: str
    bytes: float
    operations: float

    def seconds(self, moved: float, operations: float) -> float:
        return max(moved / self.bytes, operations / self.operations)


def measure_rates(clock: Clock) -> Rates:
    """Memory is read and written in place, so no page is fresh. The product is in full float32."""
    arrays = [jnp.zeros(_NUMBERS) for _ in range(_STREAMS)]
    increment = jax.jit(lambda old: [each + 1 for each in old], donate_argnums=0)

    def stream() -> None:
        arrays[:] = jax.block_until_ready(increment(arrays))

    side = _CPU_SIDE if jax.default_backend() == "cpu" else _ACCELERATOR_SIDE
    square, multiply = jax.random.normal(jax.random.key(0), (side, side)), jax.jit(matmul)
    streaming, _ = timed(stream, clock)
    multiplying, _ = timed(lambda: multiply(square, square).block_until_ready(), clock)
    return Rates(
        jax.devices()[0].device_kind, 2 * size_of(arrays) / streaming.best, 2 * side**3 / multiplying.best
    )


def size_of(arrays: object) -> int:
    """The bytes of a pytree."""
    return sum(each.size * each.dtype.itemsize for each in jax.tree.leaves(arrays))


def product_operations(program: Jaxpr) -> float:
    """Those of its matrix products. A loop of unknown length runs once, and each branch equally often."""
    total = 0.0
    for equation in program.eqns:
        if equation.primitive is jax.lax.dot_general_p:
            (contracted, _), _ = equation.params["dimension_numbers"]
            terms = math.prod(equation.invars[0].aval.shape[axis] for axis in contracted)
            total += 2 * terms * equation.outvars[0].aval.size
        times = equation.params.get("length", 1) / len(equation.params.get("branches", [None]))
        parts = (
            each.jaxpr if isinstance(each, ClosedJaxpr) else each for each in jax.tree.leaves(equation.params)
        )
        total += times * sum(product_operations(each) for each in parts if isinstance(each, Jaxpr))
    return total
