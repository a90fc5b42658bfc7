"""Whose result a report or an export is, and what it rests on. Both say it in the same words."""

import collections
import itertools
import math
from typing import NamedTuple, Self

import numpy as np

from hke_jax.screens.transcript import SOURCES, Source, Transcript
from hke_jax.storage.records import EVERYONE
from hke_jax.study.curation.audit import Audit
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.study import Study


class Wording(NamedTuple):
    """What answers that are not a person's are called, and who gives them."""

    called: str
    giver: str


NOT_PEOPLES: dict[Source, Wording] = {
    "model": Wording("model-labelled", "a program"),
    "simulated": Wording("simulated", "a virtual participant"),
}
_BASES = {
    "stated": "stated",
    "checked": "checked",
    "model-labelled": "model-labelled (checked only by a program)",
    "inferred": "inferred",
    "offered": "offered (a name of the taxonomy that nobody has accepted)",
}


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def _listed(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


class Owner(NamedTuple):
    """A study, by its folder's name, and one of its trees."""

    study: str
    participant: str

    @classmethod
    def of(cls, study: Study, curated: CuratedTree) -> Self:
        return cls(study.workdir.resolve().name, curated.participant)

    def __str__(self) -> str:
        tree = "the common tree" if self.participant == EVERYONE else f"the tree of {self.participant!r}"
        return f"{tree} in the study {self.study!r}"


class Provenance(NamedTuple):
    """Of one tree, as the study stood when its model learned.

    Attributes:
        answers: those that it was learned from, by their source.
        excluded: the people whom the common tree leaves out; for one person's tree, that person or nobody.
        bases: the items that have a label, by what their place rests on.
        is_behind: whether the study has answers or decisions that the model has not learned.
    """

    owner: Owner
    answers: collections.Counter[Source]
    excluded: list[str]
    bases: collections.Counter[str]
    audit: Audit
    is_audit_simulated: bool
    is_behind: bool

    @classmethod
    def of(cls, study: Study, curated: CuratedTree) -> Self:
        name, position, audit = curated.participant, curated.model.position, study.audits.latest(curated)
        told = study.log.transcript(EVERYONE)
        return cls(
            Owner.of(study, curated),
            _sources(study.log.counted(name, position)),
            [person for person in study.log.people.excluded(position.people) if name in (person, EVERYONE)],
            collections.Counter(itertools.compress(curated.basis(), curated.labels())),
            audit,
            "simulated" in _sources(told.where(np.isin(told.ids, [each.id for each in audit.replies]))),
            not study.learner.is_current(name, curated.model),
        )

    def notices(self) -> list[tuple[str, str]]:
        """What a reader must know before trusting the labels, each as a headline and its meaning."""
        total, notices = self.answers.total(), []
        if not total:
            headline = "No answers count" if self.excluded else "There are no answers yet"
            rest = "Labels rest on statements and the items' features alone."
            notices.append((f"{headline}.", rest if self.bases else "Nothing has been learned or measured."))
        for source, (called, giver) in NOT_PEOPLES.items():
            if count := self.answers[source]:
                verb = "is" if count == 1 < total else "are"
                share = "All of these" if count == total else f"{count:,} of these {total:,}"
                notices.append(
                    (f"{share} answers {verb} {called}.", f"They come from {giver}, not from a person.")
                )
        if self.is_behind:
            notices.append(
                ("This is not the newest result.", "It lacks the study's latest answers or changes.")
            )
        if self.excluded and self.owner.participant != EVERYONE:
            notices.append(("This person is excluded.", "Their answers do not count in the common tree."))
        elif self.excluded:
            people = counted(len(self.excluded), "person is", "people are")
            notices.append((f"{people} excluded.", "Their answers are kept, and do not count here."))
        return notices

    def on_bases(self) -> str:
        counts = [f"{self.bases[basis]:,} {words}" for basis, words in _BASES.items() if self.bases[basis]]
        return f"Labels: {_listed(counts)}." if counts else ""

    def on_audit(self) -> str:
        audit, (value, low, high, screens, _) = self.audit, self.audit.accuracy
        if not screens:
            return "The labels have changed since their audit." if audit.is_outdated else ""
        kind = "a simulated" if self.is_audit_simulated else "an"
        right = "have the right label" if audit.is_of_labels else "belong with their leaf"
        return (
            f"By {kind} audit, {value:.0f}% of the items {right} ({math.floor(low)} to {math.ceil(high)}%)."
        )

    def columns(self) -> dict[str, str]:
        """For each row of a table that travels alone. The common tree of people's answers needs none."""
        kinds = [
            called if self.answers[source] == self.answers.total() else f"partly {called}"
            for source, (called, _) in NOT_PEOPLES.items()
            if self.answers[source]
        ]
        cells = {"participant": self.owner.participant, "answers": ", ".join(kinds)}
        return {title: cell for title, cell in cells.items() if cell}

    def summary(self) -> list[str]:
        return list(filter(None, [*map(" ".join, self.notices()), self.on_bases(), self.on_audit()]))


def _sources(told: Transcript) -> collections.Counter[Source]:
    return +collections.Counter(
        dict(zip(SOURCES, np.bincount(told.answers["source"]).tolist(), strict=False))
    )
