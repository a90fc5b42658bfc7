"""Each item's block: a prior from the items that look like it, times its own answers."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from hke_jax.core.geometry import matmul
from hke_jax.data.answers import Answers
from hke_jax.strategies.few_answers.likelihood import Likelihoods
from hke_jax.training.padding import bucket, padded

Beliefs = Float[np.ndarray, "items blocks"]

_ANSWERS_AT_ONCE = 128
# The share of items about which the features say nothing true.
_TAIL = 0.004
_SCORE_FLOOR = 0.05


def normalized(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=-1, keepdims=True)


def exp_normalized(logits: np.ndarray) -> np.ndarray:
    return normalized(np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -40)))


@jax.jit
def feature_prior(
    scores: Float[ArrayLike, "items blocks"],
    looks: Float[ArrayLike, "items blocks"],
    same_leaf: Float[ArrayLike, "blocks blocks"],
    sharpness: float,
) -> Float[Array, "items blocks"]:
    """An item's leaf comes from the `scores` that its neighbours give it; its block there, from `looks`."""
    share_of_leaf = looks / jnp.maximum(matmul(looks, same_leaf), 1e-30)
    weights = share_of_leaf * (jnp.clip(matmul(scores, same_leaf), 0, 1.2) + _SCORE_FLOOR) ** sharpness
    prior, flat = (each / jnp.sum(each, axis=1, keepdims=True) for each in (weights, share_of_leaf))
    return jnp.asarray((1 - _TAIL) * prior + _TAIL * flat)


_feature_priors = jax.jit(jax.vmap(feature_prior, (None, None, None, 0)))


def feature_priors(
    scores: Beliefs,
    looks: Beliefs,
    same_leaf: Float[np.ndarray, "blocks blocks"],
    items: Int[np.ndarray, " rows"],
    sharpnesses: Float[np.ndarray, " options"],
) -> Float[np.ndarray, "options rows blocks"]:
    """`feature_prior` of some items, at several sharpnesses."""
    rows = padded(items, min(bucket(len(items), least=1024), len(scores)))
    return np.asarray(_feature_priors(scores[rows], looks[rows], same_leaf, sharpnesses))[:, : len(items)]


@jax.jit
def _messages(
    likelihood: Float[ArrayLike, "blocks blocks blocks"], cavities: Float[Array, "rows 3 blocks"]
) -> Float[Array, "rows 3 blocks"]:
    """An answer's probability as a function of one item's block, with the other two summed out."""
    a, b, c = cavities[:, 0], cavities[:, 1], cavities[:, 2]
    rows, blocks = a.shape
    flat = jnp.reshape(likelihood, (-1, blocks))
    given_ab = matmul(c, flat.T).reshape(rows, blocks, blocks)
    to_c = matmul((a[:, :, None] * b[:, None]).reshape(rows, -1), flat)
    return jnp.stack(
        [jnp.sum(given_ab * b[:, None], axis=2), jnp.sum(given_ab * a[:, :, None], axis=1), to_c], 1
    )


def messages(
    likelihoods: Likelihoods,
    cavities: Float[np.ndarray, "rows 3 blocks"],
    anchored: Bool[np.ndarray, " rows"],
) -> Float[np.ndarray, "rows 3 blocks"]:
    """`_messages` for any number of answers of both kinds, in chunks of one compiled size."""
    result = np.empty_like(cavities)
    for kind, likelihood in likelihoods.items():
        rows, table = np.flatnonzero(anchored == kind), jnp.asarray(likelihood)
        for start in range(0, len(rows), _ANSWERS_AT_ONCE):
            chunk = rows[start : start + _ANSWERS_AT_ONCE]
            sent = _messages(table, padded(cavities[chunk], _ANSWERS_AT_ONCE))
            result[chunk] = np.asarray(sent)[: len(chunk)]
    return result


class Propagation(NamedTuple):
    """Belief propagation between items and answers, as log-likelihood ratios against chance.

    Attributes:
        evidence: the sum of each item's messages.
        lift: each answer's probability without lapses, over chance, given all the other answers.
    """

    messages: Float[np.ndarray, "rows 3 blocks"]
    evidence: Beliefs
    lift: Float[np.ndarray, " rows"]

    def cavities(self, prior: Beliefs, answers: Answers) -> Float[np.ndarray, "rows 3 blocks"]:
        """The beliefs about each answer's items, from everything but that answer."""
        return exp_normalized(
            np.log(prior[answers.triplets] + 1e-30) + self.evidence[answers.triplets] - self.messages
        )


def no_messages(answers: Answers, items: int, blocks: int) -> Propagation:
    zeros = np.zeros((answers.size, 3, blocks), np.float32)
    return Propagation(zeros, np.zeros((items, blocks), np.float32), np.ones(answers.size))


def propagate(
    last: Propagation,
    prior: Beliefs,
    answers: Answers,
    likelihoods: Likelihoods,
    lapses: Float[np.ndarray, " rows"],
    damping: float,
) -> Propagation:
    """One pass over all answers. `likelihoods` are those without lapses, for each kind of question."""
    cavities = last.cavities(prior, answers)
    options = np.where(answers.anchored, 2, 3).astype(np.float32)[:, None, None]
    lifts = options * np.maximum(messages(likelihoods, cavities, answers.anchored), 0)
    lapses = lapses.astype(np.float32)[:, None, None]
    updated = damping * last.messages + (1 - damping) * np.log(lapses + (1 - lapses) * lifts)
    slots = answers.triplets.size
    incidence = scipy.sparse.csc_array(
        (np.ones(slots, np.float32), answers.triplets.ravel(), np.arange(slots + 1)), (len(prior), slots)
    )
    evidence = incidence @ updated.reshape(slots, prior.shape[1])
    return Propagation(updated, evidence, np.sum(lifts[:, 0] * cavities[:, 0], axis=1))
