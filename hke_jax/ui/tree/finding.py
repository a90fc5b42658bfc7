"""Listing a tree's items: those of a group, those that a filter keeps, and those that a search finds."""

import unicodedata
from typing import Literal

import numpy as np
from jaxtyping import Float

from hke_jax.bars import progress_bar
from hke_jax.data.items import Items
from hke_jax.errors import InputError
from hke_jax.hierarchy.kmeans import distances_to
from hke_jax.hierarchy.labels import checked_name
from hke_jax.study.arguments import checked_index
from hke_jax.study.curation.curated import Basis
from hke_jax.study.curation.stated_groups import Members
from hke_jax.study.study import Study
from hke_jax.ui.media import describe
from hke_jax.ui.protocol import Json, Record, number
from hke_jax.ui.tree.view import View
from hke_jax.ui.tree.views import Views
from hke_jax.ui.tree.visits import Visits

_PAGE, _LONGEST_PAGE = 96, 5000
_NEAREST = 200


class Listing(Record, frozen=True):
    """Which items, and in which order.

    Attributes:
        words: all of which an item's text or name must hold. With `by_meaning`, a text to be near to.
        like: an item to be near to.
        person: whose last visit `only="changed"` goes by.
    """

    node: int = 0
    only: Literal["all", "doubtful", "unlabelled", "unfit", "changed", "left_out"] = "all"
    words: str = ""
    by_meaning: bool = False
    like: int | None = None
    first: Literal["doubtful", "typical"] = "doubtful"
    person: str = ""


class Finding:
    def __init__(self, study: Study, views: Views, visits: Visits) -> None:
        self._study, self._views, self._visits = study, views, visits
        self._searchable: tuple[Items | None, list[str]] = None, []

    def items(self, owner: str, version: str, listing: Listing, start: int = 0, count: int = _PAGE) -> Json:
        view = self._views.seen(owner, version)
        found = self._listed(view, listing)
        start, count = checked_index(start, len(found) + 1, "position"), min(max(count, 0), _LONGEST_PAGE)
        return {"total": len(found), "items": self._described(view, found[start : start + count])}

    def item_numbers(self, owner: str, version: str, listing: Listing) -> Json:
        """All of a listing, to select it."""
        return {"items": self._listed(self._views.seen(owner, version), listing).tolist()}

    def _listed(self, view: View, listing: Listing) -> Members:
        curated = view.curated
        if listing.only == "left_out":
            return self._holding(np.flatnonzero(curated.left_out), listing.words)
        items = curated.members(view.node(listing.node))
        if listing.only == "changed":
            items = items[self._visits.changed(view, listing.person)[items]]
        elif listing.only == "unlabelled":
            items = items[view.lacks_label[items]]
        elif listing.only != "all":
            items = items[(view.is_doubtful if listing.only == "doubtful" else view.fits_nothing)[items]]
        if listing.like is not None or listing.by_meaning:
            items, point = items[curated.model.known[items]], self._point(view, listing)
            distances = distances_to(point, curated.model.points, items)
            return items[np.lexsort([items != listing.like, distances])[:_NEAREST]]
        items = view.typical_first(self._holding(items, listing.words))
        if listing.first == "typical":
            return items
        return items[::-1][np.argsort(curated.is_stated[items[::-1]], kind="stable")]

    def _point(self, view: View, listing: Listing) -> Float[np.ndarray, " dim"]:
        model = view.curated.model
        if listing.like is None:
            if (
                features := self._study.catalogue.text_features(words := [checked_name(listing.words)])
            ) is None:
                raise InputError("Only texts that the study encodes itself can be searched by meaning.")
            return model.text_features(words, features)[0]
        if not model.known[checked_index(listing.like, len(model.known), "item")]:
            raise InputError(f"Item {listing.like} has not been read; choose another.")
        return model.points(listing.like)

    def _holding(self, items: Members, words: str) -> Members:
        if not (wanted := _folded(checked_name(words)).split()):
            return items
        collection = self._study.catalogue.items
        if self._searchable[0] is not collection:
            with progress_bar(desc="Preparing the search"):
                pairs = zip(collection.names, collection.texts or collection.names, strict=True)
                folded = [_folded(name if name == text else f"{name}\n{text}") for name, text in pairs]
            self._searchable = collection, folded
        texts, found = self._searchable[1], items.tolist()
        for word in wanted:
            found = [item for item in found if word in texts[item]]
        return np.array(found, int)

    def _described(self, view: View, items: Members) -> list[Json]:
        """A model that cannot yet tell how right it is has no figure for one item either."""
        is_estimated = view.progress["accuracy"] is not None
        return [
            shown
            | {
                "node": int(view.homes[item]),
                "basis": Basis.WORDS[view.curated.bases[item]],
                "confidence": number(view.tree.confidence[item]) if is_estimated else None,
            }
            for item, shown in zip(items, describe(self._study.catalogue, items), strict=True)
        ]


def _folded(text: str) -> str:
    """File systems and keyboards compose accents differently."""
    return unicodedata.normalize("NFKC", text).casefold()
