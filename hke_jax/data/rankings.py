"""Ranked trials among anchored answers, whose rows are not independent of each other.

A person who ranks two of eight references makes two choices: one of eight, and then one of the other seven.
Each choice is stored as adjacent rows, one for every reference that it passed over.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from hke_jax.screens.answers import Answers


class Rankings(NamedTuple):
    """For each row, the first row of its trial, and the options of its choice: two if it stands alone."""

    first_row: Int[np.ndarray, " rows"]
    options: Int[np.ndarray, " rows"]

    @classmethod
    def among(cls, answers: Answers) -> Self:
        """A trial is known by a second choice, among just the references that the first passed over."""
        rows, (anchor, near, far) = np.arange(answers.size), answers.triplets.T
        asking = np.where(answers.anchored, answers.participant * (anchor.max(initial=0) + 1) + anchor, ~rows)
        is_start = (np.diff(asking, prepend=0.5) != 0) | (np.diff(near, prepend=-1) != 0)
        starts, choice = np.flatnonzero(is_start), np.cumsum(is_start) - 1
        sizes = np.bincount(choice)
        before = np.roll(starts, 1)
        follows = (starts > before) & (asking[starts] == asking[before]) & (near[starts] == far[before])
        differs = far != far[rows - sizes[choice]]
        follows &= (sizes == np.roll(sizes, 1) - 1) & (np.bincount(choice, differs) == 0)
        is_ranked = (follows | np.roll(follows, -1))[choice]
        first_rows = np.maximum.accumulate(np.where(follows, 0, starts))
        return cls(np.where(is_ranked, first_rows[choice], rows), np.where(is_ranked, sizes[choice] + 1, 2))

    @property
    def weights(self) -> Float[np.ndarray, " rows"]:
        """With these, a choice's rows have the slope and curvature of its softmax, among equal options."""
        return 2 / self.options
