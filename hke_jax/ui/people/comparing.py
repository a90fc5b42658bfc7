"""Comparing the people who have answered."""

import itertools
import time
from collections.abc import Hashable, Iterator, Mapping

import numpy as np

from hke_jax.storage.links import Links
from hke_jax.storage.records import EVERYONE
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.learning.background import Background
from hke_jax.study.people import comparison as people
from hke_jax.study.people.reliability import tree_score
from hke_jax.study.study import Study
from hke_jax.ui.media import describe
from hke_jax.ui.protocol import Json, number
from hke_jax.ui.tree.view import TYPICAL

# Someone's reliability may need their own model too.
_RELIABILITIES_AT_ONCE = 10
# The work stops when the view has not been heard from for this long.
_WATCHED_SECONDS = 10
_LONGEST_REST_SECONDS = 30


class Comparing:
    """What needs a model fills in by small steps, between which the common model goes on learning."""

    def __init__(self, study: Study, background: Background) -> None:
        self._study, self._background = study, background
        self._records: tuple[Hashable, dict[str, people.Record]] = None, {}
        self._reliabilities: dict[str, float] = {}
        self._agreements: dict[str, float] = {}
        self._disagreements: list[Json] = []
        self._steps: Iterator[bool] = iter(())
        self._learned_at: Hashable = None
        self._watched_until = self._resting_until = 0.0

    def compare(self, most: int = 20) -> Json:
        """Each person's record, and the `most` largest differences among those who are `compared`."""
        stamp, excluded = self._stamp(), self._study.excluded()
        if is_behind := stamp != self._learned_at:  # First, or results might arrive in between.
            self._watched_until = time.monotonic() + _WATCHED_SECONDS
            self._background.submit_labelling("compare", self._step)
        records = self._recorded(stamp)
        ids = Links(self._study.database).outside_ids()
        rows = [
            {
                "name": name,
                "ids": ids.get(name, []),
                "answered": record.answered,
                "minutes": number(record.minutes),
                "seconds_each": number(record.seconds_each),
                "consistency": record.consistency._asdict(),
                "shared": record.agreement._asdict(),
                "sources": record.sources,
                "excluded": name in excluded,
                "reliability": _known(self._reliabilities, name),
                "agreement": _known(self._agreements, name),
            }
            for name, record in records.items()
        ]
        compared = people.compared(records, excluded)
        found = [
            each for each in self._disagreements if {each["person"], each["lacking"][0]} <= set(compared)
        ]
        return {
            "people": rows,
            "learning": is_behind,
            "trouble": self._background.trouble,
            "compared": len(compared),
            "disagreement_count": len(found),
            "disagreements": [
                each | {"lacking": [name for name in each["lacking"] if name in compared]}
                for each in found[:most]
            ],
        }

    def _stamp(self) -> tuple[Hashable, ...]:
        study, log = self._study, self._study.log
        return (
            log.last_answer(EVERYONE),
            log.people.last(),
            study.curation.statements.last(),
            self._is_encoded(),
        )

    def _is_encoded(self) -> bool:
        done, total = self._study.catalogue.encoding_progress()
        return done >= total

    def _recorded(self, stamp: Hashable) -> dict[str, people.Record]:
        if stamp != self._records[0]:
            self._records = stamp, people.records(self._study)
        return self._records[1]

    def _step(self) -> None:
        if next(self._steps, False):
            if time.monotonic() < self._watched_until:
                self._background.submit_labelling("compare", self._step)
        elif time.monotonic() >= self._resting_until and self._stamp() != self._learned_at:
            self._steps = self._round()
            self._background.submit_labelling("compare", self._step)

    def _round(self) -> Iterator[bool]:
        """While people answer it is never up to date, so it rests for as long as it has worked."""
        started, stamp = time.monotonic(), self._stamp()
        records = self._recorded(stamp)
        waiting = iter(records if self._is_encoded() else ())  # Reliabilities would wait for the encoding.
        common = self._tree(EVERYONE)
        while names := list(itertools.islice(waiting, _RELIABILITIES_AT_ONCE)):
            self._reliabilities.update(self._study.reliabilities(names))
            for name in names:
                self._agreements[name] = tree_score(
                    common, self._study.log.transcript(name, common.model.position)
                )
            yield True
        trees = {}
        for name in people.compared(records, self._study.excluded()):
            trees[name] = self._tree(name)
            yield True
        # Items may have joined meanwhile, and the trees must be over the same ones.
        trees = {name: self._study.curation.apply(name, each.model).confirmed for name, each in trees.items()}
        self._disagreements = self._differences(trees)
        self._learned_at, now = stamp, time.monotonic()
        self._resting_until = now + min(now - started, _LONGEST_REST_SECONDS) * (self._stamp() != stamp)

    def _tree(self, owner: str) -> CuratedTree:
        model = self._background.publish(owner, self._study.learner.current(owner, wait=False))
        return self._study.curation.apply(owner, model).confirmed

    def _differences(self, trees: Mapping[str, CuratedTree]) -> list[Json]:
        def group(person: str, node: int, items: np.ndarray) -> Json:
            return {
                "name": trees[person].node_names.get(node),
                "size": int(trees[person].tree.sizes[node]),
                "items": describe(self._study.catalogue, items[:TYPICAL]),
            }

        def described(difference: people.Difference) -> Json:
            (person, node, rivals), (shared, others) = difference, people.both_sides(difference, trees)
            rival = group(*next(iter(rivals.items())), others)
            return {"person": person, "lacking": list(rivals), **group(person, node, shared), "rival": rival}

        found = people.differences({name: each.tree for name, each in trees.items()}, self._study)
        return list(map(described, found))


def _known(values: Mapping[str, float], name: str) -> float | None:
    return number(values[name]) if name in values else None
