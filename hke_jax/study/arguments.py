"""Checking the numbers and names that people and programs give to a study."""

import numbers
from collections.abc import Iterable

from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import checked_name


def checked_index(value: object, count: int, what: str) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not 0 <= int(value) < count:
        raise InputError(f"There is no {what} {value!r}; give a number from 0 to {count - 1}.")
    return int(value)


def checked_indices(values: object, count: int, what: str) -> list[int]:
    """One number or many, each once."""
    values = values.tolist() if hasattr(values, "tolist") else values
    listed = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return list(dict.fromkeys(checked_index(value, count, what) for value in listed))


def checked_person(text: object) -> str:
    if not (name := checked_name(text)):
        raise InputError("Answers are kept under a name; give one.")
    return name
