"""The items that are nearest to a query in the learned embedding."""

import difflib
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from hke_jax.data.items import Items
from hke_jax.errors import InputError
from hke_jax.hierarchy.kmeans import distances_to
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.study import Study


class Match(NamedTuple):
    item: int
    distance: float


def search(study: Study, curated: CuratedTree, query: str, count: int) -> list[Match]:
    """The nearest first. `query` is an item's name, or else its number, or else a new text or file."""
    embeddings, names = curated.model.embeddings, study.item_names
    candidates = curated.placed & study.catalogue.present
    item = _item_called(query, names)
    if item is None:
        _, inputs = study.encode(_new_item(study.catalogue.items, query), curated)
        if inputs.size != 1:
            raise InputError(f"{query} holds {inputs.size:,} items; give one, or use `hke embed` for many.")
        point: Float[np.ndarray, " dim"] = curated.embed(inputs)[0]
    elif curated.model.known[item]:
        point, candidates[item] = embeddings[item], False
    else:
        raise InputError(f"{names[item]} is gone or unreadable; put it back, or choose another item.")
    items = np.flatnonzero(candidates)
    distances = distances_to(point, embeddings.__getitem__, items)
    return [Match(int(items[n]), float(distances[n])) for n in np.argsort(distances, kind="stable")[:count]]


def _item_called(query: str, names: list[str]) -> int | None:
    if query in names:
        return names.index(query)
    return next((number for number in range(len(names)) if str(number) == query), None)


def _new_item(items: Items, query: str) -> Items | Path:
    if items.kind == "text" and items.features is None:
        return Items("text", [query], texts=[query])
    path = Path(query).expanduser()
    if os.path.lexists(path):
        return path
    close = difflib.get_close_matches(query, items.names, n=1)
    remedy = (
        f"did you mean {close[0]!r}?" if close else f"give a name, or a number from 0 to {len(items) - 1}."
    )
    raise InputError(f"There is no item or file {query!r}; {remedy}")
