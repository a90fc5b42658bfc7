"""A screen: the items that are shown together, and what is asked about them."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from hke_jax.hierarchy.labels import Label

# Whatever JSON can hold. Its kind of screen says what it means.
Answer = Any


def plain(value: Any, keeps_sets: bool = False) -> Any:
    """Python's own numbers and tuples for NumPy's and JAX's. What is wrong stays, for the checks to name.

    Where order matters a set is wrong, since it has none.
    """
    if type(value) in (int, str) or (keeps_sets and isinstance(value, set | frozenset)):
        return value
    if type(value) in (list, tuple):  # A sort has hundreds of them, and the tests below are slow.
        return tuple([each if type(each) is str else plain(each, keeps_sets) for each in value])
    value = value.tolist() if hasattr(value, "tolist") else value
    is_listing = isinstance(value, Iterable) and not isinstance(value, str | bytes | dict)
    return tuple([plain(each, keeps_sets) for each in value]) if is_listing else value


@dataclasses.dataclass(frozen=True, init=False)
class Screen:
    """A question about several items.

    | kind | items | answer |
    |---|---|---|
    | "triplet" | three | one position; none, for *all alike*; all three, for *no two alike* |
    | "odd_one_out" | three | one position |
    | "anchored" | an example, and two more | the position of the one that is less like the example |
    | "check" | 1 to 3 examples of a concept, and up to eight more | the positions of another concept |
    | "sort" | 1 to 48 | for each item a label, offered or new, or None for *unsure* |

    Attributes:
        items: item numbers, in the order shown.
        examples: how many of the first items the others are compared with.
        offers: for each item of a sort, up to five labels, the likeliest first. A text is a label of one
            name. They may be left out.
    """

    kind: str
    items: tuple[int, ...]
    examples: int
    offers: tuple[tuple[Label, ...], ...]

    def __init__(
        self, kind: str, items: Iterable[int], examples: int = 0, offers: Iterable[Any] | None = None
    ) -> None:
        items, offers = plain(items), plain(offers, keeps_sets=True)
        if offers is None:
            offers = ((),) * len(items) if isinstance(items, tuple) else ()
        elif isinstance(offers, tuple):
            offers = tuple(map(_labels, offers))
        self.__dict__.update(kind=plain(kind), items=items, examples=plain(examples), offers=offers)

    @classmethod
    def of_plain(cls, kind: str, items: Sequence[int], examples: int) -> "Screen":
        """Of Python's own numbers, with no offers. It is quicker, for files that bring millions."""
        screen = object.__new__(cls)
        screen.__dict__.update(kind=kind, items=tuple(items), examples=examples, offers=((),) * len(items))
        return screen

    def __repr__(self) -> str:
        offers = f", offers={self.offers!r}" if any(self.offers) else ""
        return f"Screen(kind={self.kind!r}, items={self.items!r}, examples={self.examples!r}{offers})"

    def at(self, positions: Iterable[int]) -> "Screen":
        """Only the items at these positions, in this order. Examples must stay first."""
        kept = list(positions)
        examples = sum(position < self.examples for position in kept)
        return Screen(self.kind, [self.items[at] for at in kept], examples, [self.offers[at] for at in kept])

    def renumbered(self, numbers: Int[np.ndarray, " items"]) -> "Screen":
        return Screen(self.kind, numbers[list(self.items)], self.examples, self.offers)


def _labels(offered: Any) -> Any:
    if not isinstance(offered, tuple):
        return offered
    return tuple((label,) if isinstance(label, str) else label for label in offered)
