"""Having a model propose a stock of questions, for one person or for all who are answering."""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import jax
import numpy as np

from hke_jax.errors import InputError
from hke_jax.storage.ledgers import Question
from hke_jax.study.curation.audit import audit_checks
from hke_jax.study.learning.model import Model
from hke_jax.study.scheduler import pace
from hke_jax.study.scheduler.proposing import Order
from hke_jax.study.study import Study
from hke_jax.ui.media import SIDES
from hke_jax.ui.tree.view import View

_SKIPS_AVOIDED = 5
# The model learns nothing of an unsure item, and would ask about it for ever. It gets a second opinion.
_OPINIONS = 2


class Stock:
    """What the owner's model proposed and nobody has claimed, best first. Threads may share it.

    Attributes:
        view: the model's tree, if that has been read yet.
    """

    def __init__(
        self,
        owner: str,
        model: Model,
        view: View | None,
        questions: Sequence[Question],
        unsure: Mapping[str, set[int]],
    ) -> None:
        self.owner, self.model, self.view = owner, model, view
        self._questions, self._unsure, self._lock = list(questions), unsure, threading.Lock()

    def __len__(self) -> int:
        return len(self._questions)

    def claims(self, person: str) -> Iterator[Question]:
        """Each leaves the stock as it is drawn. Those with an item that the person was unsure of stay."""
        unsure = self._unsure.get(person, set())
        while True:
            with self._lock:
                found = next((each for each in self._questions if unsure.isdisjoint(each.screen.items)), None)
                if found is None:
                    return
                self._questions.remove(found)
            yield found


def stocked(
    study: Study,
    rng: np.random.Generator,
    order: Order,
    people: Sequence[str],
    owner: str,
    model: Model,
    view: View | None,
    promised: Sequence[Question] = (),
) -> Stock:
    """For these people, at their pace, and about other things than they have before them or are promised."""
    if order.is_audit:
        return Stock(owner, model, view, drawn_audit(rng, order, view), {})
    ledger, unsure = study.loop.ledger(order.person, order.form), {}
    learned = model.position.screen_answer if order.form == "screens" else model.position.answer
    # Counting skipped questions as pending steers the strategy away from more of their kind.
    out = [*ledger.unlearned(people, learned), *promised, *ledger.skipped(people, _SKIPS_AVOIDED)]
    pending = [each for each in out if order.can_ask(each.screen)]
    if order.form == "screens":
        unsure = study.log.screens.unsure_items()
        doubters = Counter(item for person in people for item in unsure.get(person, ()))
        enough = min(_OPINIONS, len(people))
        order.askable[[item for item, count in doubters.items() if count >= enough]] = False
        order = order._replace(seconds=pace.own_seconds(ledger.response_times(people, pace.RECENT)))
    questions = study.proposer(owner, model).propose(jax.random.key(rng.integers(2**31)), order, pending)
    _make_thumbnails(study, questions[:1])
    return Stock(owner, model, view, questions, unsure)


def drawn_audit(rng: np.random.Generator, order: Order, view: View | None) -> list[Question]:
    if view is None:
        return []
    placed = view.curated.placed
    return audit_checks(rng, view.curated.confirmed, order.askable[: len(placed)] & placed, order.size)


def _make_thumbnails(study: Study, questions: Sequence[Question]) -> None:
    catalogue = study.catalogue
    if catalogue.items.kind == "picture" and catalogue.items.files:
        for item in (item for each in questions for item in each.screen.items):
            with contextlib.suppress(InputError):  # The catalogue drops the item, and says so.
                catalogue.thumbnail(item, SIDES["card"])
