"""Choosing a batch of screens by expected gain per second."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from hke_jax.core.concepts import gains
from hke_jax.core.concepts.triplets import ANCHORED, FIRST, FREE, SECOND, answer_table
from hke_jax.data.answers import Triplets
from hke_jax.data.screens import MOST_EXAMPLES, MOST_OTHERS, SECONDS, Screen
from hke_jax.strategies.base import Request
from hke_jax.strategies.few_answers.compiling import compiled
from hke_jax.strategies.few_answers.reading import Reading
from hke_jax.strategies.few_answers.tree_questions import tree_questions, triple_information
from hke_jax.strategies.sampling import draw_candidates
from hke_jax.training.padding import padded

KN = dict(tree=0.6, left=0.3, rep=0.35, sure=0.9, mw=0.5, sw=0.5, tw=0.8, fat=0.15, least=0.02, mp=1.0, rest=1.0)
ST = np.zeros(8, int)
_CANDIDATES = 2048
_OFFERS = 24
_SURE = 16

_triplet_gains = compiled(gains.triplet_gains)


def _ranks(groups: np.ndarray) -> np.ndarray:
    """Each entry's place in its run of equal sorted groups."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def _best_by_group(groups: np.ndarray, values: np.ndarray, count: int, size: int) -> np.ndarray:
    """For each group, the indices of its `count` largest positive values, and then -1."""
    order = np.flatnonzero(values > 0)
    order = order[np.argsort(groups[order] + 1 / (2 + values[order].astype(float)))]
    ranks, table = _ranks(groups[order]), np.full((size, count), -1)
    table[groups[order][ranks < count], ranks[ranks < count]] = order[ranks < count]
    return table


def _judgement_gain(probability: np.ndarray, if_yes: np.ndarray | float, if_no: np.ndarray | float) -> np.ndarray:
    kept = probability * if_yes + (1 - probability) * if_no
    return 2 * (probability * (1 - probability) * (if_yes - if_no)) ** 2 / (kept * (1 - kept))


class Batch:
    def __init__(self, rng: np.random.Generator, reading: Reading, askable: np.ndarray, shown: np.ndarray) -> None:
        self.rng, self.reading, self.askable = rng, reading, askable
        self.items, self.slots = reading.size, len(reading.sizes)
        self.lapse = max(float(reading.state.lapse), KN["least"])
        self.partners = np.asarray(reading.state.merges.partners)
        self.certainty = reading.doubts.posterior.max(axis=1)
        self.shown = shown
        # What is left of the gain about each item, each leaf's split, and each merge.
        self.left = np.ones(self.items + self.slots + self.partners.size + 1)
        self.left[: self.items] = askable / (1 + KN["fat"] * np.maximum(shown - 2, 0) ** 2)
        sureness = reading.confidence * self.certainty * askable
        self.sure = self._surest(reading.home, sureness, self.slots)
        self.halves = self._surest(2 * reading.home + (reading.minority > 0.5), self.certainty * np.abs(2 * reading.minority - 1) * askable, 2 * self.slots)
        self.usable = self.sure[:, 0] >= 0

    def _surest(self, groups: np.ndarray, sureness: np.ndarray, size: int) -> np.ndarray:
        table = _best_by_group(groups, sureness * self.rng.uniform(0.97, 1, len(groups)), _SURE, size)
        values = np.where(table >= 0, sureness[table], 0)
        return np.where((values >= KN["sure"] * values[:, :1]) | (np.arange(_SURE) < MOST_EXAMPLES), table, -1)

    def draw(self, table: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
        """`count` different items from each row, mostly its first; -1 where it has too few."""
        options = table[rows]
        order = np.argsort(self.rng.random(options.shape) * (1 + np.arange(_SURE)) + 99 * (options < 0), axis=-1)
        return np.take_along_axis(options, order[..., :count], axis=-1)

    def merge_target(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        low, high = np.minimum(a, b), np.maximum(a, b)
        target = np.full(low.shape, -1)
        for own, other in ((high, low), (low, high)):
            found = self.partners[own] == other[..., None]
            target = np.where(found.any(axis=-1), self.items + self.slots + own * found.shape[-1] + found.argmax(axis=-1), target)
        return target

    def check_offers(self):
        reading, slip, doubts = self.reading, self.lapse / 2, self.reading.doubts
        everyone = np.arange(self.items)
        of_items = _judgement_gain(doubts.posterior, 1 - slip, slip) * self.left[: self.items, None]
        of_items[reading.sizes[reading.home] == 1] *= 1
        slots = np.arange(self.slots)
        # Each column of offers: the leaf, the item, a gain and its target.
        floor = np.partition(of_items.ravel(), -min(of_items.size, 65536))[-min(of_items.size, 65536)]
        item, place = np.nonzero(of_items >= floor)
        offers = [(reading.leaves[item, place], item, of_items[item, place], item)]
        decay = KN["rep"] ** np.arange(3)
        host, guest = np.repeat(slots, self.partners.shape[1]), self.partners.ravel()
        chance, stake = doubts.merge.ravel(), doubts.merge_stake.ravel()
        likely = np.argsort(-chance * (1 - chance) * stake)[:4096]
        host, guest, chance, stake = np.r_[host[likely], guest[likely]], np.r_[guest[likely], host[likely]], np.tile(chance[likely], 2), np.tile(stake[likely], 2)
        _, once = np.unique(host * self.slots + guest, return_index=True)
        host, guest, chance, stake = host[once], guest[once], chance[once], stake[once]
        sent = self.draw(self.sure, guest, 3)
        sure = self.certainty[sent]
        gain = KN["mw"] * _judgement_gain(chance[:, None], sure * (1 - slip), slip + (1 - sure) / 3) * stake[:, None] * decay
        offers.append((np.repeat(host, 3), sent.ravel(), gain.ravel(), np.repeat(self.merge_target(host, guest), 3)))
        sent = self.draw(self.halves, 2 * slots + 1, 3)
        gain = KN["sw"] * _judgement_gain(doubts.split[:, None], 0.15, self.certainty[sent] * (1 - slip)) * np.asarray(reading.state.splits.stake)[:, None] * decay
        offers.append((np.repeat(slots, 3), sent.ravel(), gain.ravel(), np.repeat(self.items + slots, 3)))
        leaf, item, gain, target = map(np.concatenate, zip(*offers, strict=True))
        table = _best_by_group(leaf, (gain + 1e-9) * (item >= 0) * self.askable[item] * self.usable[leaf], _OFFERS, self.slots)
        return np.where(table >= 0, item[table], -1), np.where(table >= 0, gain[table], 0), target[table]

    def check(self, leaf: int, offered: np.ndarray) -> Screen:
        points = np.asarray(self.points)
        sure = self.sure[leaf][self.sure[leaf] >= 0]
        others = np.array(list(dict.fromkeys(offered[offered >= 0].tolist())), int)
        free = sure[~np.isin(sure, others[:MOST_OTHERS])]
        pool = free if len(free) >= MOST_EXAMPLES else sure
        examples = [int(pool[np.argmax(self.certainty[pool] * self.rng.uniform(0.99, 1, len(pool)))])]
        while len(examples) < min(MOST_EXAMPLES, len(pool)):
            likeness = (points[pool] @ points[examples].T).max(axis=1) + 0.2 * np.minimum(self.shown[pool], 3) + 0.05 * self.rng.random(len(pool))
            examples.append(int(pool[np.argmin(likeness + 9 * np.isin(pool, examples))]))
        others = others[~np.isin(others, examples)][:MOST_OTHERS]
        return Screen("check", [*examples, *others.tolist()], len(examples))

    def triplet_candidates(self, anchored: bool) -> Triplets:
        rng, reading, doubts = self.rng, self.reading, self.reading.doubts
        leaves = np.flatnonzero(self.usable)

        def one(rows: np.ndarray) -> np.ndarray:
            return self.draw(self.sure, rows, 1)[:, 0]

        doubt = (1 - np.sum(doubts.posterior**2, axis=1)) * self.left[: self.items] * np.sqrt(self.certainty)
        items = np.argsort(-doubt * rng.uniform(0.8, 1, self.items))[:240]
        first, second, third = np.take_along_axis(reading.leaves[items], np.argsort(-doubts.posterior[items], axis=1)[:, :3], axis=1).T
        fellows = _best_by_group(reading.home, doubt * (self.certainty > 0.8), _SURE, self.slots)
        rows = [
            np.c_[items, one(first), one(second)],
            np.c_[items, one(first), one(third)],
            np.c_[items, self.draw(self.sure, first, 2)],
            np.c_[items, self.draw(fellows, first, 1), self.draw(fellows, second, 1)],
            np.c_[items, one(first), one(rng.choice(leaves, len(items)))],
        ]
        worth = doubts.merge * (1 - doubts.merge) * doubts.merge_stake
        own, place = np.unravel_index(np.argsort(-worth, axis=None)[:140], worth.shape)
        other, rival = self.partners[own, place], self.partners[own, (place + 1 + rng.integers(2, size=len(own)) * (place == 0)) % 3]
        rows += [np.c_[one(own), self.draw(self.sure, other, 2)], np.c_[one(other), self.draw(self.sure, own, 2)], np.c_[one(own), one(other), one(rival)]]
        own = rng.permutation(np.resize(np.argsort(-doubts.split * (1 - doubts.split) * np.asarray(reading.state.splits.stake))[: min(len(leaves), 120)], 120))
        larger, smaller = self.draw(self.halves, 2 * own, 2), self.draw(self.halves, 2 * own + 1, 2)
        rows += [np.c_[smaller[:, 0], larger], np.c_[larger[:, 0], smaller], np.c_[larger[:, 0], smaller[:, 0], one(self.partners[own, 0])]]
        rows = np.concatenate(rows)
        turned = rng.random(len(rows)) < 0.4 * anchored
        rows[turned] = rows[turned][:, [1, 0, 2]]
        return rows[(rows >= 0).all(axis=1)]

    def triplet_offers(self, request: Request, kind: int):
        reading, state = self.reading, self.reading.state
        table = np.asarray(answer_table(kind, np.float32(self.lapse)))[:4]
        if request.pool is None:
            leaves, information = tree_questions(self.rng, state.trees, np.asarray(state.centres), reading.sizes, self.usable, table, min(request.size, 64), reading.home[request.pending[-64:]])
            rows = np.r_[self.draw(self.sure, leaves, 1)[..., 0], self.triplet_candidates(request.anchored)]
            information = padded(information, len(rows))
            allowed = request.allows(rows)
            rows, information = rows[allowed][:_CANDIDATES], information[allowed][:_CANDIDATES]
        else:
            rows = draw_candidates(self.rng, request, request.askable, _CANDIDATES)
            information = triple_information(state.trees, reading.home[rows], table)
        found = jax.device_get(_triplet_gains(state, padded(rows, _CANDIDATES), kind, self.lapse))
        found, homes = jax.tree.map(lambda values: values[: len(rows)], found), reading.home[rows]
        of_tree = KN["tree"] / self.usable.sum() * information * reading.sizes[homes].min(axis=1) * self.certainty[rows].prod(axis=1)
        gain = np.c_[found.items, KN["sw"] * found.split, KN["mw"] * found.merges, of_tree]
        target = np.c_[rows, self.items + found.split_leaf, self.merge_target(homes[:, FIRST], homes[:, SECOND]), np.full(len(rows), -1)]
        return rows, gain, target

    def spend(self, targets: np.ndarray, gains: np.ndarray) -> None:
        targets = targets[(targets >= 0) & (gains > 0.1 * gains.max())]
        np.multiply.at(self.left, targets, np.where(targets < self.items, 0.02, KN["left"]))

    def choose(self, size: int, request: Request | None, kind: int, checks: bool, pending: Sequence[Screen]) -> list[Screen]:
        for screen in pending:
            self.left[list(screen.items[screen.examples :])] *= 0.02
        if not self.usable.any():
            return []
        rows, gain, target = self.triplet_offers(request, kind) if request else (np.zeros((0, 3), int), np.zeros((0, 1)), np.zeros((0, 1), int))
        offered, offer, about = self.check_offers() if checks else (np.zeros((0, _OFFERS), int),) * 3
        fatigue = np.ones_like(self.left)
        fatigue[: self.items] = 1
        chosen = []
        while len(chosen) < size:
            of_triplets = KN["tw"] * np.sum(gain * self.left[target], axis=1) / SECONDS["triplet"]
            values = offer * self.left[about]
            of_checks = np.sort(values, axis=1)[:, -MOST_OTHERS:].sum(axis=1) / SECONDS["check"]
            if max(of_triplets.max(initial=0), of_checks.max(initial=0)) <= 0:
                break
            if of_triplets.max(initial=0) >= of_checks.max(initial=0):
                best = of_triplets.argmax()
                chosen.append(Screen("triplet", rows[best]))
                ST[(gain[best] * self.left[target[best]]).argmax()] += 1
                self.spend(target[best], gain[best])
                gain[best] = 0
            else:
                leaf = int(of_checks.argmax())
                order = np.argsort(-values[leaf], kind="stable")
                screen = self.check(leaf, offered[leaf, order])
                used = np.isin(offered[leaf], screen.items)
                self.left[list(screen.items)] *= 0.02
                targets = about[leaf, used]
                np.multiply.at(self.left, targets[targets >= self.items], KN["left"])
                offer[leaf, used] = 0
                if len(screen.items) > 1:
                    chosen.append(screen)
        return chosen


def _batch(rng, reading, evidence, askable):
    told = evidence.screens
    judged = told.items[(told.items >= 0) & (np.arange(told.items.shape[1]) >= told.examples[:, None])]
    batch = Batch(rng, reading, askable, np.bincount(judged, minlength=reading.size))
    batch.points = np.asarray(evidence.items.items.points)
    return batch


def forced_triplets(rng, reading, evidence, request):
    pending = [Screen("triplet", items) for items in request.pending[-64:]]
    chosen = _batch(rng, reading, evidence, request.askable).choose(request.size, request, 1 + request.anchored, False, pending)
    return np.array([screen.items for screen in chosen], int).reshape(-1, 3)


def screens(rng, reading, evidence, request):
    pending = np.array([screen.items for screen in request.pending if screen.kind == "triplet"], int).reshape(-1, 3)
    triplets = Request(request.size, False, request.askable, request.seen, pending) if "triplet" in request.kinds else None
    return _batch(rng, reading, evidence, request.askable).choose(request.size, triplets, FREE, "check" in request.kinds, request.pending)
