"""A participant who repeats recorded answers."""

import numpy as np
from jaxtyping import Int
from numpy.typing import ArrayLike

from hke_jax.errors import InputError
from hke_jax.screens.answers import ForcedKind, Triplets, checked_questions, forced_kind
from hke_jax.screens.kinds.triplet import MOST_ITEMS


class ReplayedParticipant:
    """Answers each question as the record does; where that has several answers, with one at random.

    Args:
        answers: rows of `a, b, odd`, or of `anchor, near, far` if `kind` is "anchored".

    Attributes:
        questions: the distinct recorded questions, for `Study.ask(pool=...)`. Their options are in
            numerical order, which hides the answers.
    """

    def __init__(self, answers: ArrayLike, kind: ForcedKind = "odd_one_out") -> None:
        self._kind = forced_kind(kind)
        rows = checked_questions(answers, MOST_ITEMS)
        keys = self._kind.keys(rows)
        order = np.argsort(keys, kind="stable")
        self._keys, self._odd = keys[order], rows[order, 2]
        self.questions: Triplets = rows[np.unique(np.abs(keys), return_index=True)[1]]
        self.questions[:, self._kind.anchors :].sort(axis=1)

    def answer(self, questions: ArrayLike, rng: np.random.Generator) -> Int[np.ndarray, " rows"]:
        """The positions chosen, as `Study.tell` takes them."""
        rows = checked_questions(questions, MOST_ITEMS)
        keys = self._kind.keys(rows)
        start, end = np.searchsorted(self._keys, keys), np.searchsorted(self._keys, keys, "right")
        for row in np.flatnonzero(start == end)[:1]:
            raise InputError(
                f"The record has no answer to {rows[row].tolist()}; ask with pool=participant.questions."
            )
        return self._kind.choices(rows == self._odd[rng.integers(start, end), None])
