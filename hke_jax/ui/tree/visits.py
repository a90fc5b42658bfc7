"""What has changed in a tree since a person last came to look at it."""

import io
import json

import numpy as np
from jaxtyping import Int

from hke_jax.data.cache import Cache
from hke_jax.study.curation.stated_groups import Mask
from hke_jax.study.study import Study
from hke_jax.ui.protocol import Json
from hke_jax.ui.tree.view import View
from hke_jax.ui.tree.views import Views

_RECIPE = "visits/1"
_NOWHERE = -1
_NEVER = np.zeros(0, np.int32)

Groups = Int[np.ndarray, " items"]


class Visits:
    """Each item's group as a person last saw it, in this visit and the one before.

    It lies in the study's cache, since nothing but a filter depends on it.
    """

    def __init__(self, study: Study, views: Views) -> None:
        self._views, self._cache = views, Cache(study.workdir / "cache")
        self._log, self._identity = study.log, study.database.setting("identity")

    def visit(self, owner: str, version: str, person: str, visit: float) -> Json:
        """Notes that the person sees this tree, in the visit that began at this time."""
        view = self._views.seen(owner, version)
        last, now = self._read(owner, person), _groups(view)
        before = last.get("before" if last.get("visit") == visit else "now", _NEVER)
        np.savez(file := io.BytesIO(), visit=visit, before=before, now=now)
        self._cache.put(_RECIPE, {self._key(owner, person): file.getvalue()})
        changed = _changed(before, now)
        touched = np.r_[now[changed], before[np.flatnonzero(changed[: len(before)])]]
        return {"items": int(changed.sum()), "groups": np.intersect1d(touched, view.tree.id).tolist()}

    def changed(self, view: View, person: str) -> Mask:
        """True for the items that are new, or in another group."""
        return _changed(self._read(view.owner, person).get("before", _NEVER), _groups(view))

    def _read(self, owner: str, person: str) -> dict[str, np.ndarray]:
        found = self._cache.get(_RECIPE, [self._key(owner, person)])
        return next((dict(np.load(io.BytesIO(data))) for data in found.values()), {})

    def _key(self, owner: str, person: str) -> str:
        return json.dumps([self._identity, *map(self._log.names().first, (owner, person))])


def _groups(view: View) -> Groups:
    return np.where(view.curated.placed, view.tree.id[view.homes], _NOWHERE).astype(np.int32)


def _changed(before: Groups, now: Groups) -> Mask:
    if not len(before):  # Nothing is news on a first visit.
        return np.zeros(len(now), bool)
    earlier = np.r_[before, np.full(len(now), _NOWHERE)][: len(now)]
    return (now != earlier) & (now != _NOWHERE)
