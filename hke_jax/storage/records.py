"""What the ledger holds: screens as they were put to people, and their replies."""

import functools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Self

import msgspec

from hke_jax.screens.kind import KINDS
from hke_jax.screens.screen import Answer, Screen

# As a participant's name: nobody in particular when writing, and everyone when reading.
EVERYONE = ""
# Whoever took over two minutes for a reply, and over ten seconds an item, was away.
SECONDS_AT_WORK = "min(seconds, max(120, 10 * json_array_length(items)))"
# The columns of a screen, which both tables have.
SCREEN = "kind, items, examples, offers"


class Question(NamedTuple):
    """A screen as it is put to a person.

    Attributes:
        forecast: each item's probability of being found out of place; None if no model was at hand.
        repeats: the earlier question that this one asks again: the same person's to measure consistency, or
            another's to measure agreement.
        audit: how it was drawn, if it audits the labels.
        id: its row, once it has been shown. It is good for one reply.
    """

    screen: Screen
    forecast: list[float] | None = None
    repeats: int | None = None
    audit: dict[str, Any] | None = None
    id: int | None = None


class Reply(NamedTuple):
    """An answer, or None for a skip.

    Attributes:
        question: the one that it closes; None for a screen that nobody was handed.
        unsure: items that were shown too, and that the person would not judge.
        heading: the label that the page showed over a check; empty if it showed none.
    """

    screen: Screen
    answer: Answer
    seconds: float | None = None
    question: int | None = None
    unsure: Sequence[int] = ()
    heading: Sequence[str] | None = None

    def without(self, positions: Collection[int]) -> Self:
        """As if the items at these positions had not been shown. A skip, if the rest then says nothing."""
        if self.answer is None:
            return self
        rest = KINDS[self.screen.kind].without(self.screen, self.answer, positions)
        return self._replace(screen=rest[0], answer=rest[1]) if rest else self._replace(answer=None)

    def unsure_of(self, positions: Collection[int]) -> Self:
        return self.without(positions)._replace(unsure=[self.screen.items[each] for each in positions])


def dumped(value: Any) -> str | None:
    return None if value is None else msgspec.json.encode(value).decode()


def loaded(text: str | None) -> Any:
    return None if text is None else msgspec.json.decode(text)


def screen_cells(screen: Screen) -> tuple[Any, ...]:
    offers = screen.offers if any(screen.offers) else None
    return screen.kind, dumped(screen.items), screen.examples, dumped(offers)


def screen_of(kind: str, items: str, examples: int, offers: str | None) -> Screen:
    if offers is None:
        return Screen.of_plain(kind, loaded(items), examples)
    return _with_offers(kind, items, examples, offers)


@functools.lru_cache
def _with_offers(kind: str, items: str, examples: int, offers: str) -> Screen:
    """One reply reads the same long sort a dozen times."""
    return Screen(kind, loaded(items), examples, loaded(offers))


def answer_of(kind: str, answer: str | None) -> Answer:
    return None if answer is None else KINDS[kind].restored(loaded(answer))
