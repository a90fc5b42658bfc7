"""New screens by one model: what its strategy proposes and is allowed, filled up to the number wanted."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import jax
import numpy as np
from jaxtyping import Bool, Int, PRNGKeyArray

from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import node_labels
from hke_jax.models.sampling import fill_request
from hke_jax.models.strategy import Request, host_rng
from hke_jax.screens.checking import checked_screen
from hke_jax.screens.clock import Clock
from hke_jax.screens.kind import KINDS, key_of
from hke_jax.screens.kinds.triplet import TRIPLET_KINDS, renumbered_keys
from hke_jax.screens.screen import Screen
from hke_jax.storage.records import Question
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.learning.model import Model
from hke_jax.study.scheduler.newcomers import newcomer_screens
from hke_jax.study.scheduler.order import Order

_NEWCOMERS_SHARE = 1 / 2


def unseen(order: Order, seen: set[int], screens: Iterable[Screen]) -> Iterator[Screen]:
    """Those that the order wants, each once. Their keys join `seen`."""
    for screen in screens:
        if order.wants(screen) and key_of(screen) not in seen:
            seen.add(key_of(screen))
            yield screen


def proposals(
    key: PRNGKeyArray,
    order: Order,
    model: Model,
    curated: Callable[[], CuratedTree],
    seen: Int[np.ndarray, " seen"],
    pending: Sequence[Screen],
    clock: Clock,
    newcomers: Bool[np.ndarray, " items"],
) -> list[Question]:
    """Shuffled, and each with its forecast. Fewer than ordered only when none are left.

    Args:
        curated: gives the model's tree with its statements, which is seldom needed.
        seen: the keys of the screens that must not come again.
        pending: screens about which the model is not to ask more.
        newcomers: the items that joined a running study, and that nobody has been asked about.
    """
    order, rng = order._replace(askable=order.askable & model.known), host_rng(jax.random.fold_in(key, 1))
    kinds, strategy, item_of_row = order.topic.kinds, model.strategy, model.scope.item_of_row
    askable = order.askable[item_of_row]
    has_three, chosen = askable.sum() >= 3, list[Screen]()

    def request(kinds: tuple[str, ...]) -> Request:
        """For the screens that are still missing, in the numbers that the strategy sees."""
        keys = np.r_[
            seen, [key_of(each) for each in chosen if each.kind in TRIPLET_KINDS] or np.zeros(0, int)
        ]
        return Request(
            order.size - len(chosen),
            kinds,
            askable,
            renumbered_keys(keys, model.scope.row_of_item),
            [
                each.renumbered(model.scope.row_of_item)
                for each in (*pending, *chosen)
                if order.can_show(each) and model.sees(each)
            ],
            clock._replace(reading=clock.reading[item_of_row]),
            None if order.pool is None else model.rows(order.pool),
            {name: number for number, name in enumerate(model.transcript.names)}.get(order.person, -1),
        )

    def welcoming() -> Iterator[Screen]:
        if order.pool is None and has_three and np.any(newcomers & order.askable):
            screens = newcomer_screens(rng, curated().tree, order.askable, newcomers, kinds)
            yield from itertools.islice(screens, math.ceil(_NEWCOMERS_SHARE * order.size))

    def proposed() -> Iterator[Screen]:
        if strategy.propose_screens and has_three and not order.topic.is_forced:
            for screen in strategy.propose_screens(key, model.state, model.evidence, request(kinds)):
                with contextlib.suppress(InputError):
                    yield checked_screen(screen, len(item_of_row)).renumbered(item_of_row)

    def triplets() -> Iterator[Screen]:
        for kind in (TRIPLET_KINDS[name] for name in kinds if name in TRIPLET_KINDS and has_three):
            wanted = request((kind.name,))
            rows = np.asarray(strategy.propose(key, model.state, model.evidence, wanted), int).reshape(-1, 3)
            yield from kind.screens(item_of_row[fill_request(rng, wanted, rows)])

    def outside() -> Iterator[Screen]:
        for kind in (
            TRIPLET_KINDS[name] for name in kinds if name in TRIPLET_KINDS and model.scope.has_outsiders
        ):
            wanted = Request(order.size, (kind.name,), order.askable, seen, [], clock, order.pool)
            yield from kind.screens(fill_request(rng, wanted, np.zeros((0, 3), int)))

    def drawn() -> Iterator[Screen]:
        for kind in (KINDS[name] for name in kinds if name not in TRIPLET_KINDS):
            tree = (shown := curated()).tree
            yield from kind.drawn(rng, tree, node_labels(tree, shown.node_names), order.askable)

    candidates = itertools.chain(welcoming(), proposed(), triplets(), outside(), drawn())
    for screen in itertools.islice(unseen(order, set(seen.tolist()), candidates), order.size):
        chosen.append(screen)  # One by one, since each later source reads what is chosen so far.
    return forecast_questions(model, [KINDS[each.kind].shuffled(each, rng) for each in chosen])


def forecast_questions(model: Model, screens: Sequence[Screen]) -> list[Question]:
    forecasts = model.forecasts(screens)
    return [Question(screen, each.round(6).tolist()) for screen, each in zip(screens, forecasts, strict=True)]
