"""A function as a participant: the user's own, or a language model's `Chat`."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

from hke_jax.config import RETRIES, WORKERS
from hke_jax.errors import InputError
from hke_jax.participants.calling import MalformedReplyError
from hke_jax.participants.chat import Chat
from hke_jax.participants.shown import Shown
from hke_jax.screens import screen as screens
from hke_jax.screens.checking import checked_answer
from hke_jax.user_code import described_error, load_code, name_of

Answer = Callable[[Shown], Iterable[Any]]


class Program(NamedTuple):
    """`ask_program` explains the fields."""

    function: Answer
    name: str
    workers: int
    retries: int
    sorts: bool | None
    group_by: str | None

    @classmethod
    def of(
        cls,
        function: Answer | str,
        name: str | None = None,
        workers: int = WORKERS,
        retries: int = RETRIES,
        sorts: bool | None = None,
        group_by: str | None = None,
    ) -> Self:
        loaded = load_code(function) if isinstance(function, str) else function
        if not callable(loaded) or inspect.iscoroutinefunction(loaded):
            raise InputError(
                f"The participant {function!r} must be a plain function, not async, that gets a screen and"
                " returns the positions that do not belong."
            )
        for what, value, least in (("workers", workers, 1), ("retries", retries, 0)):
            if not isinstance(value, int) or not least <= value <= 1000:
                raise InputError(f"`{what}` must be a whole number from {least} to 1,000, not {value!r}.")
        if not isinstance(group_by, str | None):
            raise InputError(f"`group_by` must be a sentence, not {group_by!r}.")
        name = name or (loaded.name if isinstance(loaded, Chat) else name_of(function))
        return cls(loaded, str(name), workers, retries, sorts, group_by)

    @property
    def chat(self) -> Chat | None:
        return self.function if isinstance(self.function, Chat) else None

    def answer(self, screen: screens.Screen, shown: Shown) -> screens.Answer:
        reply = self.function(shown)
        try:
            return checked_answer(screen, reply, "it")
        except InputError as error:
            raise MalformedReplyError(str(error)) from None

    def described(self, error: Exception) -> str:
        return str(error) if self.chat else described_error(error, getattr(self.function, "__module__", ""))
