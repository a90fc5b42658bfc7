"""A text that tells strategies apart, so that one never restores another's state."""

import functools
import hashlib
import re
import types
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from hke_jax.config import Config
from hke_jax.models.strategy import Strategy


def describe(strategy: Strategy) -> str:
    """The code of the functions that make a state, and the values that they close over."""
    return _described((strategy.prepare, strategy.init, strategy.update, strategy.reads_stated), {})


def _described(value: Any, visited: dict[int, Any]) -> str:
    if isinstance(value, Config):
        return repr(value.replace(question=""))
    if isinstance(value, np.ndarray | jax.Array) and not jax.dtypes.issubdtype(
        value.dtype, jax.dtypes.prng_key
    ):
        return hashlib.sha256(np.asarray(value).tobytes()).hexdigest()
    if (parts := _parts(value)) is None:
        return re.sub(r" at 0x\w+", "", repr(value))
    if parts and id(value) in visited:
        return "..."
    visited[id(value)] = value
    return f"{type(value).__name__}({','.join(_described(part, visited) for part in parts)})"


def _parts(value: Any) -> list[Any] | None:
    if isinstance(value, types.FunctionType):
        # The package's own globals go with its version; a user's may be settings.
        names = () if str(value.__module__).startswith("hke_jax.") else value.__code__.co_names
        constants = [each for each in map(value.__globals__.get, names) if _is_setting(each, value)]
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [
            value.__qualname__,
            value.__code__,
            value.__defaults__,
            value.__kwdefaults__,
            cells,
            constants,
        ]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, list | tuple):
        return list(value)
    if hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    return [vars(value)] if type(value).__repr__ is object.__repr__ and hasattr(value, "__dict__") else None


def _is_setting(value: Any, user: types.FunctionType) -> bool:
    if isinstance(value, types.FunctionType):
        return value.__module__ == user.__module__
    return isinstance(value, int | float | str | tuple | dict | Config)
