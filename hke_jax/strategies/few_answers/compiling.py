"""`jax.jit` for the model of concepts, whose many small loops take far longer to compile than to run."""

import functools
from collections.abc import Callable
from typing import Any

import jax

_QUICKER: dict[str, Any] = {
    "xla_cpu_use_fusion_emitters": False,
    "xla_backend_optimization_level": 1,
    "xla_llvm_disable_expensive_passes": True,
}


@functools.cache
def _options() -> dict[str, Any]:
    """XLA's options come and go between its releases, and one that it does not know is an error."""
    if jax.default_backend() != "cpu":
        return {}
    try:
        jax.jit(lambda: 0).lower().compile(_QUICKER)
    except jax.errors.JaxRuntimeError:
        return {}
    return _QUICKER


def compiled(function: Callable[..., Any], **settings: Any) -> Callable[..., Any]:
    """It halves the compilation on a CPU. The backend is first asked for at the first call, not on import."""
    jitted = functools.cache(lambda: jax.jit(function, compiler_options=_options(), **settings))
    return lambda *arguments: jitted()(*arguments)
