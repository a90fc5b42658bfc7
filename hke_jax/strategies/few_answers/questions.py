"""Choosing questions by what their answers would tell of the tree, and of where items belong."""

import functools
import heapq
import itertools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from hke_jax.core.geometry import matmul
from hke_jax.core.uncertainty import entropy
from hke_jax.data.answers import Triplets, question_keys
from hke_jax.strategies.base import Request
from hke_jax.strategies.few_answers.likelihood import answer_probabilities
from hke_jax.strategies.few_answers.state import Belief
from hke_jax.strategies.sampling import draw_candidates
from hke_jax.training.padding import padded

_CANDIDATES = 4096
_ITEMS_AT_ONCE = 64
_TRIES = 6
_EXEMPLARS = 8
# A nat about blocks of 30 items is worth this many about one item.
_TREE_WORTH = 3.0
# What is left of a question's worth for each block that it shares with one already in the batch.
_OVERLAP = 0.7
# Items in less doubt than this may be confirmed three to a question.
_FAIRLY_SURE = 0.1

# A question's worth, and its items.
Offer = tuple[float, list[int]]


@functools.partial(jax.jit, static_argnames="anchored")
def _tree_information(
    depths: Float[Array, "samples blocks blocks"],
    weights: Float[Array, " samples"],
    candidates: Int[Array, "rows 3"],
    lapse: float,
    anchored: bool,
) -> Float[Array, " rows"]:
    """The mutual information between the tree and the answer about three blocks."""
    a, b, c = candidates.T
    by_pair = jnp.moveaxis(depths, 0, -1)
    pairs = jnp.stack([by_pair[a, b], by_pair[a, c], by_pair[b, c]][: 2 if anchored else 3], axis=-1)
    deepest = pairs == jnp.max(pairs, axis=-1, keepdims=True)
    choices = lapse / pairs.shape[-1] + (1 - lapse) * deepest / jnp.sum(deepest, axis=-1, keepdims=True)
    return entropy(jnp.sum(choices * weights[:, None], axis=1)) - jnp.sum(entropy(choices) * weights, axis=1)


@jax.jit
def _item_information(
    posterior: Float[ArrayLike, "items blocks"], choices: Float[Array, "blocks pairs choices"]
) -> Float[Array, "items pairs"]:
    """The mutual information between an item's block and its answer beside each pair of blocks."""
    expected = jnp.stack([matmul(posterior, choices[..., choice]) for choice in range(choices.shape[-1])], -1)
    return entropy(expected) - matmul(posterior, entropy(choices))


class _Batch:
    """One batch in the making: the questions so far, and the items that stand for each block."""

    def __init__(self, rng: np.random.Generator, belief: Belief, request: Request) -> None:
        self.rng, self.belief, self.request = rng, belief, request
        self.seen = set(request.seen.tolist())
        self.busy = np.zeros(len(belief.seeds), bool)
        self.busy[request.pending] = True
        self.of_leaf = belief.posterior @ belief.same_leaf
        self.home = np.argmax(belief.posterior * self.of_leaf, axis=1)
        rows = np.arange(len(self.home))
        self.doubt = np.maximum(1 - self.of_leaf[rows, self.home] * (1 - belief.stray), 1e-9)
        fit = (1 - self.doubt) * belief.posterior[rows, self.home] ** 0.3 * request.askable
        best_first = np.argsort(-fit)[: np.count_nonzero(fit)]
        self.exemplars = []
        for block in range(belief.capacity):
            members = best_first[self.home[best_first] == block][:_EXEMPLARS]
            self.exemplars.append(members[fit[members] > fit[members[:1]] - 0.1])
        self.counts = np.array([len(members) for members in self.exemplars])
        self.mass = np.bincount(self.home, minlength=belief.capacity) * (self.counts > 0)

    def exemplar(self, block: int) -> int:
        return int(self.exemplars[block][self.rng.integers(self.counts[block])])

    def take(self, question: list[int]) -> bool:
        key = int(question_keys(np.array([question]), self.request.anchored)[0])
        if len(set(question)) < 3 or key in self.seen:
            return False
        self.seen.add(key)
        return True

    def _candidates(self) -> Triplets:
        """Triples of blocks: a third at random, the rest near each other in a sampled tree."""
        rng, belief, usable = self.rng, self.belief, np.flatnonzero(self.counts)
        chance = np.sqrt(self.mass[usable]) / np.sqrt(self.mass[usable]).sum()
        candidates = rng.choice(usable, (_CANDIDATES, 3), p=chance)
        samples = belief.samples[:, :, usable]
        nearest_first = usable[np.argsort(rng.random(samples.shape) - samples, axis=2)]
        local = slice(_CANDIDATES // 3, None)
        count = len(candidates[local])
        ranks = (len(usable) + 1) ** rng.random((count, 2)) - 1
        candidates[local, 1:] = nearest_first[
            rng.integers(len(samples), size=(count, 1)), candidates[local, :1], ranks.astype(int)
        ]
        return candidates

    def _information(self, blocks: Triplets) -> Float[np.ndarray, " rows"]:
        belief, rows = self.belief, padded(blocks, _CANDIDATES)
        information = _tree_information(
            belief.samples, belief.sample_weights(True), rows, float(belief.lapse), self.request.anchored
        )
        return np.asarray(information)[: len(blocks)]

    def from_the_pool(self) -> Triplets:
        """Ready-made questions, by what they tell of the tree and by the doubt about their items."""
        candidates = draw_candidates(self.rng, self.request, self.request.askable, _CANDIDATES)
        worth = _TREE_WORTH * self._information(self.home[candidates]) + self.doubt[candidates].max(axis=1)
        worth, order = np.maximum(worth, 1e-9), []
        for _ in range(min(self.request.size, len(candidates))):
            order.append(best := np.argmax(worth))
            worth *= _OVERLAP ** np.isin(self.home[candidates], self.home[candidates[best]]).sum(axis=1)
            worth[best] = -np.inf
        return candidates[np.array(order, int)]

    def about_the_tree(self) -> Iterator[Offer]:
        """Questions on which the sampled trees disagree, by falling worth."""
        belief, candidates = self.belief, self._candidates()
        information = self._information(candidates)
        repeats = np.sum(candidates[:, :, None] == candidates[:, None], axis=2)
        worth = np.maximum(information, 0) * np.all(self.counts[candidates] >= repeats, axis=1)
        # An answer about blocks bears on all their items.
        worth *= _TREE_WORTH * np.minimum(np.sqrt(self.mass[candidates].min(axis=1) / 30), 2) + 0.3
        involves = np.zeros((belief.capacity, _CANDIDATES), np.int8)
        involves[candidates.T, np.arange(_CANDIDATES)] = 1
        for blocks in self.home[self.request.pending[-64:]]:
            worth *= _OVERLAP ** involves[blocks].sum(axis=0)
        while worth[best := np.argmax(worth)] > 0:
            value, worth[best] = worth[best], 0
            for _ in range(_TRIES):
                if self.take(question := [self.exemplar(block) for block in candidates[best]]):
                    worth *= _OVERLAP ** involves[candidates[best]].sum(axis=0)
                    yield value, question
                    break

    def about_items(self) -> Iterator[Offer]:
        """Doubtful items, each beside the two blocks that tell most about it, by falling worth."""
        belief, request, capacity = self.belief, self.request, self.belief.capacity
        doubt = self.doubt * (request.askable & ~self.busy) * self.rng.uniform(0.9, 1, len(self.doubt))
        chunks = 2 + 3 * min(request.size, 512) // _ITEMS_AT_ONCE
        pool = np.argsort(-doubt)[: min(chunks * _ITEMS_AT_ONCE, np.count_nonzero(doubt))]
        if belief.itemwise or not len(pool):
            return
        # A pairing that is itself in doubt says little about an item.
        third = answer_probabilities(belief.pairings(warm=True) ** 4, belief.lapse, request.anchored)
        orders = [third, third.transpose(0, 2, 1), third.transpose(2, 0, 1)][: 2 if request.anchored else 3]
        choices = jnp.asarray(np.stack(orders, axis=-1).reshape(capacity, capacity**2, -1))
        batches = padded(belief.posterior[pool], chunks * _ITEMS_AT_ONCE).reshape(chunks, _ITEMS_AT_ONCE, -1)
        information = np.concatenate([_item_information(batch, choices) for batch in batches])[: len(pool)]
        # A partner that is itself in doubt blurs the answer.
        sureness = np.array(
            [1 - self.doubt[members].mean() if len(members) else 0 for members in self.exemplars]
        )
        information *= (np.outer(sureness, sureness) * ~np.diag(self.counts < 2)).ravel().astype(np.float32)
        best = information.max(axis=1)
        free = np.ones(len(pool), bool)
        fairly_sure = (self.doubt[pool] < _FAIRLY_SURE) & (not request.anchored)
        same_leaf = belief.same_leaf[self.home[pool]] > 0.8
        for row in np.argsort(-best):
            if not free[row] or best[row] <= 0:
                continue
            free[row], item = False, int(pool[row])
            for attempt in range(_TRIES):
                jitter = self.rng.uniform(0.97, 1, capacity**2)
                pair = divmod(int(np.argmax(information[row] * jitter)), capacity)
                question = [item]
                for block, other in (pair, pair[::-1]):
                    # When all three items are fairly sure, the expected answer confirms them all at once.
                    gains = information[:, self.home[item] * capacity + other] * (
                        free & fairly_sure & same_leaf[:, block]
                    )
                    if self.doubt[item] < 3 * _FAIRLY_SURE and not attempt and gains.max() > 0:
                        free[np.argmax(gains)] = False
                        question.append(int(pool[np.argmax(gains)]))
                    else:
                        question.append(self.exemplar(block))
                if self.take(question):
                    yield best[row], question
                    break


def propose(rng: np.random.Generator, belief: Belief, request: Request) -> Triplets:
    """The worthiest questions of both kinds."""
    batch = _Batch(rng, belief, request)
    if request.pool is not None:
        return batch.from_the_pool()
    if not batch.counts.any():
        return np.zeros((0, 3), int)
    offers = heapq.merge(batch.about_the_tree(), batch.about_items(), key=lambda offer: -offer[0])
    return np.array([question for _, question in itertools.islice(offers, request.size)], int).reshape(-1, 3)
