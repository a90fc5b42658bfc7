"""`jax.jit` for models whose many small loops take far longer to compile than to run."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable
from typing import Any

import jax

# How far LLVM optimises. Each level compiles in a half or a third of the next one's time. The last also
# has XLA's fusion emitters, which pay on arrays of millions.
LEAST, SOME, FULL, LARGE = range(4)

_REHEARSAL = "hke-rehearsal"


@functools.cache
def _options(effort: int) -> dict[str, Any]:
    """XLA's options come and go between its releases, and one that it does not know is an error."""
    if jax.default_backend() != "cpu":
        return {}
    # By default XLA cuts the code into 32 parts, however few cores there are to compile them.
    parts = min(os.cpu_count() or 1, 32)
    options: dict[str, Any] = {"xla_cpu_parallel_codegen_split_count": parts}
    if effort < LARGE:
        options |= {"xla_cpu_use_fusion_emitters": False}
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

    def call(*arguments: Any) -> Any:
        if threading.current_thread().name == _REHEARSAL and not threading.main_thread().is_alive():
            raise SystemExit
        return jitted()(*arguments)

    return call


def rehearse(job: Callable[[], object], delay: float = 0.0) -> None:
    """Runs `job` on a thread after `delay` seconds, so that what it calls is compiled before it is needed.

    When the program ends, the job stops at its next call of a `compiled` function. A daemon thread would not
    even wait for that, but it can crash a process that exits while XLA compiles.
    """

    def run() -> None:
        threading.main_thread().join(delay)
        with contextlib.suppress(Exception):  # Whoever needs the result will meet the same error.
            job()

    with contextlib.suppress(RuntimeError):  # Python may start no thread at its exit.
        threading.Thread(target=run, name=_REHEARSAL, daemon=False).start()
