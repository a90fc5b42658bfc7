"""Choosing a batch of screens, one after another, by expected gain per second."""

from collections.abc import Iterable, Mapping

import numpy as np

from hke_jax.models.concepts.agenda import Agenda
from hke_jax.models.concepts.check_offers import CheckOffers
from hke_jax.models.concepts.pure.state import Params
from hke_jax.models.concepts.readout import Readout
from hke_jax.models.concepts.triplet_offers import TripletOffers
from hke_jax.models.strategy import Evidence, Request
from hke_jax.screens.answers import Triplets
from hke_jax.screens.kinds.triplet import ANCHORED, FORCED, FREE
from hke_jax.screens.screen import Screen

# A triplet's gains are summed over its items, which overstates them.
_REALISED = {"triplet": 0.8, "check": 1.0}
_CARELESS = 0.5

_SECONDS = {"triplet": 3.06, "check": 8.93}


def _greedy(
    offers: Mapping[str, TripletOffers | CheckOffers], size: int, seconds: Mapping[str, float] = _SECONDS
) -> list[Screen]:
    chosen: list[Screen] = []
    while len(chosen) < size:
        rates = {kind: each.values() * _REALISED[kind] / seconds[kind] for kind, each in offers.items()}
        kind = max(rates, key=lambda kind: rates[kind].max(initial=0))
        if rates[kind].max(initial=0) <= 0:
            break
        if len((screen := offers[kind].take(int(rates[kind].argmax()))).items) > 1:
            chosen.append(screen)
    return chosen


def _agenda(
    rng: np.random.Generator,
    readout: Readout,
    evidence: Evidence,
    request: Request,
    pending: Iterable[int],
    participant: int = -1,
) -> Agenda:
    # What careless people or programs have left in doubt is still worth a person's time.
    told, lapses = evidence.screens, np.asarray(readout.state.lapses)[1:]
    is_other = told.participant != participant
    by_program = is_other & np.isin(told.participant, evidence.programs)
    is_heeded = ~by_program & ~(is_other & (lapses[told.participant] >= _CARELESS))
    agenda = Agenda(rng, readout, told.take(is_heeded), request.askable, told.take(by_program))
    agenda.spend(np.unique(np.fromiter(pending, int)))
    return agenda


def _lapse(readout: Readout, params: Params) -> float:
    return max(float(readout.state.lapse), params.least_lapse)


def forced_triplets(
    rng: np.random.Generator, readout: Readout, evidence: Evidence, request: Request, params: Params
) -> Triplets:
    agenda, chosen = _agenda(rng, readout, evidence, request, request.pending_triplets.flat), []
    if agenda.usable.any():
        offers = TripletOffers(
            rng,
            agenda,
            evidence.items,
            request,
            ANCHORED if request.anchored else FORCED,
            _lapse(readout, params),
        )
        chosen = _greedy({"triplet": offers}, request.size)
    return np.array([screen.items for screen in chosen], int).reshape(-1, 3)


def screens(
    rng: np.random.Generator, readout: Readout, evidence: Evidence, request: Request, params: Params
) -> list[Screen]:
    judged = (item for screen in request.pending for item in screen.items[screen.examples :])
    agenda = _agenda(rng, readout, evidence, request, judged, request.participant)
    lapse = _lapse(readout, params)
    offers: dict[str, TripletOffers | CheckOffers] = {}
    if not agenda.usable.any():
        return []
    if "triplet" in request.kinds:
        offers["triplet"] = TripletOffers(rng, agenda, evidence.items, request, FREE, lapse)
    if "check" in request.kinds:
        offers["check"] = CheckOffers(rng, agenda, np.asarray(evidence.items.graph.points), lapse)
    return _greedy(offers, request.size)
