"""Whether a person's concepts are far finer than the leaves.

The features favour their clearest level of groups, and splits add few leaves at a time. Where each of those
groups holds a dozen concepts, it is quicker to start again from a finer cut.
"""

import numpy as np
from jaxtyping import Int

from hke_jax.models.strategy import Evidence

_COUNTS = np.array([2, 4, 8, 16, 32, 64, 128, 256, 384, 512, 768, 1024, 1536])
# A cut must have this many times the leaves, and lead the coarser ones by this much F1.
_FINER, _LEAD = 3, 0.15
# It takes this many pairs to tell. Once a model has placed this many items by answers, it goes on.
_LEAST_PAIRS, _MOST_JUDGED = 64, 2048


def _pairs_within(*groupings: Int[np.ndarray, " rows"]) -> int:
    """Those that are together in each of these."""
    sizes = np.unique(np.stack(groupings), axis=1, return_counts=True)[1]
    return int(np.sum(sizes * (sizes - 1) // 2))


def finer_count(evidence: Evidence, leaves: int, judged: int) -> int | None:
    """The number of Ward's clusters that best tell which pairs on checks and sorts are of one concept."""
    checks, labelled = evidence.screens, evidence.labelled
    is_judged = (
        (checks.items >= 0) & ~checks.is_example & ((checks.examples > 0) & ~checks.marked[:, 0])[:, None]
    )
    check, position = np.nonzero(is_judged)
    examples, others, is_kept = (
        checks.items[check, 0],
        checks.items[check, position],
        ~checks.marked[check, position],
    )
    label = evidence.stated.group_of_item.copy()
    label[labelled.item] = np.where(label[labelled.item] > 0, label[labelled.item], labelled.group)
    items, is_finer = np.flatnonzero(label > 0), _FINER * leaves <= _COUNTS
    if (
        judged > _MOST_JUDGED
        or not (is_finer.any() and len(items) + len(others))
        or evidence.items.points is None
    ):
        return None
    cuts = [evidence.items.groups(count) for count in _COUNTS.tolist()]
    are_together = [cut[examples] == cut[others] for cut in cuts]
    alike = is_kept.sum() + _pairs_within(label[items])
    together = np.sum(are_together, axis=1) + [_pairs_within(cut[items]) for cut in cuts]
    both = np.sum(are_together & is_kept, axis=1) + [_pairs_within(cut[items], label[items]) for cut in cuts]
    # One more pair of one concept makes the score defined where every item was marked.
    f1 = 2 * (both + 1) / (alike + together + 2)
    has_enough = alike + together[np.abs(_COUNTS - leaves).argmin()] >= _LEAST_PAIRS
    return int(_COUNTS[f1.argmax()]) if has_enough and f1.max() >= f1[~is_finer].max() + _LEAD else None
