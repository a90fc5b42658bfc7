"""A user's function as a participant, such as one that asks a language model."""

import dataclasses
import inspect
import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

from hke_jax.data.items import Items
from hke_jax.errors import InputError
from hke_jax.screens.checking import checked_answer
from hke_jax.screens.screen import Screen
from hke_jax.user_code import described_error, load_code, name_of

_PICTURE_SIDE = 512
# A busy service wants to be left alone for a while, and for longer after each failure.
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0


@dataclasses.dataclass(frozen=True)
class Shown:
    """A screen as a program gets it.

    Attributes:
        kind: "triplet" or "check".
        items: in the order shown: texts, RGB pictures of Pillow's, or the bytes of clips' files. An item
            that is only a row of features comes as its name.
        examples: how many of the first items show a check's concept; 0 in a triplet.
        instructions: the task in words, with positions from 0. They hold no item's text.
        numbers: the items' numbers in the study.
        names: their names, such as those of their files.
    """

    kind: str
    items: tuple[Any, ...]
    examples: int
    instructions: str
    numbers: tuple[int, ...]
    names: tuple[str, ...]

    @classmethod
    def of(cls, screen: Screen, items: Items, question: str | None) -> Self:
        """`question` is the study's own wording, if it has one."""
        contents = tuple(_content(items, item) for item in screen.items)
        names = tuple(items.names[item] for item in screen.items)
        instructions = _task(screen) + (f' Judge as for the question "{question}"' if question else "")
        return cls(screen.kind, contents, screen.examples, instructions, screen.items, names)


def _content(items: Items, item: int) -> Any:
    if items.kind == "picture":
        return items.picture(item, _PICTURE_SIDE)
    if items.files is None:
        return items.text(item)
    with items.open(item) as file:
        return file.read()


def _task(screen: Screen) -> str:
    opening = f"The {len(screen.items)} items are at positions 0 to {len(screen.items) - 1}."
    if screen.kind == "triplet":
        return (
            f"{opening} Give the position of the one that is least like the other two; no position if all"
            " three are of one concept; or all three positions if no two are more alike than the others."
        )
    examples = "first is an example" if screen.examples == 1 else f"first {screen.examples} are examples"
    return (
        f"{opening} The {examples} of one concept. Give the positions of all the items that are not of that"
        " concept. There may be none, and an example may be among them."
    )


Answer = Callable[[Shown], Iterable[int]]


class Outcome(NamedTuple):
    """The positions marked; or None, with the last try's error."""

    odd: list[int] | None
    error: Exception | None = None


class Program(NamedTuple):
    """`workers` calls run at once, and a screen is tried `retries` more times before it is given up."""

    function: Answer
    name: str
    workers: int
    retries: int

    @classmethod
    def of(cls, function: Answer | str, name: str | None = None, workers: int = 8, retries: int = 2) -> Self:
        """Its name is by default "my_module:my_function"."""
        loaded = load_code(function) if isinstance(function, str) else function
        if not callable(loaded) or inspect.iscoroutinefunction(loaded):
            raise InputError(
                f"The participant {function!r} must be a plain function, not async, that gets a screen and"
                " returns the positions that do not belong."
            )
        for what, value, least in (("workers", workers, 1), ("retries", retries, 0)):
            if not isinstance(value, int) or not least <= value <= 1000:
                raise InputError(f"`{what}` must be a whole number from {least} to 1,000, not {value!r}.")
        return cls(loaded, str(name or name_of(function)), workers, retries)

    def outcome(self, screen: Screen, show: Callable[[Screen], Shown], stop: threading.Event) -> Outcome:
        """Tries until a reply is well formed, the retries are spent or `stop` is set."""
        for failures in range(self.retries + 1):
            try:
                return Outcome(_positions(screen, self.function(show(screen))))
            except Exception as error:  # The user's own code may fail in any way.
                last = error
            pause = (
                0
                if isinstance(last, MalformedReplyError)
                else min(_FIRST_PAUSE * 2**failures, _LONGEST_PAUSE)
            )
            if failures == self.retries or stop.wait(pause):
                break
        return Outcome(None, last)

    def described(self, error: Exception) -> str:
        return described_error(error, getattr(self.function, "__module__", ""))


class MalformedReplyError(ValueError):
    """What a program returned is no answer to its screen."""


def _positions(screen: Screen, reply: Any) -> list[int]:
    try:
        return checked_answer(screen, reply, "it")
    except InputError as error:
        raise MalformedReplyError(str(error)) from None
