"""Shares of a collection, estimated from a random sample, with their 95% intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, betaln

_TAIL = 0.025
# A few bad leaves may all escape the draws, so the spread counts one more screen this far from the mean.
_UNSEEN_DEVIATION = 0.5


class Share(NamedTuple):
    value: float
    low: float
    high: float


def from_items(right: int, wrong: int, unsure: int, size: int) -> Share:
    """Of `size` items, from some that were drawn without replacement: the exact hypergeometric interval.

    Its low end counts the unsure items as wrong, and its high end as right.
    """
    unseen = size - right - wrong - unsure
    low = right + _quantile(_TAIL, unseen, right, wrong + unsure + 1)
    high = size - wrong - _quantile(_TAIL, unseen, wrong, right + unsure + 1)
    return Share(right / (right + wrong), low / size, high / size)


def from_clusters(shares: Sequence[float], items: int) -> Share:
    """The mean of samples that hold so many `items` in all.

    It has a Clopper-Pearson interval at the sample's effective size (Korn and Graubard 1998).
    """
    share, count = float(np.mean(shares)), len(shares)
    variance = (count * np.var(shares) + _UNSEEN_DEVIATION**2) / count**2
    size = np.clip(share * (1 - share) / variance, count, items)
    right = share * size
    low = betaincinv(right, size - right + 1, _TAIL) if share > 0 else 0
    high = betaincinv(right + 1, size - right, 1 - _TAIL) if share < 1 else 1
    return Share(share, float(low), float(high))


def _quantile(share: float, trials: int, alpha: int, beta: int) -> int:
    """Of the beta-binomial distribution. SciPy's own takes seconds for a large collection."""
    if not alpha:
        return 0
    hits = np.arange(trials + 1)
    logs = betaln(hits + alpha, trials - hits + beta) - betaln(hits + 1, trials - hits + 1)
    cumulative = np.exp(logs - logs.max()).cumsum()
    return int(np.searchsorted(cumulative, share * cumulative[-1]))
