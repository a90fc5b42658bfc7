"""How long each kind of screen takes one person."""

import statistics
from collections.abc import Sequence

from hke_jax.screens.screen import SECONDS

RECENT = 100
# The assumed seconds count as this many answers, so that one slow screen decides nothing.
_PRIOR_ANSWERS = 3


def own_seconds(times: Sequence[tuple[str, float]]) -> dict[str, float]:
    """The median of each kind's response times.

    The assumption that it starts from is scaled to the person's speed on all kinds. Otherwise someone quick
    at one kind would never be shown the other, and so never be timed on it.
    """
    speed = statistics.median([1.0, *(seconds / SECONDS[kind] for kind, seconds in times)])
    return {
        kind: statistics.median(
            [speed * assumed] * _PRIOR_ANSWERS + [seconds for each, seconds in times if each == kind]
        )
        for kind, assumed in SECONDS.items()
    }
