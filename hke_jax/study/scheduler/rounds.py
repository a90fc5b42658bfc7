"""How much is asked between one update of the model and the next."""

from collections.abc import Sequence

from hke_jax.config import Config


def round_size(config: Config, told: int, of_screens: bool) -> int:
    """Rounds grow with the answers so far, so that a long study needs few updates."""
    if not (told or of_screens):
        return config.first_round
    return max(config.screen_round if of_screens else config.round_size, int(config.round_growth * told))


def timed_round_size(config: Config, seconds: Sequence[float]) -> int:
    """Sorts vary widely in length, so with them a round is also at most a share of the time so far."""
    if not seconds:
        return 2
    length, recent = max(config.round_seconds, config.round_growth * sum(seconds)), seconds[-5:]
    return min(max(round(length * len(recent) / sum(recent)), 1), round_size(config, len(seconds), True))


def fits(seconds: float, minutes: float) -> bool:
    return round(seconds, 6) <= round(60 * minutes, 6)
