"""Bringing a screen that was chosen ahead up to date with what its person has said since."""

import functools
import itertools
import math
from collections.abc import Collection

import numpy as np
from jaxtyping import Float

from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label
from hke_jax.screens.kind import KINDS
from hke_jax.screens.kinds.sort import MOST_OFFERS, SORT
from hke_jax.screens.marking import WIDTH
from hke_jax.screens.screen import Screen
from hke_jax.screens.transcript import Transcript
from hke_jax.storage.records import Question
from hke_jax.study.learning.model import Model

# A label is known by its latest items, which bounds the work.
_ITEMS_A_LABEL = 20


class Said:
    """One person's answers, and the items that they are unsure of.

    The next screen shows before any model can have learned the last answer, so these rules stand in for it.
    """

    def __init__(self, told: Transcript, unsure: Collection[int]) -> None:
        self._marks, self._labels, self._unsure = told.marks, told.labels, set(unsure)
        is_example = np.arange(WIDTH) < told.marks["examples"][:, None]
        is_refusal = (told.marks["examples"] > 1) & np.all(told.marks["marked"] == is_example, axis=1)
        self._refused = [set(row[row >= 0].tolist()) for row in told.marks["items"][is_refusal]]

    def labelled_since(self, model: Model) -> list[int]:
        return self._labels["item"][self._labels["answer"] > model.position.answer].tolist()

    def rejects(self, screen: Screen) -> bool:
        """Whether they were unsure of one of its examples, or have said that those are not a group."""
        examples = set(screen.items[: screen.examples])
        return bool(examples & self._unsure) or any(len(examples & each) > 1 for each in self._refused)

    def trimmed(self, question: Question, model: Model | None) -> Question | None:
        """Without the items that would be asked about again; None if no screen is left."""
        screen = question.screen
        if self.rejects(screen):
            return None
        settled = self._unsure.union(self.labelled_since(model) if model else ())
        if model and screen.kind == SORT.name:
            # A marked item is worth asking about at once: nobody has said where it does belong.
            checks = self._marks[
                (self._marks["answer"] > model.position.answer) & (self._marks["examples"] > 0)
            ]
            settled.update(checks["items"][~checks["marked"]].tolist())
        kept = [at for at, item in enumerate(screen.items) if at < screen.examples or item not in settled]
        if len(kept) == len(screen.items):
            return question
        try:
            rest = KINDS[screen.kind].checked(screen.at(kept))
        except InputError:
            return None
        forecast = question.forecast and [question.forecast[at] for at in kept]
        return question._replace(screen=rest, forecast=forecast) if len(kept) > screen.examples else None

    def with_new_offers(self, question: Question, model: Model | None) -> Question:
        """Labels that the model has not met are offered too, each before the offers with farther items."""
        screen, given = question.screen, self._labels
        if model is None or screen.kind != SORT.name:
            return question
        met = {None, *model.evidence.stated.labels, *given["label"][given["answer"] <= model.position.answer]}
        if not (new := [label for label in dict.fromkeys(given["label"]) if label not in met]):
            return question
        members: dict[Label, list[int]] = {}
        for item, label in dict(zip(given["item"].tolist(), given["label"], strict=True)).items():
            if item < len(model.known) and model.known[item]:
                members.setdefault(label, []).append(item)
        shown = model.points(list(screen.items))
        lengths = np.square(shown).sum(axis=1, keepdims=True)

        @functools.cache
        def distances(label: Label) -> Float[np.ndarray, " shown"]:
            """Squared, to the label's nearest item. An offer that this person never gave keeps its place."""
            others = model.points(members.get(label, [])[-_ITEMS_A_LABEL:])
            squares = lengths - 2 * shown @ others.T + np.square(others).sum(axis=1)
            return squares.min(axis=1) if len(others) else np.zeros(len(shown))

        def offers(at: int, offered: tuple[Label, ...]) -> list[Label]:
            # The model's own order stands.
            places = np.maximum.accumulate([distances(label)[at] for label in offered])
            ranked = {label: distances(label)[at] for label in new if label in members}
            ranked |= dict(zip(offered, places, strict=True))
            return sorted(ranked, key=ranked.__getitem__)[:MOST_OFFERS]

        fresh = Screen(screen.kind, screen.items, offers=itertools.starmap(offers, enumerate(screen.offers)))
        # A forecast is about the first offer.
        forecast = question.forecast and [
            chance if before[:1] == after[:1] else math.nan
            for chance, before, after in zip(question.forecast, screen.offers, fresh.offers, strict=True)
        ]
        return question._replace(screen=fresh, forecast=forecast)
