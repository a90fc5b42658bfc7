"""New questions: what the strategy proposes and is allowed, filled up to the number wanted."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Int, PRNGKeyArray

from hke_jax.hierarchy.tree import Tree
from hke_jax.models.screens import leaf_checks
from hke_jax.models.strategy import ScreenRequest, host_rng
from hke_jax.screens.answers import Triplets, question_keys
from hke_jax.screens.screen import SECONDS, Screen
from hke_jax.storage.ledgers import Form, Question, forced_screen
from hke_jax.storage.log import Log
from hke_jax.storage.rows import EVERYONE
from hke_jax.study.curation.inferring import Mask
from hke_jax.study.learning.model import Model
from hke_jax.study.scheduler.newcomers import newcomer_screens

_DRAWS_PER_CHECK = 10
_NEWCOMERS_SHARE = 1 / 2


class Order(NamedTuple):
    """A call for questions, in the study's own item numbers.

    Attributes:
        kinds: of screens; none for forced triplets.
        pool: the only forced triplets that may be asked; None allows any.
        seconds: what each kind of screen takes this person.
        together: whether screens that anybody has seen are avoided, and not only this person's.
    """

    person: str
    form: Form
    size: int
    askable: Mask
    kinds: tuple[str, ...] = ()
    pool: Triplets | None = None
    is_audit: bool = False
    seconds: Mapping[str, float] = SECONDS
    together: bool = False

    @property
    def anchored(self) -> bool:
        return self.form == "anchored"

    def can_ask(self, screen: Screen) -> bool:
        return max(screen.items) < len(self.askable) and bool(self.askable[list(screen.items)].all())

    def wanted_of(self, questions: list[Question]) -> list[Question]:
        if self.form == "screens":
            return [each for each in questions if each.screen.kind in self.kinds and not self.is_audit]
        if self.pool is None:
            return questions
        keys = question_keys(triplets_of(each.screen for each in questions), self.anchored)
        return list(itertools.compress(questions, np.isin(keys, question_keys(self.pool, self.anchored))))


class Proposer(NamedTuple):
    """Chooses questions by one model, and repeats none that the person has seen.

    Attributes:
        tree: gives the tree with its statements, which is seldom needed.
        newcomers: the items that joined a running study, and that nobody has been asked about.
    """

    model: Model
    log: Log
    tree: Callable[[], Tree]
    newcomers: Mask

    def propose(self, key: PRNGKeyArray, order: Order, pending: Sequence[Question]) -> list[Question]:
        """Shuffled, so that a position says nothing. Fewer than ordered only when none are left."""
        order, out = (
            order._replace(askable=order.askable & self.model.known),
            [each.screen for each in pending],
        )
        if order.form == "screens":
            return [Question(each, forecast=[]) for each in self._screens(key, order, out)]
        seen = self.log.seen("anchored" if order.anchored else "odd_one_out", order.person)
        rng = host_rng(jax.random.fold_in(key, 2))
        first = triplets_of(_shuffled(rng, each) for each in self._welcoming(rng, order, order.form))
        if missing := order.size - len(first):
            taken, waiting = np.r_[seen, first], np.r_[triplets_of(out), first]
            rest = self.model.questions(
                key, missing, order.anchored, order.askable, taken, waiting, order.pool
            )
            first = np.r_[first, rest]
        forecasts = self.model.predict(first, order.anchored, quick=True).tolist()
        return [
            Question(forced_screen(order.form, row), each)
            for row, each in zip(first.tolist(), forecasts, strict=True)
        ]

    def _welcoming(self, rng: np.random.Generator, order: Order, kind: str) -> list[Screen]:
        """Each holds an item that no earlier question had, so none is a repeat."""
        if order.pool is not None or order.askable.sum() < 3 or not np.any(self.newcomers & order.askable):
            return []
        screens = newcomer_screens(rng, self.tree(), order.askable, self.newcomers, kind)
        return list(itertools.islice(screens, math.ceil(_NEWCOMERS_SHARE * order.size)))

    def _screens(self, key: PRNGKeyArray, order: Order, pending: list[Screen]) -> list[Screen]:
        triplet_key, shuffle_key = (jax.random.fold_in(key, stream) for stream in (1, 2))
        seers = EVERYONE if order.together else order.person
        rng, seen_triplets = host_rng(shuffle_key), self.log.seen("odd_one_out", seers)
        seen: set[Hashable] = self.log.screens.seen_keys(seers)

        def first_new(screens: Iterable[Screen], count: int) -> list[Screen]:
            new = []
            for screen in screens:
                if screen.kind in order.kinds and order.can_ask(screen) and screen.key not in seen:
                    seen.add(screen.key)
                    new.append(screen)
                    if len(new) == count:
                        break
            return new

        chosen = first_new(
            self._welcoming(rng, order, "check" if "check" in order.kinds else "triplet"), order.size
        )
        if missing := order.size - len(chosen):
            chosen += first_new(
                self._proposed(key, order._replace(size=missing), seen_triplets, pending + chosen), missing
            )
        if (missing := order.size - len(chosen)) and "triplet" in order.kinds and order.askable.sum() >= 3:
            taken, out = np.r_[seen_triplets, triplets_of(chosen)], triplets_of(pending + chosen)
            rows = self.model.questions(triplet_key, missing, False, order.askable, taken, out)
            chosen += [Screen("triplet", items) for items in rows]
        if (missing := order.size - len(chosen)) and "check" in order.kinds:
            chosen += first_new(
                leaf_checks(rng, self.tree(), order.askable, _DRAWS_PER_CHECK * missing), missing
            )
        return [_shuffled(rng, screen) for screen in chosen]

    def _proposed(
        self, key: PRNGKeyArray, order: Order, seen_triplets: Triplets, pending: list[Screen]
    ) -> list[Screen]:
        """The strategy's well-formed screens, less the triplets that were seen."""
        model = self.model
        if model.strategy.propose_screens is None or order.askable.sum() < 3:
            return []
        item_of_row, seen = np.flatnonzero(model.known), question_keys(model.rows(seen_triplets), False)
        out = [_renumbered(screen, model.row_of_item) for screen in pending]
        number = {name: number for number, name in enumerate(model.transcript.names)}.get(order.person, -1)
        request = ScreenRequest(
            order.size, order.kinds, order.askable[model.known], seen, out, order.seconds, number
        )
        proposed = model.strategy.propose_screens(key, model.state, model.evidence, request)
        sound = [each for each in proposed if isinstance(each, Screen) and not each.fault(len(item_of_row))]
        is_new = np.ones(len(sound), bool)
        is_new[[each.kind == "triplet" for each in sound]] = ~np.isin(
            question_keys(triplets_of(sound), False), seen
        )
        return [_renumbered(screen, item_of_row) for screen in itertools.compress(sound, is_new)]


def _renumbered(screen: Screen, numbers: Int[np.ndarray, " items"]) -> Screen:
    return Screen(screen.kind, numbers[list(screen.items)], screen.examples)


def triplets_of(screens: Iterable[Screen]) -> Triplets:
    return np.array([screen.items for screen in screens if screen.kind != "check"], int).reshape(-1, 3)


def _shuffled(rng: np.random.Generator, screen: Screen) -> Screen:
    examples, others = screen.items[: screen.examples], screen.items[screen.examples :]
    return Screen(screen.kind, (*examples, *rng.permutation(others).tolist()), screen.examples)
