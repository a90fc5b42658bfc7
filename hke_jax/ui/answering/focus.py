"""What a person's screens are about: everything, one branch, or an audit."""

import collections
from typing import NamedTuple

import numpy as np

from hke_jax.errors import InputError
from hke_jax.screens.screen import KINDS
from hke_jax.storage.ledgers import Form
from hke_jax.storage.rows import EVERYONE
from hke_jax.study.curation.inferring import Members
from hke_jax.study.scheduler.proposing import Order
from hke_jax.study.study import Study
from hke_jax.ui.tree.views import Views

_BRANCHES_KEPT = 64


class Focus(NamedTuple):
    """`owner` says whose tree is audited, or has the `node` in the `version` that the person saw."""

    owner: str = EVERYONE
    audit: bool = False
    version: str = ""
    node: int | None = None


EVERYTHING = Focus()


class Orders:
    """Turns a focus into a call for questions. A branch keeps the items that it had when it was chosen."""

    def __init__(self, study: Study, views: Views, kind: Form) -> None:
        self._study, self._views, self._kind = study, views, kind
        self._branches: collections.OrderedDict[Focus, Members] = collections.OrderedDict()

    def form(self, focus: Focus) -> Form:
        return "screens" if focus.audit else self._kind

    def order(self, person: str, focus: Focus, size: int = 1) -> Order:
        askable, form = self._study.askable(), self.form(focus)
        if focus.audit:
            self._views.check_owner(focus.owner)
        elif (branch := self._branch(focus)) is not None:
            askable &= np.bincount(branch, minlength=len(askable)) > 0
        return Order(person, form, size, askable, tuple(KINDS) * (form == "screens"), is_audit=focus.audit)

    def is_lost(self, focus: Focus) -> bool:
        """Whether its branch is unknown, as after a restart. Screens are then about everything."""
        return focus.node is not None and self._branch(focus) is None

    def _branch(self, focus: Focus) -> Members | None:
        if focus.node is not None and focus not in self._branches:
            try:
                view = self._views.seen(focus.owner, focus.version)
            except InputError:  # The answer that comes with this focus must not be refused.
                return None
            self._branches[focus] = view.curated.members(view.node(focus.node))
            if len(self._branches) > _BRANCHES_KEPT:
                self._branches.popitem(last=False)
        return self._branches.get(focus)
