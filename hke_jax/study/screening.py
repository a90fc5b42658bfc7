"""A round of screens: what the strategy proposes and is allowed, filled up to the number wanted."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Int, PRNGKeyArray

from hke_jax.data.answers import Triplets, question_keys
from hke_jax.data.screens import Screen
from hke_jax.hierarchy.tree import Tree
from hke_jax.strategies.base import ScreenRequest, host_rng
from hke_jax.strategies.screens import leaf_checks
from hke_jax.study.model import Model

_DRAWS_PER_CHECK = 10


class Order(NamedTuple):
    """A call for screens, in the study's own item numbers. No screen may repeat one that was seen."""

    size: int
    kinds: tuple[str, ...]
    askable: Bool[np.ndarray, " items"]
    seen_triplets: Triplets
    seen_keys: set[Hashable]
    pending: list[Screen]

    def shows(self, screen: Screen) -> bool:
        return screen.kind in self.kinds and bool(self.askable[list(screen.items)].all())


def choose_screens(key: PRNGKeyArray, model: Model, order: Order, tree: Callable[[], Tree]) -> list[Screen]:
    """New screens, shuffled so that a position says nothing; fewer than ordered only when none are left."""
    triplet_key, shuffle_key = (jax.random.fold_in(key, stream) for stream in (1, 2))
    rng, seen = host_rng(shuffle_key), set(order.seen_keys)

    def first_new(screens: Iterable[Screen], count: int) -> list[Screen]:
        new = []
        for screen in screens:
            if order.shows(screen) and screen.key not in seen:
                seen.add(screen.key)
                new.append(screen)
                if len(new) == count:
                    break
        return new

    chosen = first_new(_proposed(key, model, order), order.size)
    if (missing := order.size - len(chosen)) and "triplet" in order.kinds and order.askable.sum() >= 3:
        out = _triplets_of(chosen)
        taken, pending = np.r_[order.seen_triplets, out], np.r_[_triplets_of(order.pending), out]
        rows = model.questions(triplet_key, missing, False, order.askable, taken, pending)
        chosen += [Screen("triplet", items) for items in rows]
    if (missing := order.size - len(chosen)) and "check" in order.kinds:
        chosen += first_new(leaf_checks(rng, tree(), order.askable, _DRAWS_PER_CHECK * missing), missing)
    return [_shuffled(rng, screen) for screen in chosen]


def _proposed(key: PRNGKeyArray, model: Model, order: Order) -> list[Screen]:
    """The strategy's well-formed screens, less the triplets that were seen."""
    if model.strategy.propose_screens is None or order.askable.sum() < 3:
        return []
    item_of_row = np.flatnonzero(model.known)
    seen = question_keys(model.rows(order.seen_triplets), False)
    pending = [_renumbered(screen, model.row_of_item) for screen in order.pending]
    request = ScreenRequest(order.size, order.kinds, order.askable[model.known], seen, pending)
    proposed = model.strategy.propose_screens(key, model.state, model.evidence, request)
    sound = [each for each in proposed if isinstance(each, Screen) and not each.fault(len(item_of_row))]
    is_new = np.ones(len(sound), bool)
    is_new[[each.kind == "triplet" for each in sound]] = ~np.isin(
        question_keys(_triplets_of(sound), False), seen
    )
    return [_renumbered(screen, item_of_row) for screen in itertools.compress(sound, is_new)]


def _renumbered(screen: Screen, numbers: Int[np.ndarray, " items"]) -> Screen:
    return Screen(screen.kind, numbers[list(screen.items)], screen.examples)


def _triplets_of(screens: Sequence[Screen]) -> Triplets:
    return np.array([screen.items for screen in screens if screen.kind == "triplet"], int).reshape(-1, 3)


def _shuffled(rng: np.random.Generator, screen: Screen) -> Screen:
    examples, others = screen.items[: screen.examples], screen.items[screen.examples :]
    return Screen(screen.kind, (*examples, *rng.permutation(others).tolist()), screen.examples)
