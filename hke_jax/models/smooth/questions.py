"""Choosing questions where similarity is graded: those on which the smooth model's samples disagree most."""

import numpy as np
from jaxtyping import Float
from scipy.special import entr

from hke_jax.models.sampling import draw_candidates
from hke_jax.models.smooth.posterior import Posterior, sampled_probabilities
from hke_jax.models.strategy import Request
from hke_jax.screens.answers import Triplets

_CANDIDATES = 16_384
# Questions about the same item tell partly the same.
_REPEAT_WORTH = 0.9
_MOST_CHOSEN = 2048


def _information(probabilities: Float[np.ndarray, "samples 3 rows"]) -> Float[np.ndarray, " rows"]:
    """The mutual information between the model and each answer."""
    return entr(probabilities.mean(axis=0)).sum(axis=0) - entr(probabilities).sum(axis=1).mean(axis=0)


def propose(rng: np.random.Generator, posterior: Posterior, request: Request) -> Triplets:
    candidates = draw_candidates(rng, request, request.askable, _CANDIDATES)
    candidates = candidates[request._replace(pool=None).allows(candidates)]
    if not len(candidates):
        return candidates
    chunks = sampled_probabilities(posterior, candidates, np.full(len(candidates), request.anchored))
    worth = np.maximum(np.concatenate([_information(chunk) for chunk in chunks]), 1e-9)
    uses = np.bincount(request.pending_triplets.ravel(), minlength=len(request.askable))
    scores, chosen = np.log(worth), []
    for _ in range(min(request.size, len(candidates), _MOST_CHOSEN)):
        chosen.append(best := np.argmax(scores + np.log(_REPEAT_WORTH) * uses[candidates.T].sum(axis=0)))
        scores[best] = -np.inf
        uses[candidates[best]] += 1
    return candidates[chosen]
