"""Answers of every kind, in the order told."""

import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from hke_jax.screens.answers import Answers, Triplets
from hke_jax.screens.screen import SECONDS, Screen, ScreenAnswers


class Transcript(NamedTuple):
    """Forced triplets and screens, each oldest first.

    Attributes:
        is_screen: for each answer in the order told, which of the two holds it.
        names: the people that the participant numbers index, in the order of their first answers.
        by_program: for each answer in the order told, whether it is model-labelled.
        programs: the numbers of those whose answers are all model-labelled.
    """

    forced: Answers
    screens: ScreenAnswers
    is_screen: Bool[np.ndarray, " answers"]
    names: Sequence[str]
    by_program: Bool[np.ndarray, " answers"]
    programs: tuple[int, ...] = ()

    @classmethod
    def none(cls) -> Self:
        return cls(Answers.of([]), ScreenAnswers.none(), np.zeros(0, bool), (), np.zeros(0, bool))

    @property
    def size(self) -> int:
        return len(self.is_screen)

    @property
    def participant(self) -> Int[np.ndarray, " answers"]:
        return self.in_order(self.forced.participant, self.screens.participant)

    @property
    def seconds(self) -> Float[np.ndarray, " answers"]:
        """What a simulated study charges for each answer."""
        return self.in_order(np.full(self.forced.size, SECONDS["triplet"]), self.screens.seconds)

    def in_order(self, of_forced: np.ndarray, of_screens: np.ndarray) -> np.ndarray:
        """One value an answer, from one for each forced triplet and one for each screen."""
        values = np.empty(self.size, np.result_type(of_forced, of_screens))
        values[~self.is_screen], values[self.is_screen] = of_forced, of_screens
        return values

    def is_by(self, names: Collection[str]) -> Bool[np.ndarray, " answers"]:
        return np.array([name in names for name in self.names], bool)[self.participant]

    def where(self, kept: Bool[np.ndarray, " answers"]) -> Self:
        forced, screens = self.forced.take(kept[~self.is_screen]), self.screens.take(kept[self.is_screen])
        return self._replace(
            forced=forced, screens=screens, is_screen=self.is_screen[kept], by_program=self.by_program[kept]
        )

    def without_superseded(self) -> Self:
        """Less a program's answer to any question that a person has answered too."""
        if not self.programs:
            return self
        forced = self.forced
        keys = [
            *(Screen("triplet", row, int(anchored)).key for row, anchored in zip(*forced[:2], strict=True)),
            *(screen.key for screen in self.screens.listed()[0]),
        ]
        by_program = np.isin(np.r_[forced.participant, self.screens.participant], self.programs)
        answered = set(itertools.compress(keys, ~by_program))
        kept = ~by_program | np.array([key not in answered for key in keys], bool)
        return self.where(self.in_order(kept[: forced.size], kept[forced.size :]))

    def with_corrections(self, implied: Triplets) -> Self:
        forced = Answers.joined([self.forced, Answers.of(implied, implied=True)])
        is_screen, by_program = (
            np.pad(each, (0, len(implied))) for each in (self.is_screen, self.by_program)
        )
        return self._replace(forced=forced, is_screen=is_screen, by_program=by_program)

    def without_corrections(self) -> Self:
        return self.where(self.in_order(~self.forced.implied, np.ones(self.screens.size, bool)))

    def renumbered(self, row_of_item: Int[np.ndarray, " items"]) -> Self:
        """In other item numbers. An item numbered -1 drops out, and so does an answer that needed it."""
        forced = self.forced._replace(triplets=row_of_item[self.forced.triplets])
        screens, stands = self.screens.renumbered(row_of_item)
        kept = self.in_order(forced.triplets.min(axis=1) >= 0, stands)
        return self._replace(forced=forced, screens=screens).where(kept)

    def triplets(self, from_checks: bool = False) -> Answers:
        """Forced triplets and triplet screens with one odd item; also, if asked, what checks imply."""
        if not self.screens.size:
            return self.forced
        parts = [self.screens.odd_ones(), *([self.screens.implied_by_checks()] if from_checks else [])]
        turn_of_screen = np.flatnonzero(self.is_screen)
        turns = np.concatenate(
            [np.flatnonzero(~self.is_screen), *(turn_of_screen[rows] for _, rows in parts)]
        )
        joined = Answers.joined([self.forced, *(answers for answers, _ in parts)])
        return joined.take(np.argsort(turns, kind="stable"))
