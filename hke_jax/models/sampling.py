"""Random questions, drawn without listing all triples."""

import itertools
import math

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.models.strategy import Request
from hke_jax.screens.answers import Triplets


def draw_triplets(rng: np.random.Generator, members: Int[np.ndarray, " members"], size: int) -> Triplets:
    """Uniform draws of three different members; the draws themselves may repeat."""
    if len(members) < 3:
        return np.zeros((0, 3), int)
    a, b, c = (rng.integers(len(members) - taken, size=size) for taken in range(3))
    b += b >= a
    c += c >= np.minimum(a, b)
    c += c >= np.maximum(a, b)
    return members[np.stack([a, b, c], axis=1)]


def draw_candidates(
    rng: np.random.Generator, request: Request, among: Bool[np.ndarray, " items"], size: int
) -> Triplets:
    """Random questions about some of the items, from the request's pool if it has one."""
    if request.pool is None:
        return draw_triplets(rng, np.flatnonzero(among & request.askable), size)
    return rng.permutation(request.pool[among[request.pool].all(axis=1) & request.allows(request.pool)])[
        :size
    ]


def fill_request(rng: np.random.Generator, request: Request, proposed: Triplets) -> Triplets:
    """The allowed proposals, then random questions; fewer than requested only when none are left."""
    proposed = proposed[np.all((proposed >= 0) & (proposed < len(request.askable)), axis=1)]
    questions = proposed[request.allows(proposed)]
    if request.pool is not None and len(questions) < request.size:
        questions = np.r_[questions, draw_candidates(rng, request, request.askable, request.size)]
        return questions[request.allows(questions)][: request.size]
    members = np.flatnonzero(request.askable)
    turns = 3 if request.anchored else 1
    # Draws would mostly repeat when few questions are left; listing them then costs no more than the log.
    nearly_spent = turns * math.comb(len(members), 3) <= 2 * (len(request.seen) + request.size)
    while len(questions) < request.size:
        if nearly_spent:
            listed = np.array(list(itertools.combinations(members, 3)), int).reshape(-1, 3)
            extra = rng.permutation(np.concatenate([np.roll(listed, turn, axis=1) for turn in range(turns)]))
        else:
            extra = draw_triplets(rng, members, 2 * request.size)
        questions = np.r_[questions, extra]
        questions = questions[request.allows(questions)]
        if nearly_spent:
            break
    return questions[: request.size]
