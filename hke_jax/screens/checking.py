"""Checking the screens and answers that a caller gives, on the host: JAX would clamp a wrong number."""

import contextlib
import numbers
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from hke_jax.errors import InputError
from hke_jax.screens.kind import KINDS
from hke_jax.screens.screen import Answer, Screen


def checked_numbers(values: Any, count: int, what: str, example: str) -> tuple[int, ...]:
    """Different whole numbers below `count`. The error's words go on from a subject."""
    if not isinstance(values, tuple) or not all(map(_is_whole, values)):
        raise InputError(
            f"has {reprlib.repr(values)} for its {what}s; give a list of the {what} numbers,"
            f" such as {example}."
        )
    seen = set()
    for index in values:
        if not 0 <= index < count:
            raise InputError(f"names {what} {index}; {what}s are numbered from 0 to {count - 1}.")
        if index in seen:
            raise InputError(f"names {what} {index} twice; give each {what} once.")
        seen.add(index)
    return values


def checked_screen(screen: Any, size: int) -> Screen:
    """For a study of `size` items."""
    if not isinstance(screen, Screen):
        raise InputError(f"is {reprlib.repr(screen)}; give a hke_jax.Screen(kind, items, examples).")
    if not isinstance(screen.kind, str) or screen.kind not in KINDS:
        raise InputError(f"has the kind {reprlib.repr(screen.kind)}; give one of {_kinds()}.")
    checked_numbers(screen.items, size, "item", "[4, 0, 7]")
    return KINDS[screen.kind].checked(screen)


def checked_screens(screens: Iterable[Screen], size: int) -> list[Screen]:
    checked = []
    for row, screen in enumerate(_listed(screens, "screens", "hke_jax.Screen")):
        with about(f"Screen {row}"):
            checked.append(checked_screen(screen, size))
    return checked


def checked_answer(screen: Screen, answer: Any, subject: str = "The answer") -> Answer:
    with about(subject):
        return KINDS[screen.kind].checked_answer(screen, answer)


def checked_answers(screens: Sequence[Screen], answers: Iterable[Any]) -> list[Answer]:
    given = _listed(answers, "answers", "answers, one for each screen")
    if len(given) != len(screens):
        raise InputError(f"{len(screens)} screens need {len(screens)} answers, not {len(given)}.")
    return [
        checked_answer(screen, answer, f"The answer to screen {row}")
        for row, (screen, answer) in enumerate(zip(screens, given, strict=True))
    ]


def checked_kinds(kinds: str | Iterable[str]) -> tuple[str, ...]:
    wanted = [kinds] if isinstance(kinds, str) or not np.iterable(kinds) else list(kinds)
    if not wanted or not all(isinstance(kind, str) and kind in KINDS for kind in wanted):
        raise InputError(f"`kinds` must hold some of {_kinds()}, not {kinds!r}.")
    return tuple(dict.fromkeys(wanted))


@contextlib.contextmanager
def about(subject: str) -> Iterator[None]:
    """Puts the subject in front of an error's words."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject} {error}") from None


def _kinds() -> str:
    return ", ".join(map(repr, KINDS))


def _is_whole(value: object) -> bool:
    return type(value) is int or (isinstance(value, numbers.Integral) and not isinstance(value, bool))


def _listed(values: Any, name: str, content: str) -> list[Any]:
    if isinstance(values, str | bytes | dict | set | frozenset) or not np.iterable(values):
        raise InputError(f"`{name}` must be a list of {content}, not {reprlib.repr(values)}.")
    return list(values)
