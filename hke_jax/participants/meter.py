"""Counting a language model's calls and tokens against a budget."""

import numbers
import threading
from collections.abc import Callable
from typing import NamedTuple

from hke_jax.errors import InputError
from hke_jax.participants.calling import BudgetSpentError


class Usage(NamedTuple):
    calls: int = 0
    tokens: int = 0

    def __str__(self) -> str:
        return f"{self.calls:,} calls and {self.tokens:,} tokens"


class Meter:
    """A call is charged its estimate before it is made, so that those under way count, also after a kill.

    Attributes:
        keep: gets every change of `used`.
    """

    def __init__(self, budget: Usage) -> None:
        for name, value in zip(("call_budget", "token_budget"), budget, strict=True):
            if not isinstance(value, numbers.Integral) or value < 1:
                raise InputError(f"`{name}` must be a whole number of at least 1, not {value!r}.")
        self.budget, self.used, self._lock = budget, Usage(), threading.RLock()
        self.keep: Callable[[Usage], None] = lambda used: None

    def charge(self, tokens: int) -> None:
        with self._lock:
            if self.used.calls >= self.budget.calls or self.used.tokens + tokens > self.budget.tokens:
                flag = "call_budget" if self.used.calls >= self.budget.calls else "token_budget"
                raise BudgetSpentError(f"The budget of {self.budget} is spent; raise --{flag} to go on.")
            self.add(1, tokens)

    def add(self, calls: int, tokens: int) -> None:
        with self._lock:
            self.used = Usage(self.used.calls + calls, self.used.tokens + tokens)
            self.keep(self.used)
