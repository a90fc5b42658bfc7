"""Keeping the trees that are on show, so that an edit can mean the very tree that its author saw."""

import collections
import threading

import numpy as np

from hke_jax.errors import InputError, NotYetError
from hke_jax.storage.records import EVERYONE
from hke_jax.study.learning.background import Background
from hke_jax.study.learning.model import Model
from hke_jax.study.people import comparison as people
from hke_jax.study.study import Study
from hke_jax.ui.protocol import Json
from hke_jax.ui.tree.view import Stamp, View

# Each has a dozen numbers for every item, so fewer are kept of a large collection.
_LEAST_KEPT, _MOST_KEPT, _ITEMS_KEPT = 4, 64, 2_000_000


class Views:
    """`owner` is a person, or `EVERYONE` for the common tree."""

    def __init__(self, study: Study, background: Background) -> None:
        self._study, self._background = study, background
        self._newest: dict[str, View] = {}
        self._shown: collections.OrderedDict[tuple[str, str], View] = collections.OrderedDict()
        self._lock = threading.Lock()
        self._last_made: View | None = None
        background.lay = self._lay
        if background.is_large:
            background.submit_labelling("stored", self._lay_stored)

    def check_owner(self, owner: str) -> None:
        if owner != EVERYONE and owner not in people.people(self._study):
            raise InputError(f"Nobody has answered as {owner!r}; choose another tree.")

    def at_hand(self, owner: str) -> View | None:
        """The newest that was made. It computes nothing and takes no lock."""
        return self._newest.get(owner)

    def latest(self, owner: str) -> View | None:
        """With every statement, of the latest model that is labelled, or else of the labels that were stored.

        In a large collection the latest answers are laid over it in the background.
        """
        self.check_owner(owner)
        model, newest = self._background.latest(owner), self._newest.get(owner)
        if newest and self._background.is_large and (newest.model or not model):
            (then, size_then), (now, size) = newest.stamp, self._study.curation.stamp(owner)
            if (then._replace(answer=now.answer), size_then) == (now, size):
                return newest
        return self.of(owner, model) if model or self._study.curation.has_stored(owner) else None

    def of(self, owner: str, model: Model | None) -> View:
        """Without a model, it is of the labels that were stored."""
        stamp, curation = self._study.curation.stamp(owner), self._study.curation
        if (view := self._known(owner, model, stamp)) is None:
            with curation.lock:  # Another thread may be making this very one.
                view = self._last_made = self._known(owner, model, stamp) or self._made(owner, model, stamp)
        if model is self._background.labelled.get(owner):
            self._put_at_hand(view)
        return view

    def show(self, view: View) -> Json:
        with self._lock:
            self._shown[key := (view.owner, view.version)] = view
            self._shown.move_to_end(key)
            if len(self._shown) > np.clip(_ITEMS_KEPT // len(view.curated.known), _LEAST_KEPT, _MOST_KEPT):
                self._shown.popitem(last=False)
        return view.outline

    def keep(self, owner: str, version: str) -> None:
        """This version is still on show."""
        with self._lock:
            if (owner, version) in self._shown:
                self._shown.move_to_end((owner, version))

    def seen(self, owner: str, version: str) -> View:
        """The tree of this version, exactly as it was shown."""
        view, is_as_shown = self._seen_or_latest(owner, version)
        if not is_as_shown:
            raise InputError("The tree has changed since you saw it; try again on the new one.")
        return view

    def recall_or_latest(self, owner: str, version: str) -> tuple[View, bool]:
        """The tree to edit, and whether its nodes are those of this version.

        It has the names that were given meanwhile, as long as every node is the one that was seen.
        """
        seen, is_as_shown = self._seen_or_latest(owner, version)
        current = self.of(owner, seen.model)
        return current if current.shape == seen.shape else seen, is_as_shown

    def _known(self, owner: str, model: Model | None, stamp: Stamp) -> View | None:
        with self._lock:
            known = filter(None, [self._newest.get(owner), self._last_made, *self._shown.values()])
        return next(
            (each for each in known if (each.owner, each.model, each.stamp) == (owner, model, stamp)), None
        )

    def _made(self, owner: str, model: Model | None, stamp: Stamp) -> View:
        curation = self._study.curation
        curated = (
            curation.apply(owner, model) if model else curation.stored(owner, lambda: self._model(owner))
        )
        return View(self._study, curated, model, stamp)

    def _lay_stored(self) -> None:
        if self._study.curation.has_stored(EVERYONE):
            _ = self.of(EVERYONE, None).outline

    def _lay(self, owner: str, model: Model) -> None:
        view = self.of(owner, model)
        _ = view.outline
        self._put_at_hand(view)

    def _put_at_hand(self, view: View) -> None:
        """Unless another thread has meanwhile put one there that has later statements."""
        with self._lock:
            if view.stamp[0].statement >= self._newest.get(view.owner, view).stamp[0].statement:
                self._newest[view.owner] = view

    def _model(self, owner: str) -> Model:
        if (model := self._background.learned.get(owner)) is None:
            raise NotYetError("The model is being read again; wait a moment.")
        return model

    def _seen_or_latest(self, owner: str, version: str) -> tuple[View, bool]:
        seen = self._shown.get((owner, version))
        if seen and seen.model:
            return seen, True
        # After a restart, the same tree has the same version. A model's takes the place of the stored one.
        latest = self.latest(owner)
        if seen and not (latest and latest.version == version):
            return seen, True
        if latest is None or (latest.model is None and latest.version != version):
            raise NotYetError("The tree is being read again, to see if it has changed; wait a moment.")
        if latest.version == version:
            self.show(latest)
        return latest, latest.version == version
