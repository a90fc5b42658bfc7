"""`jax.jit` for models whose many small loops take far longer to compile than to run."""

import functools
from collections.abc import Callable
from typing import Any

import jax

_PLAIN_EMITTERS: dict[str, Any] = {"xla_cpu_use_fusion_emitters": False}
_FEWER_PASSES: dict[str, Any] = {
    "xla_backend_optimization_level": 1,
    "xla_llvm_disable_expensive_passes": True,
}


@functools.cache
def _options(optimised: bool) -> dict[str, Any]:
    """XLA's options come and go between its releases, and one that it does not know is an error."""
    options = _PLAIN_EMITTERS if optimised else _PLAIN_EMITTERS | _FEWER_PASSES
    if jax.default_backend() != "cpu":
        return {}
    try:
        jax.jit(lambda: 0).lower().compile(options)
    except jax.errors.JaxRuntimeError:
        return {}
    return options


def compiled(function: Callable[..., Any], optimised: bool = False, **settings: Any) -> Callable[..., Any]:
    """It halves the compilation on a CPU. The backend is first asked for at the first call, not on import.

    `optimised` keeps the passes that pay only in a function that runs for long.
    """
    jitted = functools.cache(lambda: jax.jit(function, compiler_options=_options(optimised), **settings))
    return lambda *arguments: jitted()(*arguments)
