"""What a person's screens are about, as the page says it: everything, one branch, or an audit."""

import collections

from hke_jax.data.files import MAX_ITEMS
from hke_jax.errors import InputError
from hke_jax.storage.records import EVERYONE
from hke_jax.study.scheduler.order import Topic
from hke_jax.ui.protocol import Record
from hke_jax.ui.tree.progress import AUDIT_KINDS
from hke_jax.ui.tree.views import Views

_BRANCHES_KEPT = 64


class Focus(Record, frozen=True):
    """`owner` says whose tree is audited, or has the `node` in the `version` that the person saw.

    An audit goes on past its own goal to `goal` screens.
    """

    owner: str = EVERYONE
    audit: bool = False
    goal: int = 0
    version: str = ""
    node: int | None = None


EVERYTHING = Focus()


class Topics:
    """Turns a focus into the scheduler's topic. A branch keeps the items that it had when it was chosen."""

    def __init__(self, views: Views, kinds: tuple[str, ...]) -> None:
        self._views, self._kinds = views, kinds
        self._branches: collections.OrderedDict[Focus, frozenset[int]] = collections.OrderedDict()

    def of(self, focus: Focus) -> Topic:
        """A branch that is unknown, as after a restart, gives everything."""
        if focus.audit:
            self._views.check_owner(focus.owner)
            return Topic((*self._kinds, *AUDIT_KINDS), audited=focus.owner)
        if focus.node is not None and focus not in self._branches:
            try:
                view = self._views.seen(focus.owner, focus.version)
            except InputError:  # The answer that comes with this focus must not be refused.
                return Topic(self._kinds)
            self._branches[focus] = frozenset(view.curated.members(view.node(focus.node)).tolist())
            while len(self._branches) > _BRANCHES_KEPT or sum(map(len, self._branches.values())) > MAX_ITEMS:
                self._branches.popitem(last=False)
        return Topic(self._kinds, self._branches.get(focus))
