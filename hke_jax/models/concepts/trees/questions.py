"""The triples of leaves whose answers say most about the tree."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float, Int, Num
from scipy.special import entr

from hke_jax.models.concepts.trees.posterior import Trees
from hke_jax.models.concepts.trees.samples import TreeSamples

Triples = Int[np.ndarray, "triples 3"]
Leaves = Int[np.ndarray, " triples"]
Scores = Float[np.ndarray, " triples"]
Patterns = Int[np.ndarray, "samples triples"]
# The distribution of the answer if position 0, 1 or 2 is outside the deepest pair, and if the three tie.
AnswerTable = Float[np.ndarray, "4 answers"]

# The search keeps this many triples, and tries three times as many changes to them in each generation.
_POPULATION, _GENERATIONS = 400, 3
_LANDMARK_POWER, _LANDMARK_TESTS = 0.2, 30
# The share of a triple's information that is left after one with 0, 1, 2 or 3 of the same leaves.
_LEFT_BY_SHARED_LEAVES = np.array([1, 0.95, 0.9, 0.1])
# Up to this many leaves, triples that divide the samples alike are taken to ask the same thing.
_RELATED_LEAVES = 60


def _distinct(triples: Triples) -> Bool[np.ndarray, " triples"]:
    return np.all(triples != np.roll(triples, 1, axis=1), axis=1)


def _information(patterns: Patterns, tests: Triples, answer_table: AnswerTable) -> Scores:
    counts = np.stack([np.sum(patterns == pattern, axis=0) for pattern in range(4)], axis=1)
    # Among many triples, some show a rare pattern once by luck, so counts are discounted. And samples can
    # agree by luck, so up to one more sample is spread over all patterns, while the leaves are little tested.
    counts = np.maximum(counts - 0.5, 0) + np.mean((1.0 + tests) ** -2, axis=1, keepdims=True) / 4
    shares = counts / counts.sum(axis=1, keepdims=True)
    return np.maximum(entr(shares @ answer_table).sum(axis=1) - shares @ entr(answer_table).sum(axis=1), 0)


def triple_information(trees: Trees, triples: Triples, answer_table: AnswerTable) -> Scores:
    """The mutual information, in nats, between each triple's answer and the tree; 0 if it repeats a leaf."""
    triples = np.asarray(triples, int).reshape(-1, 3)
    patterns, tests = TreeSamples(trees).patterns(triples), np.asarray(trees.tests)[triples]
    return _distinct(triples) * _information(patterns, tests, np.asarray(answer_table))


def _preference(tests: Triples) -> Scores:
    """Favours two well-tested leaves as landmarks. Answers about three unplaced leaves are hard to sample."""
    return np.prod(1 + np.minimum(np.sort(tests, axis=1)[:, 1:], _LANDMARK_TESTS), axis=1) ** _LANDMARK_POWER


def _neighbours(
    rng: np.random.Generator, samples: TreeSamples, usable: Bool[np.ndarray, " leaves"]
) -> Callable[[Leaves], Leaves]:
    """Draws for each leaf a usable one, at any scale of distance in a random sample, but mostly near."""
    order = samples.order[usable[samples.order]].reshape(samples.count, -1)
    count, place = order.shape[1], np.zeros_like(samples.place)
    np.put_along_axis(place, order, np.arange(count), axis=1)

    def near(leaves: Leaves) -> Leaves:
        sample = rng.integers(samples.count, size=len(leaves))
        steps = (count ** rng.random(len(leaves)) ** 1.5).astype(int) * rng.choice([-1, 1], len(leaves))
        return order[sample, (place[sample, leaves] + steps) % count]

    return near


def _search(
    rng: np.random.Generator,
    samples: TreeSamples,
    tests: Int[np.ndarray, " leaves"],
    weights: Float[np.ndarray, " leaves"],
    answer_table: AnswerTable,
    population: int,
) -> tuple[Triples, Scores]:
    """Good triples of the leaves of positive weight, no two of the same leaves, and their information."""
    near = _neighbours(rng, samples, weights > 0)
    first = rng.choice(len(weights), 3 * population, p=weights / weights.sum())
    new = np.stack([first, near(first), near(first)], axis=1)
    triples, information = np.zeros((0, 3), int), np.zeros(0)
    for _ in range(_GENERATIONS):
        new = rng.permuted(new[_distinct(new)], axis=1)
        triples = np.r_[triples, new]
        information = np.r_[information, _information(samples.patterns(new), tests[new], answer_table)]
        ranked = np.argsort(-information * _preference(tests[triples]) * rng.uniform(0.9, 1, len(triples)))
        sets = np.sort(triples[ranked], axis=1) @ len(weights) ** np.arange(3)
        kept = ranked[np.sort(np.unique(sets, return_index=True)[1])[:population]]
        triples, information = triples[kept], information[kept]
        new = rng.permuted(triples[rng.integers(len(triples), size=3 * population)], axis=1)
        new[:, 0] = near(new[np.arange(len(new)), rng.integers(3, size=len(new))])
    return triples, information


def _signatures(patterns: Patterns, answer_table: AnswerTable) -> Float[np.ndarray, "triples pairs"]:
    """Unit vectors whose product says how far two triples divide the samples alike (kernel alignment)."""
    answers = answer_table[patterns.T].astype(np.float32)
    answers -= answers.mean(axis=1, keepdims=True)
    kernels = (answers @ answers.swapaxes(1, 2))[:, *np.triu_indices(len(patterns), 1)]
    kernels -= kernels.mean(axis=1, keepdims=True)
    return kernels / (np.linalg.norm(kernels, axis=1, keepdims=True) + 1e-6)


def tree_questions(
    rng: np.random.Generator,
    trees: Trees,
    sizes: Num[np.ndarray, " leaves"],
    usable: Bool[np.ndarray, " leaves"],
    answer_table: AnswerTable,
    count: int,
    pending: Triples,
) -> tuple[Triples, Scores]:
    """Up to `count` triples of distinct usable leaves, best first, and each one's information in nats.

    The information is discounted for overlap with the rest of the batch and with the `pending` triples, which
    have been asked and not yet answered. The search starts more often from large leaves.
    """
    usable, answer_table = np.asarray(usable), np.asarray(answer_table)
    if usable.sum() < 3:
        return np.zeros((0, 3), int), np.zeros(0)
    samples, tests = TreeSamples(trees), np.asarray(trees.tests)
    weights = usable * np.sqrt(np.maximum(np.asarray(sizes, float), 1))
    triples, information = _search(rng, samples, tests, weights, answer_table, max(_POPULATION, 4 * count))
    listed = np.r_[triples, np.asarray(pending, int).reshape(-1, 3)]
    signatures = _signatures(samples.patterns(listed), answer_table)

    # The batch's joint information would be exact, but so few samples cap it at the log of their number.
    def left_after(index: int) -> Scores:
        shared = (triples[:, :, None] == listed[index]).any(axis=2).sum(axis=1)
        alignment = np.clip(signatures[: len(triples)] @ signatures[index], 0, 1)
        # In a large tree, triples with no leaf in common mostly divide the samples alike by chance.
        related = np.where(shared > 0, 1, min(_RELATED_LEAVES / usable.sum(), 1))
        return (1 - 0.9 * related * alignment**2) * _LEFT_BY_SHARED_LEAVES[shared]

    for index in range(len(triples), len(listed)):
        information *= left_after(index)
    preference, gains = _preference(tests[triples]), np.full(len(triples), -1.0)
    for _ in range(min(count, len(triples))):
        best = int(np.where(gains < 0, information * preference, -1).argmax())
        gains[best] = information[best]
        information *= left_after(best)
    chosen = np.argsort(-gains)[:count]
    return triples[chosen], gains[chosen]
