"""How a participant with a tree and a lapse rate answers."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

_LAPSES = np.geomspace(0.002, 0.95, 80)
# The prior is worth this many answers that agree with the tree, and one that does not.
_PRIOR_AGREEMENTS = 30

# `answer_probabilities`, by whether the question is anchored.
Likelihoods = dict[bool, Float[np.ndarray, "blocks blocks blocks"]]


@jax.jit
def pairing_probabilities(
    depths: Float[Array, "samples blocks blocks"], weights: Float[Array, " samples"]
) -> Float[Array, "blocks blocks blocks"]:
    """At `[a, b, c]`, the probability that some concept holds `a` and `b` but not `c`."""

    def add(total: Array, sample: tuple[Array, Array]) -> tuple[Array, None]:
        own, weight = sample
        return total + weight * (own[:, :, None] > own[:, None, :]), None

    return jax.lax.scan(add, jnp.zeros(depths.shape[1:2] * 3), (depths, weights / jnp.sum(weights)))[0]


def answer_probabilities(
    paired: Float[np.ndarray, "blocks blocks blocks"], lapse: float, anchored: bool
) -> Float[np.ndarray, "blocks blocks blocks"]:
    """At `[a, b, c]`, the probability of the answer `a, b, odd`, or of `anchor, near, far`."""
    others = paired.transpose(0, 2, 1) + (0 if anchored else paired.transpose(2, 0, 1))
    options = 2 if anchored else 3
    return (1 / options + np.float32(1 - lapse) * (paired - (paired + others) / options)).astype(np.float32)


def likelihood_tables(
    paired: Float[np.ndarray, "blocks blocks blocks"], lapse: float, anchored: Bool[np.ndarray, " rows"]
) -> Likelihoods:
    return {kind: answer_probabilities(paired, lapse, kind) for kind in set(anchored.tolist())}


def looked_up(
    likelihoods: Likelihoods, blocks: Int[np.ndarray, "rows 3"], anchored: Bool[np.ndarray, " rows"]
) -> Float[np.ndarray, " rows"]:
    """The probability of answers whose items' blocks are known."""
    result = np.zeros(len(blocks))
    for kind, likelihood in likelihoods.items():
        result[anchored == kind] = likelihood[*blocks[anchored == kind].T]
    return result


def evidence_table(
    blocks: Int[np.ndarray, "rows 3"],
    anchored: Bool[np.ndarray, " rows"],
    trust: Float[np.ndarray, " rows"],
    capacity: int,
) -> Float[np.ndarray, "blocks blocks blocks"]:
    """The sampler's table: each answer's log-likelihood ratio of a pairing against a tie.

    `trust` is the probability that an answer is no lapse, and that its items are in `blocks`.
    """
    a, b, c = blocks.T
    agrees, disagrees = np.log1p(trust * np.where(anchored, 1, 2)), np.log1p(-trust)
    table = np.zeros((capacity,) * 3, np.float32)
    np.add.at(table, (a, b, c), agrees)
    np.add.at(table, (a, c, b), disagrees)
    np.add.at(table, (b, c, a), disagrees * ~anchored)
    return (table + table.swapaxes(0, 1)) / 2


def estimate_lapse(lift: Float[np.ndarray, " rows"]) -> float:
    """The posterior mean of the lapse rate.

    `lift` is each answer's probability without lapses, over its probability by chance.
    """
    fit = np.log(_LAPSES + (1 - _LAPSES) * lift[:, None]).sum(axis=0)
    # On a geometric grid, the Beta(1, n) prior gains a factor of the lapse rate.
    fit += np.log(_LAPSES) + _PRIOR_AGREEMENTS * np.log1p(-2 * _LAPSES / 3)
    weights = np.exp(fit - fit.max())
    return float(weights @ _LAPSES / weights.sum())
