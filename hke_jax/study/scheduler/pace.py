"""A person's own pace of reading, picking and typing, from their response times."""

from collections.abc import Sequence

import numpy as np

from hke_jax.screens.clock import Clock
from hke_jax.screens.kind import seconds_of
from hke_jax.storage.records import Reply

RECENT = 100
# Standard deviations, as natural logarithms: of one response time, of a person's speed at everything, and of
# their speed at one act beside that.
_TIME_SPREAD, _SPEED_SPREAD, _ACT_SPREAD = 0.4, 0.7, 0.4


def own_clock(assumed: Clock, replies: Sequence[Reply]) -> Clock:
    """The clock that best explains the times of these answers, by a fit that a break cannot sway.

    An act that was never timed takes the person's overall speed. Otherwise someone who is quick at one kind
    of screen would never be shown another, and so never be timed on it.
    """
    from scipy.optimize import least_squares

    timed = [each for each in replies if each.seconds and max(each.screen.items) < len(assumed.reading)]
    if not timed:
        return assumed
    one_act_each = [assumed.scaled(factors) for factors in np.eye(len(assumed))]
    acts = np.array(
        [[seconds_of(each.screen, clock, each.answer) for clock in one_act_each] for each in timed]
    )
    times = np.log(np.array([each.seconds for each in timed], float))

    def residuals(logs: np.ndarray) -> np.ndarray:
        errors = (times - np.log(acts @ np.exp(logs[0] + logs[1:]))) / _TIME_SPREAD
        return np.r_[errors, logs[0] / _SPEED_SPREAD, logs[1:] / _ACT_SPREAD]

    logs = least_squares(residuals, np.zeros(1 + len(assumed)), loss="huber").x
    return assumed.scaled(np.exp(logs[0] + logs[1:]).tolist())
