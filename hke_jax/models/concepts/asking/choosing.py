"""Choosing screens of all kinds, one after another, by expected gain per second."""

import numpy as np

from hke_jax.models.concepts.asking.batch import Batch
from hke_jax.models.concepts.asking.checks import CheckCandidates
from hke_jax.models.concepts.asking.sorts import SortCandidates, by_heading
from hke_jax.models.concepts.asking.triplets import TripletCandidates
from hke_jax.models.concepts.labelling import Labelling
from hke_jax.models.strategy import Request
from hke_jax.screens.kinds.triplet import TRIPLET_KINDS
from hke_jax.screens.screen import Screen


def screens(rng: np.random.Generator, labelling: Labelling, request: Request) -> list[Screen]:
    batch, chosen = Batch(rng, labelling, request), list[Screen]()
    if not batch.usable.any():
        return chosen
    kinds: list[TripletCandidates | CheckCandidates | SortCandidates] = [
        *(TripletCandidates(batch, TRIPLET_KINDS[kind]) for kind in request.kinds if kind in TRIPLET_KINDS),
        *([CheckCandidates(batch)] if "check" in request.kinds else []),
        *([SortCandidates(batch)] if "sort" in request.kinds else []),
    ]
    while kinds and len(chosen) < request.size:
        rate, take = max((kind.best() for kind in kinds), key=lambda best: best[0])
        if rate <= 0:
            break
        chosen.append(take())
    return by_heading(chosen)
