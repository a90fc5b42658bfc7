"""`jax.jit` for models whose many small loops take far longer to compile than to run."""

import functools
import os
from collections.abc import Callable
from typing import Any

import jax

# How far LLVM optimises. Each level compiles in a half or a third of the next one's time.
LEAST, SOME, FULL = range(3)


@functools.cache
def _options(effort: int) -> dict[str, Any]:
    """XLA's options come and go between its releases, and one that it does not know is an error."""
    if jax.default_backend() != "cpu":
        return {}
    # By default XLA cuts the code into 32 parts, however few cores there are to compile them.
    parts = min(os.cpu_count() or 1, 32)
    options = {"xla_cpu_use_fusion_emitters": False, "xla_cpu_parallel_codegen_split_count": parts}
    if effort < FULL:
        options |= {"xla_backend_optimization_level": effort, "xla_llvm_disable_expensive_passes": True}
    try:
        jax.jit(lambda: 0).lower().compile(options)
    except jax.errors.JaxRuntimeError:
        return {}
    return options


@functools.cache
def compiled(function: Callable[..., Any], effort: int = SOME, **settings: Any) -> Callable[..., Any]:
    """It halves the compilation on a CPU. The backend is first asked for at the first call, not on import.

    `LEAST` suits a function that runs seldom or briefly, and `FULL` one that runs for long.
    """
    jitted = functools.cache(lambda: jax.jit(function, compiler_options=_options(effort), **settings))
    return lambda *arguments: jitted()(*arguments)
