"""Questions that the order's person has not seen, or with `EVERYONE` that nobody has."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np
from jaxtyping import Float, Int

from hke_jax.models.sampling import fill_request
from hke_jax.models.strategy import Request
from hke_jax.screens.answers import question_keys
from hke_jax.screens.screen import MOST_OTHERS, Screen
from hke_jax.storage.ledgers import Question
from hke_jax.storage.log import Log
from hke_jax.study.scheduler.proposing import Order, triplets_of

_DRAWS_PER_CHECK = 5


def unseen(log: Log, order: Order, questions: Iterable[Question]) -> Iterator[Question]:
    """Those that can be asked, each once. An audit draws with replacement."""
    is_forced = order.form != "screens"
    seen: set[Hashable] = (
        set(_seen_triplets(log, order).tolist()) if is_forced else log.screens.seen_keys(order.person)
    )
    for each in questions:
        key = _keys(order, [each]).item() if is_forced else each.screen.key
        if order.can_ask(each.screen) and (order.is_audit or key not in seen):
            seen.add(key)
            yield each


def random_triplets(
    rng: np.random.Generator, log: Log, order: Order, taken: Sequence[Question]
) -> list[Question]:
    """Fewer than ordered only when none are left."""
    seen, none, first = (
        np.r_[_seen_triplets(log, order), _keys(order, taken)],
        triplets_of([]),
        int(order.anchored),
    )
    drawn = fill_request(rng, Request(order.size, order.anchored, order.askable, seen, none), none)
    drawn[:, first:] = rng.permuted(drawn[:, first:], axis=1)
    kind = "triplet" if order.form == "screens" else order.form
    return [Question(Screen(kind, items, first)) for items in drawn]


def lookalike_checks(
    rng: np.random.Generator,
    order: Order,
    items: Int[np.ndarray, " rows"],
    features: Float[np.ndarray, "rows dim"],
) -> Iterator[Question]:
    """Random items, each beside its nearest. Among many concepts, a random triplet says next to nothing."""
    rows, squares = np.flatnonzero(order.askable[items]), np.einsum("ij,ij->i", features, features)
    for row in rng.permutation(rows)[: _DRAWS_PER_CHECK * order.size] if len(rows) > MOST_OTHERS else ():
        others = rows[rows != row]
        distances = (squares - 2 * (features @ features[row]))[others]
        nearest = others[np.argpartition(distances, MOST_OTHERS - 1)[:MOST_OTHERS]]
        yield Question(Screen("check", items[[row, *rng.permutation(nearest)]], 1))


def _seen_triplets(log: Log, order: Order) -> Int[np.ndarray, " seen"]:
    return question_keys(
        log.seen("anchored" if order.anchored else "odd_one_out", order.person), order.anchored
    )


def _keys(order: Order, questions: Sequence[Question]) -> Int[np.ndarray, " triplets"]:
    return question_keys(triplets_of(each.screen for each in questions), order.anchored)
