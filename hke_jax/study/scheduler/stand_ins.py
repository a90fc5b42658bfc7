"""Screens that need no model, for a person who is there before the first one is."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int

from hke_jax.hierarchy.tree import Tree
from hke_jax.models.sampling import fill_request
from hke_jax.models.strategy import Request
from hke_jax.screens.clock import Clock
from hke_jax.screens.kind import KINDS
from hke_jax.screens.kinds.triplet import TRIPLET_KINDS, TripletKind
from hke_jax.screens.marking import MOST_OTHERS
from hke_jax.screens.screen import Screen
from hke_jax.study.scheduler.order import Order

_DRAWS_PER_CHECK = 5
# Each label is typed, so the model is soon there to offer some.
_SORTED = 4


def random_screens(rng: np.random.Generator, order: Order, seen: set[int], clock: Clock) -> Iterator[Screen]:
    """Of one kind: triplets where the order allows them, since they are the quickest to answer."""
    kind = KINDS[min(order.topic.kinds, key=lambda name: name not in TRIPLET_KINDS)]
    if isinstance(kind, TripletKind):
        request = Request(order.size, (kind.name,), order.askable, np.array(list(seen), int), [], clock)
        screens = iter(kind.screens(fill_request(rng, request, np.zeros((0, 3), int))))
    else:
        screens = kind.drawn(rng, Tree.of([-1], np.zeros(len(order.askable), int)), [()], order.askable)
    return (kind.shuffled(screen, rng) for screen in screens)


def short_sorts(
    rng: np.random.Generator, order: Order, labelled: Int[np.ndarray, " items"]
) -> Iterator[Screen]:
    """Random items with no offers, while there are no features yet. A label says much without any."""
    items = rng.permutation(np.setdiff1d(np.flatnonzero(order.askable), labelled))[: _SORTED * order.size]
    return (Screen("sort", items[start : start + _SORTED]) for start in range(0, len(items), _SORTED))


def lookalike_checks(
    rng: np.random.Generator,
    order: Order,
    items: Int[np.ndarray, " rows"],
    features: Float[np.ndarray, "rows dim"],
) -> Iterator[Screen]:
    """Random items, each beside its nearest. Among many concepts, a random triplet says next to nothing."""
    rows, squares = np.flatnonzero(order.askable[items]), np.einsum("ij,ij->i", features, features)
    for row in rng.permutation(rows)[: _DRAWS_PER_CHECK * order.size] if len(rows) > MOST_OTHERS else ():
        others = rows[rows != row]
        distances = (squares - 2 * (features @ features[row]))[others]
        nearest = others[np.argpartition(distances, MOST_OTHERS - 1)[:MOST_OTHERS]]
        yield Screen("check", items[[row, *rng.permutation(nearest)]], 1)
