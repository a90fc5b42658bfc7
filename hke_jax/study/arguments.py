"""Checking the numbers and names that people and programs give to a study."""

import numbers
from collections.abc import Iterable

import numpy as np

from hke_jax.data.taxonomy import MAX_NAME_LENGTH, Label
from hke_jax.errors import InputError


def checked_index(value: object, count: int, what: str) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not 0 <= int(value) < count:
        raise InputError(f"There is no {what} {value!r}; give a number from 0 to {count - 1}.")
    return int(value)


def checked_indices(values: object, count: int, what: str) -> list[int]:
    """One number or many, each once."""
    values = values.tolist() if hasattr(values, "tolist") else values
    listed = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return list(dict.fromkeys(checked_index(value, count, what) for value in listed))


def checked_name(text: object) -> str:
    """One line of text, without stray spaces."""
    if not isinstance(text, str) or len(text) > MAX_NAME_LENGTH:
        raise InputError(f"A name must be text of at most {MAX_NAME_LENGTH} characters; shorten it.")
    return " ".join(text.encode(errors="replace").decode().replace("\0", "").split())


def checked_person(text: object) -> str:
    if not (name := checked_name(text)):
        raise InputError("Answers are kept under a name; give one.")
    return name


def checked_label(label: object) -> Label:
    """Names from the root down. A lone text is one name."""
    names = [label] if isinstance(label, str) else label
    if isinstance(names, list | tuple | np.ndarray) and all(isinstance(name, str) for name in names):
        path = tuple(map(checked_name, names))
        if path and all(path):
            return path
    raise InputError(f"A label must be names from the root down, such as ('animal', 'bird'), not {label!r}.")
