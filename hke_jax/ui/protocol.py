"""What the page and the service send each other, and checking a request against its annotations."""

import functools
import inspect
import sqlite3
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np

from hke_jax.errors import InputError, NotYetError

Json = dict[str, Any]

_MOST_VALUES, _MOST_NESTED = 10_000, 20


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A request, or a part of one."""


class File(NamedTuple):
    content: IO[bytes]
    mimetype: str
    length: int


class ForbiddenError(InputError):
    """The token does not allow this."""

    words = "This link is only for answering."

    def __init__(self, words: str = "") -> None:
        super().__init__(words or self.words)


class WithdrawnError(ForbiddenError):
    """`is_saved` says that the request was an answer, given in time, which is kept."""

    def __init__(self, is_saved: bool = False) -> None:
        super().__init__("This link has been withdrawn.")
        self.is_saved = is_saved


class UnknownTokenError(ForbiddenError, NotYetError):
    """The page keeps what it could not send, for the tab that has the right token."""

    words = (
        "This address is incomplete or has expired; open the whole one that you were given, with its token."
    )


def refusal(error: Exception) -> Json:
    """With `later`, the page keeps the request and goes on sending it."""
    is_passing = isinstance(error, NotYetError) or isinstance(error.__cause__, sqlite3.Error)
    withdrawal = {"withdrawn": True, "saved": error.is_saved} if isinstance(error, WithdrawnError) else {}
    return {"error": str(error), "later": is_passing} | withdrawal


def number(value: float) -> float | None:
    """JSON has no NaN."""
    return None if np.isnan(value) else round(float(value), 3)


def checked_arguments(function: Callable[..., object], given: object) -> Json:
    """The arguments that a request gives, if they have the names and the types of the function's."""
    try:
        return msgspec.structs.asdict(msgspec.convert(given, _request_type(function.__func__)))  # type: ignore[attr-defined]
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(
            f"The request {function.__name__!r} is not understood ({str(error)[:200]}); reload the page."
        ) from error


def check_small(*parts: object) -> None:
    """Refuses JSON that no screen could give, in a time that does not grow with it."""
    level, count = list(parts), 0
    for _ in range(_MOST_NESTED):
        holders = [each for each in level if isinstance(each, list | tuple | dict)]
        if not holders:
            return
        if (count := count + sum(map(len, holders))) > _MOST_VALUES:
            break
        level = [value for each in holders for value in (each.values() if isinstance(each, dict) else each)]
    raise InputError("That answer is larger than any screen's; reload the page.")


@functools.cache
def _request_type(method: Callable[..., object]) -> type[Record]:
    _, *parameters = inspect.signature(method).parameters.values()
    fields = [
        (each.name, each.annotation, msgspec.NODEFAULT if each.default is each.empty else each.default)
        for each in parameters
    ]
    return msgspec.defstruct(method.__name__, fields, bases=(Record,), kw_only=True)  # type: ignore[return-value]
