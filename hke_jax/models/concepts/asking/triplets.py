"""Candidate triplets: about items, about merges and splits, and about the tree above the leaves."""

import numpy as np

from hke_jax.models.compiling import LEAST, compiled
from hke_jax.models.concepts.asking.batch import Batch, Best
from hke_jax.models.concepts.asking.exemplars import KEPT, Exemplars, best_by_group
from hke_jax.models.concepts.readout import MOST_TRIPLETS
from hke_jax.models.concepts.trees.questions import tree_questions, triple_information
from hke_jax.models.padding import padded
from hke_jax.models.sampling import draw_candidates
from hke_jax.screens.answers import Triplets
from hke_jax.screens.kinds.triplet import ALIKE, FIRST, SECOND, TripletKind, answer_table
from hke_jax.screens.screen import Screen

_ITEMS, _MERGES, _SPLITS, _TREE_QUESTIONS = 240, 140, 120, 64
# A nat about the tree is worth this share of a leaf's items. Someone who sorts wants the labels first.
_TREE_WORTH, _TREE_BESIDE_SORTS = 0.03, 0.008

_answer_table = compiled(answer_table, LEAST)


def _about_items(batch: Batch) -> list[Triplets]:
    """A doubtful item first, beside items of the leaves that it may be in."""
    rng, readout, sure = batch.rng, batch.readout, batch.sure
    doubt = (1 - np.sum(readout.probabilities**2, axis=1)) * batch.of_item * np.sqrt(readout.certainty)
    items = np.argsort(-doubt * rng.uniform(0.8, 1, readout.size))[:_ITEMS]
    first, second, third = readout.leaves[items, :3].T
    # Three items that are each fairly sure can confirm one another.
    fellows = Exemplars(
        best_by_group(readout.home, doubt * (readout.certainty > 0.8), KEPT, len(batch.usable))
    )
    rivals = second, third, rng.choice(np.flatnonzero(batch.usable), len(items))
    return [
        *(np.c_[items, sure.draw(rng, first), sure.draw(rng, rival)] for rival in rivals),
        np.c_[items, sure.draw(rng, first, 2)],
        np.c_[items, fellows.draw(rng, first), fellows.draw(rng, second)],
    ]


def _about_leaves(batch: Batch) -> list[Triplets]:
    """Items of two leaves that may be one, and of the two halves of a leaf."""
    rng, readout, sure, sizes = batch.rng, batch.readout, batch.sure, batch.readout.sizes
    partners = np.asarray(readout.state.leaves.partners)
    merge = np.take_along_axis(readout.doubts.sameness, partners, axis=1)
    worth = merge * (1 - merge) * np.minimum(sizes[:, None], sizes[partners])
    leaf, place = np.unravel_index(np.argsort(-worth, axis=None)[:_MERGES], worth.shape)
    other, rival = partners[leaf, place], partners[leaf, (place + rng.integers(1, 3, len(leaf))) % 3]
    lean = np.asarray(readout.state.beliefs.lean)[: readout.size]
    halves = Exemplars.of(
        rng,
        2 * readout.home + (lean > 0),
        np.tanh(np.abs(lean) / 2) * readout.certainty * (batch.of_item > 0),
        2 * len(sizes),
    )
    split = np.resize(np.argsort(-readout.split * (1 - readout.split) * sizes)[: batch.usable.sum()], _SPLITS)
    first, second = halves.draw(rng, 2 * split, 2), halves.draw(rng, 2 * split + 1, 2)
    return [
        np.c_[sure.draw(rng, leaf), sure.draw(rng, other, 2)],
        np.c_[sure.draw(rng, other), sure.draw(rng, leaf, 2)],
        np.c_[sure.draw(rng, leaf), sure.draw(rng, other), sure.draw(rng, rival)],
        np.c_[second[:, 0], first],
        np.c_[first[:, 0], second],
        np.c_[first[:, 0], second[:, 0], sure.draw(rng, partners[split, 0])],
    ]


class TripletCandidates:
    def __init__(self, batch: Batch, kind: TripletKind) -> None:
        self._batch, self._kind, rng, request, readout = batch, kind, batch.rng, batch.request, batch.readout
        state, params, number = readout.state, readout.params, self._kind.number
        table = np.asarray(_answer_table(number, max(float(state.lapse), params.least_lapse)))[:ALIKE]
        if request.pool is not None:
            rows = draw_candidates(rng, request, request.askable, MOST_TRIPLETS)
            information = triple_information(state.trees, readout.home[rows], table)
        else:
            count, pending = (
                min(request.size, _TREE_QUESTIONS),
                readout.home[request.pending_triplets[-_TREE_QUESTIONS:]],
            )
            leaves, information = tree_questions(
                rng, state.trees, readout.sizes, batch.usable, table, count, pending
            )
            rows = np.concatenate(_about_items(batch) + _about_leaves(batch))
            if request.anchored:
                rows = np.where(rng.random((len(rows), 1)) < 0.4, rows[:, [1, 0, 2]], rows)
            rows = np.r_[batch.exemplars(3).draw(rng, leaves)[..., 0], rows[(rows >= 0).all(axis=1)]]
            kept = np.flatnonzero(request.allows(rows))[:MOST_TRIPLETS]
            rows, information = rows[kept], padded(information, len(rows))[kept]
        self._own, self._shared = map(np.asarray, readout.triplet_gains(rows, number))
        self._own *= ~(batch.labelling.is_labelled[rows] & ("sort" in request.kinds))
        self._rows, self._homes, self._seconds = (
            rows,
            readout.home[rows],
            request.clock.reading[rows].sum(axis=1),
        )
        stake = (_TREE_BESIDE_SORTS if "sort" in request.kinds else _TREE_WORTH) * readout.sizes[
            self._homes
        ].min(axis=1)
        self._of_tree = information * stake * readout.certainty[rows].prod(axis=1)

    def best(self) -> Best:
        batch, pairs = self._batch, (self._homes[:, FIRST], self._homes[:, SECOND])
        own, shared = (
            self._own * (batch.of_item * batch.unlike)[self._rows],
            self._shared * batch.of_leaves[pairs],
        )
        rates = np.append((own.sum(axis=1) + shared.sum(axis=1) + self._of_tree) / self._seconds, 0)
        row = rates.argmax()

        def take() -> Screen:
            least = 0.1 * max(own[row].max(), shared[row].max(), self._of_tree[row])
            batch.spend(
                self._rows[row, own[row] > least], *(each[row, shared[row] > least] for each in pairs)
            )
            self._own[row] = self._shared[row] = self._of_tree[row] = 0
            return Screen(self._kind.name, self._rows[row], self._kind.anchors)

        return rates[row], take
