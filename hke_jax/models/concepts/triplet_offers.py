"""Triplets that may be worth asking, and what each would gain."""

import jax
import numpy as np
from jaxtyping import Float, Int

from hke_jax.models.compiling import compiled
from hke_jax.models.concepts.agenda import Agenda
from hke_jax.models.concepts.exemplars import KEPT, Exemplars, best_by_group
from hke_jax.models.concepts.pure import gains
from hke_jax.models.concepts.tree_questions import tree_questions, triple_information
from hke_jax.models.features import Prepared
from hke_jax.models.padding import padded
from hke_jax.models.sampling import draw_candidates
from hke_jax.models.strategy import Request
from hke_jax.screens.answers import Triplets
from hke_jax.screens.kinds.triplet import ALIKE, FIRST, SECOND, answer_table
from hke_jax.screens.screen import Screen

_CANDIDATES = 2048
_ITEMS, _MERGES, _SPLITS, _TREE_QUESTIONS = 240, 140, 120, 64
# A nat about the tree is worth this share of a leaf's items.
_TREE_WORTH = 0.05

_gains = compiled(gains.triplet_gains)


def _about_items(rng: np.random.Generator, agenda: Agenda) -> list[Triplets]:
    """A doubtful item first, beside items of the leaves that it may be in."""
    readout, sure = agenda.readout, agenda.sure
    membership = readout.doubts.membership
    doubt = (1 - np.sum(membership**2, axis=1)) * agenda.worth[: readout.size] * np.sqrt(readout.certainty)
    items = np.argsort(-doubt * rng.uniform(0.8, 1, readout.size))[:_ITEMS]
    first, second, third = np.take_along_axis(
        readout.leaves[items], np.argsort(-membership[items])[:, :3], 1
    ).T
    # Three items that are each fairly sure can confirm one another.
    fellows = Exemplars(
        best_by_group(readout.home, doubt * (readout.certainty > 0.8), KEPT, len(agenda.usable))
    )
    rivals = second, third, rng.choice(np.flatnonzero(agenda.usable), len(items))
    return [
        *(np.c_[items, sure.draw(rng, first), sure.draw(rng, rival)] for rival in rivals),
        np.c_[items, sure.draw(rng, first, 2)],
        np.c_[items, fellows.draw(rng, first), fellows.draw(rng, second)],
    ]


def _about_merges(rng: np.random.Generator, agenda: Agenda) -> list[Triplets]:
    doubts, partners, sure = agenda.readout.doubts, agenda.readout.partners, agenda.sure
    matters = agenda.merge(np.indices(partners.shape)[0], partners)
    worth = doubts.merge * (1 - doubts.merge) * doubts.merge_stake * agenda.worth[matters]
    leaf, place = np.unravel_index(np.argsort(-worth, axis=None)[:_MERGES], worth.shape)
    other, rival = partners[leaf, place], partners[leaf, (place + rng.integers(1, 3, len(leaf))) % 3]
    return [
        np.c_[sure.draw(rng, leaf), sure.draw(rng, other, 2)],
        np.c_[sure.draw(rng, other), sure.draw(rng, leaf, 2)],
        np.c_[sure.draw(rng, leaf), sure.draw(rng, other), sure.draw(rng, rival)],
    ]


def _about_splits(rng: np.random.Generator, agenda: Agenda) -> list[Triplets]:
    readout = agenda.readout
    worth = readout.doubts.split * (1 - readout.doubts.split) * np.asarray(readout.state.splits.stake)
    leaves = np.resize(np.argsort(-worth)[: agenda.usable.sum()], _SPLITS)
    larger, smaller = agenda.halves.draw(rng, 2 * leaves, 2), agenda.halves.draw(rng, 2 * leaves + 1, 2)
    outsider = agenda.sure.draw(rng, readout.partners[leaves, 0])
    return [
        np.c_[smaller[:, 0], larger],
        np.c_[larger[:, 0], smaller],
        np.c_[larger[:, 0], smaller[:, 0], outsider],
    ]


def _candidates(
    rng: np.random.Generator, agenda: Agenda, request: Request, table: Float[np.ndarray, "4 answers"]
) -> tuple[Triplets, Float[np.ndarray, " rows"]]:
    """Triplets that the request allows, and their information about the tree."""
    readout, trees = agenda.readout, agenda.readout.state.trees
    if request.pool is not None:
        rows = draw_candidates(rng, request, request.askable, _CANDIDATES)
        return rows, triple_information(trees, readout.home[rows], table)
    count, pending = (
        min(request.size, _TREE_QUESTIONS),
        readout.home[request.pending_triplets[-_TREE_QUESTIONS:]],
    )
    leaves, information = tree_questions(rng, trees, readout.sizes, agenda.usable, table, count, pending)
    rows = np.concatenate(_about_items(rng, agenda) + _about_merges(rng, agenda) + _about_splits(rng, agenda))
    if request.anchored:
        rows = np.where(rng.random((len(rows), 1)) < 0.4, rows[:, [1, 0, 2]], rows)
    rows = np.r_[agenda.sure.draw(rng, leaves)[..., 0], rows[(rows >= 0).all(axis=1)]]
    kept = np.flatnonzero(request.allows(rows))[:_CANDIDATES]
    return rows[kept], padded(information, len(rows))[kept]


class TripletOffers:
    """Candidate triplets. Each bears on eight matters: three items, a split, three merges and the tree."""

    def __init__(
        self,
        rng: np.random.Generator,
        agenda: Agenda,
        items: Prepared,
        request: Request,
        kind: int,
        lapse: float,
    ) -> None:
        readout, self._agenda = agenda.readout, agenda
        rows, information = _candidates(rng, agenda, request, np.asarray(answer_table(kind, lapse))[:ALIKE])
        shown = (
            padded(each, _CANDIDATES) for each in (rows, items.odd_by_appearance(rows, request.anchored))
        )
        found = jax.device_get(_gains(readout.state, *shown, kind, lapse))
        found, homes = jax.tree.map(lambda values: values[: len(rows)], found), readout.home[rows]
        stake = _TREE_WORTH * readout.sizes[homes].min(axis=1)
        of_tree = information * stake * readout.certainty[rows].prod(axis=1)
        merges = agenda.merge(homes[:, FIRST], homes[:, SECOND])
        self._rows = rows
        self._gains = np.c_[found.items, found.split, found.merges * (merges >= 0), of_tree]
        self._matters: Int[np.ndarray, "rows 8"] = np.c_[
            rows, agenda.split(found.split_leaf), merges, np.full(len(rows), -1)
        ]

    def values(self) -> Float[np.ndarray, " rows"]:
        return np.sum(self._gains * self._agenda.worth[self._matters], axis=1)

    def take(self, row: int) -> Screen:
        gained = self._gains[row]
        self._agenda.spend(self._matters[row, gained > 0.1 * gained.max()])
        gained[:] = 0
        return Screen("triplet", self._rows[row])
