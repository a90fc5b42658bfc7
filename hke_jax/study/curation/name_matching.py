"""Which leaves of texts the names of a taxonomy describe, going by the names' own text features."""

import numpy as np
from jaxtyping import Bool, Float, Int

# Cosines between a name and the mean of a leaf's texts, set on tuning splits of CLINC150 and Banking77.
_LEAST_LIKENESS = 0.4
# A leaf whose likest name goes to another may take one that is this much less like it.
_SECOND_CHOICE = 0.2
# A further leaf shares a name only if it is nearly as like it. Most others are concepts that have no name.
_SHARING = 0.05


def matched_names(
    centres: Float[np.ndarray, "leaves dim"],
    names: Float[np.ndarray, "names dim"],
    allowed: Bool[np.ndarray, "leaves names"],
) -> Int[np.ndarray, " leaves"]:
    """Each leaf's name, or -1. One to one first, since close concepts often have the same likest name."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics.pairwise import cosine_similarity

    likeness = cosine_similarity(centres, names)
    least = np.maximum(likeness.max(axis=1, keepdims=True) - _SECOND_CHOICE, _LEAST_LIKENESS)
    scores = np.where(allowed & (likeness >= least), likeness, 0)
    leaves, taken = linear_sum_assignment(scores, maximize=True)
    of_first = np.zeros(len(names))
    of_first[taken] = scores[leaves, taken]
    likest = likeness.argmax(axis=1)
    score = scores[np.arange(len(centres)), likest]
    matched = np.where((score > 0) & (score >= of_first[likest] - _SHARING), likest, -1)
    is_match = scores[leaves, taken] > 0
    matched[leaves[is_match]] = taken[is_match]
    return matched
