"""An audit on the page, which has a goal and ends there."""

import numpy as np

from hke_jax.storage.records import Question
from hke_jax.study.curation.audit import goal
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.learning.background import Background
from hke_jax.study.scheduler.order import Order
from hke_jax.study.study import Study
from hke_jax.ui.protocol import Json
from hke_jax.ui.tree.progress import AUDIT_KINDS, audit_state
from hke_jax.ui.tree.views import Views


class Auditing:
    """Its screens need no model, so each is drawn when it is due."""

    def __init__(self, study: Study, background: Background, views: Views) -> None:
        self._study, self._background, self._views = study, background, views
        self._rng = np.random.default_rng([study.seed, study.log.screen_count(), 1])

    def question(self, order: Order, owner: str, least: int) -> Question | None:
        """None until it can begin, and once it has reached both its goal and the `least` screens."""
        study = self._study
        if (curated := self._curated(owner)) is None:
            return None
        audit = study.audits.resumed(curated, AUDIT_KINDS)
        if audit.done >= max(goal(audit, curated)[0], least):
            return None
        name = audit.audited and audit.audited.digest
        for each in study.ledger.waiting(order.person)[::-1]:
            if each.audit and each.audit.get("labels") == name and order.can_show(each.screen):
                return each
        drawn = study.audits.draw(self._rng, curated, order.askable, AUDIT_KINDS, 1)
        return next(iter(study.ledger.show(order.person, drawn)), None)

    def news(self, owner: str) -> Json:
        if (curated := self._curated(owner)) is None:
            return {"model_ready": False, "audit": None}
        own = self._study.audits.resumed(curated, AUDIT_KINDS)
        return {"model_ready": True, "audit": audit_state(self._study, curated, own)}

    def _curated(self, owner: str) -> CuratedTree | None:
        """An audit begins only once the model has learned the answers before it, which may change labels."""
        is_learning = self._background.is_behind(owner) and not self._background.trouble
        if (view := self._views.latest(owner)) is None or view.model is None:
            return None
        curated = view.curated.confirmed
        return None if is_learning and not self._study.audits.latest(curated).audited else curated
