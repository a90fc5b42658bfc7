"""A user's function, named as `my_module:my_function`.

Only a caller's argument or a flag may be loaded. A name that was read from a study is only ever compared.
"""

import functools
import importlib
import re
import sys
import traceback
from pathlib import Path
from typing import Any

from hke_jax.errors import InputError

_DOTTED = r"[^\W\d][\w-]*(?:\.\w+)*"
_REFERENCE = re.compile(rf"(?:(?P<file>.+\.py)|(?P<module>{_DOTTED})):(?P<name>{_DOTTED})")


def names_code(text: str) -> bool:
    """Whether it is written like `my_module:my_function` or `folder/my_module.py:my_function`."""
    return _REFERENCE.fullmatch(text) is not None


def load_code(reference: str) -> Any:
    """What the reference names. A module is looked for in the current folder first."""
    module, name = _module(reference), reference.rpartition(":")[2]
    try:
        return functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        place = getattr(module, "__file__", None) or module.__name__
        raise InputError(f"There is no '{name}' in {place}; check the names in {reference}.") from None


def name_of(function: Any) -> str:
    """`my_module:my_function`, for a function and for either way to name one."""
    if isinstance(function, str):
        return re.sub(r"(?:.*[/\\])?(.*)\.py:", r"\1:", function)
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}:{named.__qualname__}"


def source_of(reference: str) -> bytes:
    """The content of its module's file."""
    file = getattr(_module(reference), "__file__", None)
    return Path(file).read_bytes() if file else b""


def described_error(error: BaseException, module: str) -> str:
    """The error on one line, with the last place in this module that it passed."""
    words = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
    places = [
        f" (line {line} of {Path(frame.f_code.co_filename).name})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == module
    ]
    return words + "".join(places[-1:])


def _module(reference: str) -> Any:
    if not (parts := _REFERENCE.fullmatch(reference)):
        raise InputError(f"{reference!r} names no function; write it as my_module:my_function.")
    file = Path(parts["file"]).expanduser().resolve() if parts["file"] else None
    folder, name = (str(file.parent), file.stem) if file else (str(Path.cwd()), parts["module"])
    sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(name)
    except Exception as error:  # The user's own code may fail in any way.
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise InputError(
                f"There is no module '{name}' in {folder}, and none is installed; check {reference}."
            ) from error
        raise InputError(f"Cannot import {name}: {described_error(error, name)}.") from error
    finally:
        # The module may yet import its neighbours, but they must not hide what is installed.
        sys.path.remove(folder)
        sys.path += [folder] * (folder not in sys.path)
    if file and Path(module.__file__ or "").resolve() != file:
        raise InputError(f"Another module is called '{name}' already; give {file.name} another name.")
    return module
