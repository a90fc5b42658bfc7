"""The triples of leaves whose answers say most about the tree."""

import numpy as np
from jaxtyping import Bool, Float, Int, Num
from scipy.special import entr

from hke_jax.core.concepts.trees import Trees
from hke_jax.strategies.few_answers.tree_samples import TreeSamples

Triples = Int[np.ndarray, "triples 3"]
Patterns = Int[np.ndarray, "samples triples"]
AnswerTable = Float[np.ndarray, "4 answers"]

_CANDIDATES = 1200
_KEPT = 400
_ROUNDS = 3
DISCOUNT = 0.5
SHARE = 0.05
POWER = 2.0
FLOOR = 1.0
ANCHOR = 0.2
CAP = 30


def _information(patterns: Patterns, tests: Int[np.ndarray, "triples 3"], table: AnswerTable) -> Float[np.ndarray, " triples"]:
    counts = np.stack([np.sum(patterns == pattern, axis=0) for pattern in range(4)], axis=1)
    counts = np.maximum(counts - DISCOUNT, 0) + FLOOR / 4 * np.mean(0.5**tests, axis=1, keepdims=True)
    shares = counts / counts.sum(axis=1, keepdims=True)
    return np.maximum(entr(shares @ table).sum(axis=1) - shares @ entr(table).sum(axis=1), 0)


def triple_information(trees: Trees, triples: Triples, answer_table: AnswerTable) -> Float[np.ndarray, " triples"]:
    """The mutual information, in nats, between each triple's answer and the tree."""
    triples = np.asarray(triples)
    patterns = TreeSamples(trees).patterns(triples)
    return _distinct(triples) * _information(patterns, np.asarray(trees.tests)[triples], np.asarray(answer_table))


def _distinct(triples: Triples) -> Bool[np.ndarray, " triples"]:
    return np.all(triples != np.roll(triples, 1, axis=1), axis=1)


def _near(rng, order, place, leaves):
    sample = rng.integers(len(order), size=len(leaves))
    count = order.shape[1]
    steps = (count ** rng.random(len(leaves)) ** 1.5).astype(int) * rng.choice([-1, 1], len(leaves))
    return order[sample, (place[sample, leaves] + steps) % count]


def _signatures(patterns, table):
    answers = table[patterns.T].astype(np.float32)
    answers -= answers.mean(axis=1, keepdims=True)
    kernels = answers @ answers.swapaxes(1, 2)
    kernels = kernels[:, *np.triu_indices(len(patterns), 1)]
    kernels -= kernels.mean(axis=1, keepdims=True)
    return kernels / (np.linalg.norm(kernels, axis=1, keepdims=True) + 1e-6)


def tree_questions(
    rng: np.random.Generator,
    trees: Trees,
    centres: Float[np.ndarray, "leaves dim"],
    sizes: Num[np.ndarray, " leaves"],
    usable: Bool[np.ndarray, " leaves"],
    answer_table: AnswerTable,
    count: int,
    pending: Triples,
) -> tuple[Triples, Float[np.ndarray, " triples"]]:
    """A batch of triples of distinct usable leaves, best first, and each one's information in nats."""
    usable, table = np.asarray(usable), np.asarray(answer_table)
    leaves, pending = np.flatnonzero(usable), np.asarray(pending, int).reshape(-1, 3)
    if len(leaves) < 3:
        return np.zeros((0, 3), int), np.zeros(0)
    samples, tests = TreeSamples(trees), np.asarray(trees.tests)
    order = samples.order[usable[samples.order]].reshape(samples.count, -1)
    place = np.zeros_like(samples.place)
    np.put_along_axis(place, order, np.arange(len(leaves)), axis=1)

    first = rng.choice(leaves, _CANDIDATES)
    new = rng.permuted(np.stack([first, _near(rng, order, place, first), _near(rng, order, place, first)], 1), axis=1)
    triples = np.zeros((0, 3), int)
    for _ in range(_ROUNDS):
        triples = np.r_[triples, new[_distinct(new)]]
        triples = triples[np.unique(triples @ len(usable) ** np.arange(3), return_index=True)[1]]
        patterns = samples.patterns(triples)
        information = _information(patterns, tests[triples], table)
        bonus = np.prod(1 + np.minimum(np.sort(tests[triples], axis=1)[:, 1:], CAP), axis=1) ** ANCHOR
        best = np.argsort(-information * bonus * rng.uniform(0.9, 1, len(triples)))[:_KEPT]
        bonus = bonus[best]
        triples, patterns, information = triples[best], patterns[:, best], information[best]
        new = rng.permuted(triples[rng.integers(len(triples), size=_CANDIDATES)], axis=1)
        new[:, 0] = _near(rng, order, place, new[np.arange(len(new)), rng.integers(3, size=len(new))])
        new = rng.permuted(new, axis=1)

    signatures = _signatures(np.c_[patterns, samples.patterns(pending)], table)
    everything = np.r_[triples, pending]

    def remaining(index):
        shared = (triples[:, :, None] == everything[index]).any(axis=2).sum(axis=1)
        overlap = np.clip(signatures[: len(triples)] @ signatures[index], 0, 1) ** POWER
        return (1 - 0.9 * overlap) * (1 - SHARE) ** shared * np.where(shared == 3, 0.1, 1)

    for index in range(len(triples), len(everything)):
        information *= remaining(index)
    chosen, gains = [], []
    for _ in range(min(count, len(triples))):
        chosen.append(int((information * bonus).argmax()))
        gains.append(information[chosen[-1]])
        information *= remaining(chosen[-1])
        information[chosen] = -1
    return triples[chosen], np.array(gains)
