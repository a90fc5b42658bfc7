"""A call for screens, in the study's own item numbers."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from hke_jax.screens.answers import Triplets
from hke_jax.screens.kind import KINDS
from hke_jax.screens.screen import Screen


class Topic(NamedTuple):
    """What screens are to be about.

    Attributes:
        within: the only items that they may show; None allows any.
        audited: whose tree they audit, if they do.
    """

    kinds: tuple[str, ...]
    within: frozenset[int] | None = None
    audited: str | None = None

    @property
    def is_forced(self) -> bool:
        return all(KINDS[kind].is_forced for kind in self.kinds)


class Order(NamedTuple):
    """So many screens for one person.

    Attributes:
        askable: the items that are present, not left out, and within the topic.
        together: whether screens that anybody has seen are avoided, and not only this person's.
        pool: the only triplets that may be asked; None allows any.
    """

    person: str
    topic: Topic
    size: int
    askable: Bool[np.ndarray, " items"]
    together: bool = False
    pool: Triplets | None = None

    def can_show(self, screen: Screen) -> bool:
        return max(screen.items) < len(self.askable) and bool(self.askable[list(screen.items)].all())

    def wants(self, screen: Screen) -> bool:
        return screen.kind in self.topic.kinds and self.can_show(screen)
