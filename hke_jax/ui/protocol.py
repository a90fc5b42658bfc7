"""What the page and the service send each other, and checking a request against its annotations."""

import inspect
import math
import reprlib
import sqlite3
import types
import typing
from collections.abc import Callable, Sequence
from typing import IO, Any, Literal, NamedTuple

import numpy as np

from hke_jax.errors import InputError

Json = dict[str, Any]

_SQLITE_INTEGERS = range(-(2**63), 2**63)


class File(NamedTuple):
    content: IO[bytes]
    mimetype: str
    length: int


class NotYetError(InputError):
    """Nothing is wrong with the request, which may be sent again."""


class ForbiddenError(InputError):
    """The token does not allow this."""

    words = "This link is only for answering."

    def __init__(self, words: str = "") -> None:
        super().__init__(words or self.words)


class WithdrawnError(ForbiddenError):
    words = "This link has been withdrawn. The answers given until then are saved."


class UnknownTokenError(ForbiddenError, NotYetError):
    """The page keeps what it could not send, for the tab that has the right token."""

    words = (
        "This address is incomplete or has expired; open the whole one that you were given, with its token."
    )


def refusal(error: Exception) -> Json:
    """With `later`, the page keeps the request and goes on sending it."""
    is_passing = isinstance(error, NotYetError) or isinstance(error.__cause__, sqlite3.Error)
    return {"error": str(error), "later": is_passing}


def number(value: float) -> float | None:
    """JSON has no NaN."""
    return None if np.isnan(value) else round(float(value), 3)


def checked_arguments(function: Callable[..., object], given: object) -> Json:
    """The arguments that a request gives, if they have the names and the types of the function's."""
    try:
        return _bound(function, given)
    except TypeError as error:
        raise InputError(
            f"The request {function.__name__!r} is not understood ({error}); reload the page."
        ) from error


def _bound(function: Callable[..., object], given: object) -> Json:
    if not isinstance(given, dict):
        raise TypeError("it must be a JSON object")
    signature = inspect.signature(function)
    signature.bind(**given)
    return {name: _typed(name, value, signature.parameters[name].annotation) for name, value in given.items()}


def _typed(name: str, value: Any, annotation: Any) -> Any:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):  # Always a type or None.
        return None if value is None else _typed(name, value, parts[0])
    if hasattr(annotation, "_fields"):
        return annotation(**_bound(annotation, value))
    if origin in (list, Sequence) and isinstance(value, list):
        return [_typed(name, each, parts[0]) for each in value]
    if type(value) is int:
        fits = annotation in (int, float) and value in _SQLITE_INTEGERS
    elif type(value) is float:
        fits = annotation is float and math.isfinite(value)
    else:
        fits = value in parts if origin is Literal else type(value) is annotation
    if not fits:
        raise TypeError(f"{name!r} cannot be {reprlib.repr(value)}")
    return value
